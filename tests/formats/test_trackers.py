import json

import numpy as np
import pytest

from mwes.body.reading import read, read_all
from mwes.motion import JOINTS
from tests.formats.files import alphapose, close, flat, in_layout, ntu, pixels, same_image, saved, walk


def openpose(folder, frames, prefix="video_"):
    for number, poses in enumerate(frames):
        people = [
            {"person_id": [-1], "pose_keypoints_2d": flat(pose), "pose_keypoints_3d": []} for pose in poses
        ]
        saved(folder / f"{prefix}{number}_keypoints.json", json.dumps({"version": 1.3, "people": people}))
    return folder


def test_ntu_ids_that_are_equal_as_floats_are_two_people(tmp_path):
    frames = [{72057594037944738: pose, 72057594037944734: pose + np.float32([0.1, 0, 0])} for pose in walk()]
    frames[1::2] = [dict(reversed(bodies.items())) for bodies in frames[1::2]]
    frames[0] = {}
    first, second = read_all(saved(tmp_path / "S001.skeleton", ntu(frames)))
    assert (first.name, second.name) == ("S001#person1", "S001#person2")
    assert np.isnan(first.positions[0]).all()
    close(np.abs(second.positions[1:] - first.positions[1:]), np.broadcast_to([0.1, 0, 0], (29, 15, 3)))
    close(first.positions[1:] - first.positions[1, 0], walk()[1:] - walk()[1, 0])


@pytest.mark.parametrize("count", [2, 30])
def test_people_in_swapped_order_are_linked_by_position(tmp_path, count):
    image = pixels(walk())[:count]
    one, other = in_layout(image, "body25"), in_layout(image + np.array([400, 0]), "body25")
    frames = [
        [a, b] if frame % 2 == 0 else [b, a] for frame, (a, b) in enumerate(zip(one, other, strict=True))
    ]
    first, second = read_all(openpose(tmp_path / "duet", frames))
    assert (first.name, second.name) == ("duet#person1", "duet#person2")
    same_image(first, image)
    same_image(second, image + np.array([400, 0]))


def test_a_passing_phantom_is_dropped_with_a_word(tmp_path, caplog):
    frames = [[pose] for pose in in_layout(pixels(walk()), "body25b")]
    frames[7].insert(0, frames[7][0] + 700)
    (motion,) = read_all(openpose(tmp_path / "walk", frames))
    same_image(motion, pixels(walk()))
    assert "1 brief" in caplog.text


def test_a_person_seen_from_the_chest_up_keeps_their_layout(tmp_path):
    image = pixels(walk())
    image[:, [0, *range(9, 15)]] = 0
    same_image(
        read(openpose(tmp_path / "desk", [[pose] for pose in in_layout(image, "body25")])), image, slice(3, 9)
    )


def test_a_folder_may_hold_the_frames_of_two_videos(tmp_path):
    for video in ("a_", "b_"):
        openpose(tmp_path / "out", [[pose] for pose in in_layout(pixels(walk()), "coco18")], video)
    assert [motion.name for motion in read_all(tmp_path)] == ["out#a", "out#b"]


def test_images_are_taken_in_numeric_order(tmp_path):
    detections = sorted(json.loads(alphapose(walk())), key=lambda detection: detection["image_id"])
    same_image(read(saved(tmp_path / "a.json", json.dumps(detections))), pixels(walk()))


def test_zero_confidence_is_missing(tmp_path):
    detections = json.loads(alphapose(walk()))
    for detection in detections[:15]:
        detection["keypoints"][3 * 9 + 2] = 0
    missing = np.isnan(read(saved(tmp_path / "a.json", json.dumps(detections))).positions[:, :, 0])
    assert np.argwhere(missing).tolist() == [[frame, JOINTS.index("left_wrist")] for frame in range(15)]


def coco(image):
    return {
        "images": [{"id": 100 - frame, "file_name": f"clip/{frame:04}.png"} for frame in range(len(image))],
        "annotations": [
            {"image_id": 100 - frame, "keypoints": flat(pose, 2)} for frame, pose in enumerate(image)
        ],
        "categories": [{"keypoints": JOINTS}],
    }


def mmpose(image):
    poses = enumerate(in_layout(image, "coco").tolist())
    return {
        "instance_info": [
            {"frame_id": n, "instances": [{"keypoints": pose, "keypoint_scores": [0.8] * 17}]}
            for n, pose in poses
        ]
    }


def movenet(image):
    return [
        [
            {
                "keypoints": [
                    {"name": name, "x": x, "y": y, "score": 0.7}
                    for name, (x, y) in zip(JOINTS, pose, strict=True)
                ]
            }
        ]
        for pose in image.tolist()
    ]


def mediapipe(image):
    poses = in_layout(image / 2000, "mediapipe").tolist()
    return [
        {
            "landmarks": [
                {"x": x, "y": y, "z": 0.1 * (i < 9), "visibility": 1} for i, (x, y) in enumerate(pose)
            ]
        }
        for pose in poses
    ]


def by_image(image):
    return {
        f"{n}.jpg": {"people": [{"pose_keypoints_2d": flat(pose)}]}
        for n, pose in enumerate(in_layout(image, "coco18"))
    }


def by_joint(image):
    return {
        "fps": 30,
        "frames": [{"joints": dict(zip(JOINTS, pose, strict=True))} for pose in image.tolist()],
    }


def plain_lists(image):
    return in_layout(image, "coco").tolist()


def exchange(image):
    return {"positions": image.tolist(), "joints": JOINTS, "fps": 30}


@pytest.mark.parametrize(
    "style", [coco, mmpose, movenet, mediapipe, by_image, by_joint, plain_lists, exchange]
)
def test_each_style_of_json(tmp_path, style):
    saved(tmp_path / "a.json", json.dumps(style(pixels(walk())), indent=1))
    same_image(read(tmp_path), pixels(walk()))


def test_azure_kinect_frames_with_stamps(tmp_path):
    poses = enumerate(in_layout(walk() * [1000, -1000, -1000], "azure").tolist())
    frames = [
        {"timestamp_usec": n * 66667, "bodies": [{"body_id": 1, "joint_positions": pose}]}
        for n, pose in poses
    ]
    motion = read(saved(tmp_path / "a.json", json.dumps({"frames": frames})))
    close(motion.positions, walk())
    assert motion.fps == 15

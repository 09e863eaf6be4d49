"""One walker as trackers, laboratories, data sets and home-made scripts write it."""

import io
import json
import pickle
import re

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from mwes import Error, write
from mwes.body.reading import read, read_all
from mwes.formats.layouts import layouts
from mwes.motion import JOINTS
from tests.formats.files import (
    bvh,
    close,
    glb,
    gltf,
    in_layout,
    long_table,
    ntu,
    numbers,
    pixels,
    same_image,
    saved,
    trc,
    walk,
    wide_table,
)

LIMBS = slice(3, None)
FLAT, SOLID = "image poses", "3D"


def coco():
    return in_layout(pixels(walk()), "coco")


def scored(poses, low=0.6):
    return np.dstack([poses, np.random.default_rng(0).uniform(low, 1, poses.shape[:2])])


def world(layout="mediapipe"):
    """Around the hips, with Y down."""
    return in_layout((walk() - walk()[:, [9, 12]].mean(axis=1, keepdims=True)) * [1, -1, -1], layout)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def mat(**arrays):
    savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def lines(rows, separator=","):
    return "\n".join(separator.join(map(str, row)) for row in rows) + "\n"


def xyz(point, **more):
    return dict(zip("xyz", point, strict=False)) | more


def yolo(pose, *after):
    low, high = pose.min(axis=0) / 1000, pose.max(axis=0) / 1000
    return numbers([0, *(low + high) / 2, *(high - low), *scored(pose[None] / 1000).ravel(), *after]) + "\n"


def ultralytics(pose):
    keypoints = {"x": pose[:, 0].tolist(), "y": pose[:, 1].tolist(), "visible": [0.9] * 17}
    box = {"x1": 1, "y1": 2, "x2": 300, "y2": 600}
    return {"name": "person", "class": 0, "confidence": 0.9, "box": box, "keypoints": keypoints}


def zed(frame, pose):
    body = {
        "id": 3, "tracking_state": "OK", "position": pose[0].tolist(), "bounding_box": [[1, 2, 3]] * 8,
        "velocity": [0, 0, 1], "dimensions": [1, 2, 1], "head_position": pose[26].tolist(),
        "position_covariance": [0.1] * 6, "global_root_orientation": [0, 0, 0, 1],
        "keypoint_2d": pose[:, :2].tolist(), "keypoint": pose.tolist(), "keypoint_cov": [[0.1] * 6] * 34,
        "keypoint_confidence": [80.0] * 34, "local_position_per_joint": (pose - pose[0]).tolist(),
        "local_orientation_per_joint": [[0, 0, 0, 1]] * 34,
    }  # fmt: skip
    return {"is_new": True, "timestamp": 1_700_000_000_000_000_000 + frame * 33_333_333, "body_list": [body]}


def mmpose_3d():
    names = [
        "root",
        "right_hip",
        "right_knee",
        "right_foot",
        "left_hip",
        "left_knee",
        "left_foot",
        "spine",
        "thorax",
        "neck_base",
        "head",
        "left_shoulder",
        "left_elbow",
        "left_wrist",
        "right_shoulder",
        "right_elbow",
        "right_wrist",
    ]
    meta = {
        "keypoint_id2name": dict(enumerate(names)),
        "skeleton_links": [[0, 1]] * 16,
        "keypoint_colors": [[0, 9, 9]] * 17,
    }
    poses = in_layout(walk()[:, :, [0, 2, 1]] * [1, -1, 1], "h36m").tolist()
    frames = [
        {"frame_id": n, "instances": [{"keypoints": pose, "keypoint_scores": [1] * 17}]}
        for n, pose in enumerate(poses, 1)
    ]
    return json.dumps({"meta_info": meta, "instance_info": frames})


def holistic(start, count=543):
    poses = np.random.default_rng(0).normal(pixels(walk())[:, 2:3], 5, (30, count, 2))
    body = in_layout(pixels(walk()), "mediapipe" if count == 543 else "coco")
    poses[:, start : start + body.shape[1]] = body
    return poses


def nexus(*order):
    sections = {
        "devices": [
            ["Devices"],
            [300],
            ["", "", "Plate - Force"],
            ["Frame", "Sub Frame", "Fx", "Fy", "Fz"],
            *[[1, 0, 1, 2, 3]] * 300,
        ],
        "markers": [
            ["Trajectories"],
            [30],
            ["", "", ",,,".join(f"S1:{joint}" for joint in JOINTS)],
            ["Frame", "Sub Frame", *"XYZ" * 15],
            ["", "", *["mm"] * 45],
            *([n, 0, numbers(1000 * pose, ",")] for n, pose in enumerate(walk(), 1)),
        ],
        "outputs": [
            ["Model Outputs"],
            [30],
            ["", "", ",,,".join(f"S1:{joint}Angles" for joint in JOINTS)],
            ["Frame", "Sub Frame", *"XYZ" * 15],
            *([n, 0, *[5] * 45] for n in range(1, 31)),
        ],
    }
    return "\r\n".join(lines(sections[name]).replace("\n", "\r\n") for name in order)


def mvnx():
    bones = ["Pelvis", "Neck", "Head"] + [
        side + bone
        for limb in ("UpperArm ForeArm Hand", "UpperLeg LowerLeg Foot")
        for side in ("Left", "Right")
        for bone in limb.split()
    ]
    poses = walk()[:, :, [0, 2, 1]] * [1, -1, 1]
    frames = [("", "identity", 0 * poses[0]), *((n, "normal", pose) for n, pose in enumerate(poses))]
    return (
        '<mvnx xmlns="http://www.xsens.com/mvn/mvnx"><subject frameRate="30"><segments>'
        + "".join(f'<segment label="{bone}"><points><point label="p"/></points></segment>' for bone in bones)
        + "</segments><frames>"
        + "".join(
            f'<frame index="{n}" type="{kind}"><position>{numbers(pose)}</position></frame>'
            for n, kind, pose in frames
        )
        + "</frames></subject></mvnx>"
    )


def grouped(thousands, decimal, separator, places=1):
    head, *rows = (row.split(",") for row in wide_table(1000 * walk()).splitlines())
    marks = str.maketrans({",": thousands, ".": decimal})
    quote = '"' * (separator == ",")
    rows = [
        [n, *(quote + f"{float(cell):,.{places}f}".translate(marks) + quote for cell in row[1:])]
        for n, row in enumerate(rows)
    ]
    return lines([["frame", *head[1:]], *rows], separator)


def each_frame(pattern, poses, write):
    return {pattern.format(frame): write(pose) for frame, pose in enumerate(poses, 1)}


SUBSET = [0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
FILES = {
    "normalised with scores.npy": (FLAT, lambda: npy(scored(coco() / 1000))),
    "normalised with sure scores.npy": (FLAT, lambda: npy(scored(coco() / 1000, 0.98))),
    "centred with scores.npy": (FLAT, lambda: npy(scored(coco() / 300 - 1, 0.3))),
    "movenet.npy": (FLAT, lambda: npy(scored(coco()[:, :, ::-1] / 1000)[:, None, None])),
    "movenet.json": (
        FLAT,
        lambda: json.dumps(
            [{"keypoints_with_scores": [[pose]]} for pose in scored(coco()[:, :, ::-1] / 1000).tolist()]
        ),
    ),
    "rtmlib.npz": (FLAT, lambda: npz(keypoints=coco()[:, None], scores=np.full((30, 1, 17), 0.8))),
    "rtmlib.json": (
        FLAT,
        lambda: json.dumps({"keypoints": coco()[:, None].tolist(), "scores": [[[0.8] * 17]] * 30}),
    ),
    "numbered points.json": (
        FLAT,
        lambda: json.dumps([[[n, *point] for n, point in enumerate(pose)] for pose in coco().tolist()]),
    ),
    "face first.npy": (FLAT, lambda: npy(scored(holistic(68, 133)))),
    "holistic.npy": (FLAT, lambda: npy(holistic(489))),
    "ultralytics.json": (FLAT, lambda: json.dumps([[ultralytics(pose)] for pose in coco()])),
    "ultralytics.jsonl": (FLAT, lambda: "\n".join(json.dumps([ultralytics(pose)]) for pose in coco())),
    "ultralytics.csv": (
        FLAT,
        lambda: lines(
            [["name", "keypoints"], *(["person", f'"{ultralytics(pose)["keypoints"]}"'] for pose in coco())]
        ),
    ),
    "frames as keys.json": (
        FLAT,
        lambda: json.dumps(
            [
                {
                    f"frame_{n}": [
                        {"keypoint": f"keypoint_{k}", "position": xyz(point)}
                        for k, point in enumerate(pose, 1)
                    ]
                }
                for n, pose in enumerate(coco().tolist(), 1)
            ]
        ),
    ),
    "times as keys.json": (
        FLAT,
        lambda: json.dumps({f"{n / 30:.3f}": pose for n, pose in enumerate(coco().tolist())}),
    ),
    "paths by joint.json": (
        SOLID,
        lambda: json.dumps(dict(zip(JOINTS, walk().swapaxes(0, 1).tolist(), strict=True))),
    ),
    "axes by joint.json": (
        SOLID,
        lambda: json.dumps(
            {j: xyz(path) for j, path in zip(JOINTS, walk().transpose(1, 2, 0).tolist(), strict=True)}
        ),
    ),
    "columns.json": (
        SOLID,
        lambda: json.dumps(
            {
                f"{joint}_{axis}": dict(enumerate(walk()[:, j, a].tolist()))
                for j, joint in enumerate(JOINTS)
                for a, axis in enumerate("xyz")
            }
        ),
    ),
    "records.json": (
        SOLID,
        lambda: json.dumps(
            [
                xyz(point, frame=n, joint=joint)
                for n, pose in enumerate(walk().tolist())
                for joint, point in zip(JOINTS, pose, strict=True)
            ]
        ),
    ),
    "zed.json": (
        SOLID,
        lambda: json.dumps(
            {
                str(1_700_000_000_000 + 33 * n): zed(n, pose)
                for n, pose in enumerate(in_layout(walk() * [1, -1, -1], "zed34"))
            }
        ),
    ),
    "mediapipe.json": (
        SOLID,
        lambda: json.dumps(
            [
                {
                    "pose_landmarks": {
                        "landmark": [xyz(point, name=None) for point in (pose / 3 + 0.5).tolist()]
                    },
                    "pose_world_landmarks": {
                        "landmark": [xyz(point, visibility=1, name=None) for point in pose.tolist()]
                    },
                    "face_landmarks": {"landmark": [xyz([0.5, 0.2, 0])] * 468},
                }
                for pose in world()
            ]
        ),
    ),
    "kinect.json": (
        SOLID,
        lambda: json.dumps(
            [
                {
                    "bodies": [
                        {"tracked": False},
                        {
                            "joints": [
                                {
                                    "depthX": 1,
                                    "depthY": 2,
                                    "colorX": 3,
                                    "colorY": 4,
                                    "cameraX": x,
                                    "cameraY": y,
                                    "cameraZ": z,
                                    "jointType": k,
                                }
                                for k, (x, y, z) in enumerate(pose)
                            ]
                        },
                    ]
                }
                for pose in in_layout(walk(), "kinect25").tolist()
            ]
        ),
    ),
    "pictures.csv": (
        SOLID,
        lambda: lines(
            [
                ["file_name", *(f"{j}_{a}" for j in JOINTS for a in "xyz")],
                *sorted([f"{n}.jpg", *pose.ravel()] for n, pose in enumerate(walk())),
            ]
        ),
    ),
    "mmpose.json": (SOLID, mmpose_3d),
    "easymocap": (
        SOLID,
        lambda: each_frame(
            "{:06}.json",
            scored(in_layout(walk(), "body25")),
            lambda pose: json.dumps([{"id": 0, "keypoints3d": pose.tolist()}]),
        ),
    ),
    "yolo": (FLAT, lambda: each_frame("clip_{}.txt", coco(), yolo)),
    "yolo with a score and a track": (
        FLAT,
        lambda: each_frame("clip2_{}.txt", coco(), lambda pose: yolo(pose, 0.9, 1)),
    ),
    "an array a frame": (SOLID, lambda: each_frame("frame{}_3d.npy", in_layout(walk(), "h36m"), npy)),
    "a table a frame": (
        SOLID,
        lambda: each_frame(
            "{}.csv", world(), lambda pose: lines([["id", *"xyz"], *([n, *p] for n, p in enumerate(pose))])
        ),
    ),
    "prefixed.csv": (
        FLAT,
        lambda: lines(
            [
                ["Frame", "Landmark_ID", "Landmark_X", "Landmark_Y"],
                *(
                    [n, k, *point]
                    for n, pose in enumerate(in_layout(pixels(walk()), "mediapipe"))
                    for k, point in enumerate(pose)
                ),
            ]
        ),
    ),
    "no frame column.csv": (SOLID, lambda: lines([["x", "y", "z"], *world().reshape(-1, 3)])),
    "no headings.txt": (SOLID, lambda: lines(scored(in_layout(walk(), "msr20")).reshape(-1, 4), " ")),
    "repeated groups.csv": (
        SOLID,
        lambda: lines(
            [
                ["Frame", "Time (ms)", "Landmark", "X", "Y", "Z", "Visibility"],
                *(
                    [n, round(n * 1000 / 30, 2), *(cell for k in SUBSET for cell in (k, *pose[k], 0.99))]
                    for n, pose in enumerate(world())
                ),
            ]
        ),
    ),
    "subset.csv": (
        SOLID,
        lambda: lines([[f"{a}_{k}" for k in SUBSET for a in "XYZ"], *world()[:, SUBSET].reshape(30, -1)]),
    ),
    "names above blanks.csv": (SOLID, lambda: lines([[",,,".join(JOINTS) + ",,"], *walk().reshape(30, -1)])),
    "class last.csv": (SOLID, lambda: lines([*pose.ravel(), 4] for pose in scored(world()))),
    "with face and hands.csv": (
        SOLID,
        lambda: lines(
            [
                ["frame", "type", "landmark_index", *"xyz"],
                *(
                    [n, kind, k, *point]
                    for n, pose in enumerate(world())
                    for kind, points in (("face", pose[:20] / 9), ("pose", pose))
                    for k, point in enumerate(points)
                ),
            ]
        ),
    ),
    "body then hands.npy": (
        SOLID,
        lambda: npy(np.hstack([scored(world()).reshape(30, -1), np.zeros((30, 126))])),
    ),
    "printed lists.txt": (FLAT, lambda: "\n".join(str(list(map(tuple, pose))) for pose in coco().tolist())),
    "kinds for joints.csv": (
        SOLID,
        lambda: lines(
            [
                ["frame", "landmark_type", *"xyz"],
                *([n, "pose", *p] for n, pose in enumerate(world()) for p in pose),
            ]
        ),
    ),
    "tensors.csv": (SOLID, lambda: re.sub(r",(-?[\d.]+)", r",tensor(\1)", long_table(walk()))),
    "comma thousands.csv": (SOLID, lambda: grouped(",", ".", ",")),
    "whole thousands.csv": (SOLID, lambda: grouped(",", ".", ",", places=0)),
    "dot thousands.csv": (SOLID, lambda: grouped(".", ",", ";")),
    "quoted dot thousands.csv": (SOLID, lambda: grouped(".", ",", ",", places=3)),
    "blank thousands.csv": (SOLID, lambda: grouped(" ", ",", ";")),
    "narrow blank thousands.csv": (SOLID, lambda: grouped("\u202f", ",", "\t")),
    "devices first.csv": (SOLID, lambda: nexus("devices", "markers")),
    "outputs after.csv": (SOLID, lambda: nexus("markers", "outputs")),
    "sections as a Mac saves them.csv": (
        SOLID,
        lambda: nexus("devices", "markers", "outputs").replace("\n", ""),
    ),
    "joined files.csv": (
        SOLID,
        lambda: (
            wide_table(walk())
            .replace("\n0.40,", "\n" + wide_table(walk()).splitlines()[0] + "\n0.40,")
            .replace("time", "-")
        ),
    ),
    "all sections.csv": (SOLID, lambda: nexus("devices", "outputs", "markers", "devices")),
    "xsens.mvnx": (SOLID, mvnx),
    "kinect.mat": (SOLID, lambda: mat(skeleton=in_layout(walk(), "kinect20").transpose(1, 2, 0))),
    "utd.mat": (SOLID, lambda: mat(d_skel=in_layout(walk(), "utd20").transpose(1, 2, 0), note="a")),
    "a field a joint.mat": (
        SOLID,
        lambda: mat(trial={"markers": dict(zip(JOINTS, walk().swapaxes(0, 1), strict=True))}),
    ),
    "qualisys.mat": (
        SOLID,
        lambda: mat(
            take={
                "FrameRate": 30,
                "Trajectories": {
                    "Labeled": {
                        "Labels": np.array(JOINTS, object),
                        "Data": scored(1000 * walk()).transpose(1, 2, 0),
                    }
                },
            }
        ),
    ),
    "pku.txt": (
        SOLID,
        lambda: lines(np.hstack([in_layout(walk(), "kinect25").reshape(30, -1), np.zeros((30, 75))]), " "),
    ),
    "kit.npy": (SOLID, lambda: npy(1000 * in_layout(walk(), "kit"))),
    "chair first.skeleton": (SOLID, lambda: ntu([{1: walk()[0] + 2, 2: pose} for pose in walk()])),
}


@pytest.mark.parametrize("name", FILES)
def test_each_gives_the_walker_in_a_folder_and_alone(tmp_path, name):
    kind, make = FILES[name]
    content = make()
    for file, own in content.items() if isinstance(content, dict) else [("", content)]:
        saved(tmp_path / name / file, own)
    for path in (tmp_path, tmp_path / name):
        (motion,) = read_all(path)
        assert motion.fps == pytest.approx(30, abs=0.01)
        if kind == FLAT:
            found, image = (
                own[:, LIMBS] - own[:1, 3:4] for own in (motion.positions, pixels(walk()) * [1, -1])
            )
            close(found / np.abs(found).max(), image / np.abs(image).max())
        else:
            close(*(own[:, LIMBS] - own[:, 9:10] for own in (motion.positions, walk())))


def test_mmposes_neck_base_is_not_the_neck(tmp_path):
    close(read(saved(tmp_path / "a.json", mmpose_3d())).positions[:, 1], walk()[:, 1])


def plank():
    """In a picture from 0 to 1, with the head to the left."""
    side = {
        "shoulder": (0.3, 0.5),
        "elbow": (0.3, 0.6),
        "wrist": (0.29, 0.7),
        "hip": (0.5, 0.55),
        "knee": (0.66, 0.62),
        "ankle": (0.82, 0.69),
    }
    pose = [(0.5, 0.55, 0), (0.3, 0.5, 0), (0.22, 0.49, 0)] + [
        (*side[joint.split("_")[1]], 0.1 if "left" in joint else -0.1) for joint in JOINTS[3:]
    ]
    return np.array(pose) + np.random.default_rng(0).normal(0, [0.002, 0.002, 0.004], (30, 15, 3))


def test_a_plank_stays_level(tmp_path):
    same_image(read(saved(tmp_path / "image.csv", wide_table(plank()))), plank()[:, :, :2])
    same_image(
        read(saved(tmp_path / "a.npy", npy(scored(in_layout(plank()[:, :, :2], "coco"))))), plank()[:, :, :2]
    )
    centred = 2.5 * (plank() - plank()[:, [9, 12]].mean(axis=1, keepdims=True))
    found = read(saved(tmp_path / "world.npy", npy(in_layout(centred, "mediapipe")))).positions
    close(found[:, LIMBS, 1], -centred[:, LIMBS, 1])


def test_a_person_at_a_desk_is_read_from_mediapipes_image_landmarks(tmp_path):
    image = np.dstack([pixels(walk()) / 1000, walk()[:, :, 2] - 1])
    image[:, [0, *range(9, 15)]] = np.nan
    same_image(read(saved(tmp_path / "a.csv", wide_table(image))), image[:, :, :2], slice(3, 9))


def test_a_body_that_lies_between_0_and_1_keeps_its_depth(tmp_path):
    body = (walk() - walk().min(axis=(0, 1))) / 2
    assert read(saved(tmp_path / "a.npy", npy(in_layout(body, "coco")))).positions.shape == (30, 15, 3)


def test_points_that_make_no_body_are_refused(tmp_path):
    face = np.random.default_rng(0).normal(300, 8, (30, 133, 2))
    with pytest.raises(Error, match="no body"):
        read(saved(tmp_path / "a.npy", npy(face)))
    with pytest.raises(Error, match="jump about"):
        read(saved(tmp_path / "a.csv", wide_table(face[:, :15])))


def test_a_swimmer_stays_level_in_a_scene(tmp_path):
    prone = {
        "rotation": Rotation.from_euler("x", 90, degrees=True).as_quat().tolist(),
        "translation": [0, 0, -1.1],
    }
    found = read(saved(tmp_path / "a.glb", glb(*gltf(armature=prone)))).positions
    close(found[:, :, 2], walk()[:, :, 1] - 1.1)


def test_a_scene_that_stands_on_a_floor_along_z_is_turned(tmp_path):
    z_up = {"rotation": Rotation.from_euler("x", 90, degrees=True).as_quat().tolist()}
    close(read(saved(tmp_path / "a.glb", glb(*gltf(armature=z_up)))).positions, walk())


def test_a_files_clips_share_one_up_axis(tmp_path):
    level = walk()[:, :, [0, 2, 1]] * [1, -1, 1] + [0, 3, 1]
    head, *rows = wide_table(walk()).splitlines()
    clips = {"walk": rows, "run": rows, "swim": wide_table(level).splitlines()[1:]}
    text = "\n".join([f"clip,{head}", *(f"{clip},{row}" for clip, own in clips.items() for row in own)])
    found = {motion.name: motion.positions for motion in read_all(saved(tmp_path / "a.csv", text))}
    close(found["a#walk"], walk())
    close(found["a#swim"], level)


@pytest.mark.parametrize("liveliness", [1, 0.002])
def test_a_made_up_depth_is_no_floor(tmp_path, liveliness):
    tilted = (pixels(walk()) * [1, -1] / 200 + [0, 2.5]) @ Rotation.from_euler(
        "z", 37, degrees=True
    ).as_matrix()[:2, :2]
    tilted = tilted[0] + liveliness * (tilted - tilted[0])
    body = np.dstack([tilted, np.tile(np.linspace(0, 0.15, 15), (30, 1))])
    close(read(saved(tmp_path / "a.trc", trc(body))).positions[:, :, :2], tilted)


def test_two_slots_are_two_people_and_a_detectors_order_is_mended(tmp_path):
    one, other = in_layout(walk(), "kinect25"), in_layout(walk() + 2, "kinect25")
    first, second = read_all(saved(tmp_path / "a.txt", lines(np.hstack([one, other]).reshape(30, -1), " ")))
    close(first.positions, walk())
    close(second.positions, walk() + 2)
    both = np.stack([coco(), coco() + 400], axis=1)
    both[1::3] = both[1::3, ::-1]
    first, second = read_all(saved(tmp_path / "a.npy", npy(both)))
    same_image(first, pixels(walk()))
    same_image(second, pixels(walk()) + 400)


def test_two_people_in_yolos_frames(tmp_path):
    for frame, pose in enumerate(coco()):
        saved(
            tmp_path / f"v_{frame}.txt",
            "".join([yolo(pose / 2), yolo(pose / 2 + 400)][:: 1 - 2 * (frame % 2)]),
        )
    first, second = read_all(tmp_path)
    same_image(first, pixels(walk()) / 2)
    same_image(second, pixels(walk()) / 2 + 400)


def test_numbered_clips_are_not_taken_for_frames(tmp_path):
    for number in range(4):
        saved(tmp_path / f"{number}.npy", npy(in_layout(walk()[:5], "h36m")))
        saved(tmp_path / f"clip{number}.json", json.dumps(coco()[:5].tolist()))
    assert [len(motion.positions) for motion in read_all(tmp_path)] == [5] * 8


def test_a_part_of_a_layout_may_need_the_option(tmp_path):
    arms = lines(
        [
            [f"{a}{k}" for k in range(11, 17) for a in "xy"],
            *in_layout(pixels(walk()), "mediapipe")[:, 11:17].reshape(30, -1),
        ]
    )
    same_image(read(saved(tmp_path / "a.csv", arms), layout="mediapipe"), pixels(walk()), slice(3, 9))


def test_opensims_angles_are_refused_with_advice(tmp_path):
    titles = [
        "time",
        "pelvis_tilt",
        "pelvis_tx",
        "pelvis_ty",
        *(f"{a}_{s}" for a in ("hip_flexion", "hip_rotation", "knee_angle") for s in "lr"),
    ]
    text = "Coordinates\ninDegrees=yes\nendheader\n" + lines([titles, *np.ones((30, 10))], "\t")
    with pytest.raises(Error, match=r"angles.*TRC"):
        read(saved(tmp_path / "a.mot", text))


def turns():
    """SMPL's rotation vectors (30, 24, 3) of a squat with lowered arms, and the travel."""
    bend = np.linspace(0, 1, 30)[:, None]
    vectors = np.zeros((30, 24, 3))
    vectors[:, [1, 2], 0], vectors[:, [4, 5], 0], vectors[:, [16, 17], 2] = -0.5 * bend, bend, [-1, 1]
    return vectors, bend * [0, 0, 0.5] + [0, 1.2, 0]


def as_matrices(vectors):
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)


SMPL_FILES = {
    "hmr2.npz": lambda v, t: npz(
        global_orient=as_matrices(v[:, :1]), body_pose=as_matrices(v[:, 1:]), pred_cam_t=t
    ),
    "by joint.npz": lambda v, t: npz(poses=v),
    "aist.npz": lambda v, t: npz(smpl_poses=v.reshape(30, 72), smpl_trans=90 * t, smpl_scaling=[90.0]),
    "romp.npz": lambda v, t: npz(smpl_thetas=v.reshape(30, 72), cam_trans=t, smpl_betas=np.zeros((30, 10))),
    "motionx.npy": lambda v, t: npy(
        np.hstack([v.reshape(30, 72)[:, :66], np.zeros((30, 243)), t, np.zeros((30, 10))])
    ),
    "bare.npy": lambda v, t: npy(v.reshape(30, 72)),
    "whole.json": lambda v, t: json.dumps({"poses": v.reshape(30, 72).tolist(), "trans": t.tolist()}),
    "easymocap.json": lambda v, t: json.dumps(
        [
            [{"id": 0, "Rh": [[0, 0, 0]], "Th": [own.tolist()], "poses": [pose.ravel().tolist()]}]
            for pose, own in zip(v, t, strict=True)
        ]
    ),
}


@pytest.mark.parametrize("name", SMPL_FILES)
def test_smpls_rotations_in_each_form_pose_the_same_body(tmp_path, name):
    vectors, travel = turns()
    expected = read(saved(tmp_path / "amass.npz", npz(poses=vectors.reshape(30, 72), trans=travel))).positions
    motion = read(saved(tmp_path / name, SMPL_FILES[name](vectors, travel)))
    close(motion.positions + travel[:, None] * (name in ("by joint.npz", "bare.npy")), expected)
    assert motion.fps == (60 if name == "aist.npz" else 30)


def test_poses_that_are_positions_stay_positions(tmp_path):
    close(read(saved(tmp_path / "a.npz", npz(poses=in_layout(walk(), "smpl")))).positions, walk())
    with pytest.raises(Error, match="rotation vectors or as 3 by 3"):
        read(saved(tmp_path / "b.npz", npz(global_orient=np.ones((30, 6)), body_pose=np.ones((30, 23, 6)))))


def test_kit_as_humanml3d_leaves_it_has_its_rate(tmp_path):
    body = 1000 * in_layout(walk() - walk()[0, 0] * [1, 0, 1] - [0, walk()[:, :, 1].min(), 0], "kit")
    assert read(saved(tmp_path / "a.npy", npy(body.round()))).fps == 12.5


def test_sleap_and_deeplabcut_as_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")
    image = pixels(walk())
    with h5py.File(tmp_path / "sleap.h5", "w") as file:
        file["tracks"], file["point_scores"] = image.T[None], np.ones((1, 15, 30))
        file["node_names"] = np.array(JOINTS, "S")
    with h5py.File(tmp_path / "dlc.h5", "w") as file:
        group = file.create_group("df_with_missing")
        group.attrs["pandas_type"] = "frame_table"
        rows = np.zeros(30, [("index", "i8"), ("values_block_0", "f8", 45)])
        rows["values_block_0"] = scored(image).reshape(30, -1)
        headings = [("DLC_resnet50", joint, axis) for joint in JOINTS for axis in ("x", "y", "likelihood")]
        group.create_dataset("table", data=rows).attrs["values_block_0_kind"] = np.bytes_(
            pickle.dumps(headings, 0)
        )
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["dense/kernel"] = np.ones((40, 51))
    for motion in (found := read_all(tmp_path)):
        same_image(motion, image)
    assert len(found) == 2


def test_parquet_flat_and_nested(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {"frame": np.repeat(np.arange(30), 15), "joint": JOINTS * 30, **xyz(walk().reshape(-1, 3).T)}
    parquet.write_table(pyarrow.table(columns), tmp_path / "long.parquet")
    parquet.write_table(
        pyarrow.table({"keypoints": in_layout(walk(), "h36m").tolist()}), tmp_path / "nested.parquet"
    )
    for name in ("long", "nested"):
        close(read(tmp_path / f"{name}.parquet").positions, walk())


@pytest.mark.parametrize("layout", [name for name, layout in layouts().items() if layout.feet])
def test_a_layouts_feet_follow_the_body(tmp_path, layout):
    places = layouts()[layout].feet
    count = next(count for count in layouts()[layout].counts if count > max(places))
    points, feet = (
        in_layout(walk(), layout, count),
        walk()[:, [11, 11, 14, 14]] + [[0, -0.05, -0.05], [0, -0.05, 0.15]] * 2,
    )
    feet[:, np.less(places, 0)] = np.nan
    points[:, [place for place in places if place >= 0]] = feet[:, np.greater_equal(places, 0)]
    close(read(saved(tmp_path / "a.npy", npy(1000 * points[:, :, [0, 2, 1]] * [1, -1, 1]))).feet, feet)


def test_a_workbook_gives_its_sheet_of_positions(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Frame Rate", 60])
    for title, body in (("Segment Position", walk()), ("Segment Velocity", walk() + 1)):
        sheet = book.create_sheet(title)
        sheet.append(["Frame", *(f"{joint} {axis}" for joint in JOINTS for axis in "xyz")])
        for frame, pose in enumerate(body):
            sheet.append([frame, *pose.ravel().tolist()])
    book.save(tmp_path / "a.xlsx")
    (motion,) = read_all(tmp_path)
    close(motion.positions, walk())
    assert (motion.name, motion.fps) == ("a", 60)


def test_an_encoding_may_be_given(tmp_path):
    path = saved(tmp_path / "a.csv", wide_table(walk()).replace("head", "голова").encode("cp1251"))
    close(read(path, encoding="cp1251", joints={"head": "голова"}).positions, walk())
    with pytest.raises(Error, match="no encoding"):
        read(path, encoding="runes")


def test_a_rigs_toes_are_kept_and_survive_the_exchange_format(tmp_path):
    motion = read(saved(tmp_path / "a.bvh", bvh()))
    reach = np.linalg.norm(motion.feet[:, 1::2] - motion.positions[:, [11, 14]], axis=2)
    close(reach, reach[0, 0])
    assert 0.05 < reach[0, 0] < 0.25
    assert np.isnan(motion.feet[:, ::2]).all()
    write(motion, tmp_path / "a.npz")
    close(read(tmp_path / "a.npz").feet, motion.feet)

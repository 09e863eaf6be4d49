"""One walker, written as scripts might write it, gives the walker or a refusal, and never another body."""

import json
import random

import numpy as np
import pytest

from mwes import Error
from mwes.body.reading import read_all
from mwes.motion import JOINTS
from tests.formats.files import close, in_layout, pixels, same_image, saved, walk

CASES = 250
SUBSETS = [JOINTS, JOINTS[2:], JOINTS[3:], JOINTS[:9], JOINTS[9:]]
SPELLINGS = [
    str,
    str.upper,
    lambda joint: joint.title().replace("_", ""),
    lambda joint: "".join(reversed(joint.title().split("_"))),
    lambda joint: joint.replace("left_", "L").replace("right_", "R"),
    lambda joint: joint.replace("_", " "),
]
MEDIAPIPE = dict(zip(JOINTS[2:], (0, 11, 13, 15, 12, 14, 16, 23, 25, 27, 24, 26, 28), strict=True))


class Walker:
    """The choices that any writer makes: the joints, their names and order, the axes, the clock."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.is_flat = self.pick([True, False])
        self.body = pixels(walk()) if self.is_flat else walk()
        self.axes = self.pick(["xyz", "XYZ"])[: self.body.shape[2]]
        self.score = self.pick([None, "score", "visibility", "confidence"])
        self.naming = self.pick(["names", "names", "numbers", "order"])
        if self.naming == "order":
            self.joints, values = (
                JOINTS[3:],
                in_layout(self.body, self.pick(["coco", "mediapipe", "body25", "h36m"])),
            )
            self.names = [str(number) for number in range(values.shape[1])]
        else:
            self.joints = [
                joint for joint in self.pick(SUBSETS) if self.naming == "names" or joint in MEDIAPIPE
            ]
            self.random.shuffle(self.joints)
            values = self.body[:, [JOINTS.index(joint) for joint in self.joints]]
            spell = self.pick(SPELLINGS) if self.naming == "names" else lambda joint: str(MEDIAPIPE[joint])
            self.names = [spell(joint) for joint in self.joints]
        self.poses = [
            [point + [0.9] * bool(self.score) for point in pose] for pose in values.round(4).tolist()
        ]
        self.channels = [*self.axes, *filter(None, [self.score])]
        self.frame = self.pick([None, "frame", "frame_id", "Frame Number", "frameIndex"])
        self.time = self.pick([None, "time", "timestamp_ms", "Time (s)"])
        self.first = self.pick([0, 1, 250])

    def clock(self, frame):
        stamp = round(frame / 30 * (1000 if self.time == "timestamp_ms" else 1), 4)
        return {key: value for key, value in ((self.frame, self.first + frame), (self.time, stamp)) if key}

    def shuffled(self, members):
        return dict(self.random.sample(list(members.items()), len(members)))

    def check(self, path):
        """Whether it was read. Only a few numbered joints may leave their layout in doubt."""
        try:
            (motion,) = read_all(path)
        except Error as error:
            assert self.naming == "numbers" and len(self.joints) < 12 and "--layout" in str(error), error
            return False
        kept = sorted(JOINTS.index(joint) for joint in self.joints if joint in JOINTS[3:])
        assert motion.positions.shape == self.body.shape
        assert motion.fps == pytest.approx(30, abs=0.01)
        if self.is_flat:
            same_image(motion, self.body, kept)
        else:
            close(motion.positions[:, kept], self.body[:, kept])
        assert np.isnan(motion.positions[:, sorted(set(range(3, 15)) - set(kept))]).all()
        return True


def as_json(walker):
    pick, names, channels = walker.pick, walker.names, walker.channels
    label, holder = pick(["name", "part", "keypoint", "joint", "id"]), pick(["position", "coords", "point"])
    size = len(walker.axes)

    def objects(point):
        return dict(zip(channels, point, strict=True))

    def nested(point):
        return {
            holder: dict(zip(walker.axes, point, strict=False)),
            **dict(zip(channels[size:], point[size:], strict=True)),
        }

    shapes = [
        lambda pose: {name: objects(point) for name, point in zip(names, pose, strict=True)},
        lambda pose: dict(zip(names, pose, strict=True)),
        lambda pose: [
            walker.shuffled({label: name, **objects(point)}) for name, point in zip(names, pose, strict=True)
        ],
        lambda pose: [{label: name, **nested(point)} for name, point in zip(names, pose, strict=True)],
        lambda pose: {
            f"{name}_{c}": value
            for name, point in zip(names, pose, strict=True)
            for c, value in objects(point).items()
        },
    ]
    if walker.naming == "order":
        shapes += [
            list,
            lambda pose: np.ravel(pose).tolist(),
            lambda pose: [{"name": None, **objects(point)} for point in pose],
            lambda pose: [{key: str(value) for key, value in objects(point).items()} for point in pose],
            lambda pose: dict(zip(channels, np.transpose(pose).tolist(), strict=True)),
        ]
    frames = list(map(pick(shapes), walker.poses))
    for _ in range(pick([0, 1, 1, 2, 3])):
        key = pick(
            ["keypoints", "landmarks", "pose", "data", "skeleton", "result", "person_0", "people", None]
        )
        junk = pick(
            [{}, {"bbox": [1, 2, 30, 40]}, {"score": 0.5, "class": "person"}, {"left_hand": [[1, 2]] * 21}]
        )
        frames = [
            [own] if key is None else {key: [own] if key == "people" else own, **junk} for own in frames
        ]
    if walker.frame or walker.time:
        key = pick(["joints", "body", "values"])
        frames = [walker.shuffled({key: own, **walker.clock(frame)}) for frame, own in enumerate(frames)]
    title = pick([None, None, "{}", "frame_{}", "{:04}.jpg"])
    if title:
        frames = walker.shuffled(
            {title.format(walker.first + frame): own for frame, own in enumerate(frames)}
        )
    elif walker.frame:
        walker.random.shuffle(frames)
    for _ in range(pick([0, 1, 2])):
        frames = {"video": "take_3.mp4", "size": [1280, 720], pick(["frames", "results", "anna"]): frames}
    return json.dumps(frames, indent=pick([None, 1]))


def as_table(walker):
    pick, names, channels = walker.pick, walker.names, walker.channels
    style = pick(["wide", "wide", "long", "long", "stacked", "tuples", "groups"])
    extra = pick([{}, {"label": "walking"}, {"video": "take.mp4", "width": 1280}])
    clocks = [walker.clock(frame) | extra for frame in range(len(walker.poses))]
    above = []
    if style in ("long", "groups"):
        joint, prefix = (
            pick(["joint", "Landmark_ID", "keypoint", "name"]),
            pick(["", "", "Landmark_", "pos_"]),
        )
        points = [
            [
                {joint: name} | {prefix + c: value for c, value in zip(channels, point, strict=True)}
                for name, point in zip(names, pose, strict=True)
            ]
            for pose in walker.poses
        ]
    if style == "groups":
        head = [*clocks[0], *list(points[0][0]) * pick([1, len(names)])]
        rows = [
            [*clock.values(), *(cell for point in pose for cell in point.values())]
            for clock, pose in zip(clocks, points, strict=True)
        ]
    elif style == "stacked":
        above = [
            [""] * len(clocks[0])
            + [name for name in names for name in [name, *[pick([name, ""])] * (len(channels) - 1)]]
        ]
        head = [*clocks[0], *channels * len(names)]
        rows = [[*clock.values(), *np.ravel(pose)] for clock, pose in zip(clocks, walker.poses, strict=True)]
    else:
        if style == "long":
            records = [clock | point for clock, pose in zip(clocks, points, strict=True) for point in pose]
        elif style == "tuples":
            cell = pick([tuple, list, np.array])
            records = [
                clock | {name: f'"{cell(point)}"' for name, point in zip(names, pose, strict=True)}
                for clock, pose in zip(clocks, walker.poses, strict=True)
            ]
        else:
            title = pick(["{n}_{c}", "{c}_{n}", "{n}.{c}", "kp_{n}_{c}", "{n} {c}"])
            records = [
                clock
                | {
                    title.format(n=name, c=c): value
                    for name, point in zip(names, pose, strict=True)
                    for c, value in zip(channels, point, strict=True)
                }
                for clock, pose in zip(clocks, walker.poses, strict=True)
            ]
        if walker.frame:
            walker.random.shuffle(records)
        head = list(walker.shuffled(records[0]))
        rows = [[record[key] for key in head] for record in records]
    top = pick([[], [["Session 3"], []]])
    separator = pick(",;\t")
    return "\n".join(separator.join(map(str, row)) for row in [*top, *above, head, *rows])


@pytest.mark.parametrize(("write", "name"), [(as_json, "a.json"), (as_table, "a.csv")])
def test_a_random_structure_gives_the_walker_or_a_refusal(tmp_path, write, name):
    read = 0
    for seed in range(CASES):
        walker = Walker(seed)
        saved(tmp_path / str(seed) / name, write(walker))
        try:
            read += walker.check(tmp_path / str(seed) / name)
        except (AssertionError, ValueError) as error:
            raise AssertionError(f"seed {seed}") from error
    assert read > 0.9 * CASES

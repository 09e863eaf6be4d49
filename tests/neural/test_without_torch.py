"""What works, and what is said, where the extra is not installed."""

import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest

from mwes.motion import JOINTS
from mwes.neural.inputs import ROWS, pictures, sampled
from mwes.recognition.series import pose_series
from tests.samples import action, flat, moved, turned

WITHOUT = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("torch", "huggingface_hub"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
"""


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT + code, *arguments], capture_output=True, text=True)


def picture_of(motion):
    return pictures(sampled([pose_series(motion)], 20))[0]


def test_only_the_learned_methods_need_the_extra(tmp_path):
    code = """
import mwes
from mwes.demo import perform
with mwes.open(sys.argv[1]) as collection:
    collection.add([perform(["kick"], seed=1), perform(["wave"], seed=2)])
    first, second = collection.names()
    collection.label({first: "one", second: "other"})
    collection.train()
    print(collection.classify(first)[0].label)
    for attempt in (
        lambda: collection.train("lstm"),
        lambda: collection.train("knn:features=motion-image"),
        lambda: collection.search(first, method="lstm"),
        lambda: collection.find(first, method="multi-level:features=motion-image"),
    ):
        try:
            attempt()
        except mwes.Error as error:
            print(error)
"""
    done = python(code, tmp_path / "motions.mwes")
    assert done.returncode == 0, done.stderr
    answer, *messages = done.stdout.splitlines()
    assert answer == "one"
    assert ['pip install ".[learn]"' in message for message in messages] == [True] * 4


def test_inspect_draws_the_motion_image(demo_library, tmp_path):
    words = ("inspect", demo_library / "workout_01.bvh", "--motion-image", tmp_path / "image.png")
    done = python("from mwes.cli.main import main; main()", *words)
    assert done.returncode == 0, done.stderr
    colours = matplotlib.image.imread(tmp_path / "image.png")[..., :3]
    assert (np.ptp(colours, axis=2) > 0.1).mean() > 0.4


def test_colour_is_position_on_the_body():
    standing = action("wave")
    positions = np.repeat(standing.positions[:1], 20, axis=0)
    positions[10:, JOINTS.index("left_wrist"), 1] += 0.5
    picture = picture_of(moved(standing, positions))
    red, green = (dict(zip(ROWS, picture[:, 0, colour], strict=True)) for colour in (0, 1))
    assert red["left_shoulder"] > red["pelvis"] == pytest.approx(0.5) and red["right_shoulder"] < 0.5
    assert green["head"] > green["pelvis"] > green["left_knee"] > green["left_ankle"]
    change = picture[:, -1] - picture[:, 0]
    assert np.argwhere(abs(change) > 0.05).tolist() == [[ROWS.index("left_wrist"), 1]]


def test_the_picture_is_the_same_from_any_side_and_flat_without_depth():
    kick = action("kick")
    np.testing.assert_allclose(picture_of(turned(kick, 2.5)), picture_of(kick), atol=1e-3)
    assert (picture_of(flat(kick))[..., 2] == 0.5).all()


def test_a_long_walk_stays_inside_the_colour_cube():
    walk = action("walk")
    ahead = np.linspace(0, 10, len(walk.positions))[:, None, None] * [1, 0, 1]
    red_and_blue = picture_of(moved(walk, walk.positions + ahead))[..., ::2]
    assert 0 < red_and_blue.min() < red_and_blue.max() < 1

import numpy as np
import pytest

from mwes import Error
from mwes.body.reading import read
from mwes.formats import numbers
from mwes.formats.sources import find_sources
from mwes.motion import JOINTS
from tests.formats.files import amc, asf, close, saved

UNIT = 0.0254 / 0.45


def test_bones_turn_about_their_own_axes(tmp_path):
    saved(tmp_path / "07.asf", asf())
    motion = read(saved(tmp_path / "07_01.amc", amc()))
    joints = [
        JOINTS.index(name) for name in ("left_knee", "left_ankle", "right_knee", "right_ankle", "left_wrist")
    ]
    close(motion.positions[2, joints] / UNIT, [[4, 15, 7], [4, 8, 7], [0, 15, 7], [0, 8, 7], [14, 24, 0]])
    assert motion.fps == 120


def test_the_skeleton_is_paired_by_prefix(tmp_path):
    saved(tmp_path / "1.asf", "broken")
    saved(tmp_path / "11.ASF", asf().encode() + b"\n# f\xfcr")
    assert len(read(saved(tmp_path / "11_01.AMC", b"# f\xfcr\n" + amc().encode())).positions) == 3


@pytest.mark.parametrize("skeleton", ["motions/gone.asf", "motions/actor.asf", "11.asf"])
def test_the_skeleton_may_be_the_named_one_the_only_one_or_one_folder_up(tmp_path, skeleton):
    saved(tmp_path / skeleton, asf())
    assert len(read(saved(tmp_path / "motions" / "11_01.amc", amc())).positions) == 3


@pytest.mark.parametrize("others", [[], ["1.asf"], ["a.asf", "b.asf"]])
def test_a_missing_skeleton_is_named(tmp_path, others):
    for name in others:
        saved(tmp_path / name, asf())
    with pytest.raises(Error, match=r"11\.asf.*gone\.ASF"):
        read(saved(tmp_path / "11_01.amc", amc()))


def test_blocks_and_a_cut_last_frame_change_nothing_before_it(tmp_path, monkeypatch):
    saved(tmp_path / "a.asf", asf())
    whole = read(saved(tmp_path / "a.amc", amc(9))).positions
    monkeypatch.setattr(numbers, "BLOCK_BYTES", 100)
    np.testing.assert_array_equal(read(saved(tmp_path / "a.amc", amc(9)[:-20])).positions, whole[:8])


def test_the_stamp_follows_the_skeleton(tmp_path):
    saved(tmp_path / "a.asf", asf())
    (source,) = find_sources(saved(tmp_path / "a.amc", amc()))
    before = source.stamp()
    saved(tmp_path / "a.asf", asf() + "\n")
    assert source.stamp() != before

import numpy as np
import pytest

from mwes.encoding.packing import pack, unpack
from tests.samples import action, flat, moved


@pytest.mark.parametrize("change", [lambda p: p, lambda p: p + 500, lambda p: p[:1]])
def test_poses_come_back_within_a_millimetre(change):
    motion = moved(action("kick"), change(action("kick").positions))
    back = unpack(pack(motion), "x")
    assert (back.name, back.fps, back.joints) == ("x", motion.fps, motion.joints)
    np.testing.assert_allclose(back.positions, motion.positions, atol=0.001, rtol=0)


def test_image_poses_and_absent_joints_come_back():
    motion = flat(action("wave"))
    motion.positions[3] = motion.positions[:, 2] = np.nan
    np.testing.assert_allclose(unpack(pack(motion), "").positions, motion.positions, atol=0.5, rtol=0)


def test_a_stray_joint_costs_the_others_nothing_and_packing_again_changes_nothing():
    motion = moved(action("kick"), action("kick").positions.copy())
    motion.positions[5, 4], motion.positions[8:20] = 9000, np.nan
    back = unpack(pack(motion), "")
    np.testing.assert_allclose(back.positions, motion.positions, atol=0.001, rtol=0)
    np.testing.assert_array_equal(unpack(pack(back), "").positions, back.positions)
    assert len(pack(motion)) < motion.positions.size
    with pytest.raises(ValueError, match="truncated"):
        unpack(pack(motion)[:-9], "")


@pytest.mark.parametrize("value", [0.0, 3e30, np.nan])
def test_a_body_without_extent_comes_back(value):
    motion = moved(action("kick"), np.full((3, 15, 3), value, np.float32))
    np.testing.assert_array_equal(unpack(pack(motion), "").positions, motion.positions)

import numpy as np
import pytest

from mwes.encoding.packing import pack, unpack
from tests.samples import action, flat, moved


@pytest.mark.parametrize("change", [lambda p: p, lambda p: p + 500, lambda p: p[:1]])
def test_poses_come_back_within_two_millimetres(change):
    motion = moved(action("kick"), change(action("kick").positions))
    back = unpack(pack(motion), "x")
    assert (back.name, back.fps, back.joints) == ("x", motion.fps, motion.joints)
    np.testing.assert_allclose(back.positions, motion.positions, atol=0.002, rtol=0)


def test_image_poses_and_absent_joints_come_back():
    motion = flat(action("wave"))
    motion.positions[3] = motion.positions[:, 2] = np.nan
    np.testing.assert_allclose(unpack(pack(motion), "").positions, motion.positions, atol=0.5, rtol=0)

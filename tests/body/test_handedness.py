"""Trackers whose axes are left-handed."""

import numpy as np
import pytest

from mwes.body.reading import read, read_all
from mwes.demo import perform
from mwes.motion import JOINTS
from tests.formats.files import close


def tracked(action, seed):
    """Unsteady, as a tracker gives it."""
    body = perform([action], seed=seed).positions
    return (body + np.random.default_rng(seed).normal(0, 0.01, body.shape)).astype(np.float32)


def save(path, positions, joints=JOINTS):
    path.parent.mkdir(exist_ok=True)
    np.savez(path, positions=positions, joints=joints, fps=30)
    return path


def standing():
    body = np.repeat(perform(["wave"], seed=1).positions[:1], 20, axis=0)
    body[:, [4, 5, 7, 8]] = body[:, [3, 3, 6, 6]] - np.outer([0.28, 0.53, 0.28, 0.53], [0, 1, 0])
    return body + np.random.default_rng(0).normal(0, 0.01, body.shape)


def test_deep_bends_tell_by_themselves(tmp_path):
    body = tracked("squat", 1)
    close(read(save(tmp_path / "left/a.npz", body * [1, 1, -1])).positions, body)
    close(read(save(tmp_path / "right/a.npz", body)).positions, body)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_still_clip_follows_the_like_files_of_its_folder(tmp_path, sign):
    for seed in range(3):
        save(tmp_path / f"squat{seed}.npz", tracked("squat", seed) * [1, 1, sign])
    still = save(tmp_path / "still.npz", standing() * [1, 1, sign])
    unlike = save(tmp_path / "unlike.npz", standing(), [joint.upper() for joint in JOINTS])
    close(read(still).positions, standing())
    close(read(unlike).positions, standing())
    for motion in read_all(tmp_path):
        np.testing.assert_array_equal(motion.positions, read(tmp_path / f"{motion.name}.npz").positions)


@pytest.mark.parametrize(("name", "axis"), [("msr-action3d", 0), ("nw-ucla", 2), ("utd-mhad", 2)])
def test_a_flipped_data_set_comes_back(data, tmp_path, name, axis):
    paths = sorted((data / name / "recordings").iterdir())[::3]
    right = 0
    for path in paths:
        with np.load(path) as file:
            save(
                tmp_path / path.name,
                file["positions"] * np.where(np.arange(3) == axis, -1, 1),
                file["joints"],
            )
    for path, motion in zip(paths, read_all(tmp_path), strict=True):
        # Reversing X, then Z, is half a turn.
        expected = read(path).positions * ([-1, 1, -1] if axis == 0 else 1)
        right += np.allclose(motion.positions, expected, atol=1e-3, equal_nan=True)
    assert right >= 0.98 * len(paths)

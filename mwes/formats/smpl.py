"""Motion for the SMPL body: joint rotations (AMASS and its like), and HumanML3D's feature vectors."""

import numpy as np
from numpy.typing import NDArray

from mwes.formats.transforms import Transform, compose, rotations
from mwes.motion import Floats

JOINT_COUNT = 22  # without the hands
FEATURE_COUNT = 263
_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
# Each joint from its parent in centimetres: a symmetric body of average build, in SMPL's rest pose.
_OFFSETS = np.array([
    (0, -23, 3), (6, -9, -2), (-6, -9, -2), (0, 12, -4), (4, -38, 0), (-4, -38, 0), (0, 14, 3),
    (-2, -42, -4), (2, -42, -4), (0, 6, 0), (4, -6, 13), (-4, -6, 13), (0, 21, -3), (8, 11, -2), (-8, 11, -2),
    (0, 9, 5), (12, 5, -1), (-12, 5, -1), (26, -1, -3), (-26, -1, -3), (26, 1, -1), (-26, 1, -1),
]) / 100  # fmt: skip


def pose(turns: NDArray[np.floating], travel: NDArray[np.floating] | None) -> Floats:
    """Rotation vectors (frames, at least 66) and the root's travel (frames, 3), to metres (frames, 22, 3)."""
    vectors = turns[:, : 3 * JOINT_COUNT].reshape(len(turns), JOINT_COUNT, 3)
    halves = np.linalg.norm(vectors, axis=2, keepdims=True) / 2
    quaternions = np.concatenate([vectors * np.sinc(halves / np.pi) / 2, np.cos(halves)], axis=2)
    moves = [_OFFSETS[0] + (0 if travel is None else travel), *_OFFSETS[1:]]
    transforms = (Transform(move, rotations(quaternions[:, joint])) for joint, move in enumerate(moves))
    return compose(_PARENTS, transforms, len(turns))


def from_features(features: NDArray[np.floating]) -> Floats:
    """HumanML3D's (frames, 263) to metres (frames, 22, 3).

    A row begins: half the turn to the next frame, the step in X and Z to it, the root's height, and
    the other joints as the root sees them.
    """
    before = np.vstack([np.zeros(3), features[:-1, :3]])
    heading = np.exp(2j * np.cumsum(before[:, 0]))
    ground = np.cumsum((before[:, 1] + 1j * before[:, 2]) * heading)
    joints = np.zeros((len(features), JOINT_COUNT, 3))
    joints[:, 0, 1] = features[:, 3]
    joints[:, 1:] = features[:, 4 : 1 + 3 * JOINT_COUNT].reshape(len(features), -1, 3)
    placed = (joints[:, :, 0] + 1j * joints[:, :, 2]) * heading[:, None] + ground[:, None]
    return np.stack([placed.real, joints[:, :, 1], placed.imag], axis=2).astype(np.float32)

"""Measurements of poses that depend neither on where the camera stood nor on the body's size.

Models of actions see a person's own body through `body_axes`. Search sees the standard body of `canonical`.
Poses here are (..., 15, 3 or 2), with Y up and no NaN.
"""

import functools
import math

import numpy as np

from mwes.motion import JOINTS, PARENTS, Floats

_JOINTS = len(JOINTS)
_UP = np.array([0, 1, 0], np.float32)
_LEVEL = 1 - _UP
# A turn about Y, flattened, is linear in the level leftward direction.
_TURNS = np.array([[1, 0, 0, 0, 0, 0, 0, 0, 1], [0] * 9, [0, 0, -1, 0, 0, 0, 1, 0, 0]], np.float32)
_KEEPS_Y = np.outer(_UP, _UP).ravel()
_SUM = np.ones((3, 1), np.float32)  # A product with it is faster than a sum along a short axis.
_STEEPEST_TILT = np.cos(np.radians(40))  # A body that leans further is lying, whatever the camera does.


def _combinations(*rows: dict[str, float]) -> Floats:
    return np.array([[row.get(joint, 0) for joint in JOINTS] for row in rows], np.float32)


_EACH = np.eye(_JOINTS, dtype=np.float32)
_BONES = _EACH[1:] - _EACH[list(PARENTS[1:])]
_PAIRS = np.subtract(*(_EACH[ends] for ends in np.triu_indices(_JOINTS, 1)))
_LEFTWARD, _UPWARD = _combinations(
    {"left_shoulder": 1, "right_shoulder": -1, "left_hip": 1, "right_hip": -1},
    {"neck": 1, "left_ankle": -0.5, "right_ankle": -0.5},
)


def lengths(vectors: Floats) -> Floats:
    """Along the last axis, which is kept. Never zero."""
    return np.sqrt(np.square(vectors) @ _SUM[: vectors.shape[-1]] + 1e-12)


def unit(vectors: Floats) -> Floats:
    return vectors / lengths(vectors)


def rooted(velocities: Floats) -> Floats:
    """The same directions at the square root of the speed, so that slow movement counts too."""
    return velocities / np.sqrt(lengths(velocities) + 1e-3)


def bones(poses: Floats) -> Floats:
    """(..., 14, coordinates) from (..., 15, coordinates)."""
    return _BONES @ poses


def sizes(poses: Floats) -> Floats:
    """(..., 1, 1): a quarter of the bones' total length, about 1 m for an adult."""
    return lengths(bones(poses)).sum(axis=-2, keepdims=True) / 4


def distances(poses: Floats) -> Floats:
    """(..., 105, 1): between each two joints."""
    return lengths(_PAIRS @ poses)


def leftward(poses: Floats) -> Floats:
    """(..., 3): across the hips and shoulders."""
    return _LEFTWARD @ poses


def upward(clips: Floats) -> Floats:
    """(clips, 1, 3) from (clips, frames, 15, 3): the body's axis at its tallest undoes a camera's tilt."""
    axes = _UPWARD @ clips
    heights = lengths(axes)
    up = unit((axes * (heights / heights.max(axis=1, keepdims=True)) ** 16).sum(axis=1, keepdims=True))
    return np.where(up[..., 1:2] > _STEEPEST_TILT, up, _UP)


def facing(left: Floats, up: Floats | None = None) -> Floats:
    """(..., 3, 3): points times this have X to the body's left, Y along `up` (or as it was), and Z ahead."""
    if up is None:
        return (unit(left * _LEVEL) @ _TURNS + _KEEPS_Y).reshape(*left.shape, 3)
    ahead = unit(np.cross(left, up))
    return np.stack(np.broadcast_arrays(np.cross(up, ahead), up, ahead), axis=-1)


def body_axes(size: Floats, left: Floats, up: Floats | None = None) -> Floats:
    """(..., coordinates, coordinates): vectors times this are in body sizes; in 3D, turned by `facing`."""
    return (facing(left, up) if left.shape[-1] == 3 else np.eye(2, dtype=np.float32)) / size


def clip_axes(clips: Floats, turning: float = math.inf, upright: bool = True) -> Floats:
    """`body_axes` for each frame of (clips, frames, 15, coordinates), each clip of one size.

    The facing is averaged over about `turning` frames. `upright` undoes a camera's tilt.
    """
    left, frames = leftward(clips), clips.shape[1]
    if turning:
        left = (
            left.mean(axis=1, keepdims=True) if turning == math.inf else blur(frames, frames, turning) @ left
        )
    up = upward(clips) if upright and clips.shape[3] == 3 else None
    return body_axes(np.median(sizes(clips), axis=1, keepdims=True), left, up)


def centred(clips: Floats) -> Floats:
    """Each of (clips, frames, 15, coordinates) about its pelvis's mean place."""
    return clips - clips[:, :, :1].mean(axis=1, keepdims=True)


def in_place(poses: Floats) -> Floats:
    """Without travel: the middle of the joints stays over the origin, and only its height is kept."""
    return poses - poses.mean(axis=-2, keepdims=True) * _LEVEL[: poses.shape[-1]]


def posture_and_velocity(poses: Floats, velocities: Floats) -> list[Floats]:
    """Positions from the pelvis, the bones' directions, and the `rooted` velocities."""
    return [poses - poses[..., :1, :], unit(bones(poses)), rooted(velocities)]


@functools.cache
def blur(rows: int, samples: int, width: float) -> Floats:
    """(rows, samples): Gaussian means, `width` samples wide, around evenly spread middles."""
    offsets = np.linspace(0, samples - 1, rows)[:, None] - np.arange(samples)
    weights = np.where(abs(offsets) < 4 * width, np.exp(-0.5 * (offsets / width) ** 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

"""Copies of a motion as another person might perform it, and another camera see it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from mwes.motion import JOINTS, MIRRORED, PARENTS, Floats
from mwes.recognition import channels
from mwes.recognition.series import Series, interpolate

_TRIMMED = 0.1  # At most this share of a clip is cut from each end.
_WARP = 0.3  # The spread of the logarithm of the tempo, in each third of a clip.
_TILT = 0.2  # The spread of the camera's tilt in radians. It turns about the vertical twice as far.
_BUILD = 0.1  # The spread of each bone's length, and of the scale along each axis.
_POSTURE = 0.04  # The spread of a lasting shift of each joint, in body sizes.
_JITTER = 0.015  # The same from frame to frame.
_VECTOR_SHIFT, _VECTOR_NOISE = 0.06, 0.08  # The same two, in each dimension of a segment vector.


def _descent() -> Floats:
    """(joints, bones): 1 where the bone lies between the pelvis and the joint."""
    paths = np.zeros((len(JOINTS), len(JOINTS)), np.float32)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        paths[joint] = paths[parent]
        paths[joint, joint] = 1
    return paths[:, 1:]


_DESCENT = _descent()


def retimed(clips: Sequence[Series], count: int, random: np.random.Generator) -> Floats:
    """(clips, count, ...): each clip's `sample(count)`, with the ends trimmed and an uneven tempo."""
    thirds = np.clip(np.linspace(0, 3, count) - np.arange(3)[:, None], 0, 1)
    shares = random.lognormal(0, _WARP, (len(clips), 3)) @ thirds
    start, trimmed = random.uniform(0, _TRIMMED, (2, len(clips), 1))
    shares = start + (1 - trimmed - start) * shares / shares[:, -1:]
    pairs = zip(clips, shares, strict=True)
    return np.stack([interpolate(clip.values, clip.rows_at(own * clip.duration)) for clip, own in pairs])


def varied(samples: Floats, mirror: bool, random: np.random.Generator) -> Floats:
    """Poses (clips, frames, 15, 3 or 2) or segment vectors (clips, segments, 32), each clip its own way."""

    def noise(spread: float, *shape: int) -> Floats:
        return spread * random.standard_normal(shape, np.float32)

    clips, coordinates = len(samples), samples.shape[-1]
    if samples.ndim == 3:
        return samples + noise(_VECTOR_NOISE, *samples.shape) + noise(_VECTOR_SHIFT, clips, 1, coordinates)
    size = channels.sizes(samples[:, :1])
    bones = channels.bones(samples) * (1 + noise(_BUILD, clips, 1, len(JOINTS) - 1, 1))
    poses = samples[:, :, :1] + _DESCENT @ bones
    poses += size * (noise(_POSTURE, clips, 1, *poses.shape[2:]) + noise(_JITTER, *poses.shape))
    if mirror:
        poses[::2] = poses[::2][:, :, MIRRORED]
        poses[::2, ..., 0] *= -1
    turns = noise(_TILT, clips, 3) * ([1, 2, 1] if coordinates == 3 else [0, 0, 1])
    camera = Rotation.from_rotvec(turns).as_matrix()[:, :coordinates, :coordinates].astype(np.float32)
    camera *= 1 + noise(_BUILD, clips, 1, coordinates)
    return (poses.reshape(clips, -1, coordinates) @ camera).reshape(poses.shape)

"""What the recurrent network reads at each step: a pose and how it moves, or a segment vector."""

from collections.abc import Sequence

import numpy as np

from mwes.motion import Floats
from mwes.recognition import channels
from mwes.recognition.series import FRAMES_A_STEP, Series

_FASTEST = 0.5  # Body sizes in half a step. More is a cut or a tracker's slip.


def samples_a_step(series: Series) -> int:
    """A step of poses is read from two samples, whose difference is its movement."""
    return 2 if series.words is None else 1


def sampled(clips: Sequence[Series], count: int) -> Floats:
    """(clips, count, ...): each clip stretched or squeezed to one length, and standardised."""
    return standardised(np.stack([clip.sample(count) for clip in clips]))


def standardised(samples: Floats) -> Floats:
    """Each clip of poses upright, facing forward, of one size and about the origin. Vectors pass through."""
    if samples.ndim == 3:
        return samples
    poses = samples - samples[:, :, :1].mean(axis=1, keepdims=True)
    poses /= np.median(channels.sizes(poses), axis=1, keepdims=True)
    if poses.shape[3] == 2:
        return poses
    left = channels.leftward(poses).mean(axis=1, keepdims=True)
    return poses @ channels.facing(left, channels.upward(poses))


def clip_inputs(samples: Floats, durations: Floats) -> Floats:
    """(clips, steps, inputs) from evenly spread samples. Their spacing is lost, so the duration is added."""
    rows = samples if samples.ndim == 3 else _measured(_paired(samples))
    tempo = np.broadcast_to(np.log1p(durations)[:, None, None], (*rows.shape[:2], 1))
    return np.concatenate([rows, tempo], axis=2, dtype=np.float32)


def step_inputs(rows: Floats) -> Floats:
    """(runs, steps, inputs) from frames or segments. A step depends on no other, which suits a stream."""
    if rows.ndim == 3:
        return rows
    runs, frames, *pose = rows.shape
    whole = np.pad(rows, [(0, 0), (0, -frames % FRAMES_A_STEP), (0, 0), (0, 0)], mode="edge")
    pairs = whole.reshape(runs, -1, 2, FRAMES_A_STEP // 2, *pose).mean(axis=3)
    first = pairs[:, :, :1]
    pairs = (pairs - first[..., :1, :]) / channels.sizes(first)
    if pose[1] == 3:
        pairs = pairs @ channels.facing(channels.leftward(pairs.mean(axis=2, keepdims=True)))
    return np.nan_to_num(_measured(pairs), posinf=0, neginf=0)  # One NaN would stay in the memory for good.


def _paired(poses: Floats) -> Floats:
    return poses.reshape(len(poses), -1, 2, *poses.shape[2:])


def _measured(pairs: Floats) -> Floats:
    """(runs, steps, inputs) from (runs, steps, 2, 15, coordinates)."""
    earlier, later = pairs[:, :, 0], pairs[:, :, 1]
    poses = (earlier + later) / 2
    parts = (
        poses - poses[:, :, :1],
        channels.unit(channels.bones(poses)),
        channels.rooted(np.clip(later - earlier, -_FASTEST, _FASTEST)),
    )
    return np.concatenate([part.reshape(*poses.shape[:2], -1) for part in parts], axis=2)

"""What the networks read: the steps of the LSTM, and the motion image. This needs no PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mwes.body import measures
from mwes.motion import JOINTS, Floats, Motion
from mwes.recognition.series import FRAMES_A_STEP, Series, pose_series

_FASTEST = 0.5  # Body sizes in half a step. More is a cut or a tracker's slip.

# A motion image's, from top to bottom. Neighbours are mostly joined, so that a limb forms one band.
ROWS = (
    "right_ankle", "right_knee", "right_hip", "right_wrist", "right_elbow", "right_shoulder",
    "head", "neck", "pelvis",
    "left_shoulder", "left_elbow", "left_wrist", "left_hip", "left_knee", "left_ankle",
)  # fmt: skip
_ORDER = [JOINTS.index(joint) for joint in ROWS]
_HALF_CUBE = 1.0  # Body sizes from the pelvis's mean place to each face of the colour cube.
_ROAMING = 0.4  # The pelvis's travel is squeezed into this reach, so that a walker stays inside the cube.
_MOST_COLUMNS = 1200  # that are drawn


def samples_a_step(series: Series) -> int:
    """A step of poses is read from two samples, whose difference is its movement."""
    return 2 if series.words is None else 1


def sampled(clips: Sequence[Series], count: int) -> Floats:
    """(clips, count, ...): each clip stretched or squeezed to one length, and standardised."""
    return standardised(np.stack([clip.sample(count) for clip in clips]))


def standardised(samples: Floats) -> Floats:
    """Each clip of poses upright, facing forward, of one size and about the origin. Vectors pass through."""
    return samples if samples.ndim == 3 else measures.centred(samples) @ measures.clip_axes(samples)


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
    axes = measures.body_axes(measures.sizes(first), measures.leftward(pairs.mean(axis=2, keepdims=True)))
    pairs = (pairs - first[..., :1, :]) @ axes
    return np.nan_to_num(_measured(pairs), posinf=0, neginf=0)  # One NaN would stay in the memory for good.


def _paired(poses: Floats) -> Floats:
    return poses.reshape(len(poses), -1, 2, *poses.shape[2:])


def _measured(pairs: Floats) -> Floats:
    """(runs, steps, inputs) from (runs, steps, 2, 15, coordinates)."""
    earlier, later = pairs[:, :, 0], pairs[:, :, 1]
    poses = (earlier + later) / 2
    parts = measures.posture_and_velocity(poses, np.clip(later - earlier, -_FASTEST, _FASTEST))
    return np.concatenate([part.reshape(*poses.shape[:2], -1) for part in parts], axis=2)


def pictures(poses: Floats) -> Floats:
    """(clips, joints, frames, 3) in 0..1, from standardised poses (clips, frames, joints, 3 or 2).

    Red grows to the body's left, green upward and blue ahead. Image poses have no depth: blue is a half.
    """
    pelvis = poses[:, :, :1]
    poses = poses - pelvis + _ROAMING * np.tanh(pelvis / _ROAMING)
    offsets = np.pad(poses[:, :, _ORDER], [(0, 0), (0, 0), (0, 0), (0, 3 - poses.shape[3])])
    return np.clip(0.5 + offsets.swapaxes(1, 2) / (2 * _HALF_CUBE), 0, 1)


def draw_motion_images(motions: Sequence[Motion], path: Path) -> None:
    """For the eye."""
    from mwes.body.report import panels

    with panels(motions, path) as drawn:
        for axes, motion in drawn:
            series = pose_series(motion)
            picture = pictures(sampled([series], min(len(series.values), _MOST_COLUMNS)))[0]
            extent = (0, motion.duration, len(ROWS) - 0.5, -0.5)
            axes.imshow(picture, aspect="auto", interpolation="nearest", extent=extent)
            axes.set_yticks(range(len(ROWS)), [joint.replace("_", " ") for joint in ROWS], fontsize=7)
            axes.set_xlabel("seconds")

"""Loops: short recordings that end as they begin, such as one cycle of a game's walk."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from mwes.motion import JOINTS, Floats, Motion


@dataclasses.dataclass(frozen=True)
class Looping:
    """What counts as a loop, and how long it is made."""

    shortest: float = 0.3  # seconds
    longest: float = 1.7  # A longer recording shows enough as it is.
    repeated_seconds: float = 4.0  # at least
    slack: float = 0.3  # the share of the frames that may be too many for one cycle, or too few
    gap: float = 0.6  # between the poses at the seam, as a share of how far the poses spread
    speed: float = 0.06  # squared, at both ends, as a share of the mean
    flow: float = 0.35  # 1 where the ends move the same way, and a half at right angles


LOOPING = Looping()
_LEFT, _RIGHT = (
    [JOINTS.index(f"{side}_{joint}") for joint in ("shoulder", "hip")] for side in ("left", "right")
)


def repeated(motion: Motion) -> Motion:
    """A loop, going on for some seconds; any other motion as it is.

    A loop moves through its seam. So a kick, which starts and ends at rest, is none.
    """
    frames = len(motion.positions)
    if frames < 5 or not LOOPING.shortest <= motion.duration <= LOOPING.longest:
        return motion
    known = np.isfinite(motion.positions.sum(axis=(0, 2)))
    if known.sum() < 3:
        return motion
    # A cycle may follow a curve, so it is first straightened.
    centres, rate = motion.positions[:, known].mean(axis=1, keepdims=True), _turning_rate(motion.positions)
    poses = _turned(motion.positions - centres, -rate * np.arange(frames))
    if (seam := _seam(poses[:, known].reshape(frames, -1))) is None:
        return motion
    resumed, span = seam
    travel = _turned(np.diff(centres, axis=0), -rate * np.arange(1, frames))[resumed:]
    travel = np.concatenate([travel.mean(axis=0, keepdims=True).repeat(span, axis=0), travel])
    travel[..., 1] -= travel[..., 1].mean()  # Each cycle starts at the same height.
    bridge = np.linspace(poses[-1], poses[resumed], span, endpoint=False, dtype=np.float32)[1:]
    cycle = np.concatenate([bridge, poses[resumed:]])
    count = math.ceil((LOOPING.repeated_seconds * motion.fps - frames) / len(cycle))
    angles = rate * (frames + np.arange(count * len(cycle)))
    path = centres[-1] + _turned(np.tile(travel, (count, 1, 1)), angles).cumsum(axis=0)
    following = path + _turned(np.tile(cycle, (count, 1, 1)), angles)
    return Motion(np.concatenate([motion.positions, following]), motion.joints, motion.fps, motion.name)


def _seam(poses: Floats) -> tuple[int, int] | None:
    """Of (frames, values): the frame that the last one leads on to, and in how many frames.

    That is one of the first few at once, or the very first after some that are missing.
    """
    steps, slack = np.diff(poses, axis=0), 1 + int(LOOPING.slack * len(poses))
    velocities, jumps = (steps[-1] + steps[:slack]) / 2, poses[:slack] - poses[-1]
    flows, speeds, spans = (
        np.vecdot(velocities, velocities),
        np.vecdot(steps, steps),
        np.ones(slack, np.int64),
    )
    spans[0] = min(slack, max(1, round(float(jumps[0] @ velocities[0] / (flows[0] + 1e-12)))))
    gaps = np.square(jumps - spans[:, None] * velocities).sum(axis=1)
    resumed = int(gaps.argmin())
    is_closed = gaps[resumed] < LOOPING.gap**2 * poses.var(axis=0).sum()
    is_moving = min(speeds[resumed], speeds[-1]) > LOOPING.speed * speeds.mean()
    is_moving &= flows[resumed] > LOOPING.flow * (speeds[resumed] + speeds[-1]) / 2
    return (resumed, int(spans[resumed])) if is_closed and is_moving else None


def _turning_rate(positions: Floats) -> float:
    """Radians a frame, from the line through shoulders and hips in the first and the last. 0 in an image."""
    if positions.shape[2] == 2:
        return 0.0
    ends = positions[[0, -1]]
    (x, _, z), (u, _, w) = np.nansum(ends[:, _LEFT] - ends[:, _RIGHT], axis=1).tolist()
    return math.atan2(x * w - z * u, x * u + z * w) / (len(positions) - 1)


def _turned(points: Floats, angles: NDArray[np.floating]) -> Floats:
    """(frames, points, coordinates), each frame by its angle about the vertical, from X towards Z."""
    if not angles.any():
        return points
    cos, sin, turned = np.cos(angles)[:, None], np.sin(angles)[:, None], points.copy()
    turned[..., 0] = points[..., 0] * cos - points[..., 2] * sin
    turned[..., 2] = points[..., 0] * sin + points[..., 2] * cos
    return turned

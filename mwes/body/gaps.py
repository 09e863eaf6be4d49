"""Missing positions: telling them from the origin, bridging the short gaps, and filling all for a model."""

import math

import numpy as np
from numpy.typing import NDArray

from mwes.motion import JOINTS, PARENTS, Floats

LONGEST_BRIDGE = 0.3  # seconds
_NECK = JOINTS.index("neck")


def blank_zeros(points: Floats, trunk: tuple[int, ...]) -> Floats:
    """Trackers write a missing point as zeros. A `trunk` point amid the body may be a true origin."""
    zero = points[:, :, 0] == 0
    if zero.any():
        zero &= (points[:, :, 1] == 0) & (points[:, :, -1] == 0)
    if not zero.any():
        return points
    blanked = np.where(zero[:, :, None], np.float32(np.nan), points)
    for point in trunk:
        frames = np.flatnonzero(zero[:, point] & ~zero.all(axis=1))
        if len(frames):
            low, high = np.fmin.reduce(blanked[frames], axis=1), np.fmax.reduce(blanked[frames], axis=1)
            margin = 0.1 * (high - low).max(axis=1, keepdims=True)
            blanked[frames[((low < margin) & (high > -margin)).all(axis=1)], point] = 0
    return blanked


def bridge(points: Floats, fps: float) -> int:
    """Fill each point's short gaps along a straight line, in place. Returns how many were filled."""
    return _fill(points, np.isnan(points[:, :, 0]), longest=max(LONGEST_BRIDGE * fps, 1))


def fill_body(poses: Floats, present: NDArray[np.bool_], live: bool = False) -> None:
    """Fill all gaps in place: a missing joint moves with its parent, and sits on it if it was never seen.

    `present` is (frames, 15). `live` uses no later frame: a joint keeps its last place on its parent.
    """

    def follow(joint: int, anchors: Floats, seen: NDArray[np.bool_], needed: NDArray[np.bool_]) -> None:
        if needed.any():
            offsets = np.where(seen[:, None], poses[:, joint] - anchors, 0)
            _fill(offsets[:, None], ~seen[:, None], hold=live)
            poses[needed, joint] = (anchors + offsets)[needed]

    root = int(present.any(axis=0).argmax())  # The pelvis, unless that was never seen.
    poses[:, 0], placed = poses[:, root], present[:, root]
    if live:
        follow(0, poses[:, _NECK], placed & present[:, _NECK], ~placed & present[:, _NECK])
        placed = placed | present[:, _NECK]
    follow(0, np.zeros_like(poses[:, 0]), placed, ~placed)
    for joint in range(1, len(JOINTS)):
        follow(joint, poses[:, PARENTS[joint]], present[:, joint], ~present[:, joint])


def _fill(points: Floats, missing: NDArray[np.bool_], longest: float = math.inf, hold: bool = False) -> int:
    """Fill gaps in (frames, points, axes) along a straight line, or `hold` the last value. Returns how many.

    A gap at either end takes the nearest value, but counts as endless. A point never seen stays as it is.
    """
    if not missing.any():
        return 0
    # Each run of missing frames of one point, from `start` up to `stop`.
    point, edge = np.nonzero(np.diff(missing.T, axis=1, prepend=False, append=False))
    point, start, stop = point[::2], edge[::2], edge[1::2]
    sizes, frames = stop - start, len(points)
    chosen = (sizes < frames) & (np.where((start > 0) & (stop < frames), sizes, math.inf) <= longest)
    if not chosen.any():
        return 0
    sizes = sizes[chosen]
    point, start, stop = (np.repeat(column[chosen], sizes) for column in (point, start, stop))
    step = np.arange(len(point)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    share = ((step + 1) / (stop - start + 1) * (not hold))[:, None]
    before, after = np.where(start > 0, start - 1, stop), np.where(stop < frames, stop, start - 1)
    points[start + step, point] = (1 - share) * points[before, point] + share * points[after, point]
    return len(point)

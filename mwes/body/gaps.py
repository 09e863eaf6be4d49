"""Missing positions: telling them from the origin, and bridging the short runs."""

import numpy as np

from mwes.motion import Floats

LONGEST_BRIDGE = 0.3  # seconds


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
    missing = np.isnan(points[:, :, 0])
    if not missing.any():
        return 0
    # Each run of missing frames of one point, from `start` up to `stop`.
    point, edge = np.nonzero(np.diff(missing.T, axis=1, prepend=False, append=False))
    point, start, stop = point[::2], edge[::2], edge[1::2]
    short = (start > 0) & (stop < len(points)) & (stop - start <= max(LONGEST_BRIDGE * fps, 1))
    if not short.any():
        return 0
    sizes = (stop - start)[short]
    point, start, stop = (np.repeat(column[short], sizes) for column in (point, start, stop))
    step = np.arange(len(point)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    share = ((step + 1) / (stop - start + 1))[:, None]
    points[start + step, point] = (1 - share) * points[start - 1, point] + share * points[stop, point]
    return len(point)

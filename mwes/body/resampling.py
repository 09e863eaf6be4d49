"""Poses at another frame rate."""

import math

import numpy as np

from mwes._simd.compiling import kernel
from mwes.motion import Floats, Motion


def resample(motion: Motion, fps: float, blur: float = 1.0) -> Floats:
    """(frames, joints, coordinates) at `fps`, starting at the same moment. Absent joints stay NaN.

    A `blur` above 1 widens the filter by that factor, unless the source is slower still.
    """
    if motion.fps == fps and blur == 1:
        return motion.positions
    frames, *pose = motion.positions.shape
    step = motion.fps / fps
    count = int((frames - 1) / step + 0.5) + 1
    values = np.require(motion.positions, np.float32, ["C", "W"]).reshape(frames, -1)
    result = np.empty((count, values.shape[1]), np.float32)
    return _filter(values, step, max(1.0, blur * step), result).reshape(count, *pose)


@kernel
def _filter(values: Floats, step: float, reach: float, result: Floats) -> Floats:
    """A triangle filter: linear interpolation going up, and an average without aliasing going down."""
    frames, channels = values.shape
    present = np.empty(channels, np.float32)
    for frame in range(len(result)):
        centre = min(frame * step, frames - 1.0)
        out, whole = result[frame], 0.0
        for channel in range(channels):
            out[channel] = present[channel] = 0.0
        for source in range(max(0, math.floor(centre - reach) + 1), min(frames, math.ceil(centre + reach))):
            weight = np.float32(1.0 - abs(source - centre) / reach)
            whole += float(weight)
            for channel in range(channels):
                value = values[source, channel]
                known = value == value
                out[channel] += weight * value if known else np.float32(0.0)
                present[channel] += weight if known else np.float32(0.0)
        for channel in range(channels):
            out[channel] = out[channel] / present[channel] if present[channel] > 0.499 * whole else np.nan
    return result

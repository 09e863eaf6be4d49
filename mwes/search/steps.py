"""Steps: a few consecutive segments pooled into one vector. Alignment works on steps."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import inlined, kernel
from mwes._simd.int16 import INT16_LENGTH, Int16Pairs, pack_int16
from mwes._simd.vectors import WIDTH, add_up, load, spread, store
from mwes.encoding.track import DIMENSIONS, Offsets, SegmentRanges, Vectors
from mwes.motion import Floats

ROW = WIDTH + 1  # A step's shorts: its vector, then its leniency.
_WIDE_STEP = 8  # Segments overlap, so where a step has this many, every second one says as much.


class Steps(NamedTuple):
    """The dot product of two rows is what matching them gains. A track gains INT16_LENGTH² against itself."""

    rows: Int16Pairs  # (steps, ROW)
    tracks: NDArray[np.int64]  # (tracks, 3): each one's first row, its steps, and its segments

    def only(self, members: Offsets | slice) -> "Steps":
        return Steps(self.rows, self.tracks[members])


@kernel
def pool(tracks: SegmentRanges, stride: float, most: int, leniency: float) -> Steps:
    """Pool about `stride` segments a step, or as many more as keep a track within `most` steps.

    Two steps gain sqrt(the product of their shares of weight) * (leniency + (1 - leniency) * cosine).
    """
    vectors, weights, bounds = tracks
    table, row = np.empty((len(bounds), 3), np.int64), 0
    for track in range(len(bounds)):
        segments = bounds[track, 1] - bounds[track, 0]
        steps = max(1, min(most, int(segments / stride + 0.5)))
        table[track, 0], table[track, 1], table[track, 2] = row, steps, segments
        row += steps
    rows = np.empty((row, ROW), np.int32)
    for track in range(len(bounds)):
        start, row, steps, segments = bounds[track, 0], table[track, 0], table[track, 1], table[track, 2]
        # Steps do not stretch to fit, so that those of a copy one segment longer are still the same.
        first, width = start, max(stride, segments / most)
        halved, total = 1 if width >= _WIDE_STEP else 0, np.float32(1e-20)
        for segment in range(segments):
            total += weights[np.uint64(start + segment)] * np.float32(segment & halved == 0)
        whole = INT16_LENGTH * INT16_LENGTH / total
        lenient, strict = np.float32(leniency * whole), np.float32(math.sqrt((1.0 - leniency) * whole))
        for step in range(steps):
            end = int((step + 1) * width) if step + 1 < steps else segments
            count = (end + halved >> halved) - (first - start >> halved)
            low, high, weight, energy = _summed(vectors, weights, first, count, 1 + halved)
            scale = spread(strict * math.sqrt(weight / energy))
            store(rows, (row + step) * ROW, pack_int16(low * scale, high * scale))
            rows[np.uint64(row + step), WIDTH] = np.int32(math.sqrt(lenient * weight) + np.float32(0.5))
            first += count << halved
    return Steps(rows, table)


def edges(segments: int, stride: float, most: int) -> Offsets:
    """(steps + 1,): the segment at which each of `pool`'s steps starts, and the end."""
    width = max(stride, segments / most)
    return np.append(np.arange(max(1, int(segments / width + 0.5))) * width, segments).astype(np.int64)


@kernel
def directions(stretches: SegmentRanges) -> Floats:
    """(stretches, DIMENSIONS): each one's weighted mean, of unit length; zero if it is empty."""
    vectors, weights, bounds = stretches
    means = np.empty((len(bounds), DIMENSIONS), np.float32)
    for stretch in range(len(bounds)):
        first, stop = bounds[stretch, 0], bounds[stretch, 1]
        low, high, _, energy = _summed(vectors, weights, first, stop - first, 1)
        scale = spread(np.float32(1.0) / math.sqrt(energy))
        store(means, stretch * DIMENSIONS, low * scale)
        store(means, stretch * DIMENSIONS + WIDTH, high * scale)
    return means


@inlined
def _summed(vectors: Vectors, weights: Floats, first: int, count: int, every: int) -> Any:
    """The two halves of the weighted sum, the weight, and the sum's squared length, which is never zero."""
    low, high, weight = spread(0.0), spread(0.0), np.float32(0.0)
    for number in range(count):
        segment = first + number * every
        own = weights[np.uint64(segment)]
        low = low + spread(own) * load(vectors, segment * DIMENSIONS)
        high = high + spread(own) * load(vectors, segment * DIMENSIONS + WIDTH)
        weight += own
    return low, high, weight, add_up(low * low + high * high) + np.float32(1e-20)

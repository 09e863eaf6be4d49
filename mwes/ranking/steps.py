"""Steps: a few consecutive segments pooled into one vector. Alignment works on steps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.compiled import kernel
from mwes.lanes import WIDTH, add_up, aligned, load, spread, store
from mwes.motion import Floats
from mwes.words.track import DIMENSIONS, Offsets, Track, offsets_of

Spans = NDArray[np.int64]  # (tracks, 2): each track's first row in a `Sums`, and its number of segments


class Sums(NamedTuple):
    """Running sums along tracks, so that a stretch of any length pools in constant time.

    A track of n segments takes n + 1 rows, the first of them zero. Its weights average 1.
    """

    vectors: Floats  # (rows, DIMENSIONS): of weight * vector
    weights: Floats  # (rows,)

    @classmethod
    def empty(cls, rows: int) -> "Sums":
        return cls(aligned(rows * DIMENSIONS).reshape(rows, DIMENSIONS), np.empty(rows, np.float32))

    def write(self, row: int, vectors: Floats, weights: Floats, offsets: Offsets) -> Spans:
        """Sum up tracks that stand end to end, into the rows from `row` on."""
        spans = np.empty((len(offsets) - 1, 2), np.int64)
        _accumulate(vectors, weights, offsets, row, self.vectors, self.weights, spans)
        return spans


def sums_of(tracks: Sequence[Track]) -> tuple[Sums, Spans]:
    offsets = offsets_of([len(track.weights) for track in tracks])
    vectors = np.concatenate([track.vectors for track in tracks])
    weights = np.concatenate([track.weights for track in tracks])
    sums = Sums.empty(len(weights) + len(tracks))
    return sums, sums.write(0, vectors, weights, offsets)


class Steps(NamedTuple):
    """Tracks end to end. The dot product of two rows is what matching the two steps gains."""

    rows: Floats  # (steps, DIMENSIONS + 1)
    offsets: Offsets  # (tracks + 1,)
    totals: Floats  # (tracks,): what each track gains against itself


def pool(sums: Sums, spans: Spans, stride: float, most: int, leniency: float) -> Steps:
    """Pool about `stride` segments a step, or as many more as keep a track within `most` steps.

    Two steps gain sqrt(their weights' product) * (leniency + (1 - leniency) * cosine).
    """
    offsets, totals = np.empty(len(spans) + 1, np.int64), np.empty(len(spans), np.float32)
    rows = _pool(sums.vectors, sums.weights, spans, stride, most, leniency, offsets, totals)
    return Steps(rows, offsets, totals)


def edges(segments: int, stride: float, most: int) -> Offsets:
    """(steps + 1,): the segment at which each of `pool`'s steps starts, and the end."""
    width = max(stride, segments / most)
    return np.append(np.arange(max(1, int(segments / width + 0.5))) * width, segments).astype(np.int64)


@kernel
def _accumulate(
    vectors: Floats, weights: Floats, offsets: Offsets, row: int, sums: Floats, masses: Floats, spans: Spans
) -> None:
    for track in range(len(spans)):
        first, stop = offsets[track], offsets[track + 1]
        spans[track, 0], spans[track, 1] = row, stop - first
        total = 0.0
        for segment in range(first, stop):
            total += weights[segment]
        scale = (stop - first) / total if total > 0 else 0.0
        low, high, mass = spread(0.0), spread(0.0), 0.0
        for segment in range(first, stop + 1):
            store(sums, row * DIMENSIONS, low)
            store(sums, row * DIMENSIONS + WIDTH, high)
            masses[row] = mass
            row += 1
            if segment < stop:
                weight = weights[segment] * scale
                low = low + spread(weight) * load(vectors, segment * DIMENSIONS)
                high = high + spread(weight) * load(vectors, segment * DIMENSIONS + WIDTH)
                mass += weight


@kernel
def _pool(
    sums: Floats,
    masses: Floats,
    spans: Spans,
    stride: float,
    most: int,
    leniency: float,
    offsets: Offsets,
    totals: Floats,
) -> Floats:
    offsets[0] = 0
    for track in range(len(spans)):
        offsets[track + 1] = offsets[track] + max(1, min(most, int(spans[track, 1] / stride + 0.5)))
    rows = np.empty((offsets[len(spans)], DIMENSIONS + 1), np.float32)
    lenient, strict = np.float32(leniency), np.float32(1.0 - leniency)
    for track in range(len(spans)):
        start, segments, steps = spans[track, 0], spans[track, 1], offsets[track + 1] - offsets[track]
        totals[track] = masses[start + segments]
        # Steps do not stretch to fit, so that those of a copy one segment longer are still the same.
        first, width = start, max(stride, segments / most)
        for step in range(steps):
            stop = start + (int((step + 1) * width) if step + 1 < steps else segments)
            low = load(sums, stop * DIMENSIONS) - load(sums, first * DIMENSIONS)
            high = load(sums, stop * DIMENSIONS + WIDTH) - load(sums, first * DIMENSIONS + WIDTH)
            weight = max(masses[stop] - masses[first], np.float32(0.0))
            scale = spread(math.sqrt(strict * weight / (add_up(low * low + high * high) + np.float32(1e-12))))
            row = offsets[track] + step
            store(rows, row * (DIMENSIONS + 1), low * scale)
            store(rows, row * (DIMENSIONS + 1) + WIDTH, high * scale)
            rows[row, DIMENSIONS] = math.sqrt(lenient * weight)
            first = stop
    return rows

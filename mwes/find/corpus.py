"""What `find` works on: the move that is looked for, and the corpus of tracks that it is looked for in."""

import logging
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.encoding.track import DIMENSIONS, Offsets, SegmentRanges, Track, Tracks
from mwes.errors import UsageError
from mwes.find.subsequence import MARGIN, MASKED, STRIDE, ColumnBuffer
from mwes.motion import SEGMENT_SHIFT, Floats
from mwes.search.steps import directions

MAX_SECONDS = 600.0
_ROUNDING = 0.25  # An end this many seconds late is how people round, and needs no warning.


class Move(NamedTuple):
    """A row is every second column of the stretch. The rows are centred on it, so they may fall short."""

    track: Track
    start: float  # seconds
    end: float
    segments: Offsets  # (rows,): of the track
    weights: Floats  # (rows,), which sum to 1
    lead: float  # columns from the start to the first row's column
    tail: float  # and from the last row's column to the end

    @classmethod
    def of(cls, track: Track, start: float, end: float) -> "Move":
        opening, closing = start / SEGMENT_SHIFT, end / SEGMENT_SHIFT
        # No segment is centred in a track's margins, so the rows keep out of them.
        low, high = (
            min(max(at, MARGIN - 0.5), len(track.weights) + MARGIN + 0.5) for at in (opening, closing)
        )
        count = max(1, round((high - low) / STRIDE + 0.499))
        first = round((low + high - 1 - STRIDE * (count - 1)) / 2)
        columns = first + STRIDE * np.arange(count)
        segments = segments_at(columns, len(track.weights))
        weights = np.sqrt(track.weights[segments])
        if not (total := weights.sum()):
            raise UsageError(f"nobody is tracked in {_called(track.name)} from {start:g} to {end:g} s")
        return cls(track, start, end, segments, weights / total, first - opening, closing - int(columns[-1]))

    def directions(self, bounds: Offsets) -> Floats:
        """(parts, DIMENSIONS): unit means of (parts, 2) bounds of segments, cut to the track."""
        inside = np.minimum(np.maximum(bounds, 0), len(self.track.weights))
        return directions(SegmentRanges(self.track.vectors, self.track.weights, inside))

    def weightiest(self, rows: int) -> "Move":
        """With only so many consecutive rows, for a rough look. The times stay those of the whole."""
        if len(self.segments) <= rows:
            return self
        first = int(np.convolve(self.weights, np.ones(rows), "valid").argmax())
        weights = self.weights[first : first + rows]
        return self._replace(segments=self.segments[first : first + rows], weights=weights / weights.sum())


def segments_at(columns: Offsets, segments: int | Offsets) -> Offsets:
    """The segment in each column of a track that has so many."""
    return np.minimum(np.maximum(columns - MARGIN, 0), segments - 1)


def stretch_of(name: str, duration: float, start: float | None, end: float | None) -> tuple[float, float]:
    """The seconds asked for, checked against the recording."""
    for word, time in (("start", start), ("end", end)):
        if time is not None and not (isinstance(time, Real) and 0 <= float(time) < math.inf):
            raise UsageError(f"{word} must be a number of seconds from 0 up, not {time!r}")
    start = float(start or 0)
    if start >= duration:
        raise UsageError(f"{_called(name)} lasts {duration:.2f} s, so nothing starts at {start:g} s")
    if end is not None and end <= start:
        raise UsageError(f"the end ({end:g} s) must come after the start ({start:g} s)")
    if end is not None and end > duration + _ROUNDING:
        logging.getLogger("mwes").warning("%s ends at %.2f s, before %g s.", _called(name), duration, end)
    end = duration if end is None else min(float(end), duration)
    if end - start > MAX_SECONDS:
        raise UsageError(f"a move lasts at most {MAX_SECONDS:g} s: give a start and an end, or use search")
    return start, end


def _called(name: str) -> str:
    return name or "the query"


Times = NDArray[np.float64]


class Places(NamedTuple):
    """SegmentRanges of a corpus. Each array is (places,)."""

    tracks: Offsets
    starts: Times  # columns from the track's origin
    ends: Times
    scores: Floats
    cosines: Floats  # the mean along each one's alignment; -inf where it was not aligned

    def only(self, chosen: Offsets) -> "Places":
        return Places._make(column[chosen] for column in self)

    def best(self, count: int) -> "Places":
        return self.only(np.argsort(-self.scores, kind="stable")[:count])


class Corpus:
    """`cuts` is (tracks,): the segment of its recording at which each track starts."""

    def __init__(self, tracks: Tracks, cuts: Offsets | None = None) -> None:
        self.tracks = tracks
        self.cuts = np.zeros(len(tracks.names), np.int64) if cuts is None else cuts
        self.lengths = np.diff(tracks.offsets)
        self.buffer = ColumnBuffer.of(tracks.vectors, tracks.offsets)
        self.nbytes = sum(array.nbytes for array in self.buffer)

    @cached_property
    def numbers(self) -> dict[str, list[int]]:
        """The tracks of each recording."""
        numbers: dict[str, list[int]] = {}
        for number, name in enumerate(self.tracks.names):
            numbers.setdefault(name, []).append(number)
        return numbers

    def track(self, number: int) -> Track:
        return self.tracks.track(number)

    def directions(self, tracks: Offsets, bounds: Offsets) -> Floats:
        """(tracks, parts, DIMENSIONS): unit means of (tracks, parts, 2) bounds, cut to their track."""
        inside = np.minimum(np.maximum(bounds, 0), self.lengths[tracks, None, None])
        rows = (inside + self.tracks.offsets[tracks, None, None]).reshape(-1, 2)
        means = directions(SegmentRanges(self.tracks.vectors, self.tracks.weights, rows))
        return means.reshape(*bounds.shape[:2], DIMENSIONS)

    def mask(self, only: Iterable[str] | None = None) -> Floats:
        """(columns,): a copy of the buffer's, with every recording masked but `only`."""
        if only is None:
            return self.buffer.mask.copy()
        masked = np.full(len(self.lengths) + 1, MASKED, np.float32)
        masked[[number for name in only for number in self.numbers.get(name, ())]] = 0
        return self.buffer.mask + masked.repeat(np.diff(self.buffer.origins, append=len(self.buffer.mask)))

    def exclude(self, mask: Floats, name: str, start: float, end: float) -> None:
        """Mask a stretch in seconds, all but its rim, and at least the segments that overlap its middle."""
        middle = (start + end) / 2 / SEGMENT_SHIFT
        first = min(round(start / SEGMENT_SHIFT) + 1, int(middle) - 2 * MARGIN)
        stop = max(round(end / SEGMENT_SHIFT) - 1, int(middle) + 2 * MARGIN + 1)
        for number in self.numbers.get(name, ()):
            columns, cut = (
                mask[self.buffer.origins[number] : self.buffer.origins[number + 1]],
                self.cuts[number],
            )
            columns[max(0, first - cut) : max(0, stop - cut)] = MASKED


Scan = Callable[[Corpus, Move, Floats, int], Places]  # with the mask, for at least so many places

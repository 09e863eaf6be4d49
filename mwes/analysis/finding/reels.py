"""Recordings, or excerpts of them, laid out in memory for a scan."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.analysis.finding.moves import Move
from mwes.motion import SEGMENT_SHIFT, Floats
from mwes.ranking.spotting import BARRED, MARGIN, Tape
from mwes.ranking.steps import Stretches, directions
from mwes.words.track import DIMENSIONS, Offsets, Track, Tracks

Times = NDArray[np.float64]


class Places(NamedTuple):
    """Stretches of a reel. Each array is (places,)."""

    tracks: Offsets
    starts: Times  # columns from the track's origin
    ends: Times
    scores: Floats

    def best(self, count: int) -> "Places":
        chosen = np.argsort(-self.scores, kind="stable")[:count]
        return Places(self.tracks[chosen], self.starts[chosen], self.ends[chosen], self.scores[chosen])


class Reel:
    """`cuts` is (tracks,): the segment of its recording at which each track starts."""

    def __init__(self, tracks: Tracks, cuts: Offsets | None = None) -> None:
        self.tracks = tracks
        self.cuts = np.zeros(len(tracks.names), np.int64) if cuts is None else cuts
        self.lengths = np.diff(tracks.offsets)
        self.tape = Tape.of(tracks.vectors, tracks.offsets)

    @cached_property
    def numbers(self) -> dict[str, list[int]]:
        """The tracks of each recording."""
        numbers: dict[str, list[int]] = {}
        for number, name in enumerate(self.tracks.names):
            numbers.setdefault(name, []).append(number)
        return numbers

    def track(self, number: int) -> Track:
        tracks, rows = self.tracks, slice(*self.tracks.offsets[number : number + 2].tolist())
        return Track(tracks.names[number], tracks.words[rows], tracks.vectors[rows], tracks.weights[rows])

    def directions(self, tracks: Offsets, bounds: Offsets) -> Floats:
        """(tracks, parts, DIMENSIONS): unit means of (tracks, parts, 2) bounds, cut to their track."""
        inside = np.minimum(np.maximum(bounds, 0), self.lengths[tracks, None, None])
        rows = (inside + self.tracks.offsets[tracks, None, None]).reshape(-1, 2)
        means = directions(Stretches(self.tracks.vectors, self.tracks.weights, rows))
        return means.reshape(*bounds.shape[:2], DIMENSIONS)

    def bars(self, only: Iterable[str] | None = None) -> Floats:
        """(columns,): a copy of the tape's, with every recording barred but `only`."""
        if only is None:
            return self.tape.bars.copy()
        barred = np.full(len(self.lengths) + 1, BARRED, np.float32)
        barred[[number for name in only for number in self.numbers.get(name, ())]] = 0
        return self.tape.bars + barred.repeat(np.diff(self.tape.origins, append=len(self.tape.bars)))

    def bar(self, bars: Floats, name: str, start: float, end: float) -> None:
        """Bar a stretch in seconds, all but its rim, and at least the segments that overlap its middle."""
        middle = (start + end) / 2 / SEGMENT_SHIFT
        first = min(round(start / SEGMENT_SHIFT) + 1, int(middle) - 2 * MARGIN)
        stop = max(round(end / SEGMENT_SHIFT) - 1, int(middle) + 2 * MARGIN + 1)
        for number in self.numbers.get(name, ()):
            columns, cut = bars[self.tape.origins[number] : self.tape.origins[number + 1]], self.cuts[number]
            columns[max(0, first - cut) : max(0, stop - cut)] = BARRED


Scan = Callable[[Reel, Move, Floats, int], Places]  # with the bars, for about so many places

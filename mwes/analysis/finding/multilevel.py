"""The tutorial's method: compare the whole move with overlapping segments of the one level that suits it."""

import numpy as np

from mwes.analysis.finding.moves import Move, segments_at
from mwes.analysis.finding.reels import Places, Reel, Times
from mwes.motion import SEGMENT_SHIFT, Floats
from mwes.ranking.levels import levels
from mwes.ranking.spotting import MARGIN
from mwes.words.track import Offsets

SHORTEST = 41 / 120  # seconds: the tutorial's shortest query
_PARTS = 4  # A segment of any length is described by so many mean vectors.
_MOST_OVERLAPPING = 12  # segments, for each place wanted


def scan(reel: Reel, move: Move, bars: Floats, count: int, elasticity: float) -> Places:
    length = levels(SHORTEST, move.end - move.start, elasticity)[-1] / SEGMENT_SHIFT
    tracks, starts, ends = _segments(reel, length, max(1.0, length * elasticity))
    barred = np.concatenate([[0], np.cumsum(bars < 0)])
    first, stop = (reel.tape.origins[tracks] + times.astype(np.int64) for times in (starts, ends))
    free = barred[first] == barred[stop]
    tracks, starts, ends = tracks[free], starts[free], ends[free]
    start, end = np.array([[move.start], [move.end]]) / SEGMENT_SHIFT
    own = move.directions(_parts(start, end, np.array([len(move.track.weights)]))[0])
    described = reel.directions(tracks, _parts(starts, ends, reel.lengths[tracks]))
    scores = np.einsum("spd,pd->s", described, own) / _PARTS
    return Places(tracks, starts, ends, scores).best(_MOST_OVERLAPPING * count)


def _segments(reel: Reel, length: float, shift: float) -> tuple[Offsets, Times, Times]:
    """Each one's track, start and end in columns. A track shorter than the level is one, if half as long."""
    columns = reel.lengths + 2 * MARGIN
    counts = (np.maximum(columns - length, 0) // shift + 1).astype(np.int64) * (2 * columns >= length)
    tracks = np.repeat(np.arange(len(counts)), counts)
    starts = (np.arange(len(tracks)) - (counts.cumsum() - counts)[tracks]) * shift
    return tracks, starts, np.minimum(starts + length, columns[tracks])


def _parts(starts: Times, ends: Times, lengths: Offsets) -> Offsets:
    """(segments, parts, 2): the bounds of each part, in tracks of these lengths."""
    edges = np.linspace(starts, ends, _PARTS + 1, axis=1).astype(np.int64, order="C")
    first = segments_at(edges[:, :-1], lengths[:, None])
    return np.stack([first, np.maximum(edges[:, 1:] - MARGIN, first + 1)], axis=2)

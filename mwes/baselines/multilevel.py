"""The tutorial's method: compare the whole move with overlapping segments of the one level that suits it."""

import functools

import numpy as np

from mwes.encoding.track import Offsets
from mwes.find import matching
from mwes.find.corpus import Corpus, Move, Places, Times, segments_at
from mwes.find.subsequence import MARGIN
from mwes.index.queries import Query, Request
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_SHIFT, Floats
from mwes.results import Match

SHORTEST = 41 / 120  # seconds: the tutorial's shortest query
_PARTS = 4  # A segment of any length is described by so many mean vectors.
_MOST_OVERLAPPING = 12  # segments, for each place wanted


def find(
    snapshot: Snapshot, query: Query, start: float | None, end: float | None, request: Request
) -> list[Match]:
    own_scan = functools.partial(scan, elasticity=request.method.elasticity)
    return matching.find(snapshot, query, start, end, request, own_scan)


def scan(corpus: Corpus, move: Move, mask: Floats, count: int, elasticity: float) -> Places:
    length = levels(SHORTEST, move.end - move.start, elasticity)[-1] / SEGMENT_SHIFT
    tracks, starts, ends = _segments(corpus, length, max(1.0, length * elasticity))
    masked = np.concatenate([[0], np.cumsum(mask < 0)])
    first, stop = (corpus.buffer.origins[tracks] + times.astype(np.int64) for times in (starts, ends))
    free = masked[first] == masked[stop]
    tracks, starts, ends = tracks[free], starts[free], ends[free]
    start, end = np.array([[move.start], [move.end]]) / SEGMENT_SHIFT
    own = move.directions(_parts(start, end, np.array([len(move.track.weights)]))[0])
    described = corpus.directions(tracks, _parts(starts, ends, corpus.lengths[tracks]))
    scores = np.einsum("spd,pd->s", described, own) / _PARTS
    return Places(tracks, starts, ends, scores, np.full_like(scores, -np.inf)).best(_MOST_OVERLAPPING * count)


def _segments(corpus: Corpus, length: float, shift: float) -> tuple[Offsets, Times, Times]:
    """Each one's track, start and end in columns. A track shorter than the level is one, if half as long."""
    columns = corpus.lengths + 2 * MARGIN
    counts = (np.maximum(columns - length, 0) // shift + 1).astype(np.int64) * (2 * columns >= length)
    tracks = np.repeat(np.arange(len(counts)), counts)
    starts = (np.arange(len(tracks)) - (counts.cumsum() - counts)[tracks]) * shift
    return tracks, starts, np.minimum(starts + length, columns[tracks])


def _parts(starts: Times, ends: Times, lengths: Offsets) -> Offsets:
    """(segments, parts, 2): the bounds of each part, in tracks of these lengths."""
    edges = np.linspace(starts, ends, _PARTS + 1, axis=1).astype(np.int64, order="C")
    first = segments_at(edges[:, :-1], lengths[:, None])
    return np.stack([first, np.maximum(edges[:, 1:] - MARGIN, first + 1)], axis=2)


def levels(shortest: float, longest: float, elasticity: float) -> list[float]:
    """Segment lengths, so that any length in the range differs from one of them by at most `elasticity`."""
    lengths = [float(shortest / (1 - elasticity))]
    while lengths[-1] * (1 + elasticity) < longest:
        lengths.append(lengths[-1] * (1 + elasticity) / (1 - elasticity))
    return lengths

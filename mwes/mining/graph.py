"""The kNN graph, by the alignment that search ranks with, and its outliers: those far from their nearest."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from more_itertools import chunked, take
from numpy.typing import NDArray

from mwes._util.progress import progress
from mwes._util.sampling import sample
from mwes._util.threads import CORES, in_parallel
from mwes.encoding.track import Offsets, SegmentRanges, Tracks
from mwes.index.queries import Request
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.results import Outlier
from mwes.search.candidates import terms_of
from mwes.search.ranking import Grading
from mwes.search.steps import ROW, Steps
from mwes.stores.bitmaps import LANES, BitmapScorer
from mwes.stores.protocol import Terms

_READ_AT_ONCE = (32, 512)  # recordings: at least, at most
_SEGMENTS_AT_ONCE = 1 << 16
_SHARE = 128  # recordings that a thread takes at a time


@dataclass(frozen=True)
class GraphParameters:
    all_pairs: int = 1500  # Up to so many recordings, each is aligned with every other.
    candidates: int = 32  # at least, from the inverted index
    length_sample: int = 64  # recordings, whose median length sets the grading
    outlier_neighbours: int = 16  # at most. With several, a few strays cannot vouch for each other.
    length_power: float = 0.2  # An outlier's neighbour counts by the ratio of their lengths to this power.


GRAPH = GraphParameters()


class Graph(NamedTuple):
    names: list[str]
    nearest: Offsets  # (names, count): positions in `names`, closest first
    scores: Floats  # (names, count), in 0..1


def neighbours(snapshot: Snapshot, names: Sequence[str], count: int) -> Graph:
    """Among `names`, each one's `count` nearest others, or all that there are. Unknown names are left out."""
    index = NeighbourIndex(snapshot, names)
    return Graph(index.names, *index.nearest(np.arange(len(index.names)), count))


def outliers(snapshot: Snapshot, request: Request) -> list[Outlier]:
    index = NeighbourIndex(snapshot, snapshot.names(request.where))
    names = index.names
    count = min(GRAPH.outlier_neighbours, 1 + math.isqrt(len(names)))
    nearest, scores = index.nearest(np.arange(len(names)), count)
    if not scores.size:
        return []
    ratios = index.segments[nearest] / index.segments[:, None]
    distances = 1 - (scores * np.minimum(ratios, 1 / ratios) ** GRAPH.length_power).mean(axis=1)
    farthest = np.argsort(-distances, kind="stable")[: request.k].tolist()
    return [Outlier(names[each], float(distances[each]), names[nearest[each, 0]]) for each in farthest]


def read_in_batches(snapshot: Snapshot, names: Sequence[str]) -> Iterator[Tracks]:
    """Short recordings are read many at a time, since each request to a server costs milliseconds."""
    unread, count = iter(progress(names, "Reading", "recordings")), _READ_AT_ONCE[0]
    while batch := take(count, unread):
        tracks = snapshot.tracks(batch)
        yield tracks
        count = int(np.clip(count * _SEGMENTS_AT_ONCE // (1 + len(tracks.weights)), *_READ_AT_ONCE))


def _with_progress(work: Callable[[Any], None], items: Sequence[Any]) -> None:
    for batch in chunked(progress(items, "Comparing", "batches"), 8 * CORES):
        in_parallel(work, batch)


class NeighbourIndex:
    """Recordings in memory, as steps and as an inverted index, so that the store is read only once."""

    def __init__(self, snapshot: Snapshot, names: Sequence[str], in_order: bool = False) -> None:
        self.names: list[str] = []
        self._terms: list[Terms] = []
        self._held: list[NDArray[np.uint16]] = []  # distinct hard words
        measured = snapshot.store.documents(sample(names, GRAPH.length_sample))
        usual = int(np.median([len(document.words) for document in measured] or [1]))
        poses = bool(measured) and snapshot.vocabulary.coordinates > 0
        self.grading = Grading.suiting(usual, in_order, poses)
        parts = [Steps(np.zeros((0, ROW), np.int32), np.zeros((0, 3), np.int64))]
        for tracks in read_in_batches(snapshot, names):
            self.names += tracks.names
            parts.append(self.grading.steps(SegmentRanges.of(tracks)))
            if len(names) > GRAPH.all_pairs:
                for track in tracks.split():
                    self._terms.append(terms_of(snapshot, track))
                    self._held.append(np.bincount(track.words[:, 0]).nonzero()[0].astype(np.uint16))
        self.steps = Steps(*map(np.concatenate, zip(*parts, strict=True)))
        firsts, counts, self.segments = self.steps.tracks.T
        firsts[:] = counts.cumsum() - counts

    @cached_property
    def matrix(self) -> Floats:
        """(names, names): all scores."""
        shares = np.array_split(np.arange(len(self.names)), -(-len(self.names) // _SHARE))
        steps = list(map(self.steps.only, shares))
        scores = np.empty((len(self.names), len(self.names)), np.float32)

        def fill(pair: tuple[int, int]) -> None:
            block = self.grading.scores(steps[pair[0]], steps[pair[1]])
            scores[np.ix_(shares[pair[0]], shares[pair[1]])] = block
            scores[np.ix_(shares[pair[1]], shares[pair[0]])] = block.T

        _with_progress(fill, list(itertools.combinations_with_replacement(range(len(shares)), 2)))
        return scores

    def nearest(self, members: Offsets, count: int) -> tuple[Offsets, Floats]:
        """(members, count) each: the nearest others and their scores, closest first."""
        count = max(0, min(count, len(self.names) - 1))
        nearest, scores = (np.empty((len(members), count), kind) for kind in (np.int64, np.float32))
        if not nearest.size:
            return nearest, scores
        if not self._terms:
            scores = self.matrix[members]
            scores[np.arange(len(members)), members] = -1
            nearest = np.argsort(-scores, axis=1, kind="stable")[:, :count]
            return nearest, np.take_along_axis(scores, nearest, axis=1)
        index = _InvertedIndex(self._held, self._terms)

        def fill(first: int) -> None:
            share = members[first : first + _SHARE]
            for row, others in enumerate(index.candidates(share, max(GRAPH.candidates, 3 * count)), first):
                own = self.steps.only(members[row : row + 1])
                found = self.grading.scores(own, self.steps.only(others))[0]
                best = np.argsort(-found, kind="stable")[:count]
                nearest[row], scores[row] = others[best], found[best]

        _with_progress(fill, range(0, len(members), _SHARE))
        return nearest, scores


class _InvertedIndex:
    """An inverted index in memory, for any recordings of any store."""

    def __init__(self, held: Sequence[NDArray[np.uint16]], terms: Sequence[Terms]) -> None:
        self._terms = terms
        slots = len(held) + -len(held) % LANES
        words = 1 + max(int(words.max()) for words in (*held, *(each.words for each in terms)))
        self._bitmaps = np.zeros((words, slots // LANES), np.uint64)
        for slot, own in enumerate(held):
            self._bitmaps[own, slot // LANES] |= np.uint64(1 << slot % LANES)
        self._sizes = np.zeros(slots, np.uint16)
        self._sizes[: len(held)] = [min(len(own), 0xFFFF) for own in held]

    def candidates(self, members: Offsets, count: int) -> Iterator[Offsets]:
        """For each member, `count` others or all. Where few share a word with it, any others will do."""
        scorer = BitmapScorer(self._bitmaps, np.arange(len(self._sizes), dtype=np.uint32))
        for member in members.tolist():
            terms = self._terms[member]
            found = scorer.best(
                terms.words.astype(np.intp), terms.weights, terms.offset, self._sizes, count + 1
            )
            if len(found) <= count:
                found = list(dict.fromkeys([*found, *range(min(count + 1, len(self._terms)))]))
            yield np.array([other for other in found if other != member][:count])

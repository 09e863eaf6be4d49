"""The kNN graph, by the alignment that search ranks with, and its outliers: those far from their nearest."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from more_itertools import chunked

from mwes._util.progress import progress
from mwes._util.sampling import sample
from mwes._util.threads import CORES, in_parallel
from mwes.body.parts import ALL_PARTS, WHOLE
from mwes.encoding.track import Offsets, SegmentRanges, Tracks
from mwes.index.queries import Request, compared_parts
from mwes.index.snapshot import Snapshot
from mwes.mining.selection import Selection, read_in_batches
from mwes.motion import Floats, Words
from mwes.results import Outlier
from mwes.search.candidates import terms_of
from mwes.search.ranking import Grading
from mwes.search.steps import Steps
from mwes.stores.bitmaps import LANES, BitmapScorer
from mwes.stores.protocol import Terms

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
    known = snapshot.summaries(names)
    selection = Selection(snapshot, {name: known[name] for name in names if name in known})
    index = NeighbourIndex(snapshot, selection, list(selection.held))
    return Graph(index.names, *index.nearest(np.arange(len(index.names)), count))


def outliers(snapshot: Snapshot, request: Request) -> list[Outlier]:
    """Copies come last and score 0, as do still recordings, unless they are so few as to be strange."""
    selection = Selection.of(snapshot, request.where, request.parts)
    count = min(GRAPH.outlier_neighbours, 1 + math.isqrt(len(selection.originals.keys() - selection.still)))
    still = sorted(selection.still) if len(selection.still) > count else []
    originals = {
        name: copies
        for name, copies in selection.originals.items()
        if not (still and name in selection.still)
    }
    index, found = NeighbourIndex(snapshot, selection, list(originals)), []
    names, (nearest, scores) = index.names, index.nearest(np.arange(len(index.names)), count)
    if scores.size:
        ratios = index.segments[nearest] / index.segments[:, None]
        distances = 1 - (scores * np.minimum(ratios, 1 / ratios) ** GRAPH.length_power).mean(axis=1)
        farthest = np.argsort(-distances, kind="stable")[: request.k].tolist()
        found = [Outlier(names[each], float(distances[each]), names[nearest[each, 0]]) for each in farthest]
    else:
        found = [Outlier(name, 0.0, copies[0]) for name, copies in originals.items() if copies]
    found += [Outlier(copy, 0.0, name) for name, copies in originals.items() for copy in copies]
    found += [Outlier(name, 0.0, still[at - 1]) for at, name in enumerate(still)]
    return found[: request.k]


def _with_progress(work: Callable[[Any], None], items: Sequence[Any]) -> None:
    for batch in chunked(progress(items, "Comparing", "batches"), 8 * CORES):
        in_parallel(work, batch)


def grading_for(snapshot: Snapshot, names: Sequence[str], in_order: bool = False) -> Grading:
    measured = snapshot.store.documents(sample(names, GRAPH.length_sample))
    usual = int(np.median([document.segments for document in measured] or [1]))
    return Grading.suiting(usual, in_order, bool(measured) and snapshot.vocabulary.coordinates > 0)


def _weights(tracks: Tracks) -> Floats:
    return np.add.reduceat(tracks.weights, tracks.offsets[:-1]) + np.float32(1e-9)


def _joined(pieces: Sequence[Steps]) -> Steps:
    steps = Steps(*map(np.concatenate, zip(*pieces, strict=True)))
    firsts, counts, _ = steps.tracks.T
    firsts[:] = counts.cumsum() - counts
    return steps


class NeighbourIndex:
    """Recordings in memory, as steps and as an inverted index, so that the store is read only once."""

    def __init__(
        self,
        snapshot: Snapshot,
        selection: Selection,
        names: Sequence[str],
        grading: Grading | None = None,
        searchable: bool = True,
    ) -> None:
        """Of some `names` of the selection. Unless it is `searchable`, there is no inverted index."""
        self.grading = grading or grading_for(snapshot, names)
        kinds = sorted({selection.held[name] for name in names})
        # For each two kinds of body, the parts on which they are compared.
        self._compared = {
            (a, b): compared_parts(snapshot.vocabulary, a, b, selection.parts) for a in kinds for b in kinds
        }
        wanted = {parts for parts in self._compared.values() if parts is not None}
        self.names: list[str] = []
        self._terms: list[Terms] = []
        self._words: list[Words] = []  # that each is listed under
        steps, powers = ({parts: list[Any]() for parts in wanted} for _ in range(2))
        for documents in read_in_batches(snapshot, names, bool(wanted - {WHOLE})):
            self.names += [document.name for document in documents]
            tracks = {parts: snapshot.decode(documents, parts) for parts in wanted}
            fullest = snapshot.decode(documents, selection.parts or ALL_PARTS) if len(kinds) > 1 else None
            for parts, own in tracks.items():
                steps[parts].append(self.grading.steps(SegmentRanges.of(own)))
                powers[parts].append(
                    _weights(fullest) / _weights(own) if fullest and parts else np.ones(len(documents))
                )
            for at, document in enumerate(documents if searchable and len(names) > GRAPH.all_pairs else ()):
                parts = self._compared[(selection.held[document.name],) * 2] or WHOLE
                self._terms.append(terms_of(snapshot, tracks[parts].track(at), parts))
                listed = [document.hard_words()] * (WHOLE in wanted) + [
                    np.frombuffer(document.part_words, "<u2")
                ]
                self._words.append(np.concatenate(listed))
        self._held = np.array([selection.held[name] for name in self.names], np.int64)
        self._steps = {parts: _joined(pieces) for parts, pieces in steps.items() if pieces}
        self._powers = {parts: np.concatenate(each).clip(1) for parts, each in powers.items() if each}
        self.segments = next((each.tracks[:, 2] for each in self._steps.values()), self._held)

    def compared(self, first: int, second: int) -> tuple[int | None, float]:
        """The parts on which two are compared, and the power to which a score on those is raised.

        It is above 1 where the parts miss much of either's movement: legs that stand are no match for a wave.
        """
        parts = self._compared[self._held[first], self._held[second]]
        return parts, 1.0 if parts is None else float(self._powers[parts][[first, second]].max())

    def scores(self, rows: Offsets, columns: Offsets) -> Floats:
        """(rows, columns) in 0..1; 0 where two have no part in common."""
        if len(self._compared) == 1:
            (steps,) = self._steps.values()
            return self.grading.scores(steps.only(rows), steps.only(columns))
        scores, held = np.zeros((len(rows), len(columns)), np.float32), self._held
        for a, b in itertools.product(np.unique(held[rows]).tolist(), np.unique(held[columns]).tolist()):
            if (parts := self._compared[a, b]) is not None:
                steps, powers, own, other = (
                    self._steps[parts],
                    self._powers[parts],
                    held[rows] == a,
                    held[columns] == b,
                )
                block = self.grading.scores(steps.only(rows[own]), steps.only(columns[other]))
                scores[np.ix_(own, other)] = block ** np.maximum.outer(
                    powers[rows[own]], powers[columns[other]]
                )
        return scores

    @cached_property
    def matrix(self) -> Floats:
        """(names, names): all scores."""
        shares = np.array_split(np.arange(len(self.names)), -(-len(self.names) // _SHARE))
        scores = np.empty((len(self.names), len(self.names)), np.float32)

        def fill(pair: tuple[Offsets, Offsets]) -> None:
            block = self.scores(*pair)
            scores[np.ix_(*pair)], scores[np.ix_(*pair[::-1])] = block, block.T

        _with_progress(fill, list(itertools.combinations_with_replacement(shares, 2)))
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
        index = _InvertedIndex(self._words, self._terms)

        def fill(first: int) -> None:
            share = members[first : first + _SHARE]
            for row, others in enumerate(index.candidates(share, max(GRAPH.candidates, 3 * count)), first):
                found = self.scores(members[row : row + 1], others)[0]
                best = np.argsort(-found, kind="stable")[:count]
                nearest[row], scores[row] = others[best], found[best]

        _with_progress(fill, range(0, len(members), _SHARE))
        return nearest, scores


class _InvertedIndex:
    """An inverted index in memory, for any recordings of any store."""

    def __init__(self, held: Sequence[Words], terms: Sequence[Terms]) -> None:
        self._terms, used = terms, np.zeros(1 << 16, np.bool_)
        for own in terms:
            used[own.words] = True
        self._rows = used.cumsum() * used  # Row 0 is for the words that nobody asks for.
        slots = len(held) + -len(held) % LANES
        self._bitmaps = np.zeros((1 + used.sum(), slots // LANES), np.uint64)
        for slot, words in enumerate(held):
            self._bitmaps[self._rows[words], slot // LANES] |= np.uint64(1 << slot % LANES)
        self._sizes = np.zeros(slots, np.uint16)
        self._sizes[: len(held)] = [min(len(own), 0xFFFF) for own in held]

    def candidates(self, members: Offsets, count: int) -> Iterator[Offsets]:
        """For each member, `count` others or all. Where few share a word with it, any others will do."""
        scorer = BitmapScorer(self._bitmaps, np.arange(len(self._sizes), dtype=np.uint32))
        for member in members.tolist():
            terms = self._terms[member]
            found = scorer.best(self._rows[terms.words], terms.weights, terms.offset, self._sizes, count + 1)
            if len(found) <= count:
                found = list(dict.fromkeys([*found, *range(min(count + 1, len(self._terms)))]))
            yield np.array([other for other in found if other != member][:count])

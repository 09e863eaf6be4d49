"""The default search: candidates from the index, ranked by graded alignment."""

from typing import NamedTuple

import numpy as np

from mwes.encoding.track import Offsets, SegmentRanges, Track, Tracks
from mwes.index.queries import MAX_RESULTS, Query, Request, versions_of
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.results import Hit
from mwes.search.alignment import IN_ORDER, MAX_STEPS, compare
from mwes.search.candidates import retrieve, terms_of
from mwes.search.diffusion import POOL, diffuse
from mwes.search.steps import Steps, pool

# Of poses, so many are looked at first: the same move by another person often shares no hard word.
_POSE_CANDIDATES = 320


def search(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    versions = versions_of(snapshot, query, request.mirror)
    grading, queries = graded(snapshot, versions, request.in_order)
    terms = [terms_of(snapshot, track) for track in versions]
    size = snapshot.state.size
    wanted = request.count(size)
    fewest = _POSE_CANDIDATES if snapshot.vocabulary.coordinates else 0
    # Scores depend a little on the candidates, so their number is the same for every usual k.
    count = min(MAX_RESULTS, max(request.method.candidates, 0 if request.min_score else 3 * wanted))
    while True:
        names = retrieve(snapshot, terms, max(count, fewest), min(count, wanted + 1), request.where)
        if isinstance(query, str) and query in names:
            names.remove(query)
        names, candidates = snapshot.cache.stretches(names, snapshot.tracks)
        if len(names) > 2 * count and grading.link_stride > 2 * grading.stride:
            kept = shortlist(grading, queries, candidates, count)
            names, candidates = [names[at] for at in kept.tolist()], candidates.only(kept)
        hits = request.best(names, rank(grading, queries, candidates), size)
        if 3 * len(hits) <= count or count >= min(size, MAX_RESULTS):
            return hits
        count = min(MAX_RESULTS, 3 * count)  # So many reach the least score that more may.


def graded(snapshot: Snapshot, versions: list[Track], in_order: bool) -> tuple["Grading", SegmentRanges]:
    grading = Grading.suiting(len(versions[0].weights), in_order, snapshot.vocabulary.coordinates > 0)
    return grading, SegmentRanges.of(Tracks.of(versions))


class _Scale(NamedTuple):
    steps: int  # A query is pooled down to about so many,
    longest_stride: int  # as far as this allows.
    jump: float  # A jump costs what so many perfect steps gain.
    link_steps: int  # Candidates are compared with each other in about so many steps,
    most_link_steps: int  # and at most so many, since the longest set the cost.


_POSES = _Scale(32, 4, 1.75, 16, 24)
_WORDS = _Scale(16, 8, 2.5, 8, 8)  # A segment of imported words says less.
_LINK_COARSENING = 4  # A link's stride is at most so many times the query's.
_LENIENCY = 1 / 3  # In order, a poor match still counts for something: the timing is evidence too.


class Grading(NamedTuple):
    """How finely, and how freely, tracks are aligned for one query."""

    stride: float  # segments a step
    link_stride: float
    most_link_steps: int
    penalty: float  # segments
    leniency: float  # above 0 where order counts

    @classmethod
    def suiting(cls, segments: int, in_order: bool, poses: bool) -> "Grading":
        scale = _POSES if poses else _WORDS
        stride = float(max(1, min(round(segments / scale.steps), scale.longest_stride), segments / MAX_STEPS))
        link_stride = max(stride, min(segments / scale.link_steps, _LINK_COARSENING * stride))
        penalty, leniency = (IN_ORDER, _LENIENCY) if in_order else (scale.jump * stride, 0.0)
        return cls(stride, link_stride, scale.most_link_steps, penalty, leniency)

    def steps(self, tracks: SegmentRanges) -> Steps:
        return pool(tracks, self.stride, MAX_STEPS, self.leniency)

    def coarse_steps(self, tracks: SegmentRanges) -> Steps:
        return pool(tracks, self.link_stride, self.most_link_steps, self.leniency)

    def scores(self, first: Steps, second: Steps) -> Floats:
        """(first's tracks, second's tracks) in 0..1, before any agreement.

        The geometric mean of the two shares; in order, its square, which takes back what leniency adds.
        """
        products = compare(first, second, self.penalty)
        return products if self.leniency else np.sqrt(products, out=products)


def shortlist(grading: Grading, queries: SegmentRanges, candidates: SegmentRanges, count: int) -> Offsets:
    """The positions of the `count` candidates that are closest at a glance."""
    glances = grading.scores(grading.coarse_steps(queries), grading.coarse_steps(candidates))
    return (-glances.max(axis=0)).argsort(kind="stable")[:count]


def rank(grading: Grading, queries: SegmentRanges, candidates: SegmentRanges) -> Floats:
    """(candidates,) in 0..1. `queries` are versions of one query, of which the closest counts."""
    versions = grading.scores(grading.steps(queries), grading.steps(candidates))
    scores = versions[0] if len(versions) == 1 else versions.max(axis=0)
    best = (-scores).argsort(kind="stable")[:POOL]
    steps = grading.coarse_steps(candidates.only(best))
    scores[best] = diffuse(scores[best], grading.scores(steps, steps))
    # Free to jump, any two lively motions find something in common. Squared, as scores in order already
    # are, that chance likeness reads as low.
    return scores if grading.leniency else scores * scores

"""The default ranking: align the query with each candidate, then let the best candidates agree."""

from typing import NamedTuple

import numpy as np

from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, seconds_of
from mwes.ranking.agreement import POOL, agree
from mwes.ranking.alignment import IN_ORDER, MAX_STEPS, compare, trace
from mwes.ranking.steps import Spans, Steps, Sums, edges, pool
from mwes.results import Correspondence
from mwes.words.track import Offsets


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
    penalty: float
    in_order: bool

    @classmethod
    def suiting(cls, segments: int, in_order: bool, poses: bool) -> "Grading":
        steps, longest, jump, link_steps, most = _POSES if poses else _WORDS
        stride = float(max(1, min(round(segments / steps), longest), segments / MAX_STEPS))
        link_stride = max(stride, min(segments / link_steps, _LINK_COARSENING * stride))
        return cls(stride, link_stride, most, IN_ORDER if in_order else jump * stride, in_order)

    def thinned(self, every: int) -> "Grading":
        """The same for tracks that keep only every so-manyth segment."""
        stride, link_stride = self.stride / every, self.link_stride / every
        return Grading(stride, link_stride, self.most_link_steps, self.penalty / every, self.in_order)

    @property
    def leniency(self) -> float:
        return _LENIENCY if self.in_order else 0.0

    def steps(self, sums: Sums, spans: Spans) -> Steps:
        return pool(sums, spans, self.stride, MAX_STEPS, self.leniency)

    def scores(self, queries: Steps, candidates: Steps) -> Floats:
        """(queries, candidates) in 0..1, before any agreement."""
        scores = compare(queries, candidates, self.penalty)
        return scores * scores if self.in_order else scores  # Squaring takes back what leniency adds.

    def coarse_steps(self, sums: Sums, spans: Spans) -> Steps:
        return pool(sums, spans, self.link_stride, self.most_link_steps, self.leniency)

    def links(self, sums: Sums, spans: Spans) -> Floats:
        """(tracks, tracks): coarse scores of the tracks against each other."""
        steps = self.coarse_steps(sums, spans)
        return self.scores(steps, steps)


def shortlist(grading: Grading, queries: tuple[Sums, Spans], sums: Sums, spans: Spans, count: int) -> Offsets:
    """The positions of the `count` candidates that are closest at a glance."""
    glances = (grading.coarse_steps(*side) for side in (queries, (sums, spans)))
    return (-grading.scores(*glances).max(axis=0)).argsort(kind="stable")[:count]


def rank(grading: Grading, queries: tuple[Sums, Spans], sums: Sums, spans: Spans) -> Floats:
    """(candidates,) in 0..1. `queries` are versions of one query, of which the closest counts."""
    scores = grading.scores(grading.steps(*queries), grading.steps(sums, spans)).max(axis=0)
    best = (-scores).argsort(kind="stable")[:POOL]
    scores[best] = agree(scores[best], grading.links(sums, spans.take(best, axis=0)))
    # Free to jump, any two lively motions find something in common. Squared, as scores in order already
    # are, that chance likeness reads as low.
    return scores if grading.in_order else scores * scores


def correspondences(grading: Grading, sums: Sums, spans: Spans) -> list[Correspondence]:
    """The stretches of the first of two tracks that the alignment pairs with stretches of the second."""
    return [stretch for stretch, _ in matched_runs(grading, sums, spans)]


def matched_runs(grading: Grading, sums: Sums, spans: Spans) -> list[tuple[Correspondence, Floats]]:
    """Each of them with (pairs, 2) seconds: the middles of its paired steps, in the first and the second."""
    steps = grading.steps(sums, spans)
    query, other = np.split(steps.rows, steps.offsets[1:2])
    runs: list[list[tuple[int, int]]] = []
    for i, j in trace(query, other, grading.penalty):
        if not runs or i - runs[-1][-1][0] > 2 or not 0 <= j - runs[-1][-1][1] <= 2:
            runs.append([])
        runs[-1].append((i, j))
    query_times, times = (_times(segments, grading.stride) for segments in spans[:, 1])
    found = []
    for run in runs:
        i, j = np.transpose(run)
        a, b = query[i, :-1], other[j, :-1]
        cosine = np.vdot(a, b) / (np.linalg.norm(a, axis=1) @ np.linalg.norm(b, axis=1) + 1e-12)
        ends = query_times[i[0]], query_times[i[-1] + 1], times[j[0]], times[j[-1] + 1]
        stretch = Correspondence._make(
            [*(round(float(x), 3) for x in (*ends, min(1, max(0, cosine)))), False]
        )
        middles = np.array([query_times[i] + query_times[i + 1], times[j] + times[j + 1]]) / 2
        found.append((stretch, middles.T))
    return found


def _times(segments: int, stride: float) -> Floats:
    """(steps + 1,) seconds: segments overlap, so steps part midway between their centres."""
    times = edges(segments, stride, MAX_STEPS) * SEGMENT_SHIFT + (SEGMENT_LENGTH - SEGMENT_SHIFT) / 2
    times[0], times[-1] = 0, seconds_of(segments)
    return times.astype(np.float32)

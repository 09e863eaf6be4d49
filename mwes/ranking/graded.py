"""The default ranking: align the query with each candidate, then let the best candidates agree."""

from typing import NamedTuple

import numpy as np

from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats
from mwes.ranking.agreement import POOL, agree
from mwes.ranking.alignment import IN_ORDER, MAX_STEPS, compare, trace
from mwes.ranking.steps import Spans, Steps, Sums, edges, pool
from mwes.results import Correspondence

_QUERY_STEPS = 32  # A query is pooled down to about so many, as far as the longest stride allows.
_LONGEST_STRIDE = {True: 4, False: 8}  # by whether there are poses; imported words say less a segment
_JUMP_STEPS = 2.5  # A jump costs what so many perfect steps gain.
_LINK_STEPS = 16  # Candidates are compared with each other in about so many,
_LINK_COARSENING = 4  # with a stride at most so many times as long.
_MAX_LINK_STEPS = 48
_LENIENCY = 1 / 3  # In order, a poor match still counts for something: the timing is evidence too.


class Grading(NamedTuple):
    """How finely, and how freely, tracks are aligned for one query."""

    stride: float  # segments a step
    link_stride: float
    in_order: bool

    @classmethod
    def suiting(cls, segments: int, in_order: bool, poses: bool) -> "Grading":
        stride = max(1.0, min(round(segments / _QUERY_STEPS), _LONGEST_STRIDE[poses]), segments / MAX_STEPS)
        link_stride = max(stride, min(segments / _LINK_STEPS, _LINK_COARSENING * stride))
        return cls(float(stride), float(link_stride), in_order)

    @property
    def penalty(self) -> float:
        return IN_ORDER if self.in_order else _JUMP_STEPS * self.stride

    @property
    def leniency(self) -> float:
        return _LENIENCY if self.in_order else 0.0

    def steps(self, sums: Sums, spans: Spans) -> Steps:
        return pool(sums, spans, self.stride, MAX_STEPS, self.leniency)

    def scores(self, queries: Steps, candidates: Steps) -> Floats:
        """(queries, candidates) in 0..1, before any agreement."""
        return self._without_leniency(compare(queries, candidates, self.penalty))

    def links(self, sums: Sums, spans: Spans) -> Floats:
        """(tracks, tracks): coarse scores of the tracks against each other."""
        steps = pool(sums, spans, self.link_stride, _MAX_LINK_STEPS, self.leniency)
        return self._without_leniency(compare(steps, steps, self.penalty))

    def _without_leniency(self, scores: Floats) -> Floats:
        return scores * scores if self.in_order else scores


def rank(grading: Grading, queries: Steps, sums: Sums, spans: Spans) -> Floats:
    """(candidates,) in 0..1. `queries` are versions of one query, of which the closest counts."""
    scores = grading.scores(queries, grading.steps(sums, spans)).max(axis=0)
    best = (-scores).argsort(kind="stable")[:POOL]
    agreed = agree(scores[best], grading.links(sums, spans[best]))
    if len(best) > 1:  # Agreement finds a match's classmates; it never unseats the closest match.
        agreed[0] = max(scores[best[0]], min(1.0, agreed[1:].max() + 1e-4))
    scores[best] = agreed
    return scores


def correspondences(grading: Grading, sums: Sums, spans: Spans) -> list[Correspondence]:
    """The stretches of the first of two tracks that the alignment pairs with stretches of the second."""
    steps = grading.steps(sums, spans)
    query, other = np.split(steps.rows, steps.offsets[1:2])
    runs: list[list[tuple[int, int]]] = []
    for i, j in trace(query, other, grading.penalty):
        if not runs or i - runs[-1][-1][0] > 2 or not 0 <= j - runs[-1][-1][1] <= 2:
            runs.append([])
        runs[-1].append((i, j))
    query_times, times = _times(spans[0, 1], len(query)), _times(spans[1, 1], len(other))
    found = []
    for run in runs:
        i, j = np.transpose(run)
        a, b = query[i, :-1], other[j, :-1]
        cosine = np.vdot(a, b) / (np.linalg.norm(a, axis=1) @ np.linalg.norm(b, axis=1) + 1e-12)
        ends = query_times[i[0]], query_times[i[-1] + 1], times[j[0]], times[j[-1] + 1]
        found.append(Correspondence(*(round(float(x), 3) for x in (*ends, np.clip(cosine, 0, 1)))))
    return found


def _times(segments: int, steps: int) -> Floats:
    """(steps + 1,) seconds: segments overlap, so steps part midway between their centres."""
    times = edges(segments, steps) * SEGMENT_SHIFT + (SEGMENT_LENGTH - SEGMENT_SHIFT) / 2
    times[0], times[-1] = 0, (segments - 1) * SEGMENT_SHIFT + SEGMENT_LENGTH
    return times.astype(np.float32)

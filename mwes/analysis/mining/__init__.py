"""Questions about a whole collection: its closest pairs, its groups, its oddities and its recurring moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.analysis.finding import find
from mwes.engine.request import Request
from mwes.engine.snapshot import Snapshot
from mwes.motion import Floats
from mwes.ranking.graded import Grading
from mwes.ranking.steps import sums_of
from mwes.results import Cluster, Match, Outlier, Pair, Pattern
from mwes.stores.protocol import Filter


class Graph(NamedTuple):
    names: list[str]
    nearest: NDArray[np.int64]  # (names, count): positions in `names`, closest first
    scores: Floats  # (names, count)


def neighbours(snapshot: Snapshot, names: Sequence[str], count: int) -> Graph:
    tracks = snapshot.tracks(names)
    if not tracks:
        return Graph([], np.zeros((0, 0), np.int64), np.zeros((0, 0), np.float32))
    grading = Grading.suiting(int(np.median([len(t.weights) for t in tracks])), False, True)
    steps = grading.steps(*sums_of(tracks))
    scores = grading.scores(steps, steps)
    np.fill_diagonal(scores, -1)
    nearest = np.argsort(-scores, axis=1)[:, : min(count, len(tracks) - 1)]
    return Graph([t.name for t in tracks], nearest, np.take_along_axis(scores, nearest, 1))


def pairs(snapshot: Snapshot, request: Request) -> list[Pair]:
    names, nearest, scores = neighbours(snapshot, snapshot.names(request.where), request.k or 100)
    links = {(min(i, j), max(i, j)): float(scores[i, n]) for (i, n), j in np.ndenumerate(nearest)}
    found = [Pair(names[i], names[j], score) for (i, j), score in links.items() if score >= request.min_score]
    return sorted(found, key=lambda pair: -pair.score)[: request.k]


def clusters(snapshot: Snapshot, count: int | None, where: Filter) -> list[Cluster]:
    from scipy.sparse.csgraph import connected_components

    names, nearest, _ = neighbours(snapshot, snapshot.names(where), 1)
    links = np.zeros((len(names), len(names)))
    np.put_along_axis(links, nearest, 1, 1)
    total, groups = connected_components(links, directed=False)
    members = [[names[i] for i in np.flatnonzero(groups == group)] for group in range(total)]
    return [Cluster(each[0], each) for each in members]


def outliers(snapshot: Snapshot, request: Request) -> list[Outlier]:
    names, nearest, scores = neighbours(snapshot, snapshot.names(request.where), 5)
    found = [
        Outlier(n, 1 - float(s.mean()), names[j[0]])
        for n, j, s in zip(names, nearest, scores, strict=True)
        if len(j)
    ]
    return sorted(found, key=lambda each: -each.score)[: request.k]


def patterns(snapshot: Snapshot, seconds: float, request: Request) -> list[Pattern]:
    found = []
    for name in snapshot.names(request.where, request.k):
        if others := find(snapshot, name, 0, seconds, None, Request(where=request.where)):
            found.append(Pattern(others[-1].score, [Match(name, 0, seconds, 1.0), *others]))
    return sorted(found, key=lambda each: -each.score)

"""Outliers: the recordings whose nearest neighbours are farthest."""

import math

import numpy as np

from mwes.analysis.mining.graph import neighbours
from mwes.engine.request import Request
from mwes.engine.snapshot import Snapshot
from mwes.results import Outlier

_MOST_NEIGHBOURS = 16  # Several count, so that a few strays of one sort cannot vouch for each other.


def outliers(snapshot: Snapshot, request: Request) -> list[Outlier]:
    names = snapshot.names(request.where)
    names, nearest, scores = neighbours(snapshot, names, min(_MOST_NEIGHBOURS, 1 + math.isqrt(len(names))))
    if not scores.size:
        return []
    strangeness = 1 - scores.mean(axis=1)
    strangest = np.argsort(-strangeness, kind="stable")[: request.k].tolist()
    return [Outlier(names[each], float(strangeness[each]), names[nearest[each, 0]]) for each in strangest]

"""Outliers: the recordings whose nearest neighbours are farthest."""

import math

import numpy as np

from mwes.index.queries import Request
from mwes.index.snapshot import Snapshot
from mwes.mining.graph import Crowd
from mwes.results import Outlier

_MOST_NEIGHBOURS = 16  # Several count, so that a few strays of one sort cannot vouch for each other.
_LENGTH = 0.2  # A neighbour's score is scaled by the shorter length over the longer, to this power.


def outliers(snapshot: Snapshot, request: Request) -> list[Outlier]:
    crowd = Crowd(snapshot, snapshot.names(request.where))
    names = crowd.names
    nearest, scores = crowd.nearest(np.arange(len(names)), min(_MOST_NEIGHBOURS, 1 + math.isqrt(len(names))))
    if not scores.size:
        return []
    ratios = crowd.segments[nearest] / crowd.segments[:, None]
    strangeness = 1 - (scores * np.minimum(ratios, 1 / ratios) ** _LENGTH).mean(axis=1)
    strangest = np.argsort(-strangeness, kind="stable")[: request.k].tolist()
    return [Outlier(names[each], float(strangeness[each]), names[nearest[each, 0]]) for each in strangest]

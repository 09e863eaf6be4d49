"""Let neighbours agree: a candidate's score moves towards the scores of the candidates most like it."""

import math

import numpy as np

from mwes._simd.compiling import kernel, variable
from mwes._simd.vectors import WIDTH, add_up, load, maximum, spread, store, where_greater
from mwes.motion import Floats

POOL = 64  # The best candidates take part. A multiple of WIDTH.
NEIGHBOURS = 12
PULL = 0.9  # How much of a score may come from the neighbours.
ONE_WAY = 0.2  # The weight of a link that only one end counts among its nearest.
ROUNDS = 20


@kernel
def diffuse(scores: Floats, among: Floats) -> Floats:
    """(n,) scores against the query and (n, n) scores `among` the candidates, n <= POOL -> (n,) scores.

    Each result is a weighted mean of scores, so it stays on their scale.
    """
    n, count = len(scores), min(NEIGHBOURS, len(scores) - 1)
    if n < 3:
        return scores
    links, work = np.empty((POOL, POOL), np.float32), np.empty((4, POOL), np.float32)
    crowding, cut, pull, own = work[0], work[1], work[2], work[3]
    for at in range(0, POOL * POOL, WIDTH):
        store(links, at, spread(0.0))
    for i in range(n):
        for j in range(n):
            links[i, j] = among[i, j] if i != j else 0.0
    # A candidate that is nearer to the query than to any other is trusted as it is: so is a copy.
    _nearest(links, n, variable(1), cut, crowding)
    for i in range(n):
        doubt = min(1.0, (1.0 - scores[i]) / (1.0 - cut[i] + 1e-6))
        pull[i] = PULL * doubt * doubt * doubt
    # A recording that is rather like many others is like the query by chance too.
    _nearest(links, n, count, cut, crowding)
    usual = 1e-9
    for i in range(n):
        usual += crowding[i] / n
    for i in range(n):
        crowding[i] = math.sqrt(crowding[i] / usual + 1e-6)
        own[i] = math.pow(scores[i], np.float32(3.0) * crowding[i])
    for i in range(n):
        for j in range(n):
            links[i, j] /= crowding[i] * crowding[j]
    _nearest(links, n, count, cut, crowding)
    for i in range(n):
        total = np.float32(1e-12)
        for j in range(n):
            near, seen = links[i, j] >= cut[i], links[i, j] >= cut[j]
            share = np.float32(1.0 if near and seen else ONE_WAY if near else 0.0)
            links[i, j] = share * links[i, j] * links[i, j] * links[i, j]
            total += links[i, j]
        pull[i] = pull[i] if total > 1e-9 else 0.0
        for j in range(n):
            links[i, j] *= pull[i] / total
    agreed, following = crowding, cut
    for i in range(n):
        agreed[i] = own[i]
    for _ in range(ROUNDS):
        for i in range(n):
            mean = spread(0.0)
            for j in range(0, POOL, WIDTH):
                mean = mean + load(links, i * POOL + j) * load(agreed, j)
            following[i] = (np.float32(1.0) - pull[i]) * own[i] + add_up(mean)
        for i in range(n):
            agreed[i] = following[i]
    closest, top = 0, 0.0
    for i in range(n):
        agreed[i] = math.pow(agreed[i], np.float32(1 / 3))
        closest, top = i if scores[i] > scores[closest] else closest, max(top, agreed[i])
    # Agreement finds the classmates of a match but blurs which is closest, so that one stays first.
    agreed[closest] = max(scores[closest], min(1.0, top + 1e-4))
    return agreed[:n]


@kernel
def _nearest(links: Floats, n: int, count: int, cut: Floats, total: Floats) -> None:
    """For each candidate, its `count`-th greatest distinct link and the sum of those up to it."""
    for column in range(0, POOL, WIDTH):
        ceiling, added = spread(np.inf), spread(0.0)
        for _ in range(count):
            best = spread(0.0)
            for row in range(n):
                link = load(links, row * POOL + column)
                best = maximum(best, where_greater(ceiling, link, link, spread(0.0)))
            ceiling, added = best, added + best
        store(cut, column, ceiling)
        store(total, column, added)

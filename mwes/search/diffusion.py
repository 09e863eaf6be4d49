"""Diffusion re-ranking: a candidate rises or falls with the candidates that are most like it.

Diffused values make a good order and bad scores, since those of like candidates all but meet. So they only
say who comes where. The scores stay those that alignment gave, and are handed out again in the new order.
"""

import math
from dataclasses import dataclass

import numpy as np

from mwes._simd.compiling import kernel, variable
from mwes._simd.vectors import WIDTH, add_up, load, maximum, spread, store, where_greater
from mwes.encoding.track import Offsets
from mwes.motion import Floats

POOL = 64  # The best candidates take part. A multiple of WIDTH.


@dataclass(frozen=True)
class Diffusion:
    neighbours: int = 10
    pull: float = 0.93  # how much of a value may come from the neighbours
    one_way: float = 0.5  # the weight of a link that only one end counts among its nearest
    rounds: int = 12
    equal: float = 0.005  # Candidates within this of each other, and of each other's score, move as one.


DIFFUSION = Diffusion()


def rerank(scores: Floats, among: Floats) -> Floats:
    """From (n,) falling scores against the query and (n, n) scores among the candidates, n <= POOL."""
    own, result = DIFFUSION, np.empty_like(scores)
    leaders, links = np.empty((2, POOL), np.int64), np.zeros((POOL + 5, POOL), np.float32)
    count = _merge_equals(scores, among, own.equal, leaders[0], leaders[1], links)
    _diffuse(links, count, min(own.neighbours, count - 1), own.pull, own.one_way, own.rounds)
    _hand_out(scores, leaders[0], leaders[1, :count], links[POOL + 1], result)
    return result


@kernel
def _merge_equals(
    scores: Floats, among: Floats, equal: float, group_of: Offsets, firsts: Offsets, links: Floats
) -> int:
    """Count the groups of equals. `links` gets those of each group's first, and after them their scores."""
    count = 0
    for i in range(len(scores)):
        group = 0
        while group < count and max(1 - among[i, firsts[group]], scores[firsts[group]] - scores[i]) > equal:
            group += 1
        group_of[i] = group
        if group == count:
            firsts[count], links[POOL, count] = i, scores[i]
            count += 1
    for i in range(count):
        for j in range(count):
            links[i, j] = among[firsts[i], firsts[j]] if i != j else 0.0
    return count


@kernel
def _diffuse(links: Floats, n: int, count: int, most_pull: float, one_way: float, rounds: int) -> None:
    """The row after the links has the scores. The next gets the diffused values; three more are scratch."""
    scores, values, crowding, cut, pull = (
        links[POOL], links[POOL + 1], links[POOL + 2], links[POOL + 3], links[POOL + 4]
    )  # fmt: skip
    # A candidate that is nearer to the query than to any other is trusted as it is: so is a copy.
    _nearest(links, n, variable(1), cut, crowding)
    for i in range(n):
        pull[i] = most_pull * min(1.0, (1.0 - scores[i]) / (1.0 - cut[i] + 1e-6))
    # A link to a recording that is rather like many others says less.
    _nearest(links, n, count, cut, crowding)
    for i in range(n):
        crowding[i] = 1 / math.sqrt(crowding[i] / max(1, count) + 1e-6)
    for i in range(n):
        for j in range(n):
            links[i, j] *= crowding[i] * crowding[j]
    _nearest(links, n, count, cut, crowding)
    for i in range(n):
        total = np.float32(1e-12)
        for j in range(n):
            near, seen = links[i, j] > 0.99999 * cut[i], links[i, j] > 0.99999 * cut[j]  # despite rounding
            cube = links[i, j] * links[i, j] * links[i, j]
            links[i, j] = np.float32(1.0 if near and seen else one_way if near else 0.0) * cube * cube
            total += links[i, j]
        pull[i] = pull[i] if total > 1e-9 else 0.0
        for j in range(n):
            links[i, j] *= pull[i] / total
        values[i] = scores[i]
    for _ in range(rounds):
        for i in range(n):
            mean = spread(0.0)
            for j in range(0, POOL, WIDTH):
                mean = mean + load(links, i * POOL + j) * load(values, j)
            cut[i] = (np.float32(1.0) - pull[i]) * scores[i] + add_up(mean)
        for i in range(n):
            values[i] = cut[i]


@kernel
def _hand_out(scores: Floats, group_of: Offsets, firsts: Offsets, values: Floats, result: Floats) -> None:
    values[0] = np.inf  # Diffusion finds the classmates of a match but blurs which is closest.
    for i in range(len(scores)):
        group, rank = group_of[i], 0
        for other in range(len(firsts)):
            rank += (values[other] > values[group]) | ((values[other] == values[group]) & (other < group))
        behind = scores[firsts[group]] - scores[i]
        result[i] = max(np.float32(0.0), scores[firsts[rank]] - behind) if behind else scores[firsts[rank]]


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

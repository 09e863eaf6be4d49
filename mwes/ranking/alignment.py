"""Graded alignment: how much of each recording the other one accounts for.

One recording leads, step by step, and the other follows. `best[i, j]` is the most that the leader's first
i steps can gain with the follower at its step j. Each leading step is skipped, matched with a later
following step, or matched with the same one again for a share of the gain (the follower is faster). For
a penalty the follower may jump anywhere; an infinite penalty makes the order count.
"""

import math
import threading

import numpy as np

from mwes.compiled import kernel, variable
from mwes.lanes import WIDTH, aligned, load, maximum, spread, store
from mwes.motion import Floats
from mwes.products import BLOCKS_AT_ONCE, ROWS_AT_ONCE, multiply
from mwes.ranking.steps import Steps
from mwes.words.track import DIMENSIONS, Offsets

MAX_STEPS = 384
IN_ORDER = 1e30  # A penalty that no jump repays.
REPEAT_SHARE = 0.35
_ROOM = (MAX_STEPS + max(ROWS_AT_ONCE, BLOCKS_AT_ONCE)) * WIDTH


class _Scratch(threading.local):
    """Memory for each thread. Only the pages that are used cost anything."""

    def __init__(self) -> None:
        self.bank = aligned(_ROOM * (DIMENSIONS + 1))
        self.gains = aligned(_ROOM * _ROOM // WIDTH)
        self.table = aligned(_ROOM * _ROOM // WIDTH)


_scratch = _Scratch()


def compare(first: Steps, second: Steps, penalty: float) -> Floats:
    """(first's tracks, second's tracks) in 0..1: the geometric mean of the shares gained, each leading.

    Tracks have at most MAX_STEPS steps. Comparing a set with itself does half the work.
    """
    scores = np.empty((len(first.totals), len(second.totals)), np.float32)
    by_length = (second.offsets[:-1] - second.offsets[1:]).argsort(kind="stable")
    scratch = _scratch.bank, _scratch.gains, _scratch.table
    _compare(first[:], second[:], by_length, first is second, penalty, scratch, scores)
    return scores


def trace(leader: Floats, follower: Floats, penalty: float) -> list[tuple[int, int]]:
    """The matched (leading step, following step) pairs of two tracks' rows, in the leader's order."""
    gains = leader @ follower.T
    n, m = gains.shape
    _scratch.gains[: gains.size * WIDTH].reshape(n, m, WIDTH)[:] = gains[..., None]
    _follow(_scratch.gains, n, m, m, 1, penalty, _scratch.table, m)
    best = np.pad(_scratch.table[: (n + 1) * m * WIDTH : WIDTH].reshape(n + 1, m), ((0, 0), (1, 0)))
    befores = np.maximum(best, best[:, -1:] - penalty)
    pairs, j = [], m
    for i in range(n, 0, -1):
        j = max(1, int(best[i, : j + 1].searchsorted(best[i, j])))  # where this value was reached
        before, gain = befores[i - 1], gains[i - 1, j - 1]
        advanced, repeated = before[j - 1] + gain, before[j] + REPEAT_SHARE * gain
        if max(advanced, repeated) > before[j]:
            pairs.append((i - 1, j - 1))
            j -= bool(advanced >= repeated)
        if before[j] > best[i - 1, j]:
            j = m
        if not j:
            break
    return pairs[::-1]


@kernel
def _compare(
    first: tuple[Floats, Offsets, Floats],
    second: tuple[Floats, Offsets, Floats],
    by_length: Offsets,
    same: bool,
    penalty: float,
    scratch: tuple[Floats, Floats, Floats],
    scores: Floats,
) -> None:
    """Sixteen tracks of `second`, of like length, share the lanes. Zeros pad them, and gain nothing."""
    rows, offsets, totals = first
    other_rows, other_offsets, other_totals = second
    bank, gains, table = scratch
    one, zero = variable(1), variable(0)
    for group in range(0, len(by_length), WIDTH):
        lanes = min(WIDTH, len(by_length) - group)
        m = other_offsets[by_length[group] + 1] - other_offsets[by_length[group]]
        blocks = m + -m % BLOCKS_AT_ONCE
        for at in range(blocks * (DIMENSIONS + 1)):
            store(bank, at * WIDTH, spread(0.0))
        for lane in range(lanes):
            start, stop = other_offsets[by_length[group + lane]], other_offsets[by_length[group + lane] + 1]
            for step in range(stop - start):
                for dimension in range(DIMENSIONS + 1):
                    at = (step * (DIMENSIONS + 1) + dimension) * WIDTH + lane
                    bank[np.uint64(at)] = other_rows[np.uint64(start + step), dimension]
        for rank in range(group + lanes if same else len(totals)):
            track = by_length[rank] if same else rank
            n = offsets[track + 1] - offsets[track]
            multiply(rows, offsets[track], n, bank, blocks, gains)
            _follow(gains, n, m, blocks, one, penalty, table, zero)
            leading = load(table, (m - 1) * WIDTH)
            _follow(gains, m, n, one, blocks, penalty, table, zero)
            store(table, 0, leading * load(table, (n - 1) * WIDTH))
            for lane in range(lanes):
                other = by_length[group + lane]
                whole = totals[track] * other_totals[other] + np.float32(1e-12)
                scores[track, other] = min(1.0, math.sqrt(table[lane] / whole))
                if same:
                    scores[other, track] = scores[track, other]


@kernel
def _follow(
    gains: Floats, n: int, m: int, down: int, across: int, penalty: float, table: Floats, pitch: int
) -> None:
    """Fill `best`, whose rows stand `pitch` cells apart in `table`: with 0, only the last row is kept.

    The gain of (i, j) is cell `i * down + j * across` of `gains`. A cell is WIDTH values.
    """
    zero, share = spread(0.0), spread(REPEAT_SHARE)
    for j in range(m):
        store(table, j * WIDTH, zero)
    left = zero
    for i in range(n):
        jumped = maximum(left - spread(penalty), zero)
        diagonal = left = jumped
        for j in range(m):
            gain = load(gains, (i * down + j * across) * WIDTH)
            above = maximum(load(table, (i * pitch + j) * WIDTH), jumped)
            left = maximum(left, maximum(maximum(diagonal + gain, above + share * gain), above))
            store(table, ((i + 1) * pitch + j) * WIDTH, left)
            diagonal = above

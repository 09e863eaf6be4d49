"""Graded alignment: how much of each recording the other one accounts for.

One recording leads, step by step, and the other follows. `best[i, j]` is the most that the leader's first
i steps can gain with the follower at its step j. Each leading step is skipped, matched with a later
following step, or matched with the same one again for a share of the gain (the follower is faster). For
a penalty the follower may jump anywhere; an infinite penalty makes the order count.
"""

import math
import threading

import numpy as np

from mwes._simd.compiling import kernel, variable
from mwes._simd.int16 import (
    BLOCKS_AT_ONCE,
    INT16_LENGTH,
    ROWS_AT_ONCE,
    Int16Pairs,
    multiply,
    transpose_blocks,
    zero_sums,
)
from mwes._simd.vectors import WIDTH, aligned, load, maximum, minimum, spread, store
from mwes.encoding.track import Offsets
from mwes.motion import Floats
from mwes.search.steps import ROW, Steps

MAX_STEPS = 384
IN_ORDER = 1e20  # A penalty that no jump repays.
REPEAT_SHARE = 0.35
_WHOLE = INT16_LENGTH * INT16_LENGTH  # what a track gains against itself
_ROOM = MAX_STEPS + max(ROWS_AT_ONCE, BLOCKS_AT_ONCE)


class _Scratch(threading.local):
    """Memory for each thread. Only the pages that are used cost anything."""

    def __init__(self) -> None:
        self.bank = aligned(_ROOM * ROW * WIDTH, np.int32)
        self.gains, self.table = (aligned(_ROOM * _ROOM * WIDTH) for _ in range(2))
        self.penalties = aligned(WIDTH)


_scratch = _Scratch()


def compare(first: Steps, second: Steps, penalty: float) -> Floats:
    """(first's tracks, second's tracks) in 0..1: the product of the shares gained with each leading.

    Tracks have at most MAX_STEPS steps. A jump costs what `penalty` average segments gain. Comparing a set
    with itself does half the work.
    """
    scores, scratch = np.empty((len(first.tracks), len(second.tracks)), np.float32), _scratch
    by_length = (-second.tracks[:, 1]).argsort(kind="stable")
    memory = scratch.bank, scratch.gains, scratch.table, scratch.penalties
    _compare(first[:], second[:], by_length, first is second, penalty, memory, scores)
    return scores


def trace(leader: Steps, follower: Steps, penalty: float) -> list[tuple[int, int]]:
    """The matched (leading step, following step) pairs of two single tracks, in the leader's order."""
    gains = numbers_of(leader) @ numbers_of(follower).T
    n, m = gains.shape
    penalty /= math.sqrt(leader.tracks[0, 2] * follower.tracks[0, 2])
    _scratch.gains[: gains.size * WIDTH].reshape(n, m, WIDTH)[:] = gains[..., None]
    _scratch.penalties[:] = penalty
    _follow(_scratch.gains, n, m, m, 1, _scratch.penalties, 1.0, _scratch.table, m)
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


def numbers_of(track: Steps) -> Floats:
    """(steps, 2 * ROW): a single track's rows, scaled so that it gains 1 against itself."""
    first, steps, _ = track.tracks[0]
    return np.divide(track.rows[first : first + steps].view(np.int16), INT16_LENGTH, dtype=np.float32)


@kernel
def _compare(
    first: tuple[Int16Pairs, Offsets],
    second: tuple[Int16Pairs, Offsets],
    by_length: Offsets,
    same: bool,
    penalty: float,
    memory: tuple[Int16Pairs, Floats, Floats, Floats],
    scores: Floats,
) -> None:
    """Sixteen tracks of `second`, of like length, share the lanes. Zeros pad them, and gain nothing."""
    (rows, tracks), (other_rows, others), (bank, gains, table, penalties) = first, second, memory
    one, zero = variable(1), variable(0)
    for group in range(0, len(others), WIDTH):
        lanes, m = min(WIDTH, len(others) - group), others[by_length[group], 1]
        blocks = m + -m % BLOCKS_AT_ONCE
        for lane in range(WIDTH):
            other = by_length[group + min(lane, lanes - 1)]
            start, steps = others[other, 0], others[other, 1]
            penalties[lane] = penalty * _WHOLE / math.sqrt(others[other, 2])
            for step in range(blocks):
                at, row, inside = step * ROW * WIDTH, start + min(step, steps - 1), step < steps
                store(bank, at + lane * WIDTH, load(other_rows, row * ROW) if inside else zero_sums(rows))
                bank[np.uint64(at + WIDTH * WIDTH + lane)] = other_rows[np.uint64(row), WIDTH] * inside
        transpose_blocks(bank, blocks, variable(ROW * WIDTH))
        for rank in range(group + lanes if same else len(tracks)):
            track = by_length[rank] if same else rank
            n, rate = tracks[track, 1], 1 / math.sqrt(tracks[track, 2])
            multiply(rows, tracks[track, 0], n, bank, blocks, gains)
            _follow(gains, n, m, blocks, one, penalties, rate, table, zero)
            leading = load(table, (m - 1) * WIDTH) * spread(1 / _WHOLE / _WHOLE)
            _follow(gains, m, n, one, blocks, penalties, rate, table, zero)
            store(table, 0, minimum(leading * load(table, (n - 1) * WIDTH), spread(1.0)))
            for lane in range(lanes):
                scores[track, by_length[group + lane]] = table[lane]
                if same:
                    scores[by_length[group + lane], track] = table[lane]


@kernel
def _follow(
    gains: Floats,
    n: int,
    m: int,
    down: int,
    across: int,
    penalties: Floats,
    rate: float,
    table: Floats,
    pitch: int,
) -> None:
    """Fill `best`, whose rows stand `pitch` cells apart in `table`: with 0, only the last row is kept.

    The gain of (i, j) is cell `i * down + j * across` of `gains`. A cell is WIDTH values. A jump costs
    `rate` times the lane's toll.
    """
    toll = load(penalties, 0) * spread(rate)
    zero, share = spread(0.0), spread(REPEAT_SHARE)
    for j in range(m):
        store(table, j * WIDTH, zero)
    left = zero
    for i in range(n):
        jumped = maximum(left - toll, zero)
        diagonal = left = jumped
        for j in range(m):
            gain = load(gains, (i * down + j * across) * WIDTH)
            above = maximum(load(table, (i * pitch + j) * WIDTH), jumped)
            left = maximum(left, maximum(maximum(diagonal + gain, above + share * gain), above))
            store(table, ((i + 1) * pitch + j) * WIDTH, left)
            diagonal = above

"""The compiled candidate stage: add weights under bitmaps, and keep the best scores."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from mwes.compiled import kernel
from mwes.motion import Floats, Words

LANES = 64  # slots in one element of a bitmap
_TILE = 128  # elements at a time, so that the sums stay in the fastest cache


@intrinsic
def _add_where(typing: Any, sums: Any, start: Any, bits: Any, weight: Any) -> Any:
    """`sums[start + i] += weight` for each set bit i. Compilers do not find this masked add in a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first, mask, amount = arguments
        vector = ir.VectorType(ir.IntType(16), LANES)
        data = context.make_array(signature.args[0])(context, builder, array).data
        address = builder.bitcast(builder.gep(data, [first]), vector.as_pointer())
        lead = builder.insert_element(ir.Constant(vector, None), amount, ir.IntType(32)(0))
        amounts = builder.shuffle_vector(lead, lead, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        chosen = builder.bitcast(mask, ir.VectorType(ir.IntType(1), LANES))
        before = builder.load(address, align=2)
        builder.store(builder.select(chosen, builder.add(before, amounts), before), address, align=2)
        return context.get_dummy_value()

    return types.void(sums, types.intp, types.uint64, types.uint16), generate


@kernel
def _replace_least(keys: NDArray[np.int64], slots: NDArray[np.int64], size: int, key: int, slot: int) -> None:
    """Drop the root of the min-heap `keys[:size]`, and let `key` sink to its place."""
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        child += (child + 1 < size) and keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[parent], slots[parent] = keys[child], slots[child]
        parent = child
    keys[parent], slots[parent] = key, slot


@kernel
def best_slots(
    bitmaps: NDArray[np.uint64],
    rows: NDArray[np.intp],
    weights: Words,
    offset: float,
    sizes: Floats,
    tiebreaks: NDArray[np.uint32],
    count: int,
) -> NDArray[np.int64]:
    """The slots with the `count` highest positive scores, best first.

    `bitmaps` is (cached words, slots / LANES), of which the query's words have `rows` and `weights`.
    `sizes` and `tiebreaks` are (slots,); an infinite size rules a slot out. `count` is at least 1.
    """
    keys = np.zeros(count, np.int64)  # a score's bits, which sort as it does, and then the tiebreak
    slots = np.zeros(count, np.int64)
    spare = np.zeros((_TILE + 1) * LANES, np.uint16)
    sums = spare[np.intp(-spare.ctypes.data % 64) // 2 :]  # starts on a cache line
    floor = np.float32(1e-30)  # a little below the least score kept
    for first in range(0, bitmaps.shape[1], _TILE):
        elements = min(_TILE, bitmaps.shape[1] - first)
        sums[:] = 0
        for term in range(len(rows)):
            bitmap, weight = bitmaps[rows[term], first:], weights[term]
            for element in range(elements):
                _add_where(sums, element * LANES, bitmap[element], weight)
        for element in range(elements):
            start = (first + element) * LANES
            some_sums, some_sizes = sums[element * LANES :], sizes[start:]
            contenders = np.int32(0)
            for lane in range(LANES):
                contenders |= some_sums[lane] > floor * (np.float32(offset) + some_sizes[lane])
            if not contenders:
                continue
            for lane in range(LANES):
                score = np.float32(some_sums[lane]) / (np.float32(offset) + some_sizes[lane])
                if score > floor:
                    key = np.int64(np.float32(score).view(np.int32)) << 32
                    key |= 0xFFFFFFFF - np.int64(tiebreaks[start + lane])
                    if key > keys[0]:
                        _replace_least(keys, slots, count, key, start + lane)
            floor = max(floor, np.int32(keys[0] >> 32).view(np.float32) * np.float32(0.9999))
    found = 0
    for size in range(count - 1, -1, -1):
        least_key, least_slot = keys[0], slots[0]
        _replace_least(keys, slots, size, keys[size], slots[size])
        slots[size] = least_slot
        found += least_key > 0
    return slots[:found]


# Compile on import, which is before any transaction, so that no writer has to wait for the compiler.
best_slots(
    np.zeros((1, 1), np.uint64),
    np.zeros(0, np.intp),
    np.zeros(0, np.uint16),
    0.0,
    np.ones(LANES, np.float32),
    np.zeros(LANES, np.uint32),
    1,
)

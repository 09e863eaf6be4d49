"""Vectors of 32 numbers as int16. One fills a cache line, and they multiply twice as fast as float32."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from mwes.compiled import kernel
from mwes.lanes import (
    LANES,
    SHORTS,
    WIDTH,
    address,
    aligned,
    intrinsic,
    load,
    loaded_as,
    rounded,
    shuffled,
    spread,
    store,
)

Shorts = NDArray[np.int32]  # Element i of a row holds the vector's numbers i and i + WIDTH.
LONGEST = 32_000.0  # a vector's length, so that its numbers and its dot products fit


def shorts_of(vectors: NDArray[Any], scale: float) -> Shorts:
    """(rows, WIDTH) from `scale` times the float32 or int8 `vectors`, (rows, 2 * WIDTH)."""
    rows = aligned(len(vectors) * WIDTH, np.int32).reshape(-1, WIDTH)
    _convert(vectors, scale, rows)
    return rows


@kernel
def _convert(vectors: NDArray[Any], scale: float, rows: Shorts) -> None:
    for at in range(0, rows.size, WIDTH):
        low, high = load(vectors, 2 * at), load(vectors, 2 * at + WIDTH)
        store(rows, at, shortened(low * spread(scale), high * spread(scale)))


@kernel
def turn_blocks(bank: Shorts, blocks: int, pitch: int) -> None:
    """Transpose squares of WIDTH rows that start `pitch` apart, so that each row comes to fill a lane."""
    for block in range(blocks):
        _transpose(bank, block * pitch)


@intrinsic
def shortened(typing: Any, low: Any, high: Any) -> Any:
    """The two halves of a vector, rounded."""

    def emit(context: Any, builder: Any, signature: Any, halves: Any) -> Any:
        lower, upper = (rounded(builder, half) for half in halves)
        return builder.or_(builder.and_(lower, _every(0xFFFF)), builder.shl(upper, _every(16)))

    return SHORTS(LANES, LANES), emit


@intrinsic
def no_products(typing: Any, rows: Any) -> Any:
    """Zeros of the kind that `rows` load as."""
    kind: Any = loaded_as(rows)
    return kind(rows), lambda context, builder, signature, values: ir.Constant(kind.vector, None)


@intrinsic
def add_products(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """Lane by lane, `total + left * right`. Of shorts, both products are added, in one instruction."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if total == LANES:
            product = builder.fmul(values[1], values[2], flags=["contract"])
            return builder.fadd(values[0], product, flags=["contract"])
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))
        both = builder.mul(*(builder.sext(builder.bitcast(each, narrow), wide) for each in values[1:]))
        even, odd = (shuffled(builder, both, both, range(first, 2 * WIDTH, 2)) for first in (0, 1))
        return builder.add(values[0], builder.add(even, odd))

    return total(total, total, total), emit


@intrinsic
def _transpose(typing: Any, bank: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = builder.bitcast(address(context, builder, signature, arguments), SHORTS.vector.as_pointer())
        pointers = [builder.gep(first, [ir.IntType(64)(row)]) for row in range(WIDTH)]
        rows, half = [builder.load(pointer, align=1) for pointer in pointers], WIDTH // 2
        in_turns = [lane // 2 + lane % 2 * WIDTH for lane in range(WIDTH)]
        for _ in range(4):  # Four perfect shuffles of 256 values transpose them.
            rows = [
                shuffled(builder, upper, lower, [start + place for place in in_turns])
                for upper, lower in zip(rows[:half], rows[half:], strict=True)
                for start in (0, half)
            ]
        for row, pointer in zip(rows, pointers, strict=True):
            builder.store(row, pointer, align=1)

    return types.void(bank, types.intp), emit


def _every(value: int) -> Any:
    return ir.Constant(SHORTS.vector, [value] * WIDTH)

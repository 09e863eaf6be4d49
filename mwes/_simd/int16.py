"""Vectors of 32 numbers as int16, and the matrix product that every comparison of segments shares.

One such vector fills a cache line, and they multiply twice as fast as float32.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._simd.vectors import (
    FLOATS,
    INT16_PAIRS,
    WIDTH,
    address,
    aligned,
    intrinsic,
    load,
    load_one,
    loaded_as,
    rounded,
    shuffled,
    spread,
    store,
)
from mwes.motion import Floats

Int16Pairs = NDArray[np.int32]  # Element i of a row holds the vector's numbers i and i + WIDTH.
INT16_LENGTH = 32_000.0  # a vector's length, so that its numbers and its dot products fit


def to_int16(vectors: NDArray[Any], scale: float) -> Int16Pairs:
    """(rows, WIDTH) from `scale` times the float32 or int8 `vectors`, (rows, 2 * WIDTH)."""
    rows = aligned(len(vectors) * WIDTH, np.int32).reshape(-1, WIDTH)
    _convert(vectors, scale, rows)
    return rows


@kernel
def _convert(vectors: NDArray[Any], scale: float, rows: Int16Pairs) -> None:
    for at in range(0, rows.size, WIDTH):
        low, high = load(vectors, 2 * at), load(vectors, 2 * at + WIDTH)
        store(rows, at, pack_int16(low * spread(scale), high * spread(scale)))


@kernel
def transpose_blocks(bank: Int16Pairs, blocks: int, pitch: int) -> None:
    """Transpose squares of WIDTH rows that start `pitch` apart, so that each row comes to fill a lane."""
    for block in range(blocks):
        _transpose(bank, block * pitch)


@intrinsic
def pack_int16(typing: Any, low: Any, high: Any) -> Any:
    """The two halves of a vector, rounded."""

    def emit(context: Any, builder: Any, signature: Any, halves: Any) -> Any:
        lower, upper = (rounded(builder, half) for half in halves)
        return builder.or_(builder.and_(lower, _every(0xFFFF)), builder.shl(upper, _every(16)))

    return INT16_PAIRS(FLOATS, FLOATS), emit


@intrinsic
def zero_sums(typing: Any, rows: Any) -> Any:
    """Zeros of the kind that `rows` load as."""
    kind: Any = loaded_as(rows)
    return kind(rows), lambda context, builder, signature, values: ir.Constant(kind.vector, None)


@intrinsic
def add_products(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """Lane by lane, `total + left * right`. Of int16 pairs, one instruction adds both products."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if total == FLOATS:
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
        first = builder.bitcast(
            address(context, builder, signature, arguments), INT16_PAIRS.vector.as_pointer()
        )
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
    return ir.Constant(INT16_PAIRS.vector, [value] * WIDTH)


ROWS_AT_ONCE = 4
BLOCKS_AT_ONCE = 2

Numbers = Floats | Int16Pairs


@kernel
def multiply(rows: Numbers, first: int, count: int, bank: Numbers, blocks: int, products: Floats) -> None:
    """Multiply `count` rows from `first` with `blocks` blocks of `bank`: both float32, or both int16 pairs.

    rows: (rows, dimensions). bank: flat (blocks, dimensions, WIDTH). products: flat (count, blocks, WIDTH).
    `blocks` is a multiple of BLOCKS_AT_ONCE, and `products` has room for `count` rounded up to ROWS_AT_ONCE.
    """
    dimensions = rows.shape[1]
    last = first + count - 1
    for block in range(0, blocks, BLOCKS_AT_ONCE):
        left, right = block * dimensions * WIDTH, (block + 1) * dimensions * WIDTH
        for row in range(first, first + count, ROWS_AT_ONCE):
            # Eight independent sums keep the multipliers busy. Past the end, the last row repeats.
            a, b = row * dimensions, min(row + 1, last) * dimensions
            c, d = min(row + 2, last) * dimensions, min(row + 3, last) * dimensions
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = zero_sums(rows)
            for dimension in range(dimensions):
                x, y = load(bank, left + dimension * WIDTH), load(bank, right + dimension * WIDTH)
                value = load_one(rows, a + dimension)
                a0, a1 = add_products(a0, value, x), add_products(a1, value, y)
                value = load_one(rows, b + dimension)
                b0, b1 = add_products(b0, value, x), add_products(b1, value, y)
                value = load_one(rows, c + dimension)
                c0, c1 = add_products(c0, value, x), add_products(c1, value, y)
                value = load_one(rows, d + dimension)
                d0, d1 = add_products(d0, value, x), add_products(d1, value, y)
            at, line = ((row - first) * blocks + block) * WIDTH, blocks * WIDTH
            store(products, at, a0)
            store(products, at + WIDTH, a1)
            store(products, at + line, b0)
            store(products, at + line + WIDTH, b1)
            store(products, at + 2 * line, c0)
            store(products, at + 2 * line + WIDTH, c1)
            store(products, at + 3 * line, d0)
            store(products, at + 3 * line + WIDTH, d1)

"""Dot products of rows with a bank of lanes: the inner loop of assigning words and of aligning."""

from mwes.compiled import kernel
from mwes.lanes import WIDTH, load, load_one, store
from mwes.motion import Floats
from mwes.shorts import Shorts, add_products, no_products

ROWS_AT_ONCE = 4
BLOCKS_AT_ONCE = 2

Numbers = Floats | Shorts


@kernel
def multiply(rows: Numbers, first: int, count: int, bank: Numbers, blocks: int, products: Floats) -> None:
    """Multiply `count` rows from `first` with `blocks` blocks of `bank`: both float32, or both shorts.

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
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = no_products(rows)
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

"""Spotting: where along a tape of recordings a short move fits best, at half to twice its speed.

The move is every second segment of the query, a row each. From one row to the next the match advances one
to four columns. So a row depends on the row before it alone, and sixteen columns share the lanes.
"""

from typing import NamedTuple

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, aligned, load, maximum, spread, store, where_greater
from mwes.motion import Floats
from mwes.products import ROWS_AT_ONCE, multiply
from mwes.words.track import DIMENSIONS, Offsets

STRIDE = 2  # segments from one row of a move to the next
MARGIN = 2  # Empty columns at each end of a track. No match can step over the four between two tracks.
BARRED = -1e4  # what a column gains that no match may use
_TILE = 256  # columns at a time, so that their gains stay in the cache


class Tape(NamedTuple):
    """Tracks end to end. A column lasts one segment shift, and holds the segment that is centred on it."""

    bank: Floats  # (columns / WIDTH, DIMENSIONS, WIDTH)
    bars: Floats  # (columns,): 0, or BARRED
    offsets: Offsets  # (tracks + 1,): the column of each track's second 0

    @classmethod
    def of(cls, vectors: Floats, offsets: Offsets) -> "Tape":
        """From the vectors (segments, DIMENSIONS) of tracks that stand end to end."""
        origins = offsets + 2 * MARGIN * np.arange(len(offsets))
        columns = int(origins[-1] + -origins[-1] % _TILE)
        bank = aligned(columns * DIMENSIONS).reshape(-1, DIMENSIONS, WIDTH)
        bank.fill(0)
        bars = np.full(columns, BARRED, np.float32)
        _wind(vectors, offsets, bank, bars)
        return cls(bank, bars, origins)

    def vectors(self, columns: Offsets) -> Floats:
        """(*columns.shape, DIMENSIONS)"""
        return self.bank[columns // WIDTH, :, columns % WIDTH]


def sweep(rows: Floats, tolls: Floats, bank: Floats, bars: Floats) -> tuple[Floats, Floats]:
    """The gain of the best match that ends in each column, and how many columns earlier it starts.

    rows: (n, DIMENSIONS), which gain their dot product with a column. tolls: (4,), the cost of each advance.
    """
    gains = aligned((len(rows) + ROWS_AT_ONCE) * _TILE)
    table = aligned(2 * len(rows) * (WIDTH + _TILE))
    scores, lengths = np.empty_like(bars), np.empty_like(bars)
    _sweep(rows, tolls, bank.reshape(-1), bars, gains, table, scores, lengths)
    return scores, lengths


@kernel
def _wind(vectors: Floats, offsets: Offsets, bank: Floats, bars: Floats) -> None:
    for track in range(len(offsets) - 1):
        for segment in range(offsets[track], offsets[track + 1]):
            column = segment + MARGIN * (2 * track + 1)
            bars[column] = 0.0
            block, lane = np.uint64(column // WIDTH), np.uint64(column % WIDTH)
            for dimension in range(DIMENSIONS):
                bank[block, dimension, lane] = vectors[np.uint64(segment), dimension]


@kernel
def _sweep(
    rows: Floats,
    tolls: Floats,
    bank: Floats,
    bars: Floats,
    gains: Floats,
    table: Floats,
    scores: Floats,
    lengths: Floats,
) -> None:
    """`table` has a line of gains and a line of lengths for each row. A line starts with the last tile's end."""
    n, line = len(rows), WIDTH + _TILE
    for at in range(2 * n):
        store(table, at * line + _TILE, spread(BARRED))
    for tile in range(0, len(bars), _TILE):
        multiply(rows, np.int64(0), n, bank[tile * DIMENSIONS :], np.int64(_TILE // WIDTH), gains)
        for at in range(2 * n):
            store(table, at * line, load(table, at * line + _TILE))
        for row in range(n):
            for column in range(0, _TILE, WIDTH):
                here = 2 * row * line + WIDTH + column
                best, length = spread(0.0 if row == 0 else BARRED), spread(0.0)
                if row:
                    for advance in range(1, 2 * STRIDE + 1):
                        before = load(table, here - 2 * line - advance) - spread(tolls[advance - 1])
                        longer = load(table, here - line - advance) + spread(advance)
                        best, length = maximum(before, best), where_greater(before, best, longer, length)
                store(table, here, best + load(gains, row * _TILE + column) + load(bars, tile + column))
                store(table, here + line, length)
        for column in range(0, _TILE, WIDTH):
            store(scores, tile + column, load(table, (2 * n - 2) * line + WIDTH + column))
            store(lengths, tile + column, load(table, (2 * n - 1) * line + WIDTH + column))

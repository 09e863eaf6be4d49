"""The nearest words of segment vectors."""

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, aligned, greatest, least, load, maximum, spread, where_greater
from mwes.motion import Floats, Words
from mwes.products import BLOCKS_AT_ONCE, multiply
from mwes.shorts import LONGEST, Shorts, shorts_of, turn_blocks

_ROWS = 8  # Their products stay in the fastest cache.
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


class Assigner:
    """Holds the word vectors, (overlays, words, dimensions) of unit length, laid out in lanes."""

    def __init__(self, word_vectors: Floats) -> None:
        overlays, words, dimensions = word_vectors.shape
        spare = -words % (WIDTH * BLOCKS_AT_ONCE)
        # Spare lanes repeat the last word, which wins the tie.
        padded = np.pad(word_vectors, ((0, 0), (0, spare), (0, 0)), mode="edge")
        self._banks = shorts_of(padded.reshape(-1, dimensions), LONGEST).reshape(overlays, -1)
        self._blocks = (words + spare) // WIDTH
        turn_blocks(self._banks.ravel(), overlays * self._blocks, WIDTH * WIDTH)

    def __call__(self, vectors: Floats) -> Words:
        """(segments, overlays) from unit (segments, dimensions): the words of greatest cosine."""
        words = np.empty((len(vectors), len(self._banks)), np.uint16)
        rows, scratch = shorts_of(vectors, LONGEST), aligned(_ROWS * self._blocks * WIDTH)
        _assign(rows, self._banks, self._blocks, scratch, words)
        return words


@kernel
def _assign(vectors: Shorts, banks: Shorts, blocks: int, scratch: Floats, words: Words) -> None:
    for overlay in range(len(banks)):
        for first in range(0, len(vectors), _ROWS):
            count = min(_ROWS, len(vectors) - first)
            multiply(vectors, first, count, banks[overlay], blocks, scratch)
            for row in range(count):
                best, where, block, one = spread(-np.inf), spread(0.0), spread(0.0), spread(1.0)
                for at in range(row * blocks, (row + 1) * blocks):
                    cosines = load(scratch, at * WIDTH)
                    where = where_greater(cosines, best, block, where)
                    best, block = maximum(best, cosines), block + one
                word = where * spread(WIDTH) + load(_LANE_NUMBERS, 0)
                ties = where_greater(spread(greatest(best)), best, spread(blocks * WIDTH), word)
                words[first + row, overlay] = int(least(ties))

"""The nearest words of segment vectors."""

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, aligned, greatest, least, load, maximum, spread, where_greater
from mwes.motion import Floats, Words
from mwes.products import BLOCKS_AT_ONCE, multiply

_ROWS = 8  # Their products stay in the fastest cache.
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


class Assigner:
    """Holds the word vectors, (overlays, words, dimensions) of unit length, laid out in lanes."""

    def __init__(self, word_vectors: Floats) -> None:
        overlays, words, dimensions = word_vectors.shape
        spare = -words % (WIDTH * BLOCKS_AT_ONCE)
        # Spare lanes repeat the last word, which wins the tie.
        padded = np.pad(word_vectors, ((0, 0), (0, spare), (0, 0)), mode="edge")
        self._banks = aligned(padded.size).reshape(overlays, -1)
        self._banks[:] = padded.reshape(overlays, -1, WIDTH, dimensions).swapaxes(2, 3).reshape(overlays, -1)

    def __call__(self, vectors: Floats) -> Words:
        """(segments, dimensions) -> (segments, overlays): in each overlay, the word of greatest cosine."""
        words = np.empty((len(vectors), len(self._banks)), np.uint16)
        blocks = self._banks.shape[1] // (vectors.shape[1] * WIDTH)
        _assign(vectors, self._banks, blocks, aligned(_ROWS * blocks * WIDTH), words)
        return words


@kernel
def _assign(vectors: Floats, banks: Floats, blocks: int, scratch: Floats, words: Words) -> None:
    for overlay in range(len(banks)):
        for first in range(0, len(vectors), _ROWS):
            count = min(_ROWS, len(vectors) - first)
            multiply(vectors, first, count, banks[overlay], blocks, scratch)
            for row in range(count):
                best, where, block, one = spread(-2.0), spread(0.0), spread(0.0), spread(1.0)
                for at in range(row * blocks, (row + 1) * blocks):
                    cosines = load(scratch, at * WIDTH)
                    where = where_greater(cosines, best, block, where)
                    best, block = maximum(best, cosines), block + one
                word = where * spread(WIDTH) + load(_LANE_NUMBERS, 0)
                ties = where_greater(spread(greatest(best)), best, spread(blocks * WIDTH), word)
                words[first + row, overlay] = int(least(ties))

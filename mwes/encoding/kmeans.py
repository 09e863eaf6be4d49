"""The nearest words of segment vectors."""

import numpy as np

from mwes._simd.compiling import kernel
from mwes._simd.int16 import BLOCKS_AT_ONCE, INT16_LENGTH, Int16Pairs, multiply, to_int16, transpose_blocks
from mwes._simd.vectors import WIDTH, aligned, greatest, least, load, maximum, spread, store, where_greater
from mwes.encoding.track import DIMENSIONS
from mwes.motion import Floats, Words

_ROWS = 8  # Their products stay in the fastest cache.
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)


class Assigner:
    """Holds the word vectors, (overlays, words, dimensions) of unit length, laid out in lanes."""

    def __init__(self, word_vectors: Floats) -> None:
        overlays, words, dimensions = word_vectors.shape
        spare = -words % (WIDTH * BLOCKS_AT_ONCE)
        # Spare lanes repeat the last word, which wins the tie.
        padded = np.pad(word_vectors, ((0, 0), (0, spare), (0, 0)), mode="edge")
        self._banks = to_int16(padded.reshape(-1, dimensions), INT16_LENGTH).reshape(overlays, -1)
        self._blocks = (words + spare) // WIDTH
        transpose_blocks(self._banks.ravel(), overlays * self._blocks, WIDTH * WIDTH)

    def __call__(self, vectors: Floats) -> Words:
        """(segments, overlays) from unit (segments, dimensions): the words of greatest cosine."""
        words = np.empty((len(vectors), len(self._banks)), np.uint16)
        rows, scratch = to_int16(vectors, INT16_LENGTH), aligned(_ROWS * self._blocks * WIDTH)
        _assign(rows, self._banks, self._blocks, scratch, words)
        return words


@kernel
def _assign(vectors: Int16Pairs, banks: Int16Pairs, blocks: int, scratch: Floats, words: Words) -> None:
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


ROUNDS = 12


def centres_of(points: Floats, count: int) -> Floats:
    """(count, DIMENSIONS) of unit length, starting from the first of the (points, DIMENSIONS)."""
    centres = points[:count]
    for _ in range(ROUNDS):
        sums = centres * np.float32(1e-3)  # A centre that wins no point stays where it is.
        _add_up(points, Assigner(centres[None])(points), sums)
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), np.float32(1e-9))
    return centres


@kernel
def _add_up(points: Floats, nearest: Words, sums: Floats) -> None:
    for point in range(len(points)):
        for half in (0, WIDTH):
            at = nearest[point, 0] * DIMENSIONS + half
            store(sums, at, load(sums, at) + load(points, point * DIMENSIONS + half))

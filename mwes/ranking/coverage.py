"""Coverage: how many of a move's words each short passage holds, by one table look-up a word."""

import numpy as np
from numpy.typing import NDArray

from mwes.compiled import kernel
from mwes.motion import Words

MAX_WINDOW = 6  # blocks


@kernel
def count_covered(blocks: Words, marks: NDArray[np.uint64], window: int, counts: NDArray[np.uint8]) -> None:
    """Fill `counts`, (blocks,), with how many bits the words of each block and the few before it mark.

    blocks: (blocks, words). marks: (65536,), the bits of each word. `window` blocks count, at least 2.
    """
    none, every = np.uint64(0), ~np.uint64(0)
    third, fourth = every if window > 2 else none, every if window > 3 else none
    fifth, sixth = every if window > 4 else none, every if window > 5 else none
    a = b = c = d = e = none
    for block in range(len(blocks)):
        left = right = none
        for at in range(0, blocks.shape[1], 4):  # A block holds a multiple of four words.
            left |= marks[blocks[block, np.uint64(at)]] | marks[blocks[block, np.uint64(at + 1)]]
            right |= marks[blocks[block, np.uint64(at + 2)]] | marks[blocks[block, np.uint64(at + 3)]]
        bits = left | right | a | b & third | c & fourth | d & fifth | e & sixth
        a, b, c, d, e = left | right, a, b, c, d
        count = 0
        while bits:  # The compiler makes one instruction of this.
            bits &= bits - np.uint64(1)
            count += 1
        counts[block] = count

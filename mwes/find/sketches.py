"""Outlines: every second segment's words, which is enough to tell where a move may be."""

import itertools
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from more_itertools import chunked, interleave
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._util.threads import CORES, in_parallel
from mwes.encoding.imported import embed
from mwes.encoding.track import DIMENSIONS, Offsets, offsets_of
from mwes.encoding.vocabulary import Vocabulary
from mwes.find.corpus import Move
from mwes.find.scoring import aligned
from mwes.find.subsequence import MARGIN, STRIDE, ColumnBuffer
from mwes.motion import Floats, Words
from mwes.stores.protocol import Document

MAX_WINDOW = 6  # blocks
_ROWS = 4  # of words in a block
_BLOCK = _ROWS * STRIDE  # segments
_MOVE_ROWS = (MAX_WINDOW - 2) * _ROWS  # Of a longer move, the weightiest part is looked for.
_BLOCKS_A_PLACE = 48  # are aligned for each place that is suggested
_COVERED = 4 / 64  # what each covered word adds to a promise
_BLUR = 0.01  # of a cosine that half of the words give
_AT_ONCE = 32  # recordings
_ALIGNED_AT_ONCE = 2048  # blocks, whose vectors then stay in the cache
_SAMPLED = 61  # one count in so many
_SHARE = 1 << 18  # Fewer blocks are not worth a thread.


class Lead(NamedTuple):
    """A place worth reading."""

    promise: float  # from the words that it covers and its cosine, as its score will be
    name: str
    segment: int  # its last


class Sketch:
    def __init__(self, documents: Iterable[Document], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.names = vocabulary, []
        content, sizes, size = bytearray(), [], 2 * vocabulary.overlays  # bytes a segment
        for batch in chunked(documents, _AT_ONCE):
            stored = [document.word_bytes for document in batch]
            pads = [words[-size:] * (-(len(words) // size) % _BLOCK) for words in stored]
            filled = b"".join(interleave(stored, pads))
            content += np.frombuffer(filled, (np.void, size))[::STRIDE].copy().data
            sizes += [-(-len(words) // (size * _BLOCK)) for words in stored]
            self.names += [document.name for document in batch]
        self.offsets = offsets_of(sizes)  # of each recording's blocks
        self._blocks = np.frombuffer(content, "<u2").reshape(-1, _ROWS * vocabulary.overlays)
        # Each overlay's words get numbers of their own. Where those wrap, words collide and do little harm.
        self._bases = (np.arange(vocabulary.overlays) * vocabulary.size).astype(np.uint16)
        self._blocks += np.tile(self._bases, _ROWS)

    def leads(self, move: Move, count: int, only: Collection[str] | None = None) -> list[Lead]:
        """Where the move fits the words best, among the passages that share the most words with it."""
        if not self.names:
            return []
        move = move.weightiest(_MOVE_ROWS)
        window = 2 + len(move.segments) // _ROWS
        counts = self._covered(move, window)
        counts += 1
        if only is not None:
            counts *= np.array([name in only for name in self.names]).repeat(np.diff(self.offsets))
        best = _greatest(counts, _BLOCKS_A_PLACE * count)
        if not len(best):
            return []
        blocks = np.sort(np.add.outer(best, np.arange(1 - window, 1)).clip(0), axis=None)
        blocks = blocks[(np.diff(blocks, prepend=-1) > 0) & (counts[blocks] > 0)]
        parts = np.array_split(blocks, -(-len(blocks) // _ALIGNED_AT_ONCE))
        found = in_parallel(lambda part: self._aligned(part, move, count), parts)
        cosines, owners, segments = map(np.concatenate, zip(*found, strict=True))
        ends = (self.offsets[owners] + segments.clip(0) // _BLOCK).clip(max=len(counts) - 2)
        promises = _COVERED * np.maximum(counts[ends], counts[ends + 1]) - np.log(1 + _BLUR - cosines)
        best = np.argsort(-promises, kind="stable")[:count]
        names = [self.names[owner] for owner in owners[best].tolist()]
        return list(map(Lead, promises[best].tolist(), names, segments[best].tolist()))

    def _covered(self, move: Move, window: int) -> NDArray[np.uint8]:
        """(blocks,): how many of up to 64 words, spread over the move, the window up to each block holds."""
        samples = np.linspace(move.segments[0], move.segments[-1], max(1, 64 // len(self._bases)))
        words = (move.track.words[samples.round().astype(np.int64)] + self._bases).ravel()[:64]
        marks, counts = np.zeros(1 << 16, np.uint64), np.empty(len(self._blocks), np.uint8)
        np.bitwise_or.at(marks, words, np.uint64(1) << np.arange(len(words), dtype=np.uint64))
        edges = np.linspace(0, len(counts), min(CORES, len(counts) // _SHARE + 1) + 1).astype(np.int64)
        shares = [slice(*pair) for pair in itertools.pairwise(edges)]
        in_parallel(lambda share: count_covered(self._blocks[share], marks, window, counts[share]), shares)
        return counts

    def _aligned(self, blocks: Offsets, move: Move, count: int) -> tuple[Floats, Offsets, Offsets]:
        """The cosine, recording and last segment of the best places in ascending `blocks`."""
        vocabulary = self.vocabulary
        owners = np.searchsorted(self.offsets, blocks, "right") - 1
        firsts = np.flatnonzero(np.diff(blocks + owners, prepend=-2) > 1)  # of each passage
        words: Words = self._blocks.take(blocks, axis=0) - np.tile(self._bases, _ROWS)
        centre = np.zeros(DIMENSIONS, np.float32) if vocabulary.coordinates else vocabulary.centre
        vectors = embed(words.reshape(-1, vocabulary.overlays), vocabulary.word_vectors, centre)
        buffer = ColumnBuffer.of(vectors.repeat(STRIDE, axis=0), np.append(firsts, len(blocks)) * _BLOCK)
        passages, _, last, cosines = aligned(buffer, move, buffer.mask, count)
        owners, blocks = owners[firsts[passages]], blocks[firsts[passages]]
        return cosines, owners, (blocks - self.offsets[owners]) * _BLOCK + last - MARGIN


def _greatest(counts: NDArray[np.uint8], wanted: int) -> Offsets:
    """The positions of up to `wanted` greatest positive counts. A sample tells about how great they are."""
    from_the_top = np.bincount(counts[::_SAMPLED], minlength=2)[:0:-1].cumsum() * _SAMPLED
    floor = max(1, len(from_the_top) - int(np.searchsorted(from_the_top, wanted)))
    while len(found := np.flatnonzero(counts >= floor)) < wanted and floor > 1:
        floor -= 1
    return found[np.argsort(~counts[found], kind="stable")[:wanted]]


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

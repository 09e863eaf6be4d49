"""Outlines: every second segment's words, which is enough to tell where a move may be."""

import itertools
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.analysis.finding.elastic import aligned
from mwes.analysis.finding.moves import Move
from mwes.motion import Words
from mwes.ranking.coverage import MAX_WINDOW, count_covered
from mwes.ranking.spotting import MARGIN, STRIDE, Tape
from mwes.stores.protocol import Document
from mwes.threads import CORES, in_parallel
from mwes.words.imported import embed
from mwes.words.track import DIMENSIONS, Offsets, offsets_of
from mwes.words.vocabulary import Vocabulary

_ROWS = 4  # of words in a block
_BLOCK = _ROWS * STRIDE  # segments
_MOVE_ROWS = (MAX_WINDOW - 2) * _ROWS  # Of a longer move, the weightiest part is looked for.
_BLOCKS_A_PLACE = 24  # are aligned for each place that is suggested
_SHARE = 1 << 18  # Fewer blocks are not worth a thread.


class Lead(NamedTuple):
    """A place worth reading."""

    cosine: float
    name: str
    segment: int  # its last


class Outline:
    def __init__(self, documents: Iterable[Document], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.names = vocabulary, []
        content, sizes = bytearray(), []
        row = np.dtype((np.void, 2 * vocabulary.overlays))
        for document in documents:
            kept = np.frombuffer(document.word_bytes, row)[::STRIDE].tobytes()
            kept += kept[-row.itemsize :] * (-(len(kept) // row.itemsize) % _ROWS)
            content += kept
            sizes.append(len(kept) // (_ROWS * row.itemsize))
            self.names.append(document.name)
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
        counts = self._covered(move, window) + np.uint8(1)
        if only is not None:
            counts *= np.array([name in only for name in self.names]).repeat(np.diff(self.offsets))
        best = _greatest(counts, _BLOCKS_A_PLACE * count)
        if not len(best):
            return []
        blocks = np.unique(np.add.outer(best, np.arange(-window, 2)).clip(0, len(counts) - 1))
        blocks = blocks[counts[blocks] > 0]
        owners = np.searchsorted(self.offsets, blocks, "right") - 1
        firsts = np.flatnonzero(np.diff(blocks + owners, prepend=-2) > 1)  # of each passage
        tape = self._tape(blocks, np.append(firsts, len(blocks)))
        passages, _, last, cosines = aligned(tape, move, tape.bars, count)
        owners, blocks = owners[firsts[passages]], blocks[firsts[passages]]
        segments = (blocks - self.offsets[owners]) * _BLOCK + last - MARGIN
        return list(map(Lead, cosines.tolist(), [self.names[i] for i in owners.tolist()], segments.tolist()))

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

    def _tape(self, blocks: Offsets, edges: Offsets) -> Tape:
        """The passages between `edges` in `blocks`, with the vectors that their words stand for."""
        vocabulary = self.vocabulary
        words: Words = self._blocks[blocks].reshape(-1, vocabulary.overlays) - self._bases
        centre = np.zeros(DIMENSIONS, np.float32) if vocabulary.coordinates else vocabulary.centre
        return Tape.of(embed(words.repeat(STRIDE, axis=0), vocabulary.word_vectors, centre), edges * _BLOCK)


def _greatest(counts: NDArray[np.uint8], wanted: int) -> Offsets:
    """The positions of up to `wanted` greatest positive counts. Quicker than a partition, as they are small."""
    floor = 1
    for step in (32, 16, 8, 4, 2, 1):
        if np.count_nonzero(counts >= floor + step) >= wanted:
            floor += step
    found = np.flatnonzero(counts >= floor)
    return found[np.argsort(~counts[found], kind="stable")[:wanted]]

"""Outlines: every second segment's words, which is enough to tell where a move may be."""

import itertools
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from more_itertools import chunked, interleave
from numpy.typing import NDArray

from mwes.analysis.finding.elastic import aligned
from mwes.analysis.finding.moves import Move
from mwes.motion import Floats, Words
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


class Outline:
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
        tape = Tape.of(vectors.repeat(STRIDE, axis=0), np.append(firsts, len(blocks)) * _BLOCK)
        passages, _, last, cosines = aligned(tape, move, tape.bars, count)
        owners, blocks = owners[firsts[passages]], blocks[firsts[passages]]
        return cosines, owners, (blocks - self.offsets[owners]) * _BLOCK + last - MARGIN


def _greatest(counts: NDArray[np.uint8], wanted: int) -> Offsets:
    """The positions of up to `wanted` greatest positive counts. A sample tells about how great they are."""
    from_the_top = np.bincount(counts[::_SAMPLED], minlength=2)[:0:-1].cumsum() * _SAMPLED
    floor = max(1, len(from_the_top) - int(np.searchsorted(from_the_top, wanted)))
    while len(found := np.flatnonzero(counts >= floor)) < wanted and floor > 1:
        floor -= 1
    return found[np.argsort(~counts[found], kind="stable")[:wanted]]

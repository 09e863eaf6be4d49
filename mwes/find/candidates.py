"""The places of a large collection that are worth aligning with a move.

The store's index suggests short recordings. A long one holds so many words that the index cannot single it
out, so every second segment's words are kept in memory, as a sketch, and looked up there.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from more_itertools import chunked, constrained_batches, interleave
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._util.progress import progress
from mwes._util.threads import CORES, in_parallel
from mwes.body.parts import WHOLE
from mwes.encoding.imported import embed
from mwes.encoding.track import DIMENSIONS, Document, Offsets, Tracks, offsets_of
from mwes.encoding.vocabulary import Vocabulary
from mwes.find.corpus import Corpus, Move
from mwes.find.scoring import SCORING, aligned
from mwes.find.subsequence import MARGIN, STRIDE, ColumnBuffer
from mwes.index.queries import MAX_RESULTS, Variant
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats, Words
from mwes.search.candidates import parts_compared, reduced, retrieve
from mwes.stores.protocol import EVERYTHING, Filter, Terms


@dataclasses.dataclass(frozen=True)
class Suggesting:
    long_seconds: float = 90.0  # from which a recording is sketched
    recordings: tuple[int, int] = (750, 4000)  # The index gives an eighth of them, within these bounds.
    places: int = 224  # that are read, at least
    nearby: int = 60  # Words within so many segments of the move
    nearby_weight: float = 0.2  # count this much, since the surroundings bear on a score.
    length_offset: int = 100  # added to a recording's number of words: length should matter little
    blocks_a_place: int = 48  # of a sketch, that are aligned for each place suggested
    covered: float = 4 / 64  # what each word of the move that a passage holds adds to its estimate
    blur: float = 0.01  # of a cosine that half of the words give


SUGGESTING = Suggesting()

MAX_WINDOW = 6  # blocks
_ROWS = 4  # of words in a block
_BLOCK = _ROWS * STRIDE  # segments
_MOVE_ROWS = (MAX_WINDOW - 2) * _ROWS  # Of a longer move, the weightiest part is looked for.
_AT_ONCE = 32  # long recordings
_ALIGNED_AT_ONCE = 2048  # blocks, whose vectors then stay in the cache
_CORPUS_SEGMENTS = 1 << 14  # Small corpora stay in the cache, and reuse their memory.
_SAMPLED = 61  # one count in so many
_SHARE = 1 << 18  # Fewer blocks are not worth a thread.


class Candidate(NamedTuple):
    """A place worth reading."""

    estimate: float  # from the words that it covers and its cosine, as its score will be
    name: str
    segment: int  # its last


def suggested_corpora(
    variant: Variant, move_of: Callable[[int], Move], count: int, where: Filter
) -> Iterator[tuple[int, Corpus]]:
    """What most likely holds `count` matches, each corpus with the parts on which it is compared.

    Sketches are of the whole body. So for parts, the long recordings are all read.
    """
    snapshot, count = variant.snapshot, max(SUGGESTING.places, count)
    long = snapshot.memoize("long recordings", lambda: _sketch_of_long(snapshot), of_motion=True)
    allowed = snapshot.listing(_long(where)) if long.names and where != EVERYTHING else None
    least, most = SUGGESTING.recordings
    for parts in parts_compared(snapshot, variant):
        move, names = move_of(parts), []
        if len(long.names) < snapshot.state.size:
            wanted = min(MAX_RESULTS, count + min(most, max(least, snapshot.state.size // 8)))
            names = retrieve(snapshot, [_terms(snapshot, move, parts)], wanted, count, _short(where, long))
        if parts == WHOLE:
            short = Sketch(snapshot.store.documents(names), snapshot.vocabulary)
            places = sorted(
                short.candidates(move, count) + long.candidates(move, count, allowed), reverse=True
            )
            excerpts = _excerpts(snapshot, places[:count], SCORING.reach + 2 * STRIDE * len(move.segments))
        else:
            names += long.names if allowed is None else allowed
            excerpts = ((document, 0) for document in _documents(snapshot, dict.fromkeys(names), True))
        for some in constrained_batches(
            excerpts, _CORPUS_SEGMENTS, get_len=lambda one: one[0].segments, strict=False
        ):
            tracks = snapshot.decode([document for document, _ in some], parts)
            kept = [at for at, held in enumerate(tracks.parts) if variant.compared_with(held) == parts]
            if kept:
                tracks = tracks if len(kept) == len(some) else Tracks.of(list(map(tracks.track, kept)))
                yield parts, Corpus(tracks, np.array([some[at][1] for at in kept], np.int64))


def _long(where: Filter) -> Filter:
    return dataclasses.replace(where, min_duration=max(SUGGESTING.long_seconds, where.min_duration or 0))


def _short(where: Filter, long: "Sketch") -> Filter:
    """A filter costs time, so none is added without need."""
    longest = min(SUGGESTING.long_seconds, math.inf if where.max_duration is None else where.max_duration)
    return dataclasses.replace(where, max_duration=longest) if long.names else where


def _sketch_of_long(snapshot: Snapshot) -> "Sketch":
    names = snapshot.names(_long(EVERYTHING))
    return Sketch(_documents(snapshot, progress(names, "Reading", "recordings")), snapshot.vocabulary)


def _documents(snapshot: Snapshot, names: Iterable[str], parts: bool = False) -> Iterator[Document]:
    for batch in chunked(names, _AT_ONCE):
        yield from snapshot.store.documents(batch, parts)


def _terms(snapshot: Snapshot, move: Move, parts: int) -> Terms:
    own, first, stop = (
        move.track.words[:, : None if parts else 1],
        int(move.segments[0]),
        int(move.segments[-1]) + 1,
    )
    presence = np.zeros(int(own.max()) + 1, np.float32)
    presence[own[max(0, first - SUGGESTING.nearby) : stop + SUGGESTING.nearby]] = SUGGESTING.nearby_weight
    presence[own[first:stop]] = 1
    words = np.flatnonzero(presence).astype(np.uint16)
    terms = reduced(words, presence[words] * snapshot.idf[words], parts != WHOLE)
    return terms._replace(offset=SUGGESTING.length_offset)


def _excerpts(snapshot: Snapshot, places: Iterable[Candidate], reach: int) -> Iterator[tuple[Document, int]]:
    """The segments within `reach` of the places, and where each run of them starts."""
    runs: dict[str, list[list[int]]] = {}
    for name, segment in sorted(place[1:] for place in places):
        own = runs.setdefault(name, [])
        if not own or segment - reach > own[-1][1]:
            own.append([max(0, segment - reach), 0])
        own[-1][1] = segment + reach
    for document in _documents(snapshot, runs):
        for first, stop in runs[document.name]:
            if first < document.segments:  # The recording may have been replaced meanwhile.
                yield document.excerpt(first, stop), first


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
        self.nbytes = self._blocks.nbytes

    def candidates(self, move: Move, count: int, only: Collection[str] | None = None) -> list[Candidate]:
        """Where the move fits the words best, among the passages that share the most words with it."""
        if not self.names:
            return []
        move = move.weightiest(_MOVE_ROWS)
        window = 2 + len(move.segments) // _ROWS
        counts = self._covered(move, window)
        counts += 1
        if only is not None:
            counts *= np.array([name in only for name in self.names]).repeat(np.diff(self.offsets))
        best = _greatest(counts, SUGGESTING.blocks_a_place * count)
        if not len(best):
            return []
        blocks = np.sort(np.add.outer(best, np.arange(1 - window, 1)).clip(0), axis=None)
        blocks = blocks[(np.diff(blocks, prepend=-1) > 0) & (counts[blocks] > 0)]
        parts = np.array_split(blocks, -(-len(blocks) // _ALIGNED_AT_ONCE))
        found = in_parallel(lambda part: self._aligned(part, move, count), parts)
        cosines, owners, segments = map(np.concatenate, zip(*found, strict=True))
        ends = (self.offsets[owners] + segments.clip(0) // _BLOCK).clip(max=len(counts) - 2)
        estimates = SUGGESTING.covered * np.maximum(counts[ends], counts[ends + 1]) - np.log(
            1 + SUGGESTING.blur - cosines
        )
        best = np.argsort(-estimates, kind="stable")[:count]
        names = [self.names[owner] for owner in owners[best].tolist()]
        return list(map(Candidate, estimates[best].tolist(), names, segments[best].tolist()))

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

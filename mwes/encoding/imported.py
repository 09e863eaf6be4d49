"""The encoder of motion words that came without poses: it learns vectors from which words occur together."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mwes._simd.compiling import kernel, variable
from mwes._simd.int16 import (
    BLOCKS_AT_ONCE,
    ROWS_AT_ONCE,
    Int16Pairs,
    multiply,
    to_int16,
    transpose_blocks,
    zero_sums,
)
from mwes._simd.vectors import WIDTH, add_up, aligned, load, maximum, spread, store
from mwes.body.parts import ALL_PARTS, WHOLE
from mwes.encoding.settings import Settings
from mwes.encoding.track import (
    DIMENSIONS,
    UNIT,
    Document,
    Offsets,
    Tracks,
    Vectors,
    offsets_of,
    squares,
    to_roots,
)
from mwes.encoding.vocabulary import Vocabulary, posting_shares
from mwes.errors import MismatchError, StoreError
from mwes.motion import Floats, Recording, WordDocument, Words


@dataclasses.dataclass(frozen=True)
class WordParameters:
    """How imported words become vectors. A vocabulary keeps those that it was trained with."""

    lag: int = 2  # Words are alike if they share a segment, or stand this many segments apart.
    rarity: float = 0.6  # A segment weighs its hard word's IDF to this power.


PARAMETERS = WordParameters()  # for the vocabularies that are trained from now on

_WEIGHTS = squares(1.0)
_MAX_WITNESSES = 256  # Segments of its own recording that each segment is compared with.
_WITNESS_STRIDE = 4


class WordEncoder:
    """Of a segment's vector and weight only the weight is stored, as one byte: its words give the vector."""

    identity = "imported words 1"

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.rarity = vocabulary.parameters.get("rarity", WordParameters.rarity)

    @classmethod
    def train(
        cls, sample: Sequence[Recording], settings: Settings, recordings: int, seconds: float, foreseen: float
    ) -> Vocabulary:
        documents = [recording.words for recording in sample if isinstance(recording, WordDocument)]
        word_vectors = learn_word_vectors(documents, settings.seed)
        uncentred = embed(np.concatenate(documents), word_vectors, np.zeros(DIMENSIONS, np.float32))
        return Vocabulary(
            encoder=cls.identity,
            parameters=dataclasses.asdict(PARAMETERS),
            settings=dataclasses.replace(settings, overlays=len(word_vectors)),
            coordinates=0,
            recordings=recordings,
            seconds=seconds,
            word_vectors=word_vectors,
            # The mean of a few segments is their own content, not what all motion has in common.
            centre=(uncentred.sum(axis=0) / UNIT / (len(uncentred) + 100)).astype(np.float32),
            projection=np.zeros((0, DIMENSIONS), np.float32),
            shares=posting_shares(documents, word_vectors.shape[1]),
        )

    def encode(self, recordings: Sequence[Recording], parts: bool = True) -> list[Document]:
        for recording in recordings:
            self.vocabulary.require(recording)
        given = [recording for recording in recordings if isinstance(recording, WordDocument)]
        words = np.concatenate([each.words for each in given]).astype("<u2")
        offsets = offsets_of([len(each.words) for each in given])
        weights = to_roots(novelty(embed(words, self._word_vectors, self.vocabulary.centre), offsets), 1.0)
        return [
            Document(each.name, words.shape[1], words[first:stop].tobytes(), weights[first:stop].tobytes())
            for each, (first, stop) in zip(given, itertools.pairwise(offsets.tolist()), strict=True)
        ]

    def decode(
        self, documents: Sequence[Document], rarity: Floats | None = None, parts: int = WHOLE
    ) -> Tracks:
        if parts:
            raise MismatchError("motion words alone have no body parts: choosing parts needs poses")
        content = bytearray().join([document.word_bytes for document in documents])
        words = np.frombuffer(content, "<u2").reshape(-1, self.vocabulary.overlays)
        weights = _WEIGHTS.take(np.frombuffer(b"".join([each.vector_bytes for each in documents]), np.uint8))
        if len(weights) != len(words):
            raise StoreError("a recording's vectors do not match its words: run `mwes check`")
        if rarity is not None:
            weights *= rarity.take(words[:, 0])
        vectors = embed(words, self._word_vectors, self.vocabulary.centre)
        offsets = offsets_of([len(document.vector_bytes) for document in documents])
        names = [document.name for document in documents]
        return Tracks(names, words, vectors, weights, offsets, [ALL_PARTS] * len(names))

    def fault_in(self, document: Document) -> str | None:
        return (
            "its vectors do not match its words" if len(document.vector_bytes) != document.segments else None
        )

    @cached_property
    def _word_vectors(self) -> Floats:
        vectors = aligned(self.vocabulary.word_vectors.size).reshape(self.vocabulary.word_vectors.shape)
        vectors[:] = self.vocabulary.word_vectors
        return vectors


def learn_word_vectors(documents: Sequence[Words], seed: int) -> Floats:
    """(overlays, words, DIMENSIONS): a spectral embedding of the counts. A word never seen gets zeros."""
    from scipy import sparse
    from sklearn.utils.extmath import randomized_svd

    words = np.concatenate(documents)
    segments, overlays = words.shape
    size = int(words.max()) + 1
    seen, columns = np.unique(words + np.arange(overlays) * size, return_inverse=True)
    holds = sparse.csr_array(
        (np.ones(words.size, np.float32), columns.ravel(), np.arange(segments + 1) * overlays),
        shape=(segments, len(seen)),
    )
    owner = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
    counts = sparse.csr_array((len(seen), len(seen)), dtype=np.float32)
    for lag in (0, PARAMETERS.lag):
        earlier = np.flatnonzero(owner[lag:] == owner[: max(0, segments - lag)])
        counts = counts + holds[earlier].T @ holds[earlier + lag]
    counts = counts + counts.T
    scale = sparse.diags_array(counts.sum(axis=1) ** -0.5)
    # Adding the identity makes every eigenvalue positive, so the largest are the smoothest.
    affinity = scale @ counts @ scale + sparse.eye_array(len(seen), dtype=np.float32)
    kept = min(DIMENSIONS, len(seen))
    embedding = randomized_svd(affinity, kept, n_oversamples=2 * kept, n_iter=30, random_state=seed)[0]
    vectors = np.zeros((overlays * size, DIMENSIONS), np.float32)
    vectors[seen, :kept] = embedding / np.maximum(np.linalg.norm(embedding, axis=1, keepdims=True), 1e-12)
    return vectors.reshape(overlays, size, DIMENSIONS)


@kernel
def embed(words: Words, word_vectors: Floats, centre: Floats) -> Vectors:
    """The unit sum of each segment's word vectors, less `centre`, brought to the length UNIT."""
    overlays, size, _ = word_vectors.shape
    vectors = np.empty((len(words), DIMENSIONS), np.int8)
    for segment in range(len(words)):
        low = high = spread(0.0)
        for overlay in range(overlays):
            if words[segment, overlay] < size:
                word = (overlay * size + words[segment, overlay]) * DIMENSIONS
                low, high = low + load(word_vectors, word), high + load(word_vectors, word + WIDTH)
        energy = add_up(low * low + high * high)
        if energy > 0:
            scale = spread(np.float32(1.0) / math.sqrt(energy))
            low, high = low * scale - load(centre, 0), high * scale - load(centre, WIDTH)
            scale = spread(np.float32(UNIT) / math.sqrt(add_up(low * low + high * high) + np.float32(1e-12)))
            low, high = low * scale, high * scale
        store(vectors, segment * DIMENSIONS, low)
        store(vectors, segment * DIMENSIONS + WIDTH, high)
    return vectors


def novelty(vectors: Vectors, offsets: Offsets) -> Floats:
    """(segments,): 1 / sqrt(how many segments of the same recording are like this one).

    Words do not say how much the body moves. Standing about gives itself away by recurring.
    """
    recurrence = np.empty(len(vectors), np.float32)
    bank, scratch = aligned(_MAX_WITNESSES * WIDTH, np.int32), aligned(_MAX_WITNESSES * ROWS_AT_ONCE)
    _count_recurrence(to_int16(vectors, 1.0), offsets, bank, scratch, recurrence)
    return np.power(1 + recurrence, -0.5, dtype=np.float32)


@kernel
def _count_recurrence(
    rows: Int16Pairs, offsets: Offsets, bank: Int16Pairs, scratch: Floats, recurrence: Floats
) -> None:
    for track in range(len(offsets) - 1):
        first, stop = offsets[track], offsets[track + 1]
        stride = max(_WITNESS_STRIDE, -((first - stop) // _MAX_WITNESSES))
        blocks = -((first - stop) // (stride * WIDTH * BLOCKS_AT_ONCE)) * BLOCKS_AT_ONCE
        for witness in range(blocks * WIDTH):
            source = first + witness * stride
            store(bank, witness * WIDTH, load(rows, source * WIDTH) if source < stop else zero_sums(rows))
        transpose_blocks(bank, blocks, variable(WIDTH * WIDTH))
        for segment in range(first, stop, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, stop - segment)
            multiply(rows, segment, count, bank, blocks, scratch)
            for row in range(count):
                total = spread(0.0)
                for block in range(row * blocks, (row + 1) * blocks):
                    cosine = maximum(load(scratch, block * WIDTH) * spread(1 / UNIT / UNIT), spread(0.0))
                    total = total + (cosine * cosine) * (cosine * cosine)
                recurrence[segment + row] = add_up(total) * stride

"""Vectors for motion words that came without poses, learnt from the company that they keep."""

import math
from collections.abc import Sequence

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
from mwes.encoding.track import DIMENSIONS, UNIT, Offsets, Vectors
from mwes.motion import Floats, Words

_LAGS = (0, 2)  # Words are alike if they share a segment or stand this many segments apart.
_MAX_WITNESSES = 256  # Segments of its own recording that each segment is compared with.
_WITNESS_STRIDE = 4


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
    for lag in _LAGS:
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

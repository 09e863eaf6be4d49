"""Recordings to tracks, and tracks to and from the bytes that a store keeps."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._simd.vectors import WIDTH, aligned, load, store
from mwes.encoding.features import Projector, describe
from mwes.encoding.imported import embed, novelty
from mwes.encoding.kmeans import Assigner
from mwes.encoding.track import DIMENSIONS, UNIT, Track, Tracks, Vectors, offsets_of
from mwes.encoding.vocabulary import Vocabulary
from mwes.errors import StoreError
from mwes.motion import Floats, Motion, Recording, WordDocument, Words


class Encoder:
    """Weights here lie in 0..1, and say how much a segment stands out in its own recording."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def encode(self, recordings: Sequence[Recording]) -> Tracks:
        vocabulary = self.vocabulary
        for recording in recordings:
            vocabulary.require(recording)
        names = [recording.name for recording in recordings]
        if documents := [recording.words for recording in recordings if isinstance(recording, WordDocument)]:
            words, offsets = np.concatenate(documents), offsets_of(list(map(len, documents)))
            vectors = embed(words, self._word_vectors, vocabulary.centre)
            return Tracks(names, words, vectors, novelty(vectors, offsets), offsets)
        return self._encode_poses([motion for motion in recordings if isinstance(motion, Motion)])

    def to_stored(self, tracks: Tracks) -> list[tuple[bytes, bytes]]:
        """The word bytes and vector bytes of each track. Of imported words' vectors, only the weight."""
        # The square root spends the byte's precision on small weights too; only a gap weighs nothing.
        rows = np.ceil(np.sqrt(tracks.weights[:, None]) * UNIT).astype(np.int8)
        if self.vocabulary.coordinates:
            rows = np.hstack([tracks.vectors, rows])
        words = tracks.words.astype("<u2")
        edges = itertools.pairwise(tracks.offsets.tolist())
        return [(words[first:stop].tobytes(), rows[first:stop].tobytes()) for first, stop in edges]

    def from_stored(self, names: list[str], stored: Sequence[tuple[bytes, bytes]], rarity: Floats) -> Tracks:
        """The reverse of `to_stored`, with each weight times its hard word's `rarity`, (65536,)."""
        vocabulary, overlays = self.vocabulary, self.vocabulary.overlays
        words = np.frombuffer(bytearray().join([pair[0] for pair in stored]), "<u2").reshape(-1, overlays)
        rows = np.frombuffer(b"".join([pair[1] for pair in stored]), np.int8)
        if len(rows) != len(words) * (DIMENSIONS + 1 if vocabulary.coordinates else 1):
            raise StoreError("a recording's vectors do not match its words: run `mwes check`")
        if vocabulary.coordinates:
            vectors = np.empty((len(words), DIMENSIONS), np.int8)
        else:
            vectors = embed(words, self._word_vectors, vocabulary.centre)
        weights = _unpack(rows, words, rarity, vectors)
        offsets = offsets_of([len(pair[0]) // (2 * overlays) for pair in stored])
        return Tracks(names, words, vectors, weights, offsets)

    @cached_property
    def _word_vectors(self) -> Floats:
        vectors = aligned(self.vocabulary.word_vectors.size).reshape(self.vocabulary.word_vectors.shape)
        vectors[:] = self.vocabulary.word_vectors
        return vectors

    @cached_property
    def _assign(self) -> Assigner:
        return Assigner(self.vocabulary.word_vectors)

    @cached_property
    def _project(self) -> Projector:
        return Projector(self.vocabulary.centre, self.vocabulary.projection)

    def _encode_poses(self, motions: Sequence[Motion]) -> Tracks:
        features, salience, lengths = describe(motions, self.vocabulary.settings)
        vectors = self._project(features)
        whole = np.rint(vectors * np.float32(UNIT)).astype(np.int8)
        names = [motion.name for motion in motions]
        tracks = Tracks(names, self._assign(vectors), whole, salience, offsets_of(lengths))
        for track in () if salience.all() else tracks.split():
            _blank_gaps(track)
        return tracks


def _blank_gaps(track: Track) -> None:
    """A segment in which nobody was tracked gets no vector, and a neighbour's words, so that it adds none."""
    if len(tracked := np.flatnonzero(track.weights)):
        track.vectors[track.weights == 0] = 0
        following = np.searchsorted(tracked, np.arange(len(track.words)))
        track.words[:] = track.words[tracked.take(following, mode="clip")]


@kernel
def _unpack(rows: NDArray[np.int8], words: Words, rarity: Floats, vectors: Vectors) -> Floats:
    """The weights. The flat `rows` each end in one; the vectors before them, if any, go to `vectors`."""
    weights, width = np.empty(len(words), np.float32), len(rows) // max(1, len(words))
    for segment in range(len(words)):
        if width > 1:
            store(vectors, segment * DIMENSIONS, load(rows, segment * width))
            store(vectors, segment * DIMENSIONS + WIDTH, load(rows, segment * width + WIDTH))
        root = rows[(segment + 1) * width - 1] * np.float32(1 / UNIT)
        weights[segment] = root * root * rarity[words[segment, 0]]
    return weights

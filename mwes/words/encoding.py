"""Recordings to tracks, and tracks to and from the bytes that a store keeps."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mwes.motion import Floats, Motion, Recording, WordDocument, Words
from mwes.words.assignment import Assigner
from mwes.words.features import describe, project
from mwes.words.imported import embed, novelty
from mwes.words.track import DIMENSIONS, Tracks, offsets_of
from mwes.words.vocabulary import Vocabulary

_BYTE = 127  # Stored vectors and weights are whole numbers up to this.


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
            vectors = embed(words, vocabulary.word_vectors, vocabulary.centre)
            return Tracks(names, words, vectors, novelty(vectors, offsets), offsets)
        parts = [self._encode_poses(motion) for motion in recordings if isinstance(motion, Motion)]
        words, vectors, weights = map(np.concatenate, zip(*parts, strict=True))
        return Tracks(names, words, vectors, weights, offsets_of([len(part[0]) for part in parts]))

    def to_stored(self, tracks: Tracks) -> list[tuple[bytes, bytes]]:
        """The word bytes and vector bytes of each track. Of imported words' vectors, only the weight."""
        # The square root spends the byte's precision on small weights too; only a gap weighs nothing.
        columns = np.ceil(np.sqrt(tracks.weights[:, None]) * _BYTE)
        if self.vocabulary.coordinates:
            columns = np.hstack([np.rint(tracks.vectors * _BYTE), columns])
        words, rows = tracks.words.astype("<u2"), columns.astype(np.int8)
        edges = itertools.pairwise(tracks.offsets.tolist())
        return [(words[first:stop].tobytes(), rows[first:stop].tobytes()) for first, stop in edges]

    def from_stored(self, names: list[str], stored: Sequence[tuple[bytes, bytes]]) -> Tracks:
        """The reverse of `to_stored`."""
        vocabulary, overlays = self.vocabulary, self.vocabulary.overlays
        words = np.frombuffer(bytearray().join([pair[0] for pair in stored]), "<u2").reshape(-1, overlays)
        rows = np.frombuffer(b"".join([pair[1] for pair in stored]), np.int8)
        rows = rows.reshape(len(words), DIMENSIONS + 1 if vocabulary.coordinates else 1)
        if vocabulary.coordinates:
            vectors = np.multiply(rows[:, :-1], 1 / _BYTE, dtype=np.float32)
        else:
            vectors = embed(words, vocabulary.word_vectors, vocabulary.centre)
        weights = np.square(np.multiply(rows[:, -1], 1 / _BYTE, dtype=np.float32))
        offsets = offsets_of([len(pair[0]) // (2 * overlays) for pair in stored])
        return Tracks(names, words, vectors, weights, offsets)

    @cached_property
    def _assign(self) -> Assigner:
        return Assigner(self.vocabulary.word_vectors)

    def _encode_poses(self, motion: Motion) -> tuple[Words, Floats, Floats]:
        features, salience = describe(motion, self.vocabulary.settings)
        vectors = project(features, self.vocabulary.centre, self.vocabulary.projection)
        words = self._assign(vectors)
        tracked = np.flatnonzero(salience)
        if 0 < len(tracked) < len(words):
            # A segment in which nobody was tracked repeats a neighbour's words, so that it adds none.
            vectors[salience == 0] = 0
            words = words[tracked[np.searchsorted(tracked, np.arange(len(words))).clip(max=len(tracked) - 1)]]
        return words, vectors, salience

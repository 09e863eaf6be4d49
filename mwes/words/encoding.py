"""Recordings to tracks, and tracks to and from the bytes that a store keeps."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mwes.lanes import aligned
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
            vectors = embed(words, self._word_vectors, vocabulary.centre)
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

    def from_stored(self, names: list[str], stored: Sequence[tuple[bytes, bytes]], every: int = 1) -> Tracks:
        """The reverse of `to_stored`; or only every so-manyth segment of each track."""
        vocabulary, overlays = self.vocabulary, self.vocabulary.overlays
        lengths = [len(pair[0]) // (2 * overlays) for pair in stored]
        width = DIMENSIONS + 1 if vocabulary.coordinates else 1
        # Each track is padded to a multiple of `every`, so that one slice thins them all.
        pads = [-length % every for length in lengths]
        words = _joined([pair[0] for pair in stored], pads, 2 * overlays, every).view("<u2")
        rows = _joined([pair[1] for pair in stored], pads, width, every).view(np.int8)
        if vocabulary.coordinates:
            vectors = np.multiply(rows[:, :-1], 1 / _BYTE, dtype=np.float32)
        else:
            vectors = embed(words, self._word_vectors, vocabulary.centre)
        weights = np.square(np.multiply(rows[:, -1], 1 / _BYTE, dtype=np.float32))
        offsets = offsets_of([-(-length // every) for length in lengths])
        return Tracks(names, words, vectors, weights, offsets)

    @cached_property
    def _word_vectors(self) -> Floats:
        vectors = aligned(self.vocabulary.word_vectors.size).reshape(self.vocabulary.word_vectors.shape)
        vectors[:] = self.vocabulary.word_vectors
        return vectors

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


def _joined(contents: list[bytes], pads: list[int], row_bytes: int, every: int) -> NDArray[np.uint8]:
    """(rows, row_bytes): every so-manyth row of the contents, each followed by its rows of padding."""
    padding = [bytes(rows * row_bytes) for rows in range(every)]
    content = bytearray().join(
        [part for each, pad in zip(contents, pads, strict=True) for part in (each, padding[pad])]
    )
    rows = np.ascontiguousarray(np.frombuffer(content, f"V{row_bytes}")[::every])
    return rows.view(np.uint8).reshape(-1, row_bytes)

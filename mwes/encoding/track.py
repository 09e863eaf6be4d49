"""A recording as a sequence of segments, ready to compare."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats, Words

DIMENSIONS = 32
UNIT = 127.0  # the length of a segment's vector, and the greatest stored weight
Offsets = NDArray[np.int64]
Vectors = NDArray[np.int8]  # (segments, DIMENSIONS)


class Track(NamedTuple):
    """Segment i covers the seconds from i * SEGMENT_SHIFT to that plus SEGMENT_LENGTH."""

    name: str
    words: Words  # (segments, overlays), the hard word first
    vectors: Vectors  # of length UNIT; zero where the person was not tracked
    weights: Floats  # (segments,): how much each segment tells; only their proportions matter


class Tracks(NamedTuple):
    """Many tracks end to end: track i has the rows from `offsets[i]` up to `offsets[i + 1]`."""

    names: list[str]
    words: Words
    vectors: Vectors
    weights: Floats
    offsets: Offsets

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> "Tracks":
        if len(tracks) == 1:
            name, words, vectors, weights = tracks[0]
            return cls([name], words, vectors, weights, offsets_of([len(words)]))
        names, *arrays = zip(*tracks, strict=True)
        words, vectors, weights = map(np.concatenate, arrays)
        return cls(list(names), words, vectors, weights, offsets_of(list(map(len, arrays[0]))))

    def split(self) -> list[Track]:
        edges = self.offsets.tolist()
        return [
            Track(name, self.words[first:stop], self.vectors[first:stop], self.weights[first:stop])
            for name, first, stop in zip(self.names, edges, edges[1:], strict=False)
        ]


class SegmentRanges(NamedTuple):
    """Some runs of segments."""

    vectors: Vectors
    weights: Floats  # (segments,)
    bounds: NDArray[np.int64]  # (stretches, 2): each one's first segment, and the one after its last

    @classmethod
    def of(cls, tracks: Tracks) -> "SegmentRanges":
        """Each track whole."""
        return cls(tracks.vectors, tracks.weights, tracks.offsets.repeat(2)[1:-1].reshape(-1, 2))

    def only(self, members: Offsets) -> "SegmentRanges":
        return SegmentRanges(self.vectors, self.weights, self.bounds.take(members, axis=0))


def offsets_of(lengths: list[int]) -> Offsets:
    """(len(lengths) + 1,): where each piece starts when they stand end to end, and the total."""
    return np.array([0, *itertools.accumulate(lengths)], np.int64)

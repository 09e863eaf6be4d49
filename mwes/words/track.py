"""A recording as a sequence of segments, ready to compare."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats, Words

DIMENSIONS = 32
Offsets = NDArray[np.int64]


class Track(NamedTuple):
    """Segment i covers the seconds from i * SEGMENT_SHIFT to that plus SEGMENT_LENGTH."""

    name: str
    words: Words  # (segments, overlays), the hard word first
    vectors: Floats  # (segments, DIMENSIONS), unit length; zero where the person was not tracked
    weights: Floats  # (segments,): how much each segment tells; only their proportions matter

    def thinned(self, every: int) -> "Track":
        return Track(self.name, self.words[::every], self.vectors[::every], self.weights[::every])


class Tracks(NamedTuple):
    """Many tracks end to end: track i has the rows from `offsets[i]` up to `offsets[i + 1]`."""

    names: list[str]
    words: Words
    vectors: Floats
    weights: Floats
    offsets: Offsets

    def split(self) -> list[Track]:
        edges = self.offsets.tolist()
        return [
            Track(name, self.words[first:stop], self.vectors[first:stop], self.weights[first:stop])
            for name, first, stop in zip(self.names, edges, edges[1:], strict=False)
        ]


def offsets_of(lengths: list[int]) -> Offsets:
    """(len(lengths) + 1,): where each piece starts when they stand end to end, and the total."""
    return np.array([0, *itertools.accumulate(lengths)], np.int64)

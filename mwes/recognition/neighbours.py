"""The tutorial's nearest-neighbour classifiers (its section 5.3), on the features of any extractor."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mwes.motion import Floats
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.methods import fit_extractor
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Extractor, Options
from mwes.recognition.ridge import Points
from mwes.recognition.series import Series

_CLIPS_AT_ONCE = 512
_BEYOND_THE_LAST = 1.1  # Gives the tutorial's worked figures, and leaves the k-th neighbour a little say.


class Neighbours(NamedTuple):
    """A query's k nearest examples, the nearest first."""

    distances: Floats
    targets: Indices


def majority(neighbours: Neighbours, sizes: Indices) -> Floats:
    """(classes,): a vote each. Of classes with as many votes, that with the nearest neighbour wins."""
    nearness = 1e-4 * 0.5 ** np.arange(len(neighbours.targets))
    return _added(neighbours, 1 + nearness, sizes)


def weighted_distance(neighbours: Neighbours, sizes: Indices) -> Floats:
    """kNN_WD: a neighbour's relevance is 1 less its distance as a share of the k-th neighbour's."""
    reach = _BEYOND_THE_LAST * neighbours.distances[-1] + 1e-12
    return _added(neighbours, 1 - neighbours.distances / reach, sizes)


def training_class_sizes(neighbours: Neighbours, sizes: Indices) -> Floats:
    """kNN_TCS: kNN_WD, times the square root of the share of the class's examples that are neighbours."""
    found = np.bincount(neighbours.targets, minlength=len(sizes))
    return weighted_distance(neighbours, sizes) * np.sqrt(found / np.maximum(sizes, 1), dtype=np.float32)


def _added(neighbours: Neighbours, relevance: np.ndarray, sizes: Indices) -> Floats:
    return np.bincount(neighbours.targets, relevance, len(sizes)).astype(np.float32)


VOTES: dict[str, Callable[[Neighbours, Indices], Floats]] = {
    "knn": majority,
    "knn-wd": weighted_distance,
    "knn-tcs": training_class_sizes,
}


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery(Part):
    """Labelled clips as feature vectors."""

    extractor: Extractor
    points: Points
    targets: Indices  # (examples,)
    sizes: Indices  # (classes,): how many examples each has

    @classmethod
    def of(cls, extractor: Extractor, clips: Sequence[Series], targets: Indices, classes: int) -> "Gallery":
        points = Points(extractor.describe(clips).astype(np.float16))
        return cls(extractor, points, targets, np.bincount(targets, minlength=classes))

    @classmethod
    def fit(cls, examples: Examples, options: Options) -> "Gallery":
        def made() -> Gallery:
            return cls.of(
                fit_extractor(examples, options), examples.clips, examples.targets, len(examples.classes)
            )

        return examples.memoize(("gallery", repr({**options, "k": 0})), made)

    def distances(self, clips: Sequence[Series]) -> Iterator[Floats]:
        """(some clips, examples), until all are done."""
        for first in range(0, len(clips), _CLIPS_AT_ONCE):
            features = self.extractor.describe(clips[first : first + _CLIPS_AT_ONCE])
            yield np.sqrt(self.points.squared_distances(features))

    def nearest(self, clips: Sequence[Series], k: int) -> Iterator[tuple[Indices, Neighbours]]:
        """For each clip, its nearest examples' places, and what they are."""
        for block in self.distances(clips):
            for distances in block:
                places = np.argsort(distances, kind="stable")[:k]
                yield places, Neighbours(distances[places], self.targets[places])


@dataclasses.dataclass(frozen=True, eq=False)
class NeighbourClassifier(Part):
    gallery: Gallery
    vote: str  # a key of VOTES
    k: int

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        vote, gallery = VOTES[self.vote], self.gallery
        relevance = np.stack([vote(found, gallery.sizes) for _, found in gallery.nearest(clips, self.k)])
        return relevance / relevance.sum(axis=1, keepdims=True)


def fit(vote: str, examples: Examples, options: Options) -> NeighbourClassifier:
    return NeighbourClassifier(Gallery.fit(examples, options), vote, options.get("k", 1))

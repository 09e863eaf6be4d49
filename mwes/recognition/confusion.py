"""The tutorial's confusion-based classifier (its section 5.4).

kNN_TCS names two classes. The neighbours are then ranked again, with the help of whichever simple
feature best told those two apart in training.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from mwes.motion import Floats
from mwes.recognition import channels
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.neighbours import Gallery, training_class_sizes
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Options
from mwes.recognition.series import STEP, Series

_ROWS = 512


@dataclasses.dataclass(frozen=True, eq=False)
class ConfusionClassifier(Part):
    """Of the four distance functions, the extractor's comes first."""

    gallery: Gallery
    extras: list[Floats]  # the three simple features, each (examples, values)
    confusion: Floats  # (functions, classes, classes), in 0..1
    widest: Floats  # (functions, classes, classes): the greatest distance between the classes' examples
    k: int

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        """The winner gets it all, as in the tutorial."""
        sizes = self.gallery.sizes
        chosen = np.zeros((len(clips), len(sizes)), np.float32)
        for row, (places, found) in enumerate(self.gallery.nearest(clips, self.k)):
            pair = np.argsort(-training_class_sizes(found, sizes), kind="stable")[:2]
            extras = zip(simple_features(clips[row]), self.extras, strict=True)
            distances = np.stack(
                [found.distances, *(abs(known[places] - own).sum(axis=1) for own, known in extras)]
            )
            between = np.s_[:, pair[0], pair[-1]]
            again = reranked(distances, self.confusion[between], self.widest[between])
            chosen[row, found.targets[again.argmin()]] = 1
        return chosen


def reranked(distances: Floats, confusion: Floats, widest: Floats) -> Floats:
    """(neighbours,) from (functions, neighbours) distances and the two classes' (functions,) figures."""
    least = confusion[1:].min()
    weights = np.where(confusion == least, (1 - least) ** 3, 0)
    weights[0] = max((1 - confusion[0]) ** 3, 1 - (1 - least) ** 3)
    return (weights / np.maximum(widest, 1e-12)).astype(np.float32) @ distances


def simple_features(clip: Series) -> list[Floats]:
    """Each joint's trajectory length, its speed, and its greatest coordinate on each axis.

    Poses are centred, sized and turned first. In words alone, a vector's dimensions stand in for joints.
    """
    if clip.words is None:
        points = (clip.values - clip.values[:, :1]) / np.median(channels.sizes(clip.values))
        if points.shape[2] == 3:
            points = points @ channels.facing(channels.leftward(points))
    else:
        points = clip.values[..., None]
    travelled = np.linalg.norm(np.diff(points, axis=0), axis=2).sum(axis=0)
    return [travelled, travelled / np.float32(max(clip.duration, STEP)), points.max(axis=0).ravel()]


def class_matrices(distances_from: Callable[[slice], Floats], targets: Indices) -> tuple[Floats, Floats]:
    """The confusion and the greatest distance of each two classes, given some examples' distances to all.

    Two classes' confusion is the share of their examples that lie nearer to the other class than to
    the rest of their own.
    """
    sizes = np.bincount(targets)
    order, firsts = np.argsort(targets, kind="stable"), np.cumsum(sizes) - sizes
    confused, widest = np.zeros((2, len(sizes), len(sizes)), np.float32)
    for first in range(0, len(targets), _ROWS):
        rows = slice(first, first + _ROWS)
        distances, own = distances_from(rows), targets[rows]
        each = np.arange(len(own))
        np.maximum.at(widest, own, np.maximum.reduceat(distances[:, order], firsts, axis=1))
        distances[each, first + each] = np.inf
        nearest = np.minimum.reduceat(distances[:, order], firsts, axis=1)
        np.add.at(confused, own, nearest < nearest[each, own, None])
    return ((confused + confused.T) / (sizes[:, None] + sizes)).astype(np.float32), widest


def fit(examples: Examples, options: Options) -> ConfusionClassifier:
    from scipy.spatial.distance import cdist

    gallery = Gallery.fit(examples, options)
    points = gallery.points
    extras = [np.stack(feature) for feature in zip(*map(simple_features, examples.clips), strict=True)]

    def manhattan(features: Floats) -> Callable[[slice], Floats]:
        return lambda rows: cdist(features[rows], features, "cityblock")

    def euclidean(rows: slice) -> Floats:
        return np.sqrt(points.squared_distances(points.stored[rows].astype(np.float32)))

    matrices = [
        class_matrices(function, examples.targets) for function in [euclidean, *map(manhattan, extras)]
    ]
    confusion, widest = map(np.stack, zip(*matrices, strict=True))
    return ConfusionClassifier(gallery, extras, confusion, widest, options["k"])

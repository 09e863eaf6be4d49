"""The tutorial's segment-based annotation (its section 6.3), on the features of any extractor.

Segments of several lengths are compared with each class's nearest example. One that is within the
class's threshold gets the class.
"""

import dataclasses

import numpy as np

from mwes.baselines.multilevel import levels
from mwes.motion import Floats
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.methods import fit_extractor
from mwes.recognition.neighbours import Gallery
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Options
from mwes.recognition.series import STEP, Series

_FITTED_SECONDS = 1200.0  # Of the training recordings, on which thresholds are chosen.
_FAR = np.float32(1e9)


@dataclasses.dataclass(frozen=True, eq=False)
class SegmentAnnotator(Part):
    gallery: Gallery
    lengths: list[float]  # seconds, one a level
    elasticity: float
    thresholds: Floats  # (classes,)

    def scores(self, series: Series) -> Floats:
        """A half at the threshold, more below it."""
        return np.divide(self.thresholds, self.thresholds + self.nearest(series) + 1e-12)

    def nearest(self, series: Series, ignored: Indices | None = None) -> Floats:
        """(steps, classes): the least distance from a segment over the step to an example of the class."""
        middles, gallery = series.step_middles(), self.gallery
        least = np.full((len(middles), len(gallery.sizes)), _FAR)
        members = [np.flatnonzero(gallery.targets == target) for target in range(len(gallery.sizes))]
        stretches = [
            (start, start + length)
            for length in dict.fromkeys(min(length, series.duration) for length in self.lengths)
            for start in np.arange(0, series.duration - length + 1e-6, max(length * self.elasticity, STEP))
        ]
        steps = iter(np.searchsorted(middles, stretches))
        for distances in gallery.distances([series.cut(*stretch) for stretch in stretches]):
            if ignored is not None:
                distances[:, ignored] = _FAR
            by_class = np.stack(
                [distances[:, places].min(axis=1, initial=_FAR) for places in members], axis=1
            )
            for row, (first, stop) in zip(by_class, steps, strict=False):
                np.minimum(least[first:stop], row, out=least[first:stop])
        return least


def fit(examples: Examples, options: Options) -> SegmentAnnotator:
    """A class's threshold gives it the best F1 where each recording is matched with the others' examples."""
    takes, elasticity = examples.timelines, options["elasticity"]
    spans = [(owner, span) for owner, take in enumerate(takes) for span in take.spans()]
    owners = np.array([owner for owner, _ in spans])
    clips = [takes[owner].series.cut(span.start, span.end) for owner, span in spans]
    targets = np.searchsorted(examples.classes, [span.label for _, span in spans])
    gallery = Gallery.of(fit_extractor(examples, options), clips, targets, len(examples.classes))
    shortest, longest = np.percentile([clip.duration for clip in clips], [5, 95]).clip(min=2 * STEP)
    annotator = SegmentAnnotator(
        gallery, levels(shortest, longest, elasticity), elasticity, np.zeros(0, np.float32)
    )

    stride = max(1, round(sum(take.series.duration for take in takes) / _FITTED_SECONDS))
    fitted = list(enumerate(takes))[::stride]
    distances = np.concatenate(
        [annotator.nearest(take.series, np.flatnonzero(owners == i)) for i, take in fitted]
    )
    truth = np.concatenate([examples.truth(take, take.series.step_middles()) for _, take in fitted])
    thresholds = np.array([best_threshold(*columns) for columns in zip(distances.T, truth.T, strict=True)])
    # A class that only one recording shows takes the others' threshold, or else half the examples' spread.
    known = thresholds[~np.isnan(thresholds)]
    spread = np.sqrt(gallery.points.stored.var(axis=0, dtype=np.float32).sum())
    fallback = np.median(known) if len(known) else spread / 2 or 1.0
    return dataclasses.replace(
        annotator, thresholds=np.nan_to_num(thresholds, nan=fallback).astype(np.float32)
    )


def best_threshold(distances: Floats, truth: Floats) -> float:
    """Just past the distance up to which steps give the best F1; NaN if the class was never matched."""
    matched = distances < _FAR
    if not truth[matched].any():
        return np.nan
    values, inverse = np.unique(distances[matched], return_inverse=True)
    right, taken = np.bincount(inverse, truth[matched]).cumsum(), np.bincount(inverse).cumsum()
    best = (right / (taken + right[-1])).argmax()
    return float(values[best : best + 2].mean())

"""The default classifier: kernel ridge regression on the clip descriptor."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mwes.analysis.recognition import descriptors
from mwes.analysis.recognition.examples import Examples, Indices
from mwes.analysis.recognition.parts import Part
from mwes.analysis.recognition.protocol import Options
from mwes.analysis.recognition.ridge import Ridge, RidgeFit, balanced_choice
from mwes.analysis.recognition.series import Series
from mwes.motion import Floats

_LANDMARKS = 3000
_MOST_EXAMPLES = 30_000  # Beyond it the largest classes are thinned, which bounds the memory.
_PENALTY = 0.03
_SHARPNESSES = np.geomspace(2, 60, 40, dtype=np.float32)
_USUAL_SHARPNESS = 8.0


@dataclasses.dataclass(frozen=True, eq=False)
class KernelClassifier(Part):
    descriptor: descriptors.Descriptor
    ridge: Ridge
    sharpness: float  # turns scores into probabilities

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        return _softmax(self.sharpness * self.ridge.predict(self.descriptor.describe(clips)))


def fit(examples: Examples, options: Options) -> KernelClassifier:
    """Each example is predicted from the others. That decides whether left and right matter to these
    classes, and how sure the model may be.
    """
    kept = balanced_choice(examples.targets, _MOST_EXAMPLES)
    clips, targets = [examples.clips[place] for place in kept], examples.targets[kept]
    wanted = np.eye(len(examples.classes), dtype=np.float32)[targets]
    checkable = np.bincount(targets)[targets] > 1
    landmarks = balanced_choice(targets, _LANDMARKS)

    def trained(either_side: bool) -> tuple[float, KernelClassifier]:
        descriptor = descriptors.fit(examples, options, either_side)
        features = descriptor.describe(clips)
        fitted = RidgeFit(features, wanted, features[landmarks], _PENALTY)
        scores = fitted.left_out()[checkable]
        error = float(np.square(scores - wanted[checkable]).sum())
        return error, KernelClassifier(descriptor, fitted.ridge, _sharpness(scores, targets[checkable]))

    # One example of a class cannot show that its side is of no account.
    may_mirror = clips[0].words is None and checkable.all()
    return min(map(trained, [False, True] if may_mirror else [False]), key=lambda pair: pair[0])[1]


def _sharpness(scores: Floats, targets: Indices) -> float:
    """The likeliest, given the left-out `scores` and a prior that rules where they are few."""

    def surprise(sharpness: float) -> float:
        right = _softmax(sharpness * scores)[np.arange(len(targets)), targets]
        return -np.log(right + 1e-9).sum() + 2 * np.log(sharpness / _USUAL_SHARPNESS) ** 2

    return float(min(_SHARPNESSES, key=surprise))


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

"""The default classifier: kernel ridge regression on the clip descriptor."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mwes.motion import Floats
from mwes.recognition import descriptors
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Options
from mwes.recognition.ridge import Ridge, balanced_choice, fit_ridge_checked
from mwes.recognition.series import Series

_LANDMARKS = 3000
_MOST_EXAMPLES = 30_000  # Beyond it the largest classes are thinned, which bounds the memory.
_PENALTY = 0.03
_MOST_HARM = 0.15  # To any class's mean squared error, so that one left and right pair among many is kept.
_EACH_SIDE = np.float32(0.6)  # Over a half, as the mean of both sides varies less than one side does.
_SHARPNESSES = np.geomspace(2, 60, 40, dtype=np.float32)
_USUAL_SHARPNESS = 8.0


@dataclasses.dataclass(frozen=True, eq=False)
class KernelClassifier(Part):
    descriptor: descriptors.Descriptor
    ridge: Ridge
    sharpness: float  # turns scores into probabilities
    either_side: bool  # A clip and its mirror image get the same answer.

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        features = self.descriptor.describe(clips)
        if self.either_side:
            features = _without_side(features, clips, self.descriptor)
        return _softmax(self.sharpness * self.ridge.predict(features))


def fit(examples: Examples, options: Options) -> KernelClassifier:
    """Each example is predicted from the others. That decides whether left and right matter to these
    classes, and how sure the model may be.
    """
    kept = balanced_choice(examples.targets, _MOST_EXAMPLES)
    clips, targets = [examples.clips[place] for place in kept], examples.targets[kept]
    wanted = np.eye(len(examples.classes), dtype=np.float32)[targets]
    checkable = np.bincount(targets)[targets] > 1
    landmarks = balanced_choice(targets, _LANDMARKS)
    descriptor = descriptors.fit(examples, options)

    def trained(features: Floats, either_side: bool) -> tuple[KernelClassifier, np.ndarray]:
        """The model, and each example's squared error when left out."""
        ridge, scores = fit_ridge_checked(features, wanted, landmarks, _PENALTY)
        sharpness = _sharpness(scores[checkable], targets[checkable])
        model = KernelClassifier(descriptor, ridge, sharpness, either_side)
        return model, np.square(scores - wanted).sum(axis=1)

    features = descriptor.describe(clips)
    sided, errors = trained(features, False)
    # One example of a class cannot show that its side is of no account.
    if clips[0].words is not None or not checkable.all():
        return sided
    sideless, other_errors = trained(_without_side(features, clips, descriptor), True)
    harm = np.bincount(targets, other_errors - errors)
    return sideless if harm.sum() < 0 and (harm < _MOST_HARM * np.bincount(targets)).all() else sided


def _without_side(features: Floats, clips: Sequence[Series], descriptor: descriptors.Descriptor) -> Floats:
    return (features + descriptor.describe([clip.mirrored() for clip in clips])) * _EACH_SIDE


def _sharpness(scores: Floats, targets: Indices) -> float:
    """The likeliest, given the left-out `scores` and a prior that rules where they are few."""

    def surprise(sharpness: float) -> float:
        right = _softmax(sharpness * scores)[np.arange(len(targets)), targets]
        return -np.log(right + 1e-9).sum() + 2 * np.log(sharpness / _USUAL_SHARPNESS) ** 2

    return float(min(_SHARPNESSES, key=surprise))


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

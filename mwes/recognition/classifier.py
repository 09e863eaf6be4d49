"""The default classifier: kernel ridge regression on the clip descriptor."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mwes.motion import Floats
from mwes.recognition import descriptors
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.protocol import Saved
from mwes.recognition.ridge import Ridge, balanced_choice, fit_ridge_checked
from mwes.recognition.series import Series


@dataclasses.dataclass(frozen=True)
class ClassifierParameters:
    landmarks: int = 3000
    penalty: float = 0.03
    # That ignoring sides may do to any class's mean squared error, so that one left and right pair is kept.
    most_harm: float = 0.15
    each_side: float = 0.6  # Over a half, as the mean of both sides varies less than one side does.
    usual_sharpness: float = 8.0


PARAMETERS = ClassifierParameters()

_MOST_EXAMPLES = 30_000  # Beyond it the largest classes are thinned, which bounds the memory.
_SHARPNESSES = np.geomspace(2, 60, 40, dtype=np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class KernelClassifier(Saved, tags="KernelClassifier: descriptor ridge sharpness either_side"):
    descriptor: descriptors.Descriptor
    ridge: Ridge
    sharpness: float  # turns scores into probabilities
    either_side: bool  # A clip and its mirror image get the same answer.

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        features = self.descriptor.describe(clips)
        if self.either_side:
            features = _without_side(features, clips, self.descriptor)
        return _softmax(self.sharpness * self.ridge.predict(features))


def fit(examples: Examples) -> KernelClassifier:
    """Each example is predicted from the others. That decides whether left and right matter to these
    classes, and how sure the model may be.
    """
    kept = balanced_choice(examples.targets, _MOST_EXAMPLES)
    clips, targets = [examples.clips[place] for place in kept], examples.targets[kept]
    wanted = np.eye(len(examples.classes), dtype=np.float32)[targets]
    checkable = np.bincount(targets)[targets] > 1
    landmarks = balanced_choice(targets, PARAMETERS.landmarks)
    descriptor = descriptors.fit(examples)

    def trained(features: Floats, either_side: bool) -> tuple[KernelClassifier, np.ndarray]:
        """The model, and each example's squared error when left out."""
        ridge, scores = fit_ridge_checked(features, wanted, landmarks, PARAMETERS.penalty)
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
    return (
        sideless if harm.sum() < 0 and (harm < PARAMETERS.most_harm * np.bincount(targets)).all() else sided
    )


def _without_side(features: Floats, clips: Sequence[Series], descriptor: descriptors.Descriptor) -> Floats:
    return (features + descriptor.describe([clip.mirrored() for clip in clips])) * PARAMETERS.each_side


def _sharpness(scores: Floats, targets: Indices) -> float:
    """The likeliest, given the left-out `scores` and a prior that rules where they are few."""

    def surprise(sharpness: float) -> float:
        right = _softmax(sharpness * scores)[np.arange(len(targets)), targets]
        return -np.log(right + 1e-9).sum() + 2 * np.log(sharpness / PARAMETERS.usual_sharpness) ** 2

    return float(min(_SHARPNESSES, key=surprise))


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)

"""The method `lstm`: a classifier whose hidden layer is a feature too, an annotator and a watcher."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from more_itertools import chunked
from torch import Tensor
from torch.nn import functional

from mwes.motion import Floats
from mwes.neural import courses
from mwes.neural.inputs import clip_inputs, sampled, samples_a_step, step_inputs
from mwes.neural.networks import Weights, array, tensor, weights_of
from mwes.neural.recurrent import Memory, Recurrent
from mwes.neural.training import Course, fit
from mwes.recognition.examples import Examples
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Method, Options, watched_times
from mwes.recognition.series import STEP, Series

_FEWEST_STEPS, _MOST_STEPS = 12, 64  # in which a clip is read
_CLIPS_AT_ONCE = 128
_RATE = 3e-3


@dataclasses.dataclass(frozen=True, eq=False)
class LstmClassifier(Part):
    """The tutorial's LSTM classifier and LSTM feature, and the paper's Bi-LSTM feature of an episode."""

    weights: Weights
    samples: int  # of each clip

    def probabilities(self, clips: Sequence[Series]) -> Floats:
        return self._apply(lambda inputs: self._network(inputs).softmax(dim=1), clips)

    def describe(self, clips: Sequence[Series]) -> Floats:
        """(clips, features), of unit length."""
        return self._apply(lambda inputs: functional.normalize(self._network.features(inputs)), clips)

    @functools.cached_property
    def _network(self) -> Recurrent:
        return Recurrent.restore(self.weights, both_ways=True, pooled=True)

    def _apply(self, work: Callable[[Tensor], Tensor], clips: Sequence[Series]) -> Floats:
        results = []
        for batch in chunked(clips, _CLIPS_AT_ONCE):
            samples = sampled(batch, self.samples)
            durations = np.array([clip.duration for clip in batch], np.float32)
            with torch.no_grad():
                results.append(array(work(tensor(clip_inputs(samples, durations)))))
        return np.concatenate(results)


@dataclasses.dataclass(frozen=True, eq=False)
class OfflineLstm(Part):
    """Reads a recording in both directions."""

    weights: Weights

    def scores(self, series: Series) -> Floats:
        with torch.no_grad():
            return array(self._network(tensor(step_inputs(series.values[None])))[0].sigmoid())

    @functools.cached_property
    def _network(self) -> Recurrent:
        return Recurrent.restore(self.weights, both_ways=True, pooled=False)


@dataclasses.dataclass(frozen=True, eq=False)
class OnlineLstm(Part):
    """Reads forward only. All that it keeps of a stream is its state."""

    weights: Weights

    def start(self) -> Callable[[Series], Floats]:
        network = self._network
        memory: Memory | None = None

        def score(series: Series) -> Floats:
            nonlocal memory
            with torch.no_grad():
                states, memory = network.states(tensor(step_inputs(series.values[None])), memory)
                return array(network.head(states[0]).sigmoid())

        return score

    @functools.cached_property
    def _network(self) -> Recurrent:
        return Recurrent.restore(self.weights, both_ways=False, pooled=False)


def train_classifier(examples: Examples, options: Options) -> LstmClassifier:
    def train() -> LstmClassifier:
        usual = np.median([clip.duration for clip in examples.clips])
        samples = int(np.clip(usual / STEP, _FEWEST_STEPS, _MOST_STEPS)) * samples_a_step(examples.clips[0])
        course = courses.classifying(examples, samples, clip_inputs, options["mirror"], _RATE)
        return LstmClassifier(_learn(course, options, both_ways=True, pooled=True), samples)

    return examples.memoize(("lstm", *sorted(options.items())), train)


def train_annotator(examples: Examples, options: Options) -> OfflineLstm:
    course = courses.annotating(examples, "Learning to annotate", 0.0, options["mirror"], _RATE)
    return OfflineLstm(_learn(course, options, both_ways=True, pooled=False))


def train_watcher(examples: Examples, options: Options) -> OnlineLstm:
    series = examples.takes[0].series
    lag = series.step_middles()[0] - watched_times(series)[0]
    course = courses.annotating(examples, "Learning to watch", lag, options["mirror"], _RATE)
    return OnlineLstm(_learn(course, options, both_ways=False, pooled=False))


def _learn(course: Course, options: Options, both_ways: bool, pooled: bool) -> Weights:
    classes = course.holds.shape[1]
    return weights_of(
        fit(lambda inputs: Recurrent.suiting(inputs, classes, both_ways, pooled), course, options)
    )


METHOD = Method(
    {
        "classify": train_classifier,
        "describe": train_classifier,
        "annotate": train_annotator,
        "watch": train_watcher,
    },
    {"steps": 900, "seed": 0, "mirror": False},
)

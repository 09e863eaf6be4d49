"""The method `lstm`: a classifier whose hidden layer is a feature too, an annotator and a watcher."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from more_itertools import chunked
from torch import Tensor, nn
from torch.nn import functional

from mwes.methods import Method
from mwes.motion import Floats
from mwes.neural import tasks
from mwes.neural.inputs import clip_inputs, sampled, samples_a_step, step_inputs
from mwes.neural.training import Task, Weights, array, restored, tensor, train, weights_of
from mwes.recognition.examples import Examples
from mwes.recognition.protocol import watched_times
from mwes.recognition.saving import Saved
from mwes.recognition.series import STEP, Series

LstmState = tuple[Tensor, Tensor]


@dataclasses.dataclass(frozen=True)
class LstmParameters:
    """Stored models depend on the three sizes."""

    width: int = 128  # of the layer before the LSTM
    state_each_way: int = 128
    state_one_way: int = 160
    clip_steps: tuple[int, int] = (12, 64)  # the fewest and the most in which a clip is read
    input_dropout: float = 0.1
    dropout: float = 0.3
    rate: float = 3e-3  # of learning
    least_spread: float = 0.02  # An input that hardly varies in training is not blown up.
    first_logit: float = -3.0  # From which each class starts: at most steps it is not under way.


PARAMETERS = LstmParameters()

_CLIPS_AT_ONCE = 128


class Recurrent(nn.Module):
    """Inputs are (runs, steps, inputs). Outputs are logits: for each run if `pooled`, else for each step."""

    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int, classes: int, both_ways: bool, pooled: bool) -> None:
        super().__init__()
        self.pooled = pooled
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.entry = nn.Sequential(
            nn.Dropout(PARAMETERS.input_dropout),
            nn.Linear(inputs, PARAMETERS.width),
            nn.LayerNorm(PARAMETERS.width),
            nn.ReLU(),
            nn.Dropout(PARAMETERS.dropout),
        )
        state = PARAMETERS.state_each_way if both_ways else PARAMETERS.state_one_way
        self.lstm = nn.LSTM(PARAMETERS.width, state, batch_first=True, bidirectional=both_ways)
        self.dropout = nn.Dropout(PARAMETERS.dropout)
        self.head = nn.Linear(state * (1 + both_ways) * (1 + pooled), classes)
        if not pooled:
            nn.init.constant_(self.head.bias, PARAMETERS.first_logit)

    @classmethod
    def suiting(cls, inputs: Floats, classes: int, both_ways: bool, pooled: bool) -> Self:
        """An untrained network that scales its inputs as these need."""
        network = cls(inputs.shape[2], classes, both_ways, pooled)
        network.centre[:] = torch.tensor(inputs.mean(axis=(0, 1)))
        network.spread[:] = torch.tensor(np.maximum(inputs.std(axis=(0, 1)), PARAMETERS.least_spread))
        return network

    @classmethod
    def restore(cls, weights: Weights, both_ways: bool, pooled: bool) -> Self:
        inputs, classes = len(weights["centre"]), len(weights["head.bias"])
        return restored(lambda: cls(inputs, classes, both_ways, pooled), weights)

    def states(self, inputs: Tensor, state: LstmState | None = None) -> tuple[Tensor, LstmState]:
        """(runs, steps, state), and the state from which the same runs can go on."""
        return self.lstm(self.entry((inputs - self.centre) / self.spread), state)

    def features(self, inputs: Tensor) -> Tensor:
        """What the last layer sees: each step's state or, if pooled, the states' mean and maximum."""
        states, _ = self.states(inputs)
        return torch.cat([states.mean(dim=1), states.amax(dim=1)], dim=1) if self.pooled else states

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.dropout(self.features(inputs)))


@dataclasses.dataclass(frozen=True, eq=False)
class LstmClassifier(Saved, tags="LstmClassifier: weights samples"):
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
class OfflineLstm(Saved, tags="OfflineLstm: weights"):
    """Reads a recording in both directions."""

    weights: Weights

    def scores(self, series: Series) -> Floats:
        with torch.no_grad():
            return array(self._network(tensor(step_inputs(series.values[None])))[0].sigmoid())

    @functools.cached_property
    def _network(self) -> Recurrent:
        return Recurrent.restore(self.weights, both_ways=True, pooled=False)


@dataclasses.dataclass(frozen=True, eq=False)
class OnlineLstm(Saved, tags="OnlineLstm: weights"):
    """Reads forward only. All that it keeps of a stream is its state."""

    weights: Weights

    def start(self) -> Callable[[Series], Floats]:
        network = self._network
        state: LstmState | None = None

        def score(series: Series) -> Floats:
            nonlocal state
            with torch.no_grad():
                states, state = network.states(tensor(step_inputs(series.values[None])), state)
                return array(network.head(states[0]).sigmoid())

        return score

    @functools.cached_property
    def _network(self) -> Recurrent:
        return Recurrent.restore(self.weights, both_ways=False, pooled=False)


def fit(examples: Examples, method: Method, job: str) -> Saved:
    def learnt(task: Task, both_ways: bool, pooled: bool) -> Weights:
        def build(inputs: Floats) -> Recurrent:
            return Recurrent.suiting(inputs, len(examples.classes), both_ways, pooled)

        return weights_of(train(build, task, method))

    def classifier() -> LstmClassifier:
        usual = np.median([clip.duration for clip in examples.clips])
        samples = int(np.clip(usual / STEP, *PARAMETERS.clip_steps)) * samples_a_step(examples.clips[0])
        task = tasks.classifying(examples, samples, clip_inputs, method.mirror, PARAMETERS.rate)
        return LstmClassifier(learnt(task, both_ways=True, pooled=True), samples)

    if job in ("classify", "describe"):
        return examples.memoize(method, classifier)
    series, offline = examples.recordings[0].series, job == "annotate"
    lag = 0.0 if offline else series.step_middles()[0] - watched_times(series)[0]
    task = tasks.annotating(examples, f"Learning to {job}", lag, method.mirror, PARAMETERS.rate)
    return (OfflineLstm if offline else OnlineLstm)(learnt(task, both_ways=offline, pooled=False))

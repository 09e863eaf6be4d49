"""The default annotator and watcher: kernel ridge regression on each step and fading memories around it."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from mwes.analysis.recognition import channels
from mwes.analysis.recognition.examples import Examples, Take
from mwes.analysis.recognition.parts import Part
from mwes.analysis.recognition.protocol import UNDER_WAY, Options, watched_times
from mwes.analysis.recognition.ridge import (
    Ridge,
    RidgeFit,
    balanced_choice,
    equalising,
    principal_axes,
    spread_of,
)
from mwes.analysis.recognition.series import FRAMES_A_STEP, Series, Times
from mwes.motion import Floats

_DIMENSIONS = 32
_MEMORIES = np.array([0.01, 2, 6, 18], np.float32)  # Steps in which each fades to 1/e. The first is the step.
_LANDMARKS = 1500
_MOST_ROWS = 30_000
_FITTED_STEPS = 8000
_STEPS_AT_ONCE = 2048
_APART = 1.0  # The mean squared distance between two steps.
_PENALTY = 0.2
_THRESHOLD = 0.4  # F1 is best where scores are cut at about half its own value.


@dataclasses.dataclass(frozen=True, eq=False)
class StepProjection(Part):
    """From a step's measurements to a few dimensions."""

    centre: Floats  # (measurements,)
    axes: Floats  # (measurements, dimensions)

    @classmethod
    def fit(cls, takes: list[Take]) -> "StepProjection":
        stride = -(-sum(len(take.series.step_middles()) for take in takes) // _FITTED_STEPS)
        pieces = (
            [block[::stride].copy() for block in blocks]
            for take in takes
            for blocks in _measured(take.series)
        )
        blocks = list(map(np.concatenate, zip(*pieces, strict=True)))
        rows, scale = np.hstack(blocks), equalising(blocks)
        centre = rows.mean(axis=0)
        return cls(centre, scale[:, None] * principal_axes((rows - centre) * scale, _DIMENSIONS))

    def apply(self, blocks: list[Floats]) -> Floats:
        return (np.concatenate(blocks, axis=1) - self.centre) @ self.axes

    def of_series(self, series: Series) -> Floats:
        """(steps, dimensions)."""
        return np.concatenate([self.apply(blocks) for blocks in _measured(series)])


@dataclasses.dataclass(frozen=True, eq=False)
class KernelAnnotator(Part):
    projection: StepProjection
    scale: float
    ridge: Ridge

    def scores(self, series: Series) -> Floats:
        scores = self.ridge.predict(_both_ways(self.projection.of_series(series)) * self.scale)
        around = np.pad(scores, ((2, 2), (0, 0)), "edge")
        smooth = sum(
            share * around[shift : shift + len(scores)] for shift, share in enumerate((1, 2, 3, 2, 1))
        )
        return smooth / 9 * np.float32(UNDER_WAY / _THRESHOLD)


@dataclasses.dataclass(frozen=True, eq=False)
class KernelWatcher(Part):
    projection: StepProjection
    scale: float
    ridge: Ridge

    def start(self) -> Callable[[Series], Floats]:
        gauge, memory = _Gauge(), _Memory()

        def advance(series: Series) -> Floats:
            steps = self.projection.apply(gauge.measure(series.values))
            return self.ridge.predict(memory.add(steps) * self.scale) * np.float32(UNDER_WAY / _THRESHOLD)

        return advance


def fit_annotator(examples: Examples, options: Options) -> KernelAnnotator:
    return KernelAnnotator(*_fit(examples, _both_ways, Series.step_middles))


def fit_watcher(examples: Examples, options: Options) -> KernelWatcher:
    return KernelWatcher(*_fit(examples, lambda steps: _Memory().add(steps), watched_times))


def _fit(
    examples: Examples, in_context: Callable[[Floats], Floats], times_of: Callable[[Series], Times]
) -> tuple[StepProjection, float, Ridge]:
    projection, runs = examples.remember("steps", lambda: _runs(examples.timelines))
    features, truths = [], []
    for run, steps in runs:
        tracked = np.concatenate([take.series.tracked_steps() for take in run])
        features.append(in_context(steps)[tracked])
        truths.append(_truth(examples, run, times_of)[tracked])
    rows, truth = np.concatenate(features), np.concatenate(truths)
    # A step counts towards the rarest of its classes, or towards "nothing".
    groups = np.where(truth.any(axis=1), (truth / (truth.sum(axis=0) + 1)).argmax(axis=1), -1)
    kept = slice(None, None, -(-len(rows) // _MOST_ROWS))
    scale = float(np.sqrt(_APART / 2) / spread_of(rows[kept] - rows[kept].mean(axis=0)))
    landmarks = rows[balanced_choice(groups, _LANDMARKS)] * scale
    return projection, scale, RidgeFit(rows[kept] * scale, truth[kept], landmarks, _PENALTY).ridge


def _runs(takes: list[Take]) -> tuple[StepProjection, list[tuple[list[Take], Floats]]]:
    """Each unbroken run of takes, with its steps. Trimmed actions are strung together in a random order,
    since in a long recording they will follow one another.
    """
    projection = StepProjection.fit(takes)
    runs = [[take] for take in takes if not take.whole]
    if trimmed := [take for take in takes if take.whole]:
        runs.append([trimmed[place] for place in np.random.default_rng(0).permutation(len(trimmed))])
    return projection, [
        (run, np.concatenate([projection.of_series(take.series) for take in run])) for run in runs
    ]


def _truth(examples: Examples, run: list[Take], times_of: Callable[[Series], Times]) -> Floats:
    """(steps, classes). A moment before a take's start belongs to the take before."""
    truths, earlier = [], None
    for take in run:
        times = times_of(take.series)
        truth = examples.truth(take, np.minimum(times, take.series.duration - 1e-3))
        if earlier is not None:
            truth[times < 0] = earlier
        truths.append(truth)
        earlier = examples.truth(take, np.array([take.series.duration - 1e-3]))
    return np.concatenate(truths)


class _Gauge:
    """Measures the steps of one recording as they come."""

    def __init__(self) -> None:
        self._last: Floats | None = None

    def measure(self, values: Floats) -> list[Floats]:
        """Blocks of (steps, measurements). Poses are measured twice a step."""
        if values.ndim == 2:
            return [values]
        if short := -len(values) % FRAMES_A_STEP:
            values = np.concatenate([values, values[-1:].repeat(short, axis=0)])
        halves = (values[::2] + values[1::2]) / 2
        before = np.concatenate([halves[:1] if self._last is None else self._last, halves[:-1]])
        self._last = halves[-1:]
        sizes = channels.sizes(halves)
        position, velocity = (halves - halves[:, :1]) / sizes, (halves - before) / sizes
        if values.shape[2] == 3:
            axes = channels.facing(channels.leftward(halves))
            position, velocity = position @ axes, velocity @ axes
        blocks = (position, channels.unit(channels.bones(position)), channels.rooted(velocity))
        return [block.reshape(len(values) // FRAMES_A_STEP, -1) for block in blocks]


def _measured(series: Series) -> Iterator[list[Floats]]:
    gauge, rows = _Gauge(), _STEPS_AT_ONCE * FRAMES_A_STEP
    return (
        gauge.measure(series.values[first : first + rows]) for first in range(0, len(series.values), rows)
    )


class _Memory:
    """Means of the steps so far, fading at several paces."""

    def __init__(self) -> None:
        self._means: Floats | None = None
        self._uptake = 1 - np.exp(-1 / _MEMORIES[:, None])

    def add(self, steps: Floats) -> Floats:
        """(steps, memories * dimensions)."""
        if self._means is None:
            self._means = np.zeros((len(_MEMORIES), steps.shape[1]), np.float32)
        means = self._means
        history = np.empty((len(steps), *means.shape), np.float32)
        for row, step in enumerate(steps):
            means += self._uptake * (step - means)
            history[row] = means
        return history.reshape(len(steps), -1)


def _both_ways(steps: Floats) -> Floats:
    future = _Memory().add(steps[::-1])[::-1, steps.shape[1] :]
    return np.hstack([_Memory().add(steps), future])

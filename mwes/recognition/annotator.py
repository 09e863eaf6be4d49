"""The default annotator and watcher: kernel ridge regression on each step and fading memories around it."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mwes.motion import Floats, Motion
from mwes.recognition import channels
from mwes.recognition.examples import Examples, Take
from mwes.recognition.memories import Memory, both_ways
from mwes.recognition.parts import Part
from mwes.recognition.protocol import UNDER_WAY, Options, watched_times
from mwes.recognition.ridge import Ridge, balanced_choice, equalising, fit_ridge, principal_axes, spread_of
from mwes.recognition.series import FPS, FRAMES_A_STEP, Series, Times, pose_series

_DIMENSIONS = 32
_LANDMARKS = 1500
_ENOUGH_ROWS = 20_000
_WIDEST_STRIDE = 4  # Neighbouring steps say much the same, so of many only every few are learnt from.
_FITTED_STEPS = 8000
_STEPS_AT_ONCE = 2048
_APART = 1.0  # The mean squared distance between two steps.
_PENALTY = 0.2
_SMOOTHING = np.array([1, 2, 3, 2, 1], np.float32) / np.float32(9)
_LONGEST_REST = 1.5  # seconds
_HELD = 0.2  # Body sizes. An action in which no joint moves further is itself a held pose.
_THRESHOLD = 0.42  # F1 is best where scores are cut at about half its own value.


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
        scores = self.ridge.predict(both_ways(self.projection.of_series(series)) * self.scale)
        around = sliding_window_view(np.pad(scores, ((2, 2), (0, 0)), "edge"), len(_SMOOTHING), axis=0)
        return around @ _SMOOTHING * np.float32(UNDER_WAY / _THRESHOLD)


@dataclasses.dataclass(frozen=True, eq=False)
class KernelWatcher(Part):
    projection: StepProjection
    scale: float
    ridge: Ridge

    def start(self) -> Callable[[Series], Floats]:
        gauge, memory = _Gauge(), Memory()

        def advance(series: Series) -> Floats:
            steps = self.projection.apply(gauge.measure(series.values))
            return self.ridge.predict(memory.add(steps) * self.scale) * np.float32(UNDER_WAY / _THRESHOLD)

        return advance


def fit_annotator(examples: Examples, options: Options) -> KernelAnnotator:
    return KernelAnnotator(*_fit(examples, both_ways, Series.step_middles))


def fit_watcher(examples: Examples, options: Options) -> KernelWatcher:
    return KernelWatcher(*_fit(examples, lambda steps: Memory().add(steps), watched_times))


def _fit(
    examples: Examples, in_context: Callable[[Floats], Floats], times_of: Callable[[Series], Times]
) -> tuple[StepProjection, float, Ridge]:
    projection, runs = examples.memoize("steps", lambda: _runs(examples.timelines))
    stride = min(-(-sum(len(steps) for _, steps in runs) // _ENOUGH_ROWS), _WIDEST_STRIDE)
    features, truths = [], []
    for run, steps in runs:
        kept = np.flatnonzero(np.concatenate([take.series.tracked_steps() for take in run]))[::stride]
        features.append(in_context(steps)[kept])
        truths.append(_truth(examples, run, times_of)[kept])
    rows, truth = np.concatenate(features), np.concatenate(truths)
    scale = float(np.sqrt(_APART / 2) / spread_of(rows - rows.mean(axis=0)))
    rows *= scale
    # A step counts towards the rarest of its classes, or towards "nothing".
    groups = np.where(truth.any(axis=1), (truth / (truth.sum(axis=0) + 1)).argmax(axis=1), -1)
    return projection, scale, fit_ridge(rows, truth, balanced_choice(groups, _LANDMARKS), _PENALTY)


def _runs(takes: list[Take]) -> tuple[StepProjection, list[tuple[list[Take], Floats]]]:
    """Each unbroken run of takes, with its steps."""
    projection = StepProjection.fit(takes)
    runs = [[take] for take in takes if not take.whole]
    if trimmed := [take for take in takes if take.whole]:
        runs.append(list(_strung_together(trimmed)))
    steps = (np.concatenate([projection.of_series(take.series) for take in run]) for run in runs)
    return projection, list(zip(runs, steps, strict=True))


def _strung_together(trimmed: list[Take]) -> Iterator[Take]:
    """Trimmed actions as a long recording would have them: in any order, with rests between.

    A rest holds the next action's first pose, and is the only example of "nothing" that such labels give.
    """
    random = np.random.default_rng(0)
    for place in random.permutation(len(trimmed)):
        poses, frames = trimmed[place].series.values, int(random.uniform(0, _LONGEST_REST) * FPS)
        if poses.ndim == 3 and frames >= FRAMES_A_STEP:
            reach = channels.lengths(poses - poses[0]).max() / np.median(channels.sizes(poses))
            if reach > _HELD:
                yield Take(pose_series(Motion(poses[:1].repeat(frames, axis=0), fps=FPS)), [])
        yield trimmed[place]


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

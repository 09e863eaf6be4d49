"""Labelled examples as endless augmented batches: of clips to classify, or of stretches to annotate."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from mwes.motion import Floats
from mwes.neural.augmentation import retimed, varied
from mwes.neural.inputs import standardised, step_inputs
from mwes.neural.training import Batch, Course, Draw
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.series import STEP, interpolate

_CLIPS = 32  # in a batch
_RUNS, _RUN_STEPS = 16, 48  # A batch of stretches has so many runs of so many steps.
_PIECE = 20.0  # Seconds. Long recordings are cut up, so that a part of even a single one can be held out.
_TEMPO = 0.15  # The spread of the logarithm of a run's speed, and of a clip's duration.
_MIXING = 0.4  # Both parameters of the beta distribution of mixup's share.
_SMOOTHING = 0.1  # of a clip's label
_IDLE, _ACTIVE = 0.005, 0.955  # A step's targets stop short of 0 and 1, so that the network stays modest.


def classifying(
    examples: Examples, samples: int, present: Callable[[Floats, Floats], Floats], mirror: bool, rate: float
) -> Course:
    """`present` makes a network's inputs of clips' samples and durations."""
    holds = examples.targets[:, None] == np.arange(len(examples.classes))

    def source(places: Indices) -> Draw:
        def draw(random: np.random.Generator) -> Batch:
            chosen = places[random.integers(len(places), size=_CLIPS)]
            clips = [examples.clips[place] for place in chosen]
            values = varied(standardised(retimed(clips, samples, random)), mirror, random)
            durations = [clip.duration for clip in clips] * random.lognormal(0, _TEMPO, _CLIPS)
            inputs, share = (
                present(values, durations.astype(np.float32)),
                float(random.beta(_MIXING, _MIXING)),
            )
            return _mixed(inputs, share), _mixed(holds[chosen].astype(np.float32), share)

        return draw

    loss = functools.partial(functional.cross_entropy, label_smoothing=_SMOOTHING)
    return Course("Learning to classify", holds, source, loss, rate)


def _mixed(batch: Floats, share: float) -> Floats:
    """Mixup: each example blended with its neighbour."""
    return share * batch + (1 - share) * np.roll(batch, 1, axis=0)


class _Piece(NamedTuple):
    values: Floats  # (rows, ...)
    truth: Floats  # (rows, classes)


def annotating(examples: Examples, title: str, lag: float, mirror: bool, rate: float) -> Course:
    """Each step's target is what was under way `lag` seconds before its middle. Classes may overlap."""
    pieces = []
    for take in examples.timelines:
        series = take.series
        truth = examples.truth(take, series.first + np.arange(len(series.values)) / series.rate)
        parts = np.array_split(np.flatnonzero(series.tracked), math.ceil(series.duration / _PIECE))
        pieces += [_Piece(series.values[rows], truth[rows]) for rows in parts if len(rows)]
    rows_a_second = examples.takes[0].series.rate
    ahead = np.arange(_RUN_STEPS * round(STEP * rows_a_second))
    asked = ahead.reshape(_RUN_STEPS, -1).mean(axis=1) - lag * rows_a_second

    def source(places: Indices) -> Draw:
        values, truth = (np.concatenate(part) for part in zip(*(pieces[at] for at in places), strict=True))

        def draw(random: np.random.Generator) -> Batch:
            starts = random.uniform(0, len(values), (_RUNS, 1))
            speeds = random.lognormal(0, _TEMPO, (_RUNS, 1))
            # The pieces stand end to end in a ring, so every moment is drawn as often as any other.
            rows, moments = ((starts + speeds * offsets) % len(values) for offsets in (ahead, asked))
            runs = np.stack([interpolate(values, run) for run in rows])
            return step_inputs(varied(runs, mirror, random)), truth[np.rint(moments).astype(int) % len(truth)]

        return draw

    return Course(title, np.array([piece.truth.any(axis=0) for piece in pieces]), source, _step_loss, rate)


def _step_loss(logits: Tensor, truth: Tensor) -> Tensor:
    softened = _IDLE + truth * (_ACTIVE - _IDLE)
    return functional.binary_cross_entropy_with_logits(logits, softened) * truth.shape[-1]

"""Labelled examples as endless augmented batches: of clips to classify, or of stretches to annotate."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from mwes.body import measures
from mwes.motion import JOINTS, MIRRORED, PARENTS, Floats
from mwes.neural.inputs import standardised, step_inputs
from mwes.neural.training import Batch, Draw, Task
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.series import STEP, Series, interpolate


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How a motion varies, as another person might perform it and another camera see it."""

    trimmed: float = 0.1  # At most this share of a clip is cut from each end.
    tempo: float = 0.15  # The spread of the logarithm of a run's speed, and of a clip's duration.
    warp: float = 0.3  # The same in each third of a clip.
    tilt: float = 0.2  # The spread of the camera's tilt in radians. It turns about the vertical twice as far.
    build: float = 0.1  # The spread of each bone's length, and of the scale along each axis.
    posture: float = 0.04  # The spread of a lasting shift of each joint, in body sizes.
    jitter: float = 0.015  # The same from frame to frame.
    vector_shift: float = 0.06  # The same two, in each dimension of a segment vector.
    vector_noise: float = 0.08
    mixup: float = 0.4  # Both parameters of the beta distribution of its share.
    label_smoothing: float = 0.1  # of a clip's label
    idle: float = 0.005  # A step's targets stop short of 0 and 1, so that the network stays modest.
    active: float = 0.955


PARAMETERS = Augmentation()

_CLIPS = 32  # in a batch
_RUNS, _RUN_STEPS = 16, 48  # A batch of stretches has so many runs of so many steps.
_PIECE = 20.0  # Seconds. Long recordings are cut up, so that a part of even a single one can be held out.


def classifying(
    examples: Examples, samples: int, present: Callable[[Floats, Floats], Floats], mirror: bool, rate: float
) -> Task:
    """`present` makes a network's inputs of clips' samples and durations."""
    holds = examples.targets[:, None] == np.arange(len(examples.classes))

    def source(places: Indices) -> Draw:
        def draw(random: np.random.Generator) -> Batch:
            chosen = places[random.integers(len(places), size=_CLIPS)]
            clips = [examples.clips[place] for place in chosen]
            values = varied(standardised(retimed(clips, samples, random)), mirror, random)
            durations = [clip.duration for clip in clips] * random.lognormal(0, PARAMETERS.tempo, _CLIPS)
            inputs = present(values, durations.astype(np.float32))
            share = float(random.beta(PARAMETERS.mixup, PARAMETERS.mixup))
            return _mixed(inputs, share), _mixed(holds[chosen].astype(np.float32), share)

        return draw

    loss = functools.partial(functional.cross_entropy, label_smoothing=PARAMETERS.label_smoothing)
    return Task("Learning to classify", holds, source, loss, rate)


def _mixed(batch: Floats, share: float) -> Floats:
    """Mixup: each example blended with its neighbour."""
    return share * batch + (1 - share) * np.roll(batch, 1, axis=0)


class _Piece(NamedTuple):
    values: Floats  # (rows, ...)
    truth: Floats  # (rows, classes)


def annotating(examples: Examples, title: str, lag: float, mirror: bool, rate: float) -> Task:
    """Each step's target is what was under way `lag` seconds before its middle. Classes may overlap."""
    pieces = []
    for recording in examples.timelines:
        series = recording.series
        truth = examples.truth(recording, series.first + np.arange(len(series.values)) / series.rate)
        parts = np.array_split(np.flatnonzero(series.tracked), math.ceil(series.duration / _PIECE))
        pieces += [_Piece(series.values[rows], truth[rows]) for rows in parts if len(rows)]
    rows_a_second = examples.recordings[0].series.rate
    ahead = np.arange(_RUN_STEPS * round(STEP * rows_a_second))
    asked = ahead.reshape(_RUN_STEPS, -1).mean(axis=1) - lag * rows_a_second

    def source(places: Indices) -> Draw:
        values, truth = (np.concatenate(part) for part in zip(*(pieces[at] for at in places), strict=True))

        def draw(random: np.random.Generator) -> Batch:
            starts = random.uniform(0, len(values), (_RUNS, 1))
            speeds = random.lognormal(0, PARAMETERS.tempo, (_RUNS, 1))
            # The pieces stand end to end in a ring, so every moment is drawn as often as any other.
            rows, moments = ((starts + speeds * offsets) % len(values) for offsets in (ahead, asked))
            runs = np.stack([interpolate(values, run) for run in rows])
            return step_inputs(varied(runs, mirror, random)), truth[np.rint(moments).astype(int) % len(truth)]

        return draw

    return Task(title, np.array([piece.truth.any(axis=0) for piece in pieces]), source, _step_loss, rate)


def _step_loss(logits: Tensor, truth: Tensor) -> Tensor:
    softened = PARAMETERS.idle + truth * (PARAMETERS.active - PARAMETERS.idle)
    return functional.binary_cross_entropy_with_logits(logits, softened) * truth.shape[-1]


def retimed(clips: Sequence[Series], count: int, random: np.random.Generator) -> Floats:
    """(clips, count, ...): each clip's `sample(count)`, with the ends trimmed and an uneven tempo."""
    thirds = np.clip(np.linspace(0, 3, count) - np.arange(3)[:, None], 0, 1)
    shares = random.lognormal(0, PARAMETERS.warp, (len(clips), 3)) @ thirds
    start, trimmed = random.uniform(0, PARAMETERS.trimmed, (2, len(clips), 1))
    shares = start + (1 - trimmed - start) * shares / shares[:, -1:]
    pairs = zip(clips, shares, strict=True)
    return np.stack([interpolate(clip.values, clip.rows_at(own * clip.duration)) for clip, own in pairs])


def varied(samples: Floats, mirror: bool, random: np.random.Generator) -> Floats:
    """Poses (clips, frames, 15, 3 or 2) or segment vectors (clips, segments, 32), each clip its own way."""

    def noise(spread: float, *shape: int) -> Floats:
        return spread * random.standard_normal(shape, np.float32)

    clips, coordinates = len(samples), samples.shape[-1]
    if samples.ndim == 3:
        return (
            samples
            + noise(PARAMETERS.vector_noise, *samples.shape)
            + noise(PARAMETERS.vector_shift, clips, 1, coordinates)
        )
    size = measures.sizes(samples[:, :1])
    bones = measures.bones(samples) * (1 + noise(PARAMETERS.build, clips, 1, len(JOINTS) - 1, 1))
    poses = samples[:, :, :1] + _descent() @ bones
    poses += size * (
        noise(PARAMETERS.posture, clips, 1, *poses.shape[2:]) + noise(PARAMETERS.jitter, *poses.shape)
    )
    if mirror:
        poses[::2] = poses[::2][:, :, MIRRORED]
        poses[::2, ..., 0] *= -1
    turns = noise(PARAMETERS.tilt, clips, 3) * ([1, 2, 1] if coordinates == 3 else [0, 0, 1])
    camera = Rotation.from_rotvec(turns).as_matrix()[:, :coordinates, :coordinates].astype(np.float32)
    camera *= 1 + noise(PARAMETERS.build, clips, 1, coordinates)
    return (poses.reshape(clips, -1, coordinates) @ camera).reshape(poses.shape)


@functools.cache
def _descent() -> Floats:
    """(joints, bones): 1 where the bone lies between the pelvis and the joint."""
    paths = np.zeros((len(JOINTS), len(JOINTS)), np.float32)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        paths[joint] = paths[parent]
        paths[joint, joint] = 1
    return paths[:, 1:]

"""The default features of a clip: one vector, whatever the clip's length."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from mwes._util.threads import in_parallel_with_blas
from mwes.motion import JOINTS, Floats
from mwes.recognition import channels
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.parts import Part
from mwes.recognition.protocol import Options
from mwes.recognition.ridge import balanced_choice, equalising, principal_axes, spread_of
from mwes.recognition.series import STEP, Series, interpolate

Channels = dict[str, Floats]  # each (clips, samples, values)

_SAMPLES = 32  # Of a short clip. A longer one gets a multiple, so that no movement falls between samples.
_MOST_SAMPLES = 512
_SAMPLES_AT_ONCE = 2048
_FITTED_CLIPS = 300
_APART = 0.7  # The mean squared distance between two examples.

_ARMS = [JOINTS.index(f"{side}_{joint}") for side in ("left", "right") for joint in ("elbow", "wrist")]
_THEIR_SHOULDERS = [JOINTS.index(f"{side}_shoulder") for side in ("left", "left", "right", "right")]
_VIEWS = [  # The channels of each covariance, and the dimensions that it keeps of them.
    (["position"], 32),
    (["displacement"], 32),
    (["velocity"], 32),
    (["distance"], 32),
    (["closing"], 32),
    (["swing"], 32),
    (["arm position", "arm displacement", "arm velocity"], 32),
    (["position", "direction", "displacement", "velocity", "distance"], 48),
]
_LAG = 3  # Samples. Pairing each with a later one lets a covariance tell up from down.
_FLOOR = 0.1  # Added to each eigenvalue: variation below it is noise.
_RANKED = ("position", "direction", "velocity", "distance", "closing")
_QUANTILES = np.array([0, 0.1, 0.5, 0.9, 1])
_TURNING = 8.0  # Samples over which the body's heading is averaged.

_WORD_COLUMNS = 512
_WORD_PHASES = 8
_WORD_DURATION = 1.25  # The weight of a clip's log duration. Poses show the pace themselves.


@dataclasses.dataclass(frozen=True, eq=False)
class Covariance(Part):
    """How some channels vary with each other, with their near future and with time."""

    names: list[str]
    projection: Floats  # (2 * values, dimensions)
    offset: Floats  # (dimensions,)

    @classmethod
    def fit(cls, batches: list[Channels], names: list[str], dimensions: int) -> "Covariance":
        scale = np.tile(equalising([_some_rows(batch[name] for batch in batches) for name in names]), 2)
        rows = scale * _some_rows(_paired(batch, names) for batch in batches)
        centre = rows.mean(axis=0)
        axes = principal_axes(rows - centre, dimensions)
        axes *= np.sqrt(axes.shape[1]) / spread_of((rows - centre) @ axes)
        return cls(names, scale[:, None] * axes, centre @ axes)

    def describe(self, batch: Channels) -> Floats:
        """(clips, features): the matrix logarithm, under which Euclidean distance suits covariances."""
        projected = _paired(batch, self.names) @ self.projection - self.offset
        clips, samples, _ = projected.shape
        time = np.linspace(-1, 1, samples, dtype=np.float32)
        clock = np.stack([np.ones_like(time), 2 * time, 4 * (time**2 - 1 / 3)], axis=1)
        rows = np.concatenate([projected, np.broadcast_to(clock, (clips, samples, 3))], axis=2)
        return logarithms(rows)[:, *_upper(rows.shape[2])]


def logarithms(rows: Floats) -> Floats:
    """(clips, n, n) from (clips, samples, n): the logarithm of each mean outer product, raised by _FLOOR."""
    _, samples, n = rows.shape
    if samples >= n:
        values, vectors = np.linalg.eigh(rows.mT @ rows / samples)
        return (vectors * np.log(np.maximum(values, 0) + _FLOOR)[:, None]) @ vectors.mT
    # The smaller product has the same eigenvalues, less some zeros.
    values, vectors = np.linalg.eigh(rows @ rows.mT / samples)
    values, axes = np.maximum(values, 1e-9), rows.mT @ vectors
    above_floor = (axes * (np.log1p(values / _FLOOR) / (values * samples))[:, None]) @ axes.mT
    return above_floor + math.log(_FLOOR) * np.eye(n, dtype=np.float32)


_upper = functools.cache(np.triu_indices)


@dataclasses.dataclass(frozen=True, eq=False)
class Descriptor(Part):
    """Blocks of features, each scaled to count as much as another."""

    covariances: list[Covariance]  # none for words
    centre: Floats  # (features,)
    scale: Floats  # (features,)

    def describe(self, clips: Sequence[Series]) -> Floats:
        features = np.empty((len(clips), len(self.centre)), np.float32)

        def fill(places: Indices) -> None:
            blocks = _blocks([clips[place] for place in places], self.covariances)
            features[places] = (np.concatenate(blocks, axis=1) - self.centre) * self.scale

        in_parallel_with_blas(fill, _batches(clips))
        return features


def fit(examples: Examples, options: Options) -> Descriptor:
    """It learns only scales and axes, not the classes."""
    return examples.memoize("descriptor", lambda: _fit(examples))


def _fit(examples: Examples) -> Descriptor:
    clips = [examples.clips[place] for place in balanced_choice(examples.targets, _FITTED_CLIPS)]
    batches = [[clips[place] for place in places] for places in _batches(clips)]
    covariances = []
    if clips[0].words is None:
        measured = in_parallel_with_blas(lambda batch: _pose_channels(_sampled(batch)), batches)
        covariances = in_parallel_with_blas(lambda view: Covariance.fit(measured, *view), _VIEWS)
    described = in_parallel_with_blas(lambda batch: _blocks(batch, covariances), batches)
    *blocks, durations = map(np.concatenate, zip(*described, strict=True))
    scale = equalising(blocks) * np.sqrt(_APART / 2 / len(blocks))
    scale = np.concatenate([scale, [0 if covariances else _WORD_DURATION]], dtype=np.float32)
    return Descriptor(covariances, np.hstack([*blocks, durations]).mean(axis=0), scale)


def _sample_count(clip: Series) -> int:
    return min(max(round(clip.duration / STEP / _SAMPLES), 1) * _SAMPLES, _MOST_SAMPLES)


def _batches(clips: Sequence[Series]) -> list[Indices]:
    """The places of some clips at a time that get as many samples."""
    counts, batches = np.array(list(map(_sample_count, clips))), []
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        batches += np.array_split(alike, -(-len(alike) * count // _SAMPLES_AT_ONCE))
    return batches


def _sampled(batch: list[Series]) -> Floats:
    """(clips, samples, ...)."""
    return np.stack([clip.sample(_sample_count(clip)) for clip in batch])


def _blocks(batch: list[Series], covariances: list[Covariance]) -> list[Floats]:
    """Each (clips, features). The last is the duration."""
    samples = _sampled(batch)
    blocks = _pose_blocks(samples, covariances) if covariances else _word_blocks(batch, samples)
    return [*blocks, np.log([[max(clip.duration, STEP)] for clip in batch], dtype=np.float32)]


def _pose_blocks(poses: Floats, covariances: list[Covariance]) -> list[Floats]:
    batch = _pose_channels(poses)
    ranks = np.rint(_QUANTILES * (poses.shape[1] - 1)).astype(int)
    quantiles = [np.sort(batch[name], axis=1)[:, ranks].reshape(len(poses), -1) for name in _RANKED]
    return [*(covariance.describe(batch) for covariance in covariances), np.hstack(quantiles)]


def _pose_channels(poses: Floats) -> Channels:
    poses = poses - poses[:, :, :1].mean(axis=1, keepdims=True)
    poses /= np.median(channels.sizes(poses), axis=1, keepdims=True)
    samples = poses.shape[1]
    velocity, distance = _changes(poses), channels.distances(poses)
    if poses.shape[3] == 3:
        left = _blur(samples, samples, _TURNING) @ channels.leftward(poses)
        axes = channels.facing(left, channels.upward(poses))
        poses, velocity = poses @ axes, velocity @ axes
    direction, displacement = channels.unit(channels.bones(poses)), poses - poses.mean(axis=1, keepdims=True)
    named = {
        "position": poses - poses[:, :, :1],
        "direction": direction,
        "displacement": displacement,
        "velocity": channels.rooted(velocity),
        "swing": channels.rooted(_changes(direction)),
        "arm position": poses[:, :, _ARMS] - poses[:, :, _THEIR_SHOULDERS],
        "arm displacement": displacement[:, :, _ARMS],
        "arm velocity": channels.rooted(velocity[:, :, _ARMS]),
        "distance": distance,
        "closing": channels.rooted(_changes(distance)),
    }
    return {name: values.reshape(len(poses), samples, -1) for name, values in named.items()}


def _changes(values: Floats) -> Floats:
    """From sample to sample of (clips, samples, ...), a little smoothed."""
    clips, samples = values.shape[:2]
    return (_slopes(samples) @ values.reshape(clips, samples, -1)).reshape(values.shape)


@functools.cache
def _slopes(samples: int) -> Floats:
    return np.gradient(_blur(samples, samples, 1.0), axis=0)


def _paired(batch: Channels, names: list[str]) -> Floats:
    return np.concatenate(
        [batch[name][:, part] for part in (np.s_[_LAG:], np.s_[:-_LAG]) for name in names], 2
    )


def _some_rows(batches: Iterable[Floats]) -> Floats:
    """(rows, values): about eight samples of each clip."""
    return np.concatenate([batch[:, :: batch.shape[1] // 8].reshape(-1, batch.shape[2]) for batch in batches])


def _word_blocks(clips: list[Series], vectors: Floats) -> list[Floats]:
    """In each phase of the clip: the mean vector, which words occur, and which come and go."""
    samples = vectors.shape[1]
    phases = _blur(_WORD_PHASES, samples, samples / _WORD_PHASES / 2)
    counts = np.sqrt([phases @ _word_counts(clip, samples) for clip in clips])
    return [block.reshape(len(clips), -1) for block in (phases @ vectors, counts, np.diff(counts, axis=1))]


def _word_counts(clip: Series, samples: int) -> Floats:
    """(samples, _WORD_COLUMNS). Words share columns, each overlay's in another way."""
    assert clip.words is not None
    overlays = np.arange(clip.words.shape[1])
    columns = (clip.words * (2 * overlays + 1) + 97 * overlays) % _WORD_COLUMNS
    counts = np.zeros((len(columns), _WORD_COLUMNS), np.float32)
    np.add.at(counts, (np.arange(len(columns))[:, None], columns), 1)
    return interpolate(counts, clip.spread(samples))


@functools.cache
def _blur(rows: int, samples: int, width: float) -> Floats:
    """(rows, samples): Gaussian means, `width` samples wide, around evenly spread middles."""
    offsets = np.linspace(0, samples - 1, rows)[:, None] - np.arange(samples)
    weights = np.where(abs(offsets) < 4 * width, np.exp(-0.5 * (offsets / width) ** 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

"""The default features of a clip: one vector, whatever the clip's length."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from mwes._util.linalg import principal_axes
from mwes._util.threads import in_parallel_with_blas
from mwes.body import measures
from mwes.motion import JOINTS, Floats
from mwes.recognition.examples import Examples, Indices
from mwes.recognition.ridge import balanced_choice, equalising, spread_of
from mwes.recognition.saving import Saved
from mwes.recognition.series import STEP, Series, interpolate

Channels = dict[str, Floats]  # each (clips, samples, values)


@dataclasses.dataclass(frozen=True)
class DescriptorParameters:
    """Stored models depend on all but `apart`, `dimensions` and `word_duration`."""

    samples: int = 32  # Of a short clip. A longer one gets a multiple, so that no movement falls between.
    turning: float = 8.0  # Samples over which the body's facing is averaged.
    upright: bool = True  # A camera's tilt is undone.
    dimensions: int = 32  # that a covariance keeps of its channels
    lag: int = 3  # Samples. Pairing each with a later one lets a covariance tell up from down.
    floor: float = 0.1  # Added to each eigenvalue: variation below it is noise.
    quantiles: tuple[float, ...] = (0, 0.1, 0.5, 0.9, 1)
    apart: float = 0.7  # The mean squared distance between two examples.
    word_phases: int = 8  # of a clip of words
    word_duration: float = 1.25  # The weight of its log duration. Poses show the pace themselves.


PARAMETERS = DescriptorParameters()

MOST_SAMPLES = 512
_SAMPLES_AT_ONCE = 2048
_FITTED_CLIPS = 300
_WORD_COLUMNS = 512
_ARMS = [JOINTS.index(f"{side}_{joint}") for side in ("left", "right") for joint in ("elbow", "wrist")]
_THEIR_SHOULDERS = [JOINTS.index(f"{side}_shoulder") for side in ("left", "left", "right", "right")]
_VIEWS = [  # The channels of each covariance.
    *([name] for name in ("position", "displacement", "velocity", "distance", "closing", "swing")),
    ["arm position", "arm displacement", "arm velocity"],
    ["position", "direction", "displacement", "velocity", "distance"],
]
_RANKED = ("position", "direction", "velocity", "distance", "closing")  # channels that give quantiles


@dataclasses.dataclass(frozen=True, eq=False)
class Covariance(Saved, tags="Covariance: names projection offset"):
    """How some channels vary with each other, with their near future and with time."""

    names: list[str]
    projection: Floats  # (2 * values, dimensions)
    offset: Floats  # (dimensions,)

    @classmethod
    def fit(cls, batches: list[Channels], names: list[str]) -> "Covariance":
        scale = np.tile(equalising([_some_rows(batch[name] for batch in batches) for name in names]), 2)
        rows = scale * _some_rows(_paired(batch, names) for batch in batches)
        centre = rows.mean(axis=0)
        axes = principal_axes(rows - centre, PARAMETERS.dimensions)[1].astype(np.float32)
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
    """(clips, n, n) from (clips, samples, n): the logarithm of each mean outer product, raised by a floor."""
    (_, samples, n), floor = rows.shape, PARAMETERS.floor
    if samples >= n:
        values, vectors = np.linalg.eigh(rows.mT @ rows / samples)
        return (vectors * np.log(np.maximum(values, 0) + floor)[:, None]) @ vectors.mT
    # The smaller product has the same eigenvalues, less some zeros.
    values, vectors = np.linalg.eigh(rows @ rows.mT / samples)
    values, axes = np.maximum(values, 1e-9), rows.mT @ vectors
    above_floor = (axes * (np.log1p(values / floor) / (values * samples))[:, None]) @ axes.mT
    return above_floor + math.log(floor) * np.eye(n, dtype=np.float32)


_upper = functools.cache(np.triu_indices)


@dataclasses.dataclass(frozen=True, eq=False)
class Descriptor(Saved, tags="Descriptor: covariances centre scale"):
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


def fit(examples: Examples) -> Descriptor:
    return fit_to(examples.clips, examples.targets)


def fit_to(clips: Sequence[Series], targets: Indices) -> Descriptor:
    """It learns only scales and axes, not the classes."""
    clips = [clips[place] for place in balanced_choice(targets, _FITTED_CLIPS)]
    batches = [[clips[place] for place in places] for places in _batches(clips)]
    covariances = []
    if clips[0].words is None:
        measured = in_parallel_with_blas(lambda batch: _pose_channels(_sampled(batch)), batches)
        covariances = in_parallel_with_blas(lambda view: Covariance.fit(measured, view), _VIEWS)
    described = in_parallel_with_blas(lambda batch: _blocks(batch, covariances), batches)
    *blocks, durations = map(np.concatenate, zip(*described, strict=True))
    scale = equalising(blocks) * np.sqrt(PARAMETERS.apart / 2 / len(blocks))
    scale = np.concatenate([scale, [0 if covariances else PARAMETERS.word_duration]], dtype=np.float32)
    return Descriptor(covariances, np.hstack([*blocks, durations]).mean(axis=0), scale)


def _sample_count(clip: Series) -> int:
    usual = PARAMETERS.samples
    return min(max(round(clip.duration / STEP / usual), 1) * usual, MOST_SAMPLES)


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
    ranks = np.rint(np.multiply(PARAMETERS.quantiles, poses.shape[1] - 1)).astype(int)
    quantiles = [np.sort(batch[name], axis=1)[:, ranks].reshape(len(poses), -1) for name in _RANKED]
    return [*(covariance.describe(batch) for covariance in covariances), np.hstack(quantiles)]


def _pose_channels(poses: Floats) -> Channels:
    poses, samples = measures.centred(poses), poses.shape[1]
    axes = measures.clip_axes(poses, PARAMETERS.turning, PARAMETERS.upright)
    poses, velocity = poses @ axes, _changes(poses) @ axes
    distance = measures.distances(poses)
    direction, displacement = measures.unit(measures.bones(poses)), poses - poses.mean(axis=1, keepdims=True)
    named = {
        "position": poses - poses[:, :, :1],
        "direction": direction,
        "displacement": displacement,
        "velocity": measures.rooted(velocity),
        "swing": measures.rooted(_changes(direction)),
        "arm position": poses[:, :, _ARMS] - poses[:, :, _THEIR_SHOULDERS],
        "arm displacement": displacement[:, :, _ARMS],
        "arm velocity": measures.rooted(velocity[:, :, _ARMS]),
        "distance": distance,
        "closing": measures.rooted(_changes(distance)),
    }
    return {name: values.reshape(len(poses), samples, -1) for name, values in named.items()}


def _changes(values: Floats) -> Floats:
    """From sample to sample of (clips, samples, ...), a little smoothed."""
    clips, samples = values.shape[:2]
    return (_slopes(samples) @ values.reshape(clips, samples, -1)).reshape(values.shape)


@functools.cache
def _slopes(samples: int) -> Floats:
    return np.gradient(measures.blur(samples, samples, 1.0), axis=0)


def _paired(batch: Channels, names: list[str]) -> Floats:
    later, earlier = np.s_[PARAMETERS.lag :], np.s_[: -PARAMETERS.lag or None]
    return np.concatenate([batch[name][:, part] for part in (later, earlier) for name in names], 2)


def _some_rows(batches: Iterable[Floats]) -> Floats:
    """(rows, values): about eight samples of each clip."""
    return np.concatenate([batch[:, :: batch.shape[1] // 8].reshape(-1, batch.shape[2]) for batch in batches])


def _word_blocks(clips: list[Series], vectors: Floats) -> list[Floats]:
    """In each phase of the clip: the mean vector, which words occur, and which come and go."""
    samples = vectors.shape[1]
    phases = measures.blur(PARAMETERS.word_phases, samples, samples / PARAMETERS.word_phases / 2)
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

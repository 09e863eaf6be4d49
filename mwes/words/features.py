"""What a segment of two thirds of a second is described by."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from more_itertools import constrained_batches

from mwes.compiled import kernel, variable
from mwes.lanes import WIDTH, add_up, aligned, load, spread, store
from mwes.motion import JOINTS, SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion, Recording
from mwes.products import ROWS_AT_ONCE, multiply
from mwes.words.channels import CHANNELS, EFFORT, POSTURE, VELOCITY, measure
from mwes.words.normalising import FPS, Normalised, normalised
from mwes.words.settings import Settings
from mwes.words.track import DIMENSIONS, offsets_of

Grouped = TypeVar("Grouped", bound=Recording)

_GROUP_SECONDS = 500
SHIFT, LENGTH = round(SEGMENT_SHIFT * FPS), round(SEGMENT_LENGTH * FPS)  # frames
RESTING_SPEED = 0.1  # metres a second, so that stillness weighs little, not nothing
# A move done with the other hand is another move, but a close one: which side leads counts for less
# than that one side does.
WHICH_SIDE, ONE_SIDED = 0.85, 1.0

_MEAN_AND_CHANGE = [(1.0, 4.3)] * len(POSTURE) + [(0.55, 0.6)] * len(VELOCITY) + [(1.0, 2.2)] * len(EFFORT)
GAINS = np.array(
    [[c.weight * by[part] for c, by in zip(CHANNELS, _MEAN_AND_CHANGE, strict=True)] for part in (0, 1)],
    np.float32,
)
_PLACES = {(c.quantity, frozenset(c.joints), c.axis): place for place, c in enumerate(CHANNELS)}
_PARTNER = np.array([_PLACES[channel.mirrored()[0]] for channel in CHANNELS])
_SIGN = np.array([channel.mirrored()[1] for channel in CHANNELS], np.float32)
# Each pair of sides once, and the middle's channels that change sign.
_SIDED = np.flatnonzero(
    (np.arange(len(CHANNELS)) < _PARTNER) | (np.arange(len(CHANNELS)) == _PARTNER) & (_SIGN < 0)
)


class Described(NamedTuple):
    """The segments of some motions, end to end."""

    features: Floats  # (segments, features)
    salience: Floats  # (segments,) in 0..1 within each motion; 0 where nobody is tracked
    lengths: list[int]  # each motion's segments


def in_groups(recordings: Iterable[Grouped]) -> list[Sequence[Grouped]]:
    """So many at a time that each call has work to do, and so few that their arrays stay in the cache."""
    return list(
        constrained_batches(
            recordings, _GROUP_SECONDS, get_len=lambda one: math.ceil(one.duration), strict=False
        )
    )


def describe(motions: Sequence[Motion], settings: Settings) -> Described:
    """The last pose is held to fill the last segment, so even a single frame makes one."""
    bodies = [normalised(motion, settings) for motion in motions]
    lengths = [max(0, math.ceil((len(body.tracked) - LENGTH) / SHIFT)) + 1 for body in bodies]
    is_plain = settings.features == "plain"
    shape = (LENGTH // 2, 3 * len(JOINTS)) if is_plain else (2, len(CHANNELS) + len(_SIDED))
    features, salience = np.empty((sum(lengths), *shape), np.float32), np.empty(sum(lengths), np.float32)
    for body, (first, stop) in zip(bodies, pairwise(offsets_of(lengths).tolist()), strict=True):
        (_fill_plain if is_plain else _fill_rich)(body, features[first:stop], salience[first:stop])
    return Described(features.reshape(len(features), -1), salience, lengths)


def _fill_plain(body: Normalised, features: Floats, salience: Floats) -> None:
    frames = np.add.outer(np.arange(len(features)) * SHIFT, np.arange(0, LENGTH, 2))
    features[:] = body.positions.take(frames, axis=0, mode="clip").reshape(features.shape)
    salience[:] = body.tracked.take(frames, mode="clip").mean(axis=1) ** 4


def _fill_rich(body: Normalised, features: Floats, salience: Floats) -> None:
    _summarise(*measure(body), body.tracked, features, salience)
    salience /= max(salience.max(), np.float32(1e-9))


class Projector:
    """From features to unit vectors. `centre` is (features,), and `axes` is (features, DIMENSIONS)."""

    def __init__(self, centre: Floats, axes: Floats) -> None:
        self._offset = (centre[:, None] * axes).sum(axis=0)
        self._bank = aligned(axes.size)
        self._bank[:] = axes.reshape(len(axes), -1, WIDTH).swapaxes(0, 1).ravel()

    def __call__(self, features: Floats) -> Floats:
        """(segments, DIMENSIONS)"""
        vectors = np.empty((len(features) + ROWS_AT_ONCE) * DIMENSIONS, np.float32)
        _project(features, self._bank, self._offset, vectors)
        return vectors.reshape(-1, DIMENSIONS)[: len(features)]


@kernel
def _project(features: Floats, bank: Floats, offset: Floats, vectors: Floats) -> None:
    multiply(features, variable(0), len(features), bank, variable(DIMENSIONS // WIDTH), vectors)
    for at in range(0, len(features) * DIMENSIONS, DIMENSIONS):
        low, high = load(vectors, at) - load(offset, 0), load(vectors, at + WIDTH) - load(offset, WIDTH)
        scale = spread(1.0 / math.sqrt(add_up(low * low + high * high) + 1e-12))
        store(vectors, at, low * scale)
        store(vectors, at + WIDTH, high * scale)


@kernel
def _summarise(
    values: Floats,
    speeds: Floats,
    tracked: Floats,
    features: Floats,
    salience: Floats,
) -> None:
    """Each channel's mean over a segment and its change between the halves; then how the sides differ."""
    frames, count = values.shape
    for segment in range(len(features)):
        mean, change = features[segment, 0], features[segment, 1]
        for channel in range(count):
            mean[channel] = change[channel] = 0.0
        speed = known = 0.0
        for offset in range(LENGTH):
            frame = min(segment * SHIFT + offset, frames - 1)
            share = np.float32(2 / LENGTH)
            signed = share if offset < LENGTH // 2 else -share
            for channel in range(count):
                mean[channel] += share * values[frame, channel] * GAINS[0, channel]
            for channel in range(count):
                change[channel] += signed * values[frame, channel] * GAINS[1, channel]
            speed, known = speed + speeds[frame] / LENGTH, known + tracked[frame] / LENGTH
        salience[segment] = (speed + RESTING_SPEED) * known * known * known * known
        for part in range(2):
            row = features[segment, part]
            for number in range(len(_SIDED)):
                left, right, sign = _SIDED[number], _PARTNER[_SIDED[number]], _SIGN[_SIDED[number]]
                lead = (row[left] - sign * row[right]) * np.float32(0.5)
                row[left] -= np.float32(1 - WHICH_SIDE) * lead
                if left != right:
                    row[right] += np.float32(1 - WHICH_SIDE) * sign * lead
                row[count + number] = abs(lead) * np.float32(ONE_SIDED * (1.0 if left == right else 1.4))

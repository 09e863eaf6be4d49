"""What a segment of two thirds of a second is described by."""

import math

import numpy as np

from mwes.compiled import kernel, variable
from mwes.lanes import WIDTH, add_up, load, spread, store
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion
from mwes.products import ROWS_AT_ONCE, multiply
from mwes.words.channels import CHANNELS, EFFORT, POSTURE, VELOCITY, measure
from mwes.words.normalising import FPS, normalised
from mwes.words.settings import Settings
from mwes.words.track import DIMENSIONS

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


def describe(motion: Motion, settings: Settings) -> tuple[Floats, Floats]:
    """Features (segments, features), and salience (segments,) in 0..1, which is 0 where nobody is tracked.

    The last pose is held to fill the last segment, so even a single frame makes one.
    """
    body = normalised(motion, settings)
    last = len(body.tracked) - 1
    segments = max(0, math.ceil((last + 1 - LENGTH) / SHIFT)) + 1
    if settings.features == "plain":
        frames = np.add.outer(np.arange(segments) * SHIFT, np.arange(0, LENGTH, 2)).clip(max=last)
        return body.positions[frames].reshape(segments, -1), body.tracked[frames].mean(axis=1) ** 4
    values, speeds = measure(body)
    features = np.empty((segments, 2, len(CHANNELS) + len(_SIDED)), np.float32)
    salience = np.empty(segments, np.float32)
    _summarise(values, speeds, body.tracked, features, salience)
    return features.reshape(segments, -1), salience / max(salience.max(), np.float32(1e-9))


def project(features: Floats, centre: Floats, projection: Floats) -> Floats:
    """(segments, DIMENSIONS) of unit length. `projection` is (features, DIMENSIONS)."""
    bank = np.ascontiguousarray(projection.reshape(len(centre), -1, WIDTH).swapaxes(0, 1)).reshape(-1)
    vectors = np.empty((len(features) + ROWS_AT_ONCE) * DIMENSIONS, np.float32)
    _project(features - centre, bank, vectors)
    return vectors.reshape(-1, DIMENSIONS)[: len(features)]


@kernel
def _project(centred: Floats, bank: Floats, vectors: Floats) -> None:
    multiply(centred, variable(0), len(centred), bank, variable(DIMENSIONS // WIDTH), vectors)
    for at in range(0, len(centred) * DIMENSIONS, DIMENSIONS):
        low, high = load(vectors, at), load(vectors, at + WIDTH)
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

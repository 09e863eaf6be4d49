"""What is measured in each frame: posture, velocity, and effort, which does not cancel to and fro."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from more_itertools import constrained_batches

from mwes._simd.compiling import kernel, variable
from mwes._simd.int16 import ROWS_AT_ONCE, multiply
from mwes._simd.vectors import WIDTH, add_up, aligned, load, spread, store
from mwes.body.canonical import BONE_LENGTHS, FPS, Normalised, normalised
from mwes.encoding.settings import Settings
from mwes.encoding.track import DIMENSIONS, offsets_of
from mwes.motion import JOINTS, PARENTS, SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion, Recording

NOISE_SPEED = 0.4  # metres a second. Speeds above it are compressed, so that vigour tells less than kind.
COMPRESSION = 0.4  # to the power of 1 less this
TURNING_RADIUS = 0.3  # metres
ABOVE_SHARPNESS = 6.0  # a metre


def _both_sides(*names: str) -> list[tuple[str, ...]]:
    return [tuple(name.replace("*", side).split()) for name in names for side in ("left", "right")]


# The head and knees move little, and tell much.
_MOVING = {"head": 2.0, "elbow": 0.4, "wrist": 1.0, "knee": 2.4, "ankle": 1.0}
_LIMBS = {"neck": 1.6, "elbow": 0.7, "wrist": 1.0, "knee": 1.2, "ankle": 0.9}  # by the joint at their end
_AXES = (1.3, 1.0, 1.0)
TRAVEL = (1.1, 1.6, 1.1)
MOVING = {joint: _MOVING[part] for joint in JOINTS if (part := joint.split("_")[-1]) in _MOVING}
LIMBS = {joint: _LIMBS[part] for joint in JOINTS if (part := joint.split("_")[-1]) in _LIMBS}
APART = [
    ("left_wrist", "right_wrist"),
    ("left_ankle", "right_ankle"),
    *_both_sides("*_wrist head", "*_wrist *_shoulder", "*_wrist *_hip", "*_ankle *_hip"),
]
ABOVE = _both_sides("*_wrist head", "*_wrist *_shoulder", "*_elbow *_shoulder")


class Channel(NamedTuple):
    quantity: str
    joints: tuple[str, ...]
    axis: int | None  # 3 is about the vertical
    weight: float

    def mirrored(self) -> tuple[tuple[str, frozenset[str], int | None], float]:
        """The channel that holds this one's value in the mirror image, and the sign it has there."""
        swap = {"left": "right", "right": "left"}
        joints = ("_".join(swap.get(word, word) for word in joint.split("_")) for joint in self.joints)
        flips = self.axis in (0, 3) and self.quantity != "effort"
        return (self.quantity, frozenset(joints), self.axis), -1.0 if flips else 1.0


def _vectors(quantity: str, weights: dict[str, float], scale: float) -> list[Channel]:
    return [
        Channel(quantity, (j,), axis, scale * w * _AXES[axis])
        for j, w in weights.items()
        for axis in range(3)
    ]


POSTURE = [
    *_vectors("position", MOVING, 1.4),
    *_vectors("direction", LIMBS, 1.0),
    *(Channel("distance", pair, None, 1.2) for pair in APART),
    *(Channel("above", pair, None, 0.5) for pair in ABOVE),
]
VELOCITY = [
    *_vectors("velocity", {**MOVING, "pelvis": 1.0}, 1.0),
    Channel("velocity", (), 3, 0.6),
]
EFFORT = [
    *(Channel("effort", joints, axis, 1.3 * weight) for _, joints, axis, weight in VELOCITY),
    *(Channel("speed", (joint,), None, 0.4 * w) for joint, w in {**MOVING, "pelvis": 1.0}.items()),
]
CHANNELS = POSTURE + VELOCITY + EFFORT

_JOINT = np.array([JOINTS.index(joint) for joint in MOVING])
_JOINT_WEIGHT = np.array([*MOVING.values(), 1.0], np.float32)
_LIMB = np.array([(JOINTS.index(joint), PARENTS[JOINTS.index(joint)]) for joint in LIMBS])
_APART, _ABOVE = (np.array([[JOINTS.index(j) for j in pair] for pair in pairs]) for pairs in (APART, ABOVE))
_DISTANCES = 3 * len(MOVING) + 3 * len(LIMBS)
_VELOCITIES, _EFFORTS, _SPEEDS = len(POSTURE), len(POSTURE + VELOCITY), len(POSTURE + 2 * VELOCITY)


def measure(motion: Normalised) -> tuple[Floats, Floats]:
    """CHANNELS (frames, channels), unweighted; and the body's speed (frames,) in metres a second."""
    values = np.empty((len(motion.tracked), len(CHANNELS)), np.float32)
    speeds = np.empty_like(motion.tracked)
    _measure_posture(motion.positions, values)
    _measure_movement(*motion, values, speeds)
    return values, speeds


@kernel
def _measure_posture(positions: Floats, values: Floats) -> None:
    for frame in range(len(positions)):
        for number in range(len(_JOINT)):
            for axis in range(3):
                values[frame, 3 * number + axis] = positions[frame, _JOINT[number], axis]
        for number in range(len(_LIMB)):
            end, start = _LIMB[number, 0], _LIMB[number, 1]
            for axis in range(3):
                along = positions[frame, end, axis] - positions[frame, start, axis]
                values[frame, 3 * (len(_JOINT) + number) + axis] = along / BONE_LENGTHS[end - 1]
        for number in range(len(_APART)):
            squared = np.float32(0.0)
            for axis in range(3):
                apart = positions[frame, _APART[number, 0], axis] - positions[frame, _APART[number, 1], axis]
                squared += apart * apart
            values[frame, _DISTANCES + number] = math.sqrt(squared)
        for number in range(len(_ABOVE)):
            above = positions[frame, _ABOVE[number, 0], 1] - positions[frame, _ABOVE[number, 1], 1]
            above *= ABOVE_SHARPNESS
            values[frame, _DISTANCES + len(_APART) + number] = above / math.sqrt(1 + above * above)


@kernel
def _measure_movement(
    positions: Floats, travel: Floats, tracked: Floats, values: Floats, speeds: Floats
) -> None:
    frames, joints = len(positions), len(_JOINT)
    for frame in range(frames):
        before = frame - 1 if frame > 0 and tracked[frame - 1] else frame
        after = frame + 1 if frame + 1 < frames and tracked[frame + 1] else frame
        rate, moving = FPS * tracked[frame] / max(1, after - before), 0.0
        for number in range(joints + 1):  # The pelvis comes last.
            at, squared = _VELOCITIES + 3 * number, 0.0
            for axis in range(3):
                if number < joints:
                    velocity = (values[after, 3 * number + axis] - values[before, 3 * number + axis]) * rate
                else:
                    velocity = travel[frame, axis] * TRAVEL[axis]
                values[frame, at + axis] = velocity
                squared += velocity * velocity
            moving += squared * _JOINT_WEIGHT[number] * _JOINT_WEIGHT[number]
            shrink = _shrinkage(squared)
            for axis in range(3):
                values[frame, at + axis] *= shrink
            values[frame, _SPEEDS + number] = math.sqrt(squared) * shrink
        speeds[frame] = math.sqrt(moving)
        turning = travel[frame, 3] * TURNING_RADIUS
        values[frame, _EFFORTS - 1] = turning * _shrinkage(turning * turning)
        for number in range(_EFFORTS - _VELOCITIES):
            values[frame, _EFFORTS + number] = abs(values[frame, _VELOCITIES + number])


@kernel
def _shrinkage(squared_speed: float) -> float:
    return math.pow(np.float32(squared_speed + NOISE_SPEED * NOISE_SPEED), np.float32(-COMPRESSION / 2))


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
    bodies = [normalised(motion, settings.normalise == "motion") for motion in motions]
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

"""What a segment of two thirds of a second is described by.

Each frame is measured in channels: posture, effort, which does not cancel to and fro, velocity and turning.
A segment's features are their means, their change between its halves, and how far its two sides differ.
The features are unweighted: their weights become part of the projection that a vocabulary learns.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from more_itertools import constrained_batches
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes.body.canonical import BONE_LENGTHS, FPS, Normalised, normalised
from mwes.body.lifting import lifted
from mwes.body.loops import repeated
from mwes.body.parts import PARTS
from mwes.encoding.settings import Settings
from mwes.encoding.track import Offsets, offsets_of
from mwes.motion import JOINTS, PARENTS, SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion, Recording

Grouped = TypeVar("Grouped", bound=Recording)

SHIFT, LENGTH = round(SEGMENT_SHIFT * FPS), round(SEGMENT_LENGTH * FPS)  # frames
_GROUP_SECONDS = 500


@dataclass(frozen=True)
class PoseParameters:
    """How poses become vectors. A vocabulary keeps those that it was trained with."""

    # The weight of each joint's position and movement. The head and knees move little, and tell much.
    head: float = 2.0
    elbow: float = 0.4
    wrist: float = 1.2
    knee: float = 2.1
    ankle: float = 1.0
    pelvis: float = 0.6
    # The weight of each bone's direction
    spine: float = 1.6
    upper_arm: float = 0.7
    forearm: float = 1.0
    thigh: float = 1.0
    shin: float = 0.7
    # The weight of each quantity, of two axes, and of a change beside a mean
    position: float = 1.4
    distance: float = 1.2
    above: float = 0.35
    effort: float = 1.3
    velocity: float = 0.7
    turning: float = 2.0
    sideways: float = 1.3
    forward: float = 0.9
    posture_change: float = 3.3
    effort_change: float = 2.2
    # A move done with the other hand is another move, but a close one: which side leads counts for less
    # than that one side does.
    which_side: float = 0.96
    one_sided: float = 1.3
    # Speeds above `noise_speed`, in metres a second, are compressed, so that vigour tells less than kind.
    noise_speed: float = 0.4
    compression: float = 0.4  # to the power of 1 less this
    above_sharpness: float = 6.0  # a metre
    # Turning counts while the body goes forward, so that turning on the spot bends no path.
    turning_seconds: float = 2.0  # each way, over which it is averaged
    turning_rate: float = 0.25  # radians a second, above which it is squashed
    walking_speed: float = 0.5  # metres a second, at which it counts half
    # A segment weighs its speed and this, so that stillness weighs little, not nothing.
    resting_speed: float = 0.1
    rarity: float = 0.5  # It also weighs its word's IDF to this power.
    # Training
    whitening: float = 0.06  # Each axis is divided by its variance to this power.
    centring: float = 0.6  # All of the mean would leave a collection of one posture with nothing but noise.


class Channel(NamedTuple):
    quantity: str
    joints: tuple[str, ...]
    axis: int | None = None

    @property
    def part(self) -> str | None:
        """The one body part that it needs and tells about, if there is one."""
        first, *others = self.joints
        if first == "pelvis":
            return "path"
        own = next(part for part, joints in PARTS.items() if first in joints)
        root = own.replace("arm", "shoulder").replace("leg", "hip")
        return own if all(joint == root for joint in others) else None

    def mirrored(self) -> tuple["Channel", float]:
        """The channel that holds this one's value in the mirror image, and the sign it has there."""
        swap = {"left": "right", "right": "left"}
        joints = tuple("_".join(swap.get(word, word) for word in joint.split("_")) for joint in self.joints)
        flips = self.axis == 0 and self.quantity != "effort"
        return self if joints[::-1] == self.joints else self._replace(joints=joints), -1.0 if flips else 1.0

    def weight(self, parameters: PoseParameters) -> float:
        joint = self.joints[0].split("_")[-1]
        along = 1.0 if self.axis is None else (parameters.sideways, 1.0, parameters.forward)[self.axis]
        if self.quantity == "direction":
            return along * getattr(parameters, _BONES[joint])
        own = getattr(parameters, self.quantity)
        return (
            own
            if self.axis is None or self.quantity == "turning"
            else own * along * getattr(parameters, joint)
        )


def _both_sides(*names: str) -> list[tuple[str, ...]]:
    return [tuple(name.replace("*", side).split()) for name in names for side in ("left", "right")]


def _vectors(quantity: str, joints: Iterable[str]) -> list[Channel]:
    return [Channel(quantity, (joint,), axis) for joint in joints for axis in range(3)]


_BONES = {"neck": "spine", "elbow": "upper_arm", "wrist": "forearm", "knee": "thigh", "ankle": "shin"}
MOVING = [joint for joint in JOINTS if joint.endswith(("head", "elbow", "wrist", "knee", "ankle"))]
LIMBS = [joint for joint in JOINTS if joint.endswith(tuple(_BONES))]  # by the joint at their end
APART = [
    ("left_wrist", "right_wrist"),
    ("left_ankle", "right_ankle"),
    *_both_sides("*_wrist head", "*_wrist *_shoulder", "*_wrist *_hip", "*_ankle *_hip"),
]
ABOVE = _both_sides("*_wrist head", "*_wrist *_shoulder", "*_elbow *_shoulder")

POSTURE = [
    *_vectors("position", MOVING),
    *_vectors("direction", LIMBS),
    *(Channel("distance", pair) for pair in APART),
    *(Channel("above", pair) for pair in ABOVE),
]
CHANGING = [*POSTURE, *_vectors("effort", [*MOVING, "pelvis"])]  # Of the others, only the mean is a feature.
CHANNELS = [*CHANGING, *_vectors("velocity", [*MOVING, "pelvis"]), Channel("turning", ("pelvis",), 0)]

_JOINT = np.array([JOINTS.index(joint) for joint in MOVING])
# Arms are measured from the neck, so that they mean the same where the hips are not seen.
_ORIGIN = np.array([JOINTS.index("neck") * joint.endswith(("elbow", "wrist")) for joint in MOVING])
_PART = np.array([list(PARTS).index(str(Channel("", (joint,)).part)) for joint in [*MOVING, "pelvis"]])
_LIMB = np.array([(JOINTS.index(joint), PARENTS[JOINTS.index(joint)]) for joint in LIMBS])
_APART, _ABOVE = (np.array([[JOINTS.index(j) for j in pair] for pair in pairs]) for pairs in (APART, ABOVE))
_DISTANCES, _EFFORTS, _VELOCITIES = 3 * len(MOVING) + 3 * len(LIMBS), len(POSTURE), len(CHANGING)
_MEANS, _SPEEDS = len(CHANNELS), 1 + len(PARTS)

# The means and the changes; for each, the feature that has its value in the mirror image, and with what sign.
_SUMMED = [*CHANNELS, *CHANGING]
_PARTNER = np.array([_SUMMED.index(c.mirrored()[0], _MEANS * (at >= _MEANS)) for at, c in enumerate(_SUMMED)])
_SIGN = np.array([channel.mirrored()[1] for channel in _SUMMED], np.float32)
# Each pair of sides once, and the middle's features that change sign.
_SIDED = np.flatnonzero([at < other or (at == other and _SIGN[at] < 0) for at, other in enumerate(_PARTNER)])
_PLAIN = [Channel("position", (joint,), axis) for joint in JOINTS for axis in range(3)] * (LENGTH // 2)


class Described(NamedTuple):
    """The segments of some motions, end to end."""

    features: Floats  # (segments, features)
    speeds: Floats  # (segments, 1 + parts) in metres a second: the body's, then each part's
    tracked: Floats  # (segments,) in 0..1, falling steeply where the person is lost
    offsets: Offsets  # (motions + 1,): where each motion's segments start
    parts: list[int]  # that each motion has


class Weighting(NamedTuple):
    """Features become `own * features + across * features[partners]`. Each array is (features,)."""

    own: Floats
    across: Floats
    partners: NDArray[np.intp]

    def __call__(self, features: Floats) -> Floats:
        """Of (rows, features). The map is symmetric, so it also carries axes back to unweighted features."""
        return features * self.own + features.take(self.partners, axis=1) * self.across


def weighting(settings: Settings, parameters: PoseParameters) -> Weighting:
    """For the body as one."""
    weights = _weights(settings, parameters)
    partners, across = np.arange(len(weights)), np.zeros_like(weights)
    if settings.features == "rich":
        summed, shared = slice(len(_SUMMED)), (1 - parameters.which_side) / 2
        partners[summed], across[summed] = _PARTNER, shared * _SIGN * weights[summed]
        weights[summed] *= 1 - shared
    return Weighting(weights, across, partners)


def part_features(settings: Settings, parameters: PoseParameters) -> list[tuple[NDArray[np.intp], Floats]]:
    """For each body part, the features that no other part bears on, and their weights."""
    if settings.features == "plain":
        owners = [next((p for p in PARTS if c.joints[0] in PARTS[p]), "path") for c in _PLAIN]
    else:
        owners = [str(channel.part) for channel in _SUMMED]
    weights = _weights(settings, parameters)
    columns = [np.flatnonzero(np.array(owners) == part) for part in PARTS]
    return [(own, weights[own]) for own in columns]


def _weights(settings: Settings, parameters: PoseParameters) -> Floats:
    if settings.features == "plain":
        return np.ones(len(_PLAIN), np.float32)
    weights = np.array([channel.weight(parameters) for channel in _SUMMED], np.float32)
    weights[_MEANS : _MEANS + _EFFORTS] *= parameters.posture_change
    weights[_MEANS + _EFFORTS :] *= parameters.effort_change
    sides = np.where(_PARTNER[_SIDED] == _SIDED, 1, math.sqrt(2))
    return np.concatenate([weights, parameters.one_sided * sides * weights[_SIDED]], dtype=np.float32)


def in_groups(recordings: Iterable[Grouped]) -> list[Sequence[Grouped]]:
    """So many at a time that each call has work to do, and so few that their arrays stay in the cache."""
    return list(
        constrained_batches(
            recordings, _GROUP_SECONDS, get_len=lambda one: math.ceil(one.duration), strict=False
        )
    )


def describe(motions: Sequence[Motion], settings: Settings, parameters: PoseParameters) -> Described:
    """Image poses are lifted, and a loop is repeated. The last pose is held to fill the last segment."""
    bodies = [normalised(repeated(lifted(motion)), settings.normalise == "motion") for motion in motions]
    offsets = offsets_of([max(0, math.ceil((len(body.tracked) - LENGTH) / SHIFT)) + 1 for body in bodies])
    is_plain = settings.features == "plain"
    features = np.empty((offsets[-1], len(_PLAIN) if is_plain else len(_SUMMED) + len(_SIDED)), np.float32)
    speeds, tracked = np.ones((len(features), _SPEEDS), np.float32), np.empty(len(features), np.float32)
    for body, (first, stop) in zip(bodies, pairwise(offsets.tolist()), strict=True):
        rows = slice(first, stop)
        if is_plain:
            frames = np.add.outer(np.arange(stop - first) * SHIFT, np.arange(0, LENGTH, 2))
            features[rows] = body.positions.take(frames, axis=0, mode="clip").reshape(stop - first, -1)
            tracked[rows] = body.tracked.take(frames, mode="clip").mean(axis=1) ** 4
        else:
            _summarise(*measure(body, parameters), body.tracked, features[rows], speeds[rows], tracked[rows])
    return Described(features, speeds, tracked, offsets, [body.parts for body in bodies])


def measure(body: Normalised, parameters: PoseParameters) -> tuple[Floats, Floats]:
    """CHANNELS, (frames, channels); and the speeds of the body and its parts, (frames, 1 + parts)."""
    p, frames = parameters, len(body.tracked)
    values, speeds = np.empty((frames, len(CHANNELS)), np.float32), np.zeros((frames, _SPEEDS), np.float32)
    weights = np.array([p.head, *(p.elbow, p.wrist) * 2, *(p.knee, p.ankle) * 2, p.pelvis], np.float32)
    _measure_posture(body.positions, p.above_sharpness, values)
    _measure_movement(body.travel, body.tracked, weights, p.noise_speed, p.compression, values, speeds)
    _measure_turning(body.travel, round(p.turning_seconds * FPS), p.turning_rate, p.walking_speed, values)
    return values, speeds


@kernel
def _measure_posture(positions: Floats, sharpness: float, values: Floats) -> None:
    for frame in range(len(positions)):
        for number in range(len(_JOINT)):
            for axis in range(3):
                origin = positions[frame, _ORIGIN[number], axis] if _ORIGIN[number] else np.float32(0.0)
                values[frame, 3 * number + axis] = positions[frame, _JOINT[number], axis] - origin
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
            above *= np.float32(sharpness)
            values[frame, _DISTANCES + len(_APART) + number] = above / math.sqrt(1 + above * above)


@kernel
def _measure_movement(
    travel: Floats,
    tracked: Floats,
    weights: Floats,
    noise: float,
    compression: float,
    values: Floats,
    speeds: Floats,
) -> None:
    frames, joints = len(values), len(_JOINT)
    for frame in range(frames):
        before = frame - 1 if frame > 0 and tracked[frame - 1] else frame
        after = frame + 1 if frame + 1 < frames and tracked[frame + 1] else frame
        rate = FPS * tracked[frame] / max(1, after - before)
        for number in range(joints + 1):  # The pelvis comes last.
            at, squared = _VELOCITIES + 3 * number, 0.0
            for axis in range(3):
                if number < joints:
                    velocity = (values[after, 3 * number + axis] - values[before, 3 * number + axis]) * rate
                else:
                    velocity = travel[frame, axis]
                values[frame, at + axis] = velocity
                squared += velocity * velocity
            speeds[frame, 0] += squared * weights[number] * weights[number]
            speeds[frame, 1 + _PART[number]] += squared * weights[number] * weights[number]
            shrinkage = math.pow(np.float32(squared + noise * noise), np.float32(-compression / 2))
            for axis in range(3):
                values[frame, at + axis] *= shrinkage
                values[frame, _EFFORTS + 3 * number + axis] = abs(values[frame, at + axis])
        for number in range(_SPEEDS):
            speeds[frame, number] = math.sqrt(speeds[frame, number])


@kernel
def _measure_turning(travel: Floats, reach: int, rate: float, walking: float, values: Floats) -> None:
    frames, forward, turning = len(values), 0.0, 0.0
    for frame in range(-reach, frames):
        if frame + reach < frames:
            forward, turning = forward + travel[frame + reach, 2], turning + travel[frame + reach, 3]
        if frame > reach:
            forward, turning = forward - travel[frame - reach - 1, 2], turning - travel[frame - reach - 1, 3]
        if frame >= 0:
            count = min(frames, frame + reach + 1) - max(0, frame - reach)
            going = (max(forward, 0.0) / (count * walking)) ** 4
            values[frame, _MEANS - 1] = math.tanh(turning / (count * rate)) * going / (1 + going)


@kernel
def _summarise(
    values: Floats, speeds: Floats, seen: Floats, features: Floats, mean_speeds: Floats, tracked: Floats
) -> None:
    """Twice each channel's mean over a segment, its change between the halves, and how the sides differ."""
    for segment in range(len(features)):
        row, speed, known = features[segment], mean_speeds[segment], 0.0
        for feature in range(len(_PARTNER)):
            row[feature] = 0.0
        for number in range(_SPEEDS):
            speed[number] = 0.0
        for offset in range(LENGTH):
            frame = min(segment * SHIFT + offset, len(values) - 1)
            share = np.float32(2 / LENGTH)
            signed = share if offset < LENGTH // 2 else -share
            for channel in range(_MEANS):
                row[channel] += share * values[frame, channel]
            for channel in range(_VELOCITIES):
                row[_MEANS + channel] += signed * values[frame, channel]
            for number in range(_SPEEDS):
                speed[number] += speeds[frame, number] * np.float32(1 / LENGTH)
            known += seen[frame] / LENGTH
        tracked[segment] = known * known * known * known
        for number in range(len(_SIDED)):
            left = _SIDED[number]
            row[len(_PARTNER) + number] = abs(row[left] - _SIGN[left] * row[_PARTNER[left]]) * np.float32(0.5)

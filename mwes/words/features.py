"""What a segment of two thirds of a second is described by."""

import math

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, add_up, load, spread, store
from mwes.motion import JOINTS, PARENTS, SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion
from mwes.products import ROWS_AT_ONCE, multiply
from mwes.words.normalising import BONE_LENGTHS, FPS, normalised
from mwes.words.settings import Settings
from mwes.words.track import DIMENSIONS

_SHIFT, _LENGTH = round(SEGMENT_SHIFT * FPS), round(SEGMENT_LENGTH * FPS)  # frames
_HALF = _LENGTH // 2


def _sided(weights: dict[str, float]) -> dict[int, float]:
    return {
        number: weights[part]
        for number, joint in enumerate(JOINTS)
        if (part := joint.split("_")[-1]) in weights
    }


# How much each thing counts. Depth is what cameras measure worst.
_JOINTS = _sided({"head": 1.6, "elbow": 0.75, "wrist": 1.0, "knee": 2.2, "ankle": 1.4})
_LIMBS = _sided({"neck": 0.8, "elbow": 0.85, "wrist": 0.75, "knee": 0.65, "ankle": 0.5})  # by their ends
_PAIRS = [("left_wrist", "right_wrist"), ("left_ankle", "right_ankle")] + [
    (f"{side}_{end}", other.replace("*", side))
    for side in ("left", "right")
    for end, other in (("wrist", "head"), ("wrist", "*_shoulder"), ("wrist", "*_hip"), ("ankle", "*_hip"))
]
_AXES = np.array([1.0, 1.0, 0.65], np.float32)
_TRAVEL = np.array([1.1, 1.8, 1.1], np.float32)
_POSITION, _DISTANCE, _TURNING = 1.3, 1.7, 0.6
_EFFORT, _SPEED, _OPENING = 0.7, 0.45, 0.4
_MEAN_AND_CHANGE = np.array(
    [[1.0, 2.3], [0.5, 0.35], [1.0, 0.55]], np.float32
)  # of posture, velocity, effort
_NOISE_SPEED = 0.4  # metres a second. Above it, speeds are compressed, so that vigour matters less than kind.
_COMPRESSION = 0.4
_OWN_POSTURE = 0.25  # This share of a recording's mean posture is taken for the performer's habit.
_RESTING_SPEED = 0.12

_JOINT, _JOINT_WEIGHT = np.array(list(_JOINTS)), np.array(list(_JOINTS.values()), np.float32)
_LIMB = np.array([(PARENTS[end], end) for end in _LIMBS])
_LIMB_WEIGHT = np.array([weight / BONE_LENGTHS[end - 1] for end, weight in _LIMBS.items()], np.float32)
_PAIR = np.array([(JOINTS.index(a), JOINTS.index(b)) for a, b in _PAIRS])
_POSTURES = 3 * len(_JOINT) + 3 * len(_LIMB) + len(_PAIR)
_VELOCITIES = 3 * len(_JOINT) + 4
_EFFORTS = _VELOCITIES + len(_JOINT) + 1 + len(_PAIR)
_GAINS = np.repeat(_MEAN_AND_CHANGE, [_POSTURES, _VELOCITIES, _EFFORTS], axis=0).T / np.float32(_HALF)
_GAINS = np.ascontiguousarray(_GAINS)


def describe(motion: Motion, settings: Settings) -> tuple[Floats, Floats]:
    """Features (segments, features), and salience (segments,) in 0..1, which is 0 where nobody is tracked.

    The last pose is held to fill the last segment, so even a single frame makes one.
    """
    positions, travel, tracked = normalised(motion, settings)
    segments = max(0, math.ceil((len(positions) - _LENGTH) / _SHIFT)) + 1
    if settings.features == "plain":
        frames = np.add.outer(np.arange(segments) * _SHIFT, np.arange(0, _LENGTH, 2)).clip(
            max=len(tracked) - 1
        )
        return positions[frames].reshape(segments, -1), tracked[frames].mean(axis=1) ** 4
    channels, speeds = np.empty((len(positions), _GAINS.shape[1]), np.float32), np.empty_like(tracked)
    _measure(positions, travel, tracked, channels, speeds)
    channels[:, :_POSTURES] -= channels[:, :_POSTURES].mean(axis=0) * np.float32(_OWN_POSTURE)
    features, salience = np.empty((segments, _GAINS.size), np.float32), np.empty(segments, np.float32)
    _summarise(channels, speeds, tracked, features, salience)
    return features, salience / max(salience.max(), np.float32(1e-9))


def project(features: Floats, centre: Floats, projection: Floats) -> Floats:
    """(segments, DIMENSIONS) of unit length. `projection` is (features, DIMENSIONS)."""
    bank = np.ascontiguousarray(projection.reshape(len(centre), -1, WIDTH).swapaxes(0, 1)).reshape(-1)
    vectors = np.empty((len(features) + ROWS_AT_ONCE) * DIMENSIONS, np.float32)
    _project(features - centre, bank, vectors)
    return vectors.reshape(-1, DIMENSIONS)[: len(features)]


@kernel
def _project(centred: Floats, bank: Floats, vectors: Floats) -> None:
    multiply(centred, np.int64(0), len(centred), bank, np.int64(DIMENSIONS // WIDTH), vectors)
    for at in range(0, len(centred) * DIMENSIONS, DIMENSIONS):
        low, high = load(vectors, at), load(vectors, at + WIDTH)
        scale = spread(1.0 / math.sqrt(add_up(low * low + high * high) + 1e-12))
        store(vectors, at, low * scale)
        store(vectors, at + WIDTH, high * scale)


@kernel
def _compression(squared_speed: float) -> float:
    return math.pow(np.float32(squared_speed + _NOISE_SPEED**2), np.float32(-_COMPRESSION / 2))


@kernel
def _measure(positions: Floats, travel: Floats, tracked: Floats, channels: Floats, speeds: Floats) -> None:
    """Each frame's channels: posture, then velocity, then effort, which does not cancel to and fro."""
    frames, joints = len(positions), len(_JOINT)
    distances, velocities, efforts = _POSTURES - len(_PAIR), _POSTURES, _POSTURES + _VELOCITIES
    for frame in range(frames):
        for number in range(joints):
            for axis in range(3):
                weight = _POSITION * _JOINT_WEIGHT[number] * _AXES[axis]
                channels[frame, 3 * number + axis] = positions[frame, _JOINT[number], axis] * weight
        for number in range(len(_LIMB)):
            for axis in range(3):
                along = positions[frame, _LIMB[number, 1], axis] - positions[frame, _LIMB[number, 0], axis]
                channels[frame, 3 * (joints + number) + axis] = along * _LIMB_WEIGHT[number] * _AXES[axis]
        for number in range(len(_PAIR)):
            squared = 0.0
            for axis in range(3):
                apart = positions[frame, _PAIR[number, 1], axis] - positions[frame, _PAIR[number, 0], axis]
                squared += apart * apart
            channels[frame, distances + number] = math.sqrt(squared) * _DISTANCE
    for frame in range(frames):
        before = frame - 1 if frame > 0 and tracked[frame - 1] else frame
        after = frame + 1 if frame + 1 < frames and tracked[frame + 1] else frame
        rate, moving = FPS * tracked[frame] / max(1, after - before), 0.0
        for number in range(joints + 1):  # and the pelvis
            at, squared = velocities + 3 * number, 0.0
            for axis in range(3):
                if number < joints:
                    velocity = (
                        positions[after, _JOINT[number], axis] - positions[before, _JOINT[number], axis]
                    ) * rate
                else:
                    velocity = travel[frame, axis] * _TRAVEL[axis]
                channels[frame, at + axis] = velocity
                squared += velocity * velocity
            weight = _JOINT_WEIGHT[number] if number < joints else 1.0
            moving += squared * weight * weight
            weight *= _compression(squared)
            for axis in range(3):
                channels[frame, at + axis] *= weight * _AXES[axis]
            channels[frame, efforts + _VELOCITIES + number] = math.sqrt(squared) * weight * _SPEED
        turning = travel[frame, 3] * 0.3  # as the speed of a shoulder
        channels[frame, efforts - 1] = turning * _compression(turning * turning) * _TURNING
        for number in range(_VELOCITIES):
            channels[frame, efforts + number] = abs(channels[frame, velocities + number]) * _EFFORT
        for number in range(len(_PAIR)):
            opening = abs(channels[after, distances + number] - channels[before, distances + number])
            opening *= rate / _DISTANCE
            at = efforts + _EFFORTS - len(_PAIR) + number
            channels[frame, at] = opening * _compression(opening * opening) * _OPENING
        speeds[frame] = math.sqrt(moving)


@kernel
def _summarise(channels: Floats, speeds: Floats, tracked: Floats, features: Floats, salience: Floats) -> None:
    """Each channel's mean over a segment, and its change from the first half to the second."""
    frames, count = channels.shape
    for segment in range(len(features)):
        for feature in range(2 * count):
            features[segment, feature] = 0.0
        speed = known = 0.0
        for offset in range(_LENGTH):
            frame = min(segment * _SHIFT + offset, frames - 1)
            sign = np.float32(1.0 if offset < _HALF else -1.0)
            for channel in range(count):
                features[segment, channel] += channels[frame, channel] * _GAINS[0, channel]
            for channel in range(count):
                features[segment, count + channel] += sign * channels[frame, channel] * _GAINS[1, channel]
            speed, known = speed + speeds[frame] / _LENGTH, known + tracked[frame] / _LENGTH
        salience[segment] = (speed + _RESTING_SPEED) * known * known * known * known

"""What is measured in each frame: posture, velocity, and effort, which does not cancel to and fro."""

import math
from typing import NamedTuple

import numpy as np

from mwes.compiled import kernel
from mwes.motion import JOINTS, PARENTS, Floats
from mwes.words.normalising import BONE_LENGTHS, FPS, Normalised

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

"""The segment features, written the slow and obvious way."""

import numpy as np

from mwes.body.canonical import BONE_LENGTHS, FPS, Normalised
from mwes.encoding import features
from mwes.motion import JOINTS, MIRRORED, PARENTS


def resampled(values, step, count):
    rows = []
    for frame in range(count):
        distances = np.abs(np.arange(len(values)) - min(frame * step, len(values) - 1))
        weights = (1 - distances / max(1, step)).clip(min=0)
        present = weights @ ~np.isnan(values)
        mean = weights @ np.nan_to_num(values) / np.where(present > 0, present, 1)
        rows.append(np.where(present > 0.499 * weights.sum(), mean, np.nan))
    return np.array(rows)


def normalised(world):
    """Of fully tracked 3D poses at FPS."""
    at = dict(zip(JOINTS, world.transpose(1, 0, 2).astype(float), strict=True))
    hips, shoulders = ((at[f"left_{part}"] + at[f"right_{part}"]) / 2 for part in ("hip", "shoulder"))
    bones = {"neck": shoulders - hips, "head": at["head"] - shoulders}
    for joint, parent in zip(JOINTS[3:], PARENTS[3:], strict=True):
        across = joint.endswith(("shoulder", "hip"))
        bones[joint] = at[joint] - at[JOINTS[MIRRORED[JOINTS.index(joint)] if across else parent]]
    lengths = {joint: np.linalg.norm(bone, axis=1, keepdims=True) for joint, bone in bones.items()}
    standard = BONE_LENGTHS.sum() + 2 * (0.18 + 0.10)
    scale = standard / sum(length.mean() for length in lengths.values())
    units = {joint: bones[joint] / lengths[joint] for joint in bones}
    side = 0.36 * units["left_shoulder"] + 0.2 * units["left_hip"]
    nearness = (8 - np.abs(np.subtract.outer(*[np.arange(len(world))] * 2))).clip(min=0)
    angles = np.arctan2(nearness @ side[:, 2], nearness @ side[:, 0])

    def facing(vectors):
        x, y, z = vectors.T
        return np.stack(
            [x * np.cos(angles) + z * np.sin(angles), y, z * np.cos(angles) - x * np.sin(angles)], 1
        )

    positions = np.zeros(world.shape)
    for number, joint in enumerate(JOINTS[1:], 1):
        positions[:, number] = positions[:, PARENTS[number]] + facing(units[joint]) * BONE_LENGTHS[number - 1]
    turning = np.diff(np.unwrap(angles), prepend=angles[0]) * FPS
    travel = np.column_stack([facing(np.gradient(hips, axis=0)) * scale * FPS, turning])
    return Normalised(positions, travel, np.ones(len(world)))


def measured(body):
    at = dict(zip(JOINTS, body.positions.transpose(1, 0, 2).astype(float), strict=True))

    def compressed(velocity):
        squared = (velocity**2).sum(axis=1, keepdims=True)
        return velocity * (squared + features.NOISE_SPEED**2) ** (-features.COMPRESSION / 2)

    def velocity(joint):
        return (
            body.travel[:, :3] * features.TRAVEL
            if joint == "pelvis"
            else np.gradient(at[joint], axis=0) * FPS
        )

    def value(quantity, joints, axis):
        match quantity:
            case "position":
                return at[joints[0]][:, axis]
            case "direction":
                bone = at[joints[0]] - at[JOINTS[PARENTS[JOINTS.index(joints[0])]]]
                return bone[:, axis] / np.linalg.norm(bone, axis=1)
            case "distance":
                return np.linalg.norm(at[joints[0]] - at[joints[1]], axis=1)
            case "above":
                return np.sin(np.arctan((at[joints[0]] - at[joints[1]])[:, 1] * features.ABOVE_SHARPNESS))
            case "velocity" if axis == 3:
                return compressed(body.travel[:, 3:] * features.TURNING_RADIUS)[:, 0]
            case "velocity":
                return compressed(velocity(joints[0]))[:, axis]
            case "effort":
                return np.abs(value("velocity", joints, axis))
        return np.linalg.norm(compressed(velocity(joints[0])), axis=1)

    speeds = [weight * velocity(joint) for joint, weight in {**features.MOVING, "pelvis": 1}.items()]
    values = np.column_stack([value(*channel[:3]) for channel in features.CHANNELS])
    return values, np.linalg.norm(np.hstack(speeds), axis=1)


def described(body):
    """The features before the sides are compared, (segments, 2, channels), and the salience."""
    values, speeds = measured(body)
    rows, salience = [], []
    for start in range(0, max(1, len(values) - 8), 2):
        frames = np.arange(start, start + 10).clip(max=len(values) - 1)
        early, late = values[frames[:5]].mean(axis=0), values[frames[5:]].mean(axis=0)
        rows.append(np.array([early + late, early - late]) * features.GAINS)
        salience.append(speeds[frames].mean() + features.RESTING_SPEED)
    return np.array(rows), np.array(salience) / max(salience)

"""The segment features, written the slow and obvious way."""

import numpy as np

from mwes.body.canonical import BONE_LENGTHS, FPS, Normalised
from mwes.body.parts import ALL_PARTS, PARTS
from mwes.encoding import features
from mwes.motion import JOINTS, MIRRORED, PARENTS

P = features.PoseParameters()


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
    return Normalised(positions, travel, np.ones(len(world)), ALL_PARTS)


def measured(body):
    at = dict(zip(JOINTS, body.positions.transpose(1, 0, 2).astype(float), strict=True))

    def compressed(velocity):
        squared = (velocity**2).sum(axis=1, keepdims=True)
        return velocity * (squared + P.noise_speed**2) ** (-P.compression / 2)

    def position(joint):
        return at[joint] - (at["neck"] if joint.endswith(("elbow", "wrist")) else 0)

    def velocity(joint):
        return body.travel[:, :3] if joint == "pelvis" else np.gradient(position(joint), axis=0) * FPS

    def turning():
        near = abs(np.subtract.outer(*[np.arange(len(body.travel))] * 2)) <= P.turning_seconds * FPS
        forward, rate = (near @ body.travel[:, 2:] / near.sum(axis=1, keepdims=True)).T
        going = forward.clip(0) ** 4
        return np.tanh(rate / P.turning_rate) * going / (going + P.walking_speed**4)

    def value(quantity, joints, axis):
        match quantity:
            case "position":
                return position(joints[0])[:, axis]
            case "direction":
                bone = at[joints[0]] - at[JOINTS[PARENTS[JOINTS.index(joints[0])]]]
                return bone[:, axis] / np.linalg.norm(bone, axis=1)
            case "distance":
                return np.linalg.norm(at[joints[0]] - at[joints[1]], axis=1)
            case "above":
                return np.sin(np.arctan((at[joints[0]] - at[joints[1]])[:, 1] * P.above_sharpness))
            case "velocity":
                return compressed(velocity(joints[0]))[:, axis]
            case "effort":
                return np.abs(value("velocity", joints, axis))
        return turning()

    def speed(joints):
        moving = [getattr(P, joint.split("_")[-1]) * velocity(joint) for joint in joints]
        return np.linalg.norm(np.hstack(moving), axis=1)

    parts = [[joint for joint in own if joint in features.MOVING] or ["pelvis"] for own in PARTS.values()]
    speeds = np.column_stack([speed(joints) for joints in ([*features.MOVING, "pelvis"], *parts)])
    return np.column_stack([value(*channel) for channel in features.CHANNELS]), speeds


def described(body):
    """The features before the sides are compared, (segments, features), and the speeds."""
    values, speeds = measured(body)
    rows, mean_speeds = [], []
    for start in range(0, max(1, len(values) - 8), 2):
        frames = np.arange(start, start + 10).clip(max=len(values) - 1)
        early, late = values[frames[:5]].mean(axis=0), values[frames[5:]].mean(axis=0)
        rows.append([*(early + late), *(early - late)[: len(features.CHANGING)]])
        mean_speeds.append(speeds[frames].mean(axis=0))
    return np.array(rows), np.array(mean_speeds)

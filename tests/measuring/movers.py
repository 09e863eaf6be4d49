"""Synthetic people whose angles, heel strikes and repetitions are known exactly."""

from dataclasses import replace

import numpy as np

from mwes.motion import JOINTS, Motion

PERIOD, STRIDE = 1.2, 1.3  # seconds, metres
THIGH = SHANK = 0.45


def posed(frames, fps=30.0, **degrees):
    """Facing +Z. Each keyword is an angle, such as left_knee_flexion: one value, or one for each frame."""

    def angle(name):
        return np.radians(np.broadcast_to(degrees.get(name, 0.0), frames))

    def down(forward, size):
        return size * np.stack([0 * forward, -np.cos(forward), np.sin(forward)], axis=1)

    lean = angle("trunk_flexion")
    at = {"pelvis": np.tile([0, 0.97, 0], (frames, 1))}
    at["neck"], at["head"] = at["pelvis"] - down(-lean, 0.52), at["pelvis"] - down(-lean, 0.7)
    for side, sign in (("left", 1), ("right", -1)):
        arm, thigh = angle(f"{side}_shoulder_flexion") - lean, angle(f"{side}_hip_flexion") - lean
        at[f"{side}_shoulder"] = at["neck"] + [0.18 * sign, 0, 0]
        at[f"{side}_elbow"] = at[f"{side}_shoulder"] + down(arm, 0.3)
        at[f"{side}_wrist"] = at[f"{side}_elbow"] + down(arm + angle(f"{side}_elbow_flexion"), 0.26)
        at[f"{side}_hip"] = at["pelvis"] + [0.09 * sign, 0, 0]
        at[f"{side}_knee"] = at[f"{side}_hip"] + down(thigh, THIGH)
        at[f"{side}_ankle"] = at[f"{side}_knee"] + down(thigh - angle(f"{side}_knee_flexion"), SHANK)
    return Motion(np.stack([at[joint] for joint in JOINTS], axis=1).astype(np.float32), fps=fps)


def walker(seconds=6.0, fps=60.0, start=0.3, period=PERIOD, left_arm=20.0, lean=0.0):
    """The left foot lands at `start` and every `period` after, and the right half a period later."""
    phases = (np.arange(round(seconds * fps)) / fps - start) / period
    angles = {"trunk_flexion": lean}
    for side, phase, arm in (("left", phases % 1, left_arm), ("right", (phases + 0.5) % 1, 20.0)):
        swing = np.clip((phase - 0.6) / 0.4, 0, 1)
        ahead = STRIDE * (0.26 - phase + np.sin(swing * np.pi / 2) ** 2)
        below = 0.78 - 0.12 * np.sin(np.pi * swing)
        half_bend = np.degrees(np.arccos(np.minimum(np.hypot(ahead, below) / (THIGH + SHANK), 1)))
        angles[f"{side}_hip_flexion"] = np.degrees(np.arctan2(ahead, below)) + half_bend + lean
        angles[f"{side}_knee_flexion"] = 2 * half_bend
        angles[f"{side}_shoulder_flexion"] = -arm * np.cos(2 * np.pi * phase)
    motion = posed(len(phases), fps, **angles)
    motion.positions[:, :, 2] += STRIDE * phases[:, None]
    return motion


def exercise(depths, seed=0, fps=30.0, between=None):
    """Squats of these depths in degrees, at uneven paces and with pauses; and the middle of each, in seconds.

    After the squat with the index `between`, the arms are raised once.
    """
    random = np.random.default_rng(seed)
    knees, arms, middles = [np.zeros(round(fps / 2))], {}, []
    for index, depth in enumerate(depths):
        frames, done = round(random.uniform(1.4, 2.6) * fps), sum(map(len, knees))
        middles.append((done + frames / 2) / fps)
        knees += [
            depth * np.sin(np.linspace(0, np.pi, frames)) ** 2,
            np.zeros(round(random.uniform(0, 2) * fps)),
        ]
        if index == between:
            arms[sum(map(len, knees))] = 140 * np.sin(np.linspace(0, np.pi, round(2 * fps))) ** 2
            knees.append(np.zeros(round(2 * fps)))
    knee = np.concatenate(knees)
    arm = np.zeros_like(knee)
    for first, values in arms.items():
        arm[first : first + len(values)] = values
    each = {"knee_flexion": knee, "hip_flexion": 0.6 * knee, "shoulder_flexion": arm}
    motion = posed(
        len(knee), fps, **{f"{side}_{name}": each[name] for name in each for side in ("left", "right")}
    )
    motion.positions[:] -= motion.positions[:, -1:] * np.array([0, 1, 1], np.float32)
    motion.positions[:] += random.normal(0, 0.003, motion.positions.shape)
    return motion, middles


def moved(motion, degrees=0.0, scale=1.0):
    """Turned about the vertical, at another size and place."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    positions = scale * motion.positions @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]) + [3, 0, -2]
    return replace(motion, positions=positions.astype(np.float32))


def filmed(motion, degrees=90.0):
    """In pixels. At 90 degrees the person faces right."""
    return replace(motion, positions=400 * moved(motion, degrees).positions[..., :2])


def without(motion, joints=slice(None), frames=slice(None)):
    positions = motion.positions.copy()
    positions[frames, joints] = np.nan
    return replace(motion, positions=positions)


def on_treadmill(motion):
    return replace(
        motion, positions=motion.positions - motion.positions[:, :1] * np.array([1, 0, 1], np.float32)
    )


def legs_alone(motion):
    return without(motion, slice(1, 9))

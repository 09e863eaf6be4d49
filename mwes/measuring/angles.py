"""Joint angles in degrees, from joint centres. docs/measuring.md defines each."""

import numpy as np

from mwes.body.geometry import (
    ANKLES,
    ELBOWS,
    HIPS,
    KNEES,
    NECK,
    PELVIS,
    SHOULDERS,
    WRISTS,
    Reals,
    cross,
    length,
)
from mwes.body.measures import facing, unit
from mwes.body.resampling import resample
from mwes.formats.capture import median, sample
from mwes.motion import JOINTS, PARENTS, Floats, Motion

SIDES = ("left", "right")
PAIRED = (
    "hip_flexion", "hip_abduction", "knee_flexion", "ankle_dorsiflexion",
    "shoulder_flexion", "shoulder_abduction", "elbow_flexion",
)  # fmt: skip
ANGLES = (
    *(f"{side}_{angle}" for angle in PAIRED for side in SIDES),
    "trunk_flexion", "trunk_lateral_flexion", "trunk_rotation", "pelvis_obliquity",
)  # fmt: skip
_LEFT, _UP = np.eye(3, dtype=np.float32)[:2]
_OUTWARD = np.array([1, -1], np.float32)
_FRONT_VIEW = 0.4  # The shoulders of an image pose are further apart than this, in trunk lengths.
_SEEN_FROM_THE_SIDE = np.array(["flexion" in name and "lateral" not in name for name in ANGLES])
_SEEN_FROM_THE_FRONT = np.array(
    [any(word in name for word in ("abduction", "lateral", "obliquity", "knee", "elbow")) for name in ANGLES]
)


def smoothed(points: Floats, fps: float, seconds: float) -> Floats:
    """(frames, points, coordinates) under a triangle that reaches `seconds` each way. NaN stays."""
    return resample(Motion(points, fps=fps), fps, max(1.0, seconds * fps))


def body_size(poses: Floats) -> float:
    """About 1 m for an adult, from the bones that are there. NaN if none is."""
    poses = sample(poses)
    spans = median(length(poses[:, 1:] - poses[:, PARENTS[1:]]))
    return 3.5 * float(spans[spans > 0].mean()) if (spans > 0).any() else np.nan


def across(poses: Floats, joints: slice) -> Floats:
    """(frames, coordinates): from the right of two joints to the left."""
    return poses[:, joints.start] - poses[:, joints.start + joints.step]


def middle(poses: Floats, joints: slice) -> Floats:
    return poses[:, joints.start] - across(poses, joints) / np.float32(2)


def heels(motion: Motion) -> Floats | None:
    """(frames, 2, coordinates), if both are tracked about as well as the ankles, and stay near them."""
    if motion.feet is None or len(motion.feet) != len(motion.positions):
        return None
    found, ankles = motion.feet[:, ::2], motion.positions[:, ANKLES]
    near = length(found - ankles) < 0.2 * body_size(motion.positions)
    return found if (near.sum(axis=0) > 0.9 * np.isfinite(ankles[..., 0]).sum(axis=0)).all() else None


def joint_angles(motion: Motion) -> Floats:
    """(frames, len(ANGLES)). An angle is NaN where its joints are absent, or a camera cannot see it."""
    poses = motion.positions
    feet = np.full_like(poses[:, :4], np.nan) if motion.feet is None or heels(motion) is None else motion.feet
    if poses.shape[2] == 3:
        shoulders = across(poses, SHOULDERS)
        return _angles(poses, feet, _either(across(poses, HIPS), shoulders), shoulders)
    points = np.concatenate([poses, feet], axis=1)
    x, y, flat = points[..., 0], points[..., 1], 0 * points[..., 0]
    if is_front_view(poses):
        apart = np.nan_to_num(across(x, HIPS)) + np.nan_to_num(across(x, SHOULDERS))
        points = np.stack([x * np.copysign(1, apart)[:, None], y, flat], axis=2)
        shoulders = across(points, SHOULDERS)
        hips, seen = _either(across(points, HIPS), shoulders), _SEEN_FROM_THE_FRONT
    else:
        points = np.stack([flat, y, x * _heading(motion)[:, None]], axis=2)
        hips = shoulders = np.tile(_LEFT, (len(poses), 1))
        seen = _SEEN_FROM_THE_SIDE
    angles = _angles(points[:, : len(JOINTS)], points[:, len(JOINTS) :], hips, shoulders)
    return np.where(seen, angles, np.float32(np.nan))


def direction_of(flexion: Floats, abduction: Floats) -> Floats:
    """(..., 3): where a thigh or an upper arm with these angles points: ahead, outward and down."""
    elevation, plane = np.radians(np.hypot(flexion, abduction)), np.arctan2(abduction, flexion)
    return np.stack(
        [np.sin(elevation) * np.cos(plane), np.sin(elevation) * np.sin(plane), np.cos(elevation)], -1
    )


def _angles(poses: Floats, feet: Floats, hips: Floats, shoulders: Floats) -> Floats:
    """Of 3D poses. `hips` and `shoulders` are (frames, 3), from the right one to the left."""
    top, bottom = (
        _either(middle(poses, SHOULDERS), poses[:, NECK]),
        _either(middle(poses, HIPS), poses[:, PELVIS]),
    )
    trunk = unit(top - bottom)
    pelvis, chest = facing(np.stack([hips, _either(shoulders, hips)]), _either(trunk, _UP))
    thighs, shanks = poses[:, KNEES] - poses[:, HIPS], poses[:, ANKLES] - poses[:, KNEES]
    arms, forearms = poses[:, ELBOWS] - poses[:, SHOULDERS], poses[:, WRISTS] - poses[:, ELBOWS]
    # Near straight, only the bend about the hips' axis counts: it may be negative, and knock knees add none.
    knees = _between(thighs, shanks)
    about_axis = np.arctan2((cross(thighs, shanks) * unit(hips)[:, None]).sum(2), (thighs * shanks).sum(2))
    knees += (about_axis - knees) * np.clip(2 - knees / np.radians(15), 0, 1)
    ankles = _between(shanks, feet[:, 1::2] - feet[:, ::2]) - np.pi / 2
    leaning, turned = (trunk[:, None] @ facing(hips))[:, 0], (shoulders[:, None] @ pelvis)[:, 0]
    central = [
        np.arctan2(leaning[:, 2], leaning[:, 1]),
        np.arcsin(np.clip(-leaning[:, 0], -1, 1)),
        np.arctan2(turned[:, 2], turned[:, 0]),
        np.arcsin(np.clip(unit(across(poses, HIPS))[:, 1], -1, 1)),
    ]
    paired = [*_swing(thighs @ pelvis), knees, ankles, *_swing(arms @ chest), _between(arms, forearms)]
    return np.degrees(np.column_stack([*paired, *central])).astype(np.float32)


def _swing(limbs: Floats) -> tuple[Floats, Floats]:
    """A limb's elevation from hanging, shared between flexion and abduction by the plane that it lies in.

    Angles projected on planes would be undefined for a level limb. These are so only for one straight up.
    """
    outward, ahead = limbs[..., 0] * _OUTWARD, limbs[..., 2]
    level = np.hypot(outward, ahead) + np.float32(1e-9)
    elevation = np.arctan2(level, -limbs[..., 1])
    return elevation * ahead / level, elevation * outward / level


def _between(first: Floats, second: Floats) -> Floats:
    return np.arctan2(length(cross(first, second)), (first * second).sum(axis=-1))


def _either(first: Reals, second: Reals) -> Floats:
    return np.where(np.isnan(first), second, first)


def is_front_view(poses: Floats) -> bool:
    """Image poses from the front or the back. Without shoulders, the hips' distance tells."""
    if poses.shape[2] == 3:
        return False
    poses = sample(poses)
    trunk, thigh = middle(poses, SHOULDERS) - middle(poses, HIPS), middle(poses, KNEES) - middle(poses, HIPS)
    shoulders, hips = length(across(poses, SHOULDERS)), length(across(poses, HIPS))
    return bool(median(_either(shoulders / length(trunk), 1.5 * hips / length(thigh))) > _FRONT_VIEW)


def _heading(motion: Motion) -> Floats:
    """(frames,): 1 where a side view faces right, else -1. Knees bend backward, and elbows forward."""
    limbs = motion.positions[:, SHOULDERS.start :].reshape(-1, 4, 3, 2)  # arms, then legs
    upper, lower = unit(limbs[:, :, 1] - limbs[:, :, 0]), unit(limbs[:, :, 2] - limbs[:, :, 1])
    bends = np.nan_to_num(upper[..., 0] * lower[..., 1] - upper[..., 1] * lower[..., 0])
    votes = bends @ np.array([0.3, 0.3, -1, -1], np.float32)
    return np.copysign(1, smoothed(votes[:, None, None], motion.fps, 1.0)[:, 0, 0] + votes.mean() / 2)

"""Poses without what should not matter: where a person stands, which way they face, and their build."""

import math
from typing import NamedTuple

import numpy as np

from mwes._simd.compiling import kernel
from mwes.body.parts import parts_holding
from mwes.body.resampling import resample
from mwes.motion import JOINTS, PARENTS, Floats, Motion

FPS = 15.0
BLUR = 1.25  # A camera's jitter would otherwise pass for effort.

# Rigs disagree on where the pelvis, neck and collar are, but not on shoulders and hips. So the bone that
# ends at each joint points from the middle of two joints to the middle of two others.
_SHOULDERS, _HIPS = ("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")
_LEFT, _RIGHT, _UP, _DOWN = (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)
_BONES = {  # joint: from, to, metres on the standard body, direction at rest
    "neck": (_HIPS, _SHOULDERS, 0.50, _UP),
    "head": (_SHOULDERS, ("head",), 0.20, _UP),
    **{
        f"{side}_{joint}": ((f"{other if across else side}_{start}",), (f"{side}_{joint}",), metres, rest)
        for side, other, outward in (("left", "right", _LEFT), ("right", "left", _RIGHT))
        for joint, start, across, metres, rest in (
            ("shoulder", "shoulder", True, 0.18, outward),
            ("elbow", "shoulder", False, 0.29, _DOWN),
            ("wrist", "elbow", False, 0.26, _DOWN),
            ("hip", "hip", True, 0.10, outward),
            ("knee", "hip", False, 0.43, _DOWN),
            ("ankle", "knee", False, 0.42, _DOWN),
        )
    },
}
_ORDERED = [_BONES[joint] for joint in JOINTS[1:]]
_ENDS = np.array([[JOINTS.index(j) for j in (a[0], a[-1], b[0], b[-1])] for a, b, _, _ in _ORDERED])
BONE_LENGTHS = np.array([bone[2] for bone in _ORDERED], np.float32)
# A bone across the body is measured whole, and half of it is drawn on each side.
_MEASURED = BONE_LENGTHS * np.array([2 if bone[3] in (_LEFT, _RIGHT) else 1 for bone in _ORDERED], np.float32)
_REST = np.array([bone[3] for bone in _ORDERED], np.float32)
_PARENTS = np.array(PARENTS)
_ACROSS = (JOINTS.index("left_shoulder") - 1, JOINTS.index("left_hip") - 1)
_FACING_REACH = 7  # frames each way over which the facing is averaged
_FEWEST_BONES = 3  # of a frame that counts as tracked
_SHORTEST_IN_IMAGE = 0.02  # metres on the standard body


class Normalised(NamedTuple):
    """At FPS, on the standard body: left is +X, up +Y, forward +Z. No value is NaN."""

    positions: Floats  # (frames, joints, 3) metres
    travel: Floats  # (frames, 4): the pelvis's velocity in metres a second, and turning in radians a second
    tracked: Floats  # (frames,): 1, or 0 where the last known pose is held
    parts: int  # the body parts that were seen. The others stand at rest, and mean nothing.


def normalised(motion: Motion, by_first_pose: bool = False) -> Normalised:
    """Of a body in 3D. Each pose is centred and turned on its own, or all of them `by_first_pose`."""
    world, bones, tracked, scale, parts = _bones_of(resample(motion, FPS, BLUR))
    result = Normalised(np.zeros_like(world), np.zeros((len(world), 4), np.float32), tracked, parts)
    angles = np.zeros(len(world), np.float32)
    _facing(bones, angles, result.travel)
    if by_first_pose:
        angles[:] = angles[0]
    _rebuild(world, bones, angles, scale, result.positions, result.travel)
    if by_first_pose:
        result.positions[:] += np.cumsum(result.travel[:, None, :3], axis=0) / FPS
    return result


def directions(motion: Motion, fps: float) -> Floats:
    """(frames, bones, 3) at `fps`: the unit direction of the bone that ends in each joint but the pelvis.

    They are not turned to face forward, and are NaN where unknown. Image poses have Z = 0, and in them a bone
    that points at the camera is unknown: what is left of it is noise.
    """
    world, bones, _, scale, _ = _bones_of(resample(motion, fps))
    if motion.positions.shape[2] == 2:
        a, b, c, d = (world[:, joints] for joints in _ENDS.T)
        bones[scale * np.linalg.norm(c + d - a - b, axis=2) / 2 < _SHORTEST_IN_IMAGE] = np.nan
    return bones


def _bones_of(poses: Floats) -> tuple[Floats, Floats, Floats, float, int]:
    """The poses in 3D, and what `_directions` tells of them: bones, tracked frames, scale and parts."""
    frames, joints, coordinates = poses.shape
    world = np.zeros((frames, joints, 3), np.float32)
    world[..., :coordinates] = poses
    bones, tracked = np.empty((frames, joints - 1, 3), np.float32), np.empty(frames, np.float32)
    scale, seen = _directions(world, bones, tracked)
    return world, bones, tracked, scale, parts_holding(seen)


@kernel
def _directions(world: Floats, bones: Floats, tracked: Floats) -> tuple[float, int]:
    """Fill `bones` with unit directions, NaN where unknown.

    Returns standard metres per unit of `world`, and a bit for each bone that half the tracked frames have.
    """
    measured = standard = 0.0
    for frame in range(len(world)):
        known = 0
        for bone in range(len(_ENDS)):
            a, b, c, d = _ENDS[bone, 0], _ENDS[bone, 1], _ENDS[bone, 2], _ENDS[bone, 3]
            squared = np.float32(0.0)
            for axis in range(3):
                start, end = world[frame, a, axis] + world[frame, b, axis], world[frame, c, axis]
                bones[frame, bone, axis] = (end + world[frame, d, axis] - start) * np.float32(0.5)
                squared += bones[frame, bone, axis] * bones[frame, bone, axis]
            length = math.sqrt(squared)
            if 0 < length < np.inf:
                known, measured, standard = known + 1, measured + length, standard + _MEASURED[bone]
            else:
                length = np.nan
            for axis in range(3):
                bones[frame, bone, axis] /= length
        tracked[frame] = known >= _FEWEST_BONES
    scale = standard / measured if measured > 0 else 1.0
    seen = 0
    for bone in range(len(_ENDS)):
        balance = 0.0
        for frame in range(len(world)):
            balance += -tracked[frame] if math.isnan(bones[frame, bone, 0]) else tracked[frame]
        seen |= (balance >= 0) << bone
    return scale, seen


@kernel
def _facing(bones: Floats, angles: Floats, travel: Floats) -> None:
    """The angle about Y of the line from right to left through shoulders and hips, and how fast it turns."""
    frames = len(bones)
    angle, first = 0.0, frames
    for frame in range(frames):
        x = z = 0.0
        for near in range(max(0, frame - _FACING_REACH), min(frames, frame + _FACING_REACH + 1)):
            for bone in _ACROSS:
                if not math.isnan(bones[near, bone, 0]):
                    weight = _MEASURED[bone] * (_FACING_REACH + 1 - abs(near - frame))
                    x, z = x + weight * bones[near, bone, 0], z + weight * bones[near, bone, 2]
        if x != 0 or z != 0:
            turned = math.atan2(z, x) - angle
            angle += turned
            if frame > first:
                travel[frame, 3] = (turned - 2 * math.pi * np.rint(turned / (2 * math.pi))) * FPS
            first = min(first, frame)
        angles[frame] = angle


@kernel
def _rebuild(
    world: Floats, bones: Floats, angles: Floats, scale: float, positions: Floats, travel: Floats
) -> None:
    """Turn the bones to face forward and hang them together. An unknown bone stays as it was last seen."""
    frames, (left, right) = len(world), (_ENDS[0, 0], _ENDS[0, 1])
    for frame in range(frames):
        cos, sin = math.cos(angles[frame]), math.sin(angles[frame])
        for bone in range(len(_ENDS)):
            x, z = bones[frame, bone, 0], bones[frame, bone, 2]
            bones[frame, bone, 0], bones[frame, bone, 2] = x * cos + z * sin, z * cos - x * sin
        before, after = max(0, frame - 1), min(frames - 1, frame + 1)
        for axis in range(3):
            moved = world[after, left, axis] - world[before, left, axis]
            moved += world[after, right, axis] - world[before, right, axis]
            travel[frame, axis] = (
                moved * scale * FPS / (2 * max(1, after - before)) if abs(moved) < np.inf else 0
            )
        x, z = travel[frame, 0], travel[frame, 2]
        travel[frame, 0], travel[frame, 2] = x * cos + z * sin, z * cos - x * sin
    for bone in range(len(_ENDS)):
        seen = 0
        while seen < frames and math.isnan(bones[seen, bone, 0]):
            seen += 1
        for frame in range(frames):
            if not math.isnan(bones[frame, bone, 0]):
                seen = frame
            for axis in range(3):
                direction = bones[seen, bone, axis] if seen < frames else _REST[bone, axis]
                start = positions[frame, _PARENTS[bone + 1], axis]
                positions[frame, bone + 1, axis] = start + direction * BONE_LENGTHS[bone]

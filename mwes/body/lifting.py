"""Lifting"""

import math

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes.motion import JOINTS, Floats

FPS = 15.0
CONTEXT = np.array([-13, -8, -4, -2, -1, 0, 1, 2, 4, 8, 13])  # the frames that the network sees
REACH = 2  # It answers for so many frames each way.

# It sees the head, the left side and the right side. Trackers disagree on the neck and the pelvis.
_SIDE = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
SEEN = np.array([JOINTS.index(name) for name in ("head", *(f"{s}_{j}" for s in ("left", "right") for j in _SIDE))])
_STEADINESS = np.array([0.1, *(1.0, 0.05, 0.02, 1.0, 0.05, 0.02) * 2], np.float32)
_LINKS = np.array([(1, 2), (2, 3), (1, 4), (4, 5), (5, 6), (7, 8), (8, 9), (7, 10), (10, 11), (11, 12), (1, 7)])
_LINK_METRES = np.array([*(0.29, 0.26, 0.5, 0.43, 0.42) * 2, 0.36], np.float32)
_FRAME_INPUTS = 3 * len(_SIDE) + 3
INPUTS = len(CONTEXT) * _FRAME_INPUTS

# For each frame it gives 14 vectors. The first 12 are the directions of these bones, by the joints that they
# end in, on a body that faces +Z. Then come the pelvis's velocity, and where the body's left lies in the scene.
BONES = (
    "neck", "head", "left_shoulder", "left_hip",
    "left_elbow", "left_wrist", "right_elbow", "right_wrist",
    "left_knee", "left_ankle", "right_knee", "right_ankle",
)  # fmt: skip
VELOCITY, HEADING = len(BONES), len(BONES) + 1
ANSWER = (2 * REACH + 1, len(BONES) + 2, 3)
# In a mirror, each vector becomes its partner times these signs. One that points leftward keeps its X.
PARTNERS = np.array([0, 1, 2, 3, 6, 7, 4, 5, 10, 11, 8, 9, VELOCITY, HEADING])
SIGNS = np.array([(1, -1, -1) if at in (2, 3, HEADING) else (-1, 1, 1) for at in range(14)], np.float32)


@kernel
def fill_windows(points: Floats, middles: NDArray[np.int64], inputs: Floats) -> None:
    """The network's `inputs`, (2, middles, INPUTS), around those frames of `points`, (frames, SEEN, 2).

    The first half is what a mirror leaves as it is, and the second is what changes sign. Each frame is moved
    so that its trunk lies on the middle frame's, and that shift is an input too.
    """
    pose = np.empty((len(SEEN), 3), np.float32)  # x, y and whether it was seen
    for row in range(len(middles)):
        middle = middles[row]
        measured = standard = centre_x = centre_y = total = 0.0
        for offset in CONTEXT:
            frame = middle + offset
            if 0 <= frame < len(points):
                for link in range(len(_LINKS)):
                    x = points[frame, _LINKS[link, 0], 0] - points[frame, _LINKS[link, 1], 0]
                    y = points[frame, _LINKS[link, 0], 1] - points[frame, _LINKS[link, 1], 1]
                    length = math.sqrt(x * x + y * y)
                    if length < np.inf:
                        measured, standard = measured + length, standard + _LINK_METRES[link]
        scale = 2 * standard / measured if measured > 0 else 0.0
        for joint in range(len(SEEN)):
            if not math.isnan(points[middle, joint, 0]):
                centre_x += _STEADINESS[joint] * points[middle, joint, 0]
                centre_y += _STEADINESS[joint] * points[middle, joint, 1]
                total += _STEADINESS[joint]
        for step in range(len(CONTEXT)):
            frame, at = middle + CONTEXT[step], step * _FRAME_INPUTS
            shift_x = shift_y = shared = 0.0
            for joint in range(len(SEEN) if 0 <= frame < len(points) else 0):
                if not math.isnan(points[frame, joint, 0] - points[middle, joint, 0]):
                    shift_x += _STEADINESS[joint] * (points[frame, joint, 0] - points[middle, joint, 0])
                    shift_y += _STEADINESS[joint] * (points[frame, joint, 1] - points[middle, joint, 1])
                    shared += _STEADINESS[joint]
            if shared:
                shift_x, shift_y = shift_x / shared, shift_y / shared
            for joint in range(len(SEEN)):
                pose[joint, 0] = pose[joint, 1] = pose[joint, 2] = 0.0
                if shared and not math.isnan(points[frame, joint, 0]):
                    x = (points[frame, joint, 0] - shift_x - centre_x / total) * scale
                    y = (points[frame, joint, 1] - shift_y - centre_y / total) * scale
                    pose[joint, 0], pose[joint, 1] = min(max(x, -5.0), 5.0), min(max(y, -5.0), 5.0)
                    pose[joint, 2] = 0.5
            for left in range(1, 1 + len(_SIDE)):
                for axis in range(3):
                    other = pose[left + len(_SIDE), axis] * (1 if axis else -1)
                    inputs[0, row, at], inputs[1, row, at] = pose[left, axis] + other, pose[left, axis] - other
                    at += 1
            inputs[0, row, at], inputs[1, row, at] = pose[0, 1], pose[0, 0]
            inputs[0, row, at + 1], inputs[1, row, at + 1] = pose[0, 2], 0.0
            inputs[0, row, at + 2] = math.asinh(shift_y * scale)
            inputs[1, row, at + 2] = math.asinh(shift_x * scale)

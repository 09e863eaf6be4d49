"""The tutorial's picture of a motion: a row a joint, time from left to right, and position as colour."""

import numpy as np

from mwes.motion import JOINTS, Floats

# From top to bottom. Neighbouring rows are mostly neighbouring joints, so that a limb forms one band.
ROWS = (
    "right_ankle", "right_knee", "right_hip", "right_wrist", "right_elbow", "right_shoulder",
    "head", "neck", "pelvis",
    "left_shoulder", "left_elbow", "left_wrist", "left_hip", "left_knee", "left_ankle",
)  # fmt: skip
_ORDER = [JOINTS.index(joint) for joint in ROWS]
_HALF_CUBE = 1.0  # Body sizes from the pelvis's mean place to each face of the colour cube.
_ROAMING = 0.4  # The pelvis's travel is squeezed into this reach, so that a walker stays inside the cube.


def pictures(poses: Floats) -> Floats:
    """(clips, joints, frames, 3) in 0..1, from standardised poses (clips, frames, joints, 3 or 2).

    Red grows to the body's left, green upward and blue ahead. Image poses have no depth: blue is a half.
    """
    pelvis = poses[:, :, :1]
    poses = poses - pelvis + _ROAMING * np.tanh(pelvis / _ROAMING)
    offsets = np.pad(poses[:, :, _ORDER], [(0, 0), (0, 0), (0, 0), (0, 3 - poses.shape[3])])
    return np.clip(0.5 + offsets.swapaxes(1, 2) / (2 * _HALF_CUBE), 0, 1)

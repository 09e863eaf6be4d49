"""Joint positions of a rig that is posed by matrices or quaternions. It needs no compiler to load."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats


class Transform(NamedTuple):
    """Each part is either constant or has a first axis of frames."""

    translation: NDArray[np.floating]  # (3,)
    linear: NDArray[np.floating]  # (3, 3): rotation and scale


def compose(parents: Sequence[int], transforms: Iterable[Transform], frames: int) -> Floats:
    """Positions (frames, joints, 3) of a rig whose joints each have a transform from their parent's frame."""
    positions = np.empty((frames, len(parents), 3), np.float32)
    last_child = {parent: joint for joint, parent in enumerate(parents)}
    linear = {-1: np.eye(3)}  # Only those of joints with children still to come are kept.
    for joint, (parent, own) in enumerate(zip(parents, transforms, strict=True)):
        step = (linear[parent] @ own.translation[..., None])[..., 0]
        positions[:, joint] = step + positions[:, parent] if parent >= 0 else step
        if joint in last_child:
            linear[joint] = linear[parent] @ own.linear
        if last_child[parent] == joint:
            del linear[parent]
    return positions


def rotations(quaternions: NDArray[np.floating]) -> NDArray[np.floating]:
    """(..., 4) as x, y, z, w, of any length, to matrices (..., 3, 3).

    Importing scipy's `Rotation` takes longer than reading most files.
    """
    x, y, z, w = np.moveaxis(quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True), -1, 0)
    halves = [
        0.5 - y * y - z * z, x * y - z * w, x * z + y * w,
        x * y + z * w, 0.5 - x * x - z * z, y * z - x * w,
        x * z - y * w, y * z + x * w, 0.5 - x * x - y * y,
    ]  # fmt: skip
    return 2 * np.stack(halves, axis=-1).reshape(*quaternions.shape[:-1], 3, 3)

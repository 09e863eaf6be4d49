"""Joint positions of a rig that is posed by angles, as in BVH and AMC."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes.motion import Floats

MOVE, TURN = 0, 3  # plus the axis: 0, 1 or 2
_FRAMES_AT_ONCE = 128


# A move along, or a turn in radians about, one of a joint's current axes: the action, an amount,
# and the column of the frame's row that the amount multiplies, or -1 for none.
Operation = tuple[int, float, int]


class Chain:
    """A rig whose joints each start from their parent's frame and move and turn. Parents come first."""

    def __init__(self, parents: Sequence[int], operations: Sequence[Sequence[Operation]]) -> None:
        flat = [(joint, *step) for joint, own in enumerate(operations) for step in own if step[1]]
        table = np.array(flat, np.float64).reshape(-1, 4)
        self._parents = np.array(parents, np.int64)
        self._operations = table[:, [0, 1, 3]].astype(np.int64, order="C")
        self._amounts = table[:, 2:3].copy()

    def pose(self, rows: NDArray[np.float64]) -> Floats:
        """Channel values (frames, columns) to positions (frames, joints, 3)."""
        positions = np.empty((len(rows), len(self._parents), 3), np.float32)
        varying = self._operations[:, 2] >= 0
        for start in range(0, len(rows), _FRAMES_AT_ONCE):
            block = rows[start : start + _FRAMES_AT_ONCE]
            amounts = np.empty((len(self._operations), len(block)), np.float32)
            amounts[:] = self._amounts
            amounts[varying] *= block.T[self._operations[varying, 2]]
            out = positions[start : start + len(block)]
            _pose(self._parents, self._operations, amounts, np.cos(amounts), np.sin(amounts), out)
        return positions


@kernel
def _pose(
    parents: NDArray[np.int64],
    operations: NDArray[np.int64],
    amounts: Floats,
    cosines: Floats,
    sines: Floats,
    positions: Floats,
) -> None:
    """Frames are innermost, so that each loop runs on vector instructions."""
    frames = len(positions)
    world = np.empty((len(parents), 4, 3, frames), np.float32)  # three axes, then the origin
    step = 0
    for joint in range(len(parents)):
        own, parent = world[joint], parents[joint]
        for axis in range(4):
            for row in range(3):
                for frame in range(frames):
                    own[axis, row, frame] = world[parent, axis, row, frame] if parent >= 0 else axis == row
        while step < len(operations) and operations[step, 0] == joint:
            action = operations[step, 1]
            for row in range(3):
                if action < TURN:
                    for frame in range(frames):
                        own[3, row, frame] += own[action, row, frame] * amounts[step, frame]
                else:
                    first, second = own[(action + 1) % 3, row], own[(action + 2) % 3, row]
                    for frame in range(frames):
                        a, b = first[frame], second[frame]
                        first[frame] = cosines[step, frame] * a + sines[step, frame] * b
                        second[frame] = cosines[step, frame] * b - sines[step, frame] * a
            step += 1
        for row in range(3):
            for frame in range(frames):
                positions[frame, joint, row] = own[3, row, frame]

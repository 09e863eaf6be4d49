"""Dynamic time warping, as the paper uses it: on poses, and on words that match or do not."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes.motion import Floats, Words

_ROWS = 256  # of costs at a time, so that memory does not follow the product of the lengths


def warp_words(first: Words, second: Words, agreeing: int) -> float:
    """(segments, overlays) each. Two words cost 0 if `agreeing` overlays are equal, else 1."""
    return _warp(first, len(second), lambda rows: mismatches(rows, second, agreeing))


def warp_poses(first: Floats, second: Floats) -> float:
    """(frames, joints, 3) each. Two poses cost the sum of their joints' distances."""
    across = np.ascontiguousarray(second.transpose(1, 2, 0))
    return _warp(first, len(second), lambda rows: _pose_distances(np.ascontiguousarray(rows), across))


def mismatches(first: Words, second: Words, agreeing: int) -> Floats:
    """(len(first), len(second)): 1 where fewer than `agreeing` overlays are equal, else 0."""
    return _mismatches(np.array(first, order="C"), np.array(second.T, order="C"), agreeing)


def _warp(first: NDArray[Any], columns: int, costs: Callable[[NDArray[Any]], Floats]) -> float:
    line = np.full(columns + 1, np.inf, np.float32)
    line[0] = 0
    for start in range(0, len(first), _ROWS):
        _advance(costs(first[start : start + _ROWS]), line)
    return float(line[-1])


@kernel
def _advance(costs: Floats, line: Floats) -> None:
    """Carry `line`, (columns + 1,), the cheapest paths to each column, through the rows of `costs`."""
    for i in range(len(costs)):
        diagonal, left = line[0], np.float32(np.inf)
        line[0] = left
        for j in range(costs.shape[1]):
            above = line[j + 1]
            left = costs[i, j] + min(left, min(diagonal, above))
            line[j + 1], diagonal = left, above


@kernel
def _mismatches(first: Words, across: Words, agreeing: int) -> Floats:
    costs = np.empty((len(first), across.shape[1]), np.float32)
    for i in range(len(first)):
        for j in range(across.shape[1]):
            costs[i, j] = 0.0
        for overlay in range(len(across)):
            word = first[i, overlay]
            for j in range(across.shape[1]):
                costs[i, j] += np.float32(across[overlay, j] == word)
        for j in range(across.shape[1]):
            costs[i, j] = np.float32(costs[i, j] < np.float32(agreeing))
    return costs


@kernel
def _pose_distances(first: Floats, across: Floats) -> Floats:
    costs = np.empty((len(first), across.shape[2]), np.float32)
    for i in range(len(first)):
        for j in range(across.shape[2]):
            costs[i, j] = 0.0
        for joint in range(len(across)):
            x, y, z = first[i, joint, 0], first[i, joint, 1], first[i, joint, 2]
            for j in range(across.shape[2]):
                dx, dy, dz = across[joint, 0, j] - x, across[joint, 1, j] - y, across[joint, 2, j] - z
                costs[i, j] += math.sqrt(dx * dx + dy * dy + dz * dz)
    return costs

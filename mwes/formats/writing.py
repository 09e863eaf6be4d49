"""Motions to files: the plain .npz exchange format, and BVH for animation tools."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes.errors import UsageError
from mwes.motion import JOINTS, PARENTS, Floats, Motion

Doubles = NDArray[np.float64]
_TO_CENTIMETRES = 100
# Where each joint lies from its parent in the rest pose: a T, facing +Z.
_UP, _LEFT = np.array([0.0, 1.0, 0.0]), np.array([1.0, 0.0, 0.0])
_REST = (_UP, _UP, _UP, *[_LEFT] * 3, *[-_LEFT] * 3, _LEFT, -_UP, -_UP, -_LEFT, -_UP, -_UP)


def write(motion: Motion, path: str | os.PathLike[str]) -> None:
    """Write a motion on the common body; the suffix chooses the format."""
    path = Path(path)
    if path.suffix.lower() == ".npz":
        feet: dict[str, Any] = {} if motion.feet is None else {"feet": motion.feet}
        with path.open("wb") as file:
            np.savez_compressed(
                file, positions=motion.positions, joints=np.array(motion.joints), fps=motion.fps, **feet
            )
    elif path.suffix.lower() == ".bvh":
        if motion.joints != JOINTS or motion.positions.shape[2] != 3:
            raise UsageError("BVH holds only 3D motion on the common body; write .npz instead")
        path.write_text(
            _as_bvh(_without_gaps(motion.positions) * _TO_CENTIMETRES, motion.fps), encoding="utf-8"
        )
    else:
        raise UsageError(f"{path}: a motion is written as .npz or .bvh")


def bvh_text(
    names: Sequence[str], parents: Sequence[int], offsets: Doubles, rows: Doubles, fps: float, moving: int = 1
) -> str:
    """Joints come depth first. Each has Z, X and Y rotations; the first `moving` have positions before."""
    lines, open_joints = ["HIERARCHY"], [-1]
    for joint, parent in enumerate([*parents, -1]):
        while open_joints[-1] != parent:
            indent = "  " * (len(open_joints) - 2)
            if open_joints.pop() not in parents:
                tip = "{:.4f} {:.4f} {:.4f}".format(*offsets[joint - 1] * 0.3)
                lines += [f"{indent}  {line}" for line in ("End Site", "{", f"  OFFSET {tip}", "}")]
            lines.append(indent + "}")
        if joint < len(parents):
            channels = "6 Xposition Yposition Zposition" if joint < moving else "3"
            own = (
                f"{'JOINT' if joint else 'ROOT'} {names[joint]}",
                "{",
                "  OFFSET {:.4f} {:.4f} {:.4f}".format(*offsets[joint]),
                f"  CHANNELS {channels} Zrotation Xrotation Yrotation",
            )
            lines += ["  " * (len(open_joints) - 1) + line for line in own]
            open_joints.append(joint)
    text = io.StringIO()
    text.write("\n".join([*lines, "MOTION", f"Frames: {len(rows)}", f"Frame Time: {1 / fps:.8f}", ""]))
    np.savetxt(text, rows, fmt="%.3f")
    return text.getvalue()


def _without_gaps(positions: Floats) -> Doubles:
    """BVH has no gaps: one is crossed in a straight line, and an absent joint sits on its parent."""
    filled, frames = positions.astype(np.float64), np.arange(len(positions))
    for joint, parent in enumerate(PARENTS):
        present = np.isfinite(filled[:, joint]).all(axis=1)
        if present.any():
            for axis in range(3):
                filled[:, joint, axis] = np.interp(frames, frames[present], filled[present, joint, axis])
        else:
            filled[:, joint] = filled[:, parent] if joint else 0
    return filled


def _as_bvh(positions: Doubles, fps: float) -> str:
    """Each joint turns to aim at its child. Position channels keep what turning a fixed bone cannot."""
    world: list[Doubles] = []
    rows, offsets = [], np.zeros((len(JOINTS), 3))
    for joint, parent in enumerate(PARENTS):
        above = world[parent] if joint else np.broadcast_to(np.eye(3), (len(positions), 3, 3))
        children = [child for child, its in enumerate(PARENTS) if its == joint]
        reaches = [
            np.einsum("fij,fi->fj", above, positions[:, child] - positions[:, joint]) for child in children
        ]
        if len(children) == 3:  # the pelvis and the neck: upward, then left and right
            turn = _frame(reaches[0], reaches[1] - reaches[2])
        else:
            turn = (
                _swing(_REST[children[0]], reaches[0])
                if children
                else np.broadcast_to(np.eye(3), above.shape)
            )
        world.append(above @ turn)
        move = np.einsum("fij,fi->fj", above, positions[:, joint] - (positions[:, parent] if joint else 0))
        offsets[joint] = np.median(move, axis=0) if joint else 0
        rows += [move, zxy_degrees(turn)]
    return bvh_text(JOINTS, PARENTS, offsets, np.hstack(rows), fps, moving=len(JOINTS))


def _unit(vectors: Doubles, otherwise: Doubles) -> Doubles:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-9, vectors / np.maximum(lengths, 1e-9), otherwise)


def _frame(upward: Doubles, leftward: Doubles) -> Doubles:
    """Rotations (frames, 3, 3) that take Y to `upward`, and X as near to `leftward` as they can."""
    tilt = _swing(_UP, upward)
    up = tilt[:, :, 1]
    forward = _unit(np.cross(leftward, up), tilt[:, :, 2])
    return np.stack([np.cross(up, forward), up, forward], axis=2)


def _swing(rest: Doubles, aims: Doubles) -> Doubles:
    """The shortest rotations (frames, 3, 3) from the X or Y axis `rest` to each aim, as two reflections."""
    halfway = _unit(_unit(aims, rest) + rest, np.array([0.0, 0.0, 1.0]))
    return (np.eye(3) - 2 * halfway[:, :, None] * halfway[:, None]) @ (np.eye(3) - 2 * np.outer(rest, rest))


def zxy_degrees(turns: Doubles) -> Doubles:
    """Angles (frames, 3) with turn = Rz Rx Ry."""
    from scipy.spatial.transform import Rotation  # slow to import

    with warnings.catch_warnings(action="ignore"):  # In gimbal lock, any of the equal answers will do.
        return Rotation.from_matrix(turns.copy()).as_euler("ZXY", degrees=True)

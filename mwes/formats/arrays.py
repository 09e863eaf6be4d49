"""NumPy files: the .npz exchange format, bare arrays of joints, and motion for the SMPL body.

Nothing is unpickled.
"""

import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats.capture import MAX_POINTS, Capture, NoMotionError, check_bytes, check_size, confident
from mwes.formats.layouts import from_array, from_rows, groupings, layouts_with
from mwes.formats.transforms import Transform, compose, rotations
from mwes.motion import Floats

# What the members of an archive are called, likeliest first.
_POSITIONS = (
    "positions", "joint_positions", "body_positions", "global_positions", "positions_3d", "joints3d",
    "joints_3d", "keypoints3d", "keypoints_3d", "keypoints", "keypoint", "landmarks", "reconstruction",
    "joints",
)  # fmt: skip
_NAMES = ("joints", "joint_names", "names", "body_names", "keypoint_names", "markers", "labels")
_RATES = ("fps", "mocap_framerate", "mocap_frame_rate", "frame_rate", "framerate", "rate")
_SCORES = ("scores", "confidence", "keypoint_scores", "keypoint_score", "visibility")
_TURNS = ("poses", "smpl_poses", "fullpose", "pose")
_TURNS_APART = (("root_orient", "pose_body"), ("global_orient", "body_pose"))
_TRAVEL = ("trans", "transl", "translation")
_SMPL_WIDTHS = (66, 72, 156, 165)
_FEWEST_JOINTS = 12
_MOST_PEOPLE = 64
# The header of an array of plain numbers or text. Any other array holds Python objects or records.
_HEADER = re.compile(
    rb"'descr': *'([<>|=]?[biufSU]\d+)', *'fortran_order': *(True|False), *'shape': *\(([\d, L]*)\)"
)

_SMPL_JOINTS = 22  # without the hands
_HUMANML3D_WIDTH = 263
_SMPL_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
# Each joint from its parent in centimetres: a symmetric body of average build, in SMPL's rest pose.
_SMPL_OFFSETS = np.array([
    (0, -23, 3), (6, -9, -2), (-6, -9, -2), (0, 12, -4), (4, -38, 0), (-4, -38, 0), (0, 14, 3),
    (-2, -42, -4), (2, -42, -4), (0, 6, 0), (4, -6, 13), (-4, -6, 13), (0, 21, -3), (8, 11, -2), (-8, 11, -2),
    (0, 9, 5), (12, 5, -1), (-12, 5, -1), (26, -1, -3), (-26, -1, -3), (26, 1, -1), (-26, 1, -1),
]) / 100  # fmt: skip


def is_motion(path: Path, head: bytes) -> bool:
    """Whether an array has a motion's shape. An archive is left for `read` to judge, as is a damaged file."""
    if not head.startswith(b"\x93NUMPY"):
        return True
    header = _HEADER.search(head[:512])
    shape = _shape(header) if header else []
    if len(shape) == 2:
        return shape[1] in (2, 3, _HUMANML3D_WIDTH) or bool(groupings(shape[1]))
    return 3 <= len(shape) <= 4


def read(path: Path) -> Iterator[Capture]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            array = _array(file)
        if array is None:
            raise NoMotionError(
                "it holds pickled objects, which mwes never loads; save a plain array of numbers"
            )
        yield from from_members({"array": array})
        return
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        listed = {member.filename.lower().removesuffix(".npy"): member for member in archive.infolist()}
        known = {*_POSITIONS, *_NAMES, *_RATES, *_SCORES, *_TURNS, *_TRAVEL, *sum(_TURNS_APART, ())}
        members = {}
        for name in listed.keys() & known if len(listed) > 1 else listed:
            with archive.open(listed[name]) as member:
                if (array := _array(member)) is not None:
                    members[name] = array
                elif name in ("positions", "joints"):
                    raise ReadError(
                        f"its {name} are pickled objects, which mwes never loads; save a plain array"
                    )
    yield from from_members(members)


def _array(file: IO[bytes]) -> np.ndarray | None:
    """One .npy, or None if it is not plain. Unlike `np.load`, this allocates only what the file holds."""
    start = file.read(8)
    if not start.startswith(b"\x93NUMPY"):
        raise ReadError("it is not a NumPy file")
    header = _HEADER.search(
        file.read(min(int.from_bytes(file.read(2 if start[6] == 1 else 4), "little"), 2**16))
    )
    if not header:
        return None
    shape, dtype = _shape(header), np.dtype(header[1].decode())
    check_bytes(math.prod(shape) * dtype.itemsize)
    content = file.read()
    if len(content) < math.prod(shape) * dtype.itemsize:
        raise ReadError(f"it is cut short: its header promises the shape {tuple(shape)}")
    values = np.frombuffer(content, dtype, math.prod(shape))
    return values.reshape(shape, order="F" if header[2] == b"True" else "C")


def _shape(header: re.Match[bytes]) -> list[int]:
    return [int(size) for size in re.findall(rb"\d+", header[3])]


def from_members(members: Mapping[str, np.ndarray]) -> Iterator[Capture]:
    """The people in some named arrays, such as an archive's."""
    numeric = {name: array for name, array in members.items() if array.dtype.kind in "fiu"}
    rate = _first(numeric, _RATES)
    known: dict[str, Any] = {"fps": float(rate.flat[0]) if rate is not None and rate.size else None}
    positions = _first({name: array for name, array in numeric.items() if array.ndim > 1}, _POSITIONS)
    if positions is None and (turns := _turns(numeric)) is not None:
        check_size(len(turns), _SMPL_JOINTS)
        points = _pose_smpl(turns, _first(numeric, _TRAVEL))
        note = "it holds rotations only, so they pose a standard SMPL body"
        yield Capture(points, layout="smpl", unit=1.0, notes=(note,), **known)
        return
    if positions is None:
        positions = (
            next(iter(numeric.values())) if len(members) == len(numeric) == 1 else _first(numeric, _TURNS)
        )
        if positions is None:
            meant = rate is not None and "joints" in members
            raise (ReadError if meant else NoMotionError)(
                "it has no array called positions (frames, joints, 3 or 2), and no SMPL poses"
            )
    names = _first({name: array for name, array in members.items() if array.dtype.kind in "SU"}, _NAMES)
    if names is not None:
        known["names"] = tuple(names.astype(str).ravel().tolist())
    if "positions" in members and names is not None:
        known.update(up="+Y", unit=1.0)
    yield from _people(
        positions, _first(numeric, _SCORES), known, "positions" in members or names is not None
    )


def _first(members: Mapping[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray | None:
    return next((members[name] for name in names if name in members), None)


def _people(
    array: np.ndarray, scores: np.ndarray | None, known: dict[str, Any], sure: bool
) -> Iterator[Capture]:
    count = len(known.get("names", ()))
    if not array.size:
        raise ReadError(f"it has no frames: its shape is {array.shape}")
    if array.ndim == 2 and array.shape[1] <= 4:
        array = array[None]
    if array.ndim == 2 and count and array.shape[1] in (2 * count, 3 * count):
        array = array.reshape(len(array), count, -1)
    if array.ndim == 3 and array.shape[0] == 1 and array.shape[2] == _HUMANML3D_WIDTH:
        array = array[0]
    if array.ndim == 2:
        check_size(len(array), array.shape[1] // 3)
        if array.shape[1] == _HUMANML3D_WIDTH:
            yield Capture(_from_humanml3d(array), layout="humanml3d", up="+Y", unit=1.0, **known)
        else:
            yield from_rows(array, **known)
        return
    people = _people_first(array, count, sure)
    check_size(people.shape[1], people.shape[2])
    for number, person in enumerate(people, 1):
        if len(people) > 1 and not person.any():
            continue  # Sets such as NTU pad with an empty second person.
        if scores is not None and scores.size == people[..., 0].size and scores.shape == array.shape[:-1]:
            person = confident(
                person, _people_first(np.stack([scores] * 2, -1), count, sure)[number - 1, ..., 0]
            )
        yield from_array(person, part=f"person{number}", **known)


def _people_first(array: np.ndarray, count: int, sure: bool) -> np.ndarray:
    """Put the axes in the order (people, frames, joints, channels), whichever order they came in."""
    if array.ndim == 3 and array.shape[2] in (2, 3) and array.shape[1] == count:
        return array[None]
    orders: dict[int, list[tuple[int, ...]]] = {
        3: [(0, 1, 2), (0, 2, 1), (2, 0, 1), (1, 0, 2), (1, 2, 0), (2, 1, 0)],
        4: [(0, 1, 2, 3), (1, 0, 2, 3), (3, 1, 2, 0), (0, 3, 1, 2)],
    }
    if array.ndim == 4 and len(array) == 3 and array.shape[3] <= 2:
        orders[4].insert(0, (3, 1, 2, 0))  # as action recognition keeps NTU: axes, frames, joints, people
    views = [array.transpose(order)[(None,) * (4 - array.ndim)] for order in orders.get(array.ndim, [])]
    views = [
        view for view in views if 2 <= view.shape[3] <= 7 and len(view) <= min(_MOST_PEOPLE, view.shape[1])
    ]
    fitting = [view for view in views if (view.shape[2] == count if count else layouts_with(view.shape[2]))]
    if fitting:
        return fitting[0]
    if count:
        raise ReadError(f"it names {count} joints, but its positions have the shape {array.shape}")
    if (
        views
        and _FEWEST_JOINTS <= views[0].shape[2] <= (MAX_POINTS if sure else 200)
        and array.dtype.kind == "f"
    ):
        return views[0]
    raise (ReadError if sure else NoMotionError)(f"its shape, {array.shape}, is not (frames, joints, 3 or 2)")


def _turns(numeric: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """SMPL's rotation vectors (frames, values), if the arrays hold them."""
    for root, body in _TURNS_APART:
        if root in numeric and body in numeric:
            return np.hstack([numeric[name].reshape(len(numeric[body]), -1) for name in (root, body)])
    turns = _first(numeric, _TURNS)
    if turns is None or turns.ndim < 2 or math.prod(turns.shape[1:]) not in _SMPL_WIDTHS:
        return None
    return turns.reshape(len(turns), -1) if turns.ndim == 2 or _first(numeric, _TRAVEL) is not None else None


def _pose_smpl(turns: NDArray[np.floating], travel: NDArray[np.floating] | None) -> Floats:
    """Rotation vectors (frames, at least 66) and the root's travel (frames, 3), to metres (frames, 22, 3)."""
    vectors = turns[:, : 3 * _SMPL_JOINTS].reshape(len(turns), _SMPL_JOINTS, 3)
    halves = np.linalg.norm(vectors, axis=2, keepdims=True) / 2
    quaternions = np.concatenate([vectors * np.sinc(halves / np.pi) / 2, np.cos(halves)], axis=2)
    moves = [_SMPL_OFFSETS[0] + (0 if travel is None else travel), *_SMPL_OFFSETS[1:]]
    transforms = (Transform(move, rotations(quaternions[:, joint])) for joint, move in enumerate(moves))
    return compose(_SMPL_PARENTS, transforms, len(turns))


def _from_humanml3d(features: NDArray[np.floating]) -> Floats:
    """HumanML3D's (frames, 263) to metres (frames, 22, 3).

    A row begins: half the turn to the next frame, the step in X and Z to it, the root's height, and
    the other joints as the root sees them.
    """
    before = np.vstack([np.zeros(3), features[:-1, :3]])
    heading = np.exp(2j * np.cumsum(before[:, 0]))
    ground = np.cumsum((before[:, 1] + 1j * before[:, 2]) * heading)
    joints = np.zeros((len(features), _SMPL_JOINTS, 3))
    joints[:, 0, 1] = features[:, 3]
    joints[:, 1:] = features[:, 4 : 1 + 3 * _SMPL_JOINTS].reshape(len(features), -1, 3)
    placed = (joints[:, :, 0] + 1j * joints[:, :, 2]) * heading[:, None] + ground[:, None]
    return np.stack([placed.real, joints[:, :, 1], placed.imag], axis=2).astype(np.float32)

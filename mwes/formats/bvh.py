"""Biovision hierarchy files: a tree of joints, then one row of channel values a frame."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import MAX_DEPTH, Capture, check_size
from mwes.formats.kinematics import MOVE, TURN, Chain, Operation
from mwes.formats.numbers import blocks, parse_lines
from mwes.motion import Floats

_HEADER_BYTES = 2**22
_ACTIONS = {
    axis + kind: None if first is None else first + index
    for kind, first in (("position", MOVE), ("rotation", TURN), ("scale", None))
    for index, axis in enumerate("xyz")
}
_LIMB_JOINTS = 8
_RATE = re.compile(rb"Frame\s*Time\s*:?[ \t]*([^\s]*)", re.IGNORECASE)
_COUNT = re.compile(r"\bFrames\s*:?\s*(\d{1,18})\s*$", re.IGNORECASE)
_STATEMENT = re.compile(
    r"\s*(?:(?:ROOT|JOINT)\b(?P<name>[^{\r\n]*)|(?P<end>End\s*Site)[^{\r\n]*|(?P<close>\})"
    r"|OFFSET\s+(?P<offset>\S+\s+\S+\s+[^\s}]+)|CHANNELS\s+(?P<count>\d{1,9})(?P<channels>(?:\s+[XYZ][a-z]+)*)"
    r"|[^\s}]+|$)",
    re.IGNORECASE,
)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    channels: list[tuple[int, int]] = field(default_factory=list)  # each one's column and action

    def operations(self, is_placed: bool) -> list[Operation]:
        """A position channel replaces the offset along its axis; the turns follow in their listed order."""
        moves = [(MOVE + axis, along, -1) for axis, along in enumerate(self.offset)]
        turns = []
        for column, action in self.channels:
            if action >= TURN:
                turns.append((action, math.pi / 180, column))
            elif is_placed:
                moves[action - MOVE] = (action, 1.0, column)
        return moves + turns


def read(path: Path) -> Iterator[Capture]:
    with archives.open_file(path) as file:
        head = file.read(2**16)
        rate = _RATE.search(head)
        if not rate or rate.end() == len(head):
            head += file.read(_HEADER_BYTES)
            rate = _RATE.search(head)
        if not rate:
            raise ReadError("it has no 'Frame Time' line, so it is not BVH or is cut short")
        header = head[: rate.start()].decode("utf-8-sig", errors="replace")
        joints, width = _joints(header)
        count = _COUNT.search(header[-200:])
        declared = int(count[1]) if count else None
        check_size(declared or 0, len(joints))
        file.seek(rate.end())
        points = _frames(file, joints, width, declared)
    complete = np.count_nonzero(~np.isnan(points[:, -1, 0]))
    warning = f"the header says {declared} frames, and {complete} complete rows were read"
    seconds = parse_lines(rate[1]).values
    yield Capture(
        points,
        names=tuple(joint.name for joint in joints),
        parents=tuple(joint.parent for joint in joints),
        fps=_rate(seconds[0]) if len(seconds) and seconds[0] > 0 else 0.0,
        up="+Y",
        warnings=() if declared in (None, complete) else (warning,),
    )


def _rate(frame_time: float) -> float:
    """Exporters round the frame time, so .0083 or .03333 stands for a whole rate. A few write the rate."""
    fps = float(1 / frame_time if frame_time < 5 else frame_time)
    if abs(fps - round(fps)) < 1e-9:  # .008 is 125 exactly, though 120 would round to it.
        return float(round(fps))
    for decimals in range(3, 10):
        if round(frame_time, decimals) == frame_time:
            near = [rate for rate in (round(fps, -1), round(fps, 0)) if rate > 0]
            return next((rate for rate in near if abs(1 / rate - frame_time) < 0.99 * 10**-decimals), fps)
    return fps


def _joints(header: str) -> tuple[list[_Joint], int]:
    """The joints, and the number of channels in a row."""
    joints: list[_Joint] = []
    open_joints: list[int] = []
    columns = 0
    for statement in _STATEMENT.finditer(header):
        kind = statement.lastgroup
        if kind in ("name", "end"):
            parent = open_joints[-1] if open_joints else -1
            name = f"{joints[parent].name} end" if kind == "end" and joints else statement[kind].strip()
            open_joints.append(len(joints))
            joints.append(_Joint(name, parent))
            check_size(0, len(joints))
            if len(open_joints) > MAX_DEPTH:
                raise ReadError(f"its joints are nested more than {MAX_DEPTH} deep")
        elif kind and not open_joints:
            raise ReadError("the braces of its hierarchy do not match")
        elif kind == "close":
            open_joints.pop()
        elif kind == "offset":
            joints[open_joints[-1]].offset = [
                float(word) for word in statement[kind].replace(",", ".").split()
            ]
        elif kind == "channels":
            joint, channels = joints[open_joints[-1]], statement[kind].lower().split()
            if len(channels) != int(statement["count"]) or len(channels) > 9:
                raise ReadError(
                    f"joint {joint.name} has {statement['count']} channels but names {len(channels)}"
                )
            actions = enumerate(map(_ACTIONS.__getitem__, channels), columns)
            joint.channels = [(column, action) for column, action in actions if action is not None]
            columns += len(channels)
    if not columns:
        raise ReadError("its hierarchy has no joint with channels")
    return joints, columns


def _chain(joints: list[_Joint], rows: NDArray[np.float64]) -> Chain:
    """Some exporters give every joint position channels and leave them 0. Then the offsets count."""
    placed = sum(any(action < TURN for _, action in joint.channels) for joint in joints)
    moving = (
        np.count_nonzero(rows, axis=0).tolist()
        if placed >= _LIMB_JOINTS and len(rows)
        else [1] * rows.shape[1]
    )
    places = ([moving[column] for column, action in joint.channels if action < TURN] for joint in joints)
    idle = [
        bool(own) and not any(own) and any(joint.offset) for joint, own in zip(joints, places, strict=True)
    ]
    unused = sum(idle) >= _LIMB_JOINTS
    operations = [
        joint.operations(is_placed=not (unused and own)) for joint, own in zip(joints, idle, strict=True)
    ]
    return Chain([joint.parent for joint in joints], operations)


def _frames(file: BinaryIO, joints: list[_Joint], width: int, declared: int | None) -> Floats:
    """Positions (frames, joints, 3). A row with the wrong count of values is a missing frame."""
    chain = None
    pieces: list[Floats] = []
    wrapped, left_over, frames = None, np.empty(0), 0
    for block in blocks(file):
        lines = parse_lines(block)
        whole = lines.counts == width
        if wrapped is None and len(whole) and not whole.any():
            wrapped = int(lines.counts[0]) if not frames else None  # Some exporters break rows anywhere.
        if wrapped:
            values = np.append(left_over, lines.values)
            whole = np.ones(len(values) // width, bool)
            values, left_over = np.split(values, [len(whole) * width])
        else:
            values = lines.values if whole.all() else lines.values[np.repeat(whole, lines.counts)]
        frames += len(whole)
        check_size(frames, len(joints))
        rows = values.reshape(-1, width)
        chain = chain or _chain(joints, rows)
        pieces.append(chain.pose(rows))
        if not whole.all():
            pieces[-1], posed = np.full((len(whole), len(joints), 3), np.nan, np.float32), pieces[-1]
            pieces[-1][whole] = posed
    if wrapped and (frames != declared or len(left_over)):
        raise ReadError(f"its rows have {wrapped} values, and its joints {width} channels")
    if not frames:
        raise ReadError("it has no frames")
    points = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return points[:-1] if np.isnan(points[-1]).all() else points

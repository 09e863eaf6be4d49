"""Acclaim motion (AMC) with its skeleton (ASF)."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import Capture, check_size
from mwes.formats.kinematics import MOVE, TURN, Chain, Operation
from mwes.formats.numbers import blocks, parse_lines
from mwes.formats.sources import skeleton_for

_INCH = 0.0254


@dataclass
class _Bone:
    name: str
    direction: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    length: float = 0.0
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])  # radians
    axis_order: str = "xyz"
    channels: list[str] = field(default_factory=list)
    parent: int = -1

    def operations(self, start: list[float], first_column: int, angle: float) -> list[Operation]:
        """Move to the bone's start, then turn about its own axes. The first turn listed acts first."""
        moves = [(MOVE + axis, start[axis], -1) for axis in range(3)]
        turns = []
        for column, channel in enumerate(self.channels, first_column):
            if channel[0] == "t":
                moves["xyz".index(channel[1])] = (MOVE + "xyz".index(channel[1]), 1.0, column)
            elif channel[0] == "r":
                turns.append((TURN + "xyz".index(channel[1]), angle, column))
        axes = [(TURN + "xyz".index(letter), self.axis["xyz".index(letter)]) for letter in self.axis_order]
        into = [(action, amount, -1) for action, amount in reversed(axes)]
        back = [(action, -amount, -1) for action, amount in axes]
        return moves + into + turns[::-1] + back


@dataclass(frozen=True)
class _Skeleton:
    bones: list[_Bone]  # the root first, parents before children
    unit: float  # metres
    angle: float  # radians in one unit


def read(path: Path) -> Iterator[Capture]:
    asf = skeleton_for(path)
    try:
        skeleton = _skeleton(archives.read_bytes(asf))
    except (ValueError, IndexError, ReadError) as error:
        raise ReadError(f"its skeleton {asf.name} is damaged: {error}") from error
    bones = skeleton.bones
    columns = np.cumsum([0, *(len(bone.channels) for bone in bones)])
    with archives.open_file(path) as file:
        head = file.read(4096)
        file.seek(0)
        rows, numbers = _rows(file, bones, columns, asf.name)
    angle = 1.0 if re.search(rb"(?im)^:RADIANS", head) else skeleton.angle
    angle = math.pi / 180 if re.search(rb"(?im)^:DEGREES", head) else angle
    ends = [[along * bone.length for along in bone.direction] for bone in bones]
    operations = [
        bone.operations(ends[bone.parent] if index else [0, 0, 0], columns[index], angle)
        for index, bone in enumerate(bones)
    ]
    names, parents = [bone.name for bone in bones], [bone.parent for bone in bones]
    for leaf in sorted(set(range(len(bones))) - set(parents)):
        names.append(f"{names[leaf]} end")
        parents.append(leaf)
        operations.append([(MOVE + axis, ends[leaf][axis], -1) for axis in range(3)])
    whole = len(rows) - bool(np.isnan(rows[-1]).any())
    stated = re.search(rb"(?i):SAMPLES-PER-SECOND\s+(\d+\.?\d*)", head)
    yield Capture(
        Chain(parents, operations).pose(rows[:whole]),
        names=tuple(names),
        parents=tuple(parents),
        fps=float(stated[1]) if stated else 120.0,
        fps_origin="the file" if stated else "usual for AMC",
        fps_is_usual=not stated,
        numbers=numbers[:whole],
        up="+Y",
        unit=skeleton.unit,
        notes=(f"the skeleton is {asf.name}",),
        warnings=("the incomplete last frame was left out",) * (whole < len(rows)),
    )


def _rows(
    file: BinaryIO, bones: list[_Bone], columns: NDArray[np.int64], asf: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Channel values (frames, columns) and frame numbers. A bone that is never listed stays at rest."""
    keys = parse_lines("\n".join(bone.name for bone in bones).encode()).keys
    numbers, found = [], []
    frames = 0
    for block in blocks(file):
        lines = parse_lines(block)
        counts, heads = lines.counts, lines.values[lines.firsts[:-1]]
        starts_frame = (counts == 1) & np.isfinite(heads)
        frame = frames - 1 + np.cumsum(starts_frame)
        numbers.append(heads[starts_frame])
        frames += len(numbers[-1])
        check_size(frames, len(bones))
        for index, key in enumerate(keys):
            width = len(bones[index].channels)
            own = np.flatnonzero(lines.keys == key)
            own = own[frame[own] >= 0]
            fits = own[counts[own] == width + 1]
            if len(own) > 1 and not len(fits):
                raise ReadError(f"it does not fit {asf}, where {bones[index].name} has {width} channels")
            if len(fits):
                found.append(
                    (index, frame[fits], lines.values[lines.firsts[fits, None] + np.arange(1, width + 1)])
                )
    if not found:
        raise ReadError(f"it has no frame with the bones of {asf}")
    rows = np.zeros((frames, columns[-1]))
    for index in {index for index, _, _ in found}:
        rows[:, columns[index] : columns[index + 1]] = np.nan
    for index, frame, values in found:
        rows[frame, columns[index] : columns[index + 1]] = values
    return rows, np.concatenate(numbers)


@lru_cache(maxsize=16)
def _skeleton(text: bytes) -> _Skeleton:
    bones = {"root": _Bone("root")}
    children: dict[str, list[str]] = {}
    bone, section, scale, angle = bones["root"], "", 1.0, math.pi / 180
    for line in text.decode("utf-8-sig", errors="replace").lower().splitlines():
        key, *words = line.partition("#")[0].split() or [""]
        if key.startswith(":"):
            section = key
        elif section == ":units" and key == "length":
            scale = float(words[0])
        elif section == ":units" and key == "angle":
            angle = 1.0 if words[0].startswith("rad") else math.pi / 180
        elif section == ":root" and key == "order":
            bones["root"].channels = words
        elif section == ":hierarchy" and words:
            children.setdefault(key, []).extend(words)
        elif section == ":bonedata":
            if key == "begin":
                bone = _Bone("")
            elif key == "name":
                bone.name = words[0]
                bones[bone.name] = bone
            elif key == "direction":
                bone.direction = [float(words[axis]) for axis in range(3)]
            elif key == "length":
                bone.length = float(words[0])
            elif key == "axis":
                bone.axis = [float(words[axis]) * angle for axis in range(3)]
                bone.axis_order = words[3] if len(words) > 3 else "xyz"
            elif key == "dof":
                bone.channels = words
    check_size(0, len(bones))
    ordered = [bones.pop("root")]
    for index, parent in enumerate(ordered):
        for name in children.get(parent.name, []):
            if name not in bones:
                raise ReadError(f"the hierarchy lists {name} twice, or no such bone is described")
            ordered.append(bones.pop(name))
            ordered[-1].parent = index
    if len(ordered) == 1 or not scale > 0:
        raise ReadError("it has no hierarchy of bones, or no unit of length")
    return _Skeleton(ordered, _INCH / scale, angle)

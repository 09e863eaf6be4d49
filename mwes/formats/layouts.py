"""Joints that have no names: their usual orders, and the ways that rows of bare numbers can hold them."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.errors import UsageError
from mwes.formats.capture import Capture, NoMotionError, confident

_OTHER_NAMES = {
    "smplh": "smpl", "smplx": "smpl", "amass": "smpl", "smpl24": "smpl", "smpl22": "humanml3d",
    "coco17": "coco", "h36m17": "h36m", "human36m": "h36m", "openpose": "body25", "halpe26": "halpe",
    "kinect": "kinect25", "ntu": "kinect25", "kinectv1": "kinect20", "kinectv2": "kinect25",
    "azurekinect": "azure", "mediapipe33": "mediapipe", "blazepose": "mediapipe",
}  # fmt: skip
_MOST_LEADING = 3  # columns before the joints, such as a frame number and a time


class Layout(NamedTuple):
    joints: tuple[str, ...]
    counts: list[int]
    fps: float | None


@cache
def layouts() -> dict[str, Layout]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        name: Layout(tuple(own["joints"].split()), own["counts"], own.get("fps"))
        for name, own in listed.items()
    }


def layout_name(typed: str) -> str:
    """`BODY_25` gives body25."""
    name = re.sub(r"[\W_]", "", typed.lower())
    if _OTHER_NAMES.get(name, name) not in layouts():
        raise UsageError(f"no layout is called {typed}; there are {', '.join(layouts())}")
    return _OTHER_NAMES.get(name, name)


def layouts_with(count: int) -> list[str]:
    return [name for name, layout in layouts().items() if count in layout.counts]


def from_array(array: NDArray[np.floating], **known: Any) -> Capture:
    """(frames, joints, channels). A fourth channel, or a third from 0 to 1 beside pixels, is confidence."""
    if array.shape[2] in (4, 5) and not _outside(array[:, :, 3], 0, 3):
        return Capture(confident(array[:, :, :3], array[:, :, 3]), **known)
    if array.shape[2] == 3 and not _outside(array[:, :, 2], 0, 2) and _spread(array[:, :, :2]) > 30:
        return Capture(confident(array[:, :, :2], array[:, :, 2]), **known)
    return Capture(array[:, :, :3].astype(np.float32), **known)


def groupings(width: int) -> list[tuple[int, int, int]]:
    """The ways that a row can hold a known count of joints: leading columns, joints, and columns a joint."""
    return [
        (leading, (width - leading) // stride, stride)
        for leading in range(_MOST_LEADING + 1)
        for stride in (3, 4, 2, 7)
        if (width - leading) % stride == 0 and layouts_with((width - leading) // stride)
    ]


def from_rows(rows: NDArray[np.floating], **known: Any) -> Capture:
    """Bare numbers (frames, columns), in every grouping. A leading column that always grows is the time."""
    captures = []
    for leading, joints, stride in groupings(rows.shape[1]):
        clocks = [
            column
            for column in rows[:, :leading].T
            if column[-1] > column[0] and (np.diff(column) >= 0).all()
        ]
        stamps = clocks[-1].astype(np.float64) if clocks else None
        array = rows[:, leading:].reshape(len(rows), joints, stride)
        captures.append(from_array(array, stamps=stamps, doubtful=True, **known))
    if not captures:
        raise NoMotionError(f"its {rows.shape[1]} unnamed columns fit no usual layout of joints")
    return replace(captures[0], alternatives=tuple(captures[1:]))


def _outside(values: NDArray[np.floating], least: float, most: float) -> bool:
    return bool((values < least).any() or (values > most).any())


def _spread(values: NDArray[np.floating]) -> float:
    return float(np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None))

"""Joints that have no names: their usual orders, and the ways that bare numbers can hold them."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.errors import UsageError
from mwes.formats.capture import Capture, NoMotionError, confident, extent, median, sample

Reals = NDArray[np.floating]
_OTHER_NAMES = {
    "smplh": "smpl", "smplx": "smpl", "amass": "smpl", "smpl24": "smpl", "smpl22": "humanml3d",
    "coco17": "coco", "h36m17": "h36m", "human36m": "h36m", "openpose": "body25", "halpe26": "halpe",
    "kinect": "kinect25", "ntu": "kinect25", "kinectv1": "kinect20", "kinectv2": "kinect25",
    "azurekinect": "azure", "mediapipe33": "mediapipe", "blazepose": "mediapipe", "movenet": "coco",
    "yolo": "coco", "mmm": "kit", "kitml": "kit",
}  # fmt: skip
_MOST_LEADING = 3  # columns before the joints, such as a frame number and a time
_TWO_PEOPLE = (15, 17, 18, 20, 25)  # counts of joints that data sets write twice in a row
YOLO_STRIDES = {39: 2, 40: 2, 41: 2, 56: 3, 57: 3, 58: 3}  # columns a joint, by the width of a row
_HOLISTIC_WIDTHS = (258, 1662, 1692)  # MediaPipe's body with visibility, then hands and a face without
_IN_PIXELS = 30  # A picture's coordinates spread at least this far.


class Layout(NamedTuple):
    """See layouts.toml."""

    joints: tuple[str, ...]
    counts: list[int]
    fps: float | None = None
    feet: list[int] | None = None
    whole: int = 0


class Grouping(NamedTuple):
    """One way that a row of numbers can hold poses."""

    leading: int  # columns before the first joint
    joints: int
    stride: int  # columns a joint
    slots: int = 1  # people


@cache
def layouts() -> dict[str, Layout]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Layout(**own | {"joints": tuple(own["joints"].split())}) for name, own in listed.items()}


def layout_name(typed: str) -> str:
    """`BODY_25` gives body25."""
    name = re.sub(r"[\W_]", "", typed.lower())
    if _OTHER_NAMES.get(name, name) not in layouts():
        raise UsageError(f"no layout is called {typed}; there are {', '.join(layouts())}")
    return _OTHER_NAMES.get(name, name)


@cache
def layouts_with(count: int) -> tuple[str, ...]:
    return tuple(name for name, layout in layouts().items() if count in layout.counts)


def from_array(array: Reals, is_flat: bool = False, **known: Any) -> Capture:
    """(frames, joints, channels): two or three coordinates, perhaps after a number and before a score.

    `is_flat` tells that a third channel is no depth.
    """
    if array.shape[2] > 2 and _counts_up(array[:, :, 0]):
        array = array[:, :, 1:]
    if array.shape[2] in (4, 5) and _within(array[:, :, 3], 0, 3):
        return Capture(confident(array[:, :, :3], array[:, :, 3]), **known)
    if array.shape[2] == 3 and (is_flat or _third_is_a_score(array, is_stated="up" in known)):
        may_be_yx = _within(array[:, :, :2], -0.1, 1.1) and not known.get("names")
        return Capture(confident(array[:, :, :2], array[:, :, 2]), may_be_yx=may_be_yx, **known)
    return Capture(array[:, :, :3].astype(np.float32), **known)


@cache
def groupings(width: int) -> tuple[Grouping, ...]:
    """The ways that a row can hold a known count of joints."""
    if width in _HOLISTIC_WIDTHS:
        return (Grouping(0, 33, 4),)
    return tuple(
        Grouping(leading, joints, stride, slots)
        for slots in (1, 2)
        for leading in range(_MOST_LEADING + 1)
        for stride in (3, 4, 2, 7, 5)
        if (joints := (width - leading) // stride // slots) * stride * slots == width - leading
        and (layouts_with(joints) if slots == 1 else joints in _TWO_PEOPLE and stride <= 4)
    )


def from_rows(rows: Reals, is_flat: bool = False, **known: Any) -> Capture:
    """Bare numbers (frames, columns), in every grouping. A leading column that always grows is the time."""
    if (joints := _after_a_box(rows)) is not None:
        return replace(from_array(joints, is_flat=True, layout="coco", **known), may_be_yx=False)
    whole = np.count_nonzero(sample(rows[:, :, None])[:, :, 0] % 1 > 0, axis=0) == 0
    has_label = bool(whole[-1] and not whole[-8:-1].any())  # a class after the joints
    ways = groupings(len(whole)) + groupings(len(whole) - 1) * has_label
    if not ways:
        raise NoMotionError(f"its {len(whole)} unnamed columns fit no usual layout of joints")
    firsts = rows[:, :_MOST_LEADING].T
    grows = [bool(column[-1] > column[0] and (np.diff(column) >= 0).all()) for column in firsts]
    # Columns before the joints count or label, and one that counts in whole numbers is no coordinate.
    most = next(
        (column for column in range(_MOST_LEADING) if not grows[column] and not whole[column]), _MOST_LEADING
    )
    least = int(grows[0] and whole[0] and not whole[1:8].all())
    captures = []
    for leading, count, stride, slots in [way for way in ways if least <= way.leading <= most] or ways:
        clock = max((column for column in range(leading) if grows[column]), default=None)
        array = rows[:, leading : leading + slots * count * stride].reshape(len(rows), -1, stride)
        facts = {"doubtful": True, "stamps": None if clock is None else firsts[clock].astype(np.float64)}
        captures.append(from_array(array, is_flat, slots=slots, **facts | known))
        if stride == 3 and captures[-1].points.shape[2] == 2 and _spread(captures[-1].points) > _IN_PIXELS:
            return replace(captures[-1], doubtful=False)  # Pixels and scores in turn are no accident.
    return replace(captures[0], alternatives=tuple(captures[1:]))


def from_point_rows(rows: Reals, **known: Any) -> Capture:
    """Bare numbers (points, 2 to 7), one pose after the other: a row is most like the one a pose later."""
    if layouts_with(len(rows)):
        return from_array(rows[None], **known)
    count = pose_length(rows)
    if not count:
        raise NoMotionError(f"its {len(rows)} rows of points do not come in poses of a usual layout")
    poses = rows[: len(rows) // count * count].reshape(-1, count, rows.shape[1])
    while poses.shape[2] > 2 and (poses[:, :, 0] == poses[:, :1, 0]).all():  # a frame's number or time
        known, poses = known | {"stamps": poses[:, 0, 0].astype(np.float64)}, poses[:, :, 1:]
    return from_array(poses, **known | {"doubtful": True})


def pose_length(rows: Reals) -> int:
    """After how many rows (rows, columns) of single points the next pose begins; 0 if nothing shows it."""
    rows = rows[:6000]
    counts = sorted(
        {count for layout in layouts().values() for count in layout.counts if count <= len(rows) / 2}
    )

    def change(lag: int) -> float:
        return float(median(np.abs(rows[lag:] - rows[:-lag]).sum(axis=1)))

    changes = {count: change(count) for count in counts}
    best = min(changes, key=changes.__getitem__, default=0)
    return best if best and changes[best] < 0.5 * min(change(1), change(best - 1)) else 0


def _after_a_box(rows: Reals) -> Reals | None:
    """YOLO writes a class, a box around the person, 17 joints, and perhaps a score and a track's number."""
    stride = YOLO_STRIDES.get(rows.shape[1])
    if not stride or not _are_whole(rows[:, 0]) or not _within(rows[:, 1:5], 0, 1.01):
        return None
    joints = rows[:, 5 : 5 + 17 * stride].reshape(len(rows), 17, stride)
    outside = (np.abs(joints[:, :, :2] - rows[:, None, 1:3]) > 0.6 * rows[:, None, 3:5]) & (
        joints[:, :, :2] != 0
    )
    return joints if outside.mean() < 0.2 else None


def _third_is_a_score(array: Reals, is_stated: bool) -> bool:
    """A depth makes the distances between points steadier, and a score does not."""
    third = array[:, :, 2]
    if is_stated and (np.abs(array[len(array) // 2]) < _IN_PIXELS / 2).all() and array[len(array) // 2].any():
        return False
    if (third[0] < 0).any() or not _within(third, 0, 20):
        return False
    most, across = np.fmax.reduce(third, axis=None), _spread(array[:, :, :2])
    if across > _IN_PIXELS:
        return bool(most <= 2 or across > 20 * most)
    if is_stated or not most <= 2:
        return False
    if most > 1.2:
        return _are_whole(third)  # COCO's 0, 1 and 2
    few = sample(array.astype(np.float32))[:, :40]
    few = np.where(few.any(axis=2, keepdims=True), few, np.nan)
    in_picture = bool((np.abs(few[:, :, :2] - 0.5) > 0.55).mean() < 0.1)
    is_thin = median(extent(few[:, :, 2:]) / extent(few[:, :, :2])) < 0.1
    if len(few) < 3 or is_thin:
        return in_picture or bool(is_thin and most > 0.8)
    solid, flat = _unsteadiness(few), _unsteadiness(few[:, :, :2])
    return solid > max(0.4 * flat, 0.001) if in_picture else solid > 1.5 * flat + 0.002


def _unsteadiness(frames: Reals) -> float:
    """By what share a point's distance from its three steadiest partners usually varies."""
    spans = np.linalg.norm(frames[:, :, None] - frames[:, None], axis=3)
    lengths = median(spans)
    shares = np.where(
        lengths > 0.1 * median(extent(frames)), median(np.abs(spans - lengths)) / lengths, np.nan
    )
    return float(median(np.sort(shares, axis=1)[:, :3].mean(axis=1)))


def _counts_up(numbers: Reals) -> bool:
    """Whether (frames, joints) are the joints' own numbers."""
    row = numbers[0] if numbers[0, 0] == numbers[0, 0] else np.fmax.reduce(numbers)
    return bool(len(row) > 5 and row[0] in (0, 1) and row[1] == row[0] + 1 and (np.diff(row) == 1).all())


def _are_whole(values: Reals) -> bool:
    return not (values % 1 > 0).any()


def _within(values: Reals, least: float, most: float) -> bool:
    return not ((values < least).any() or (values > most).any())


def _spread(values: Reals) -> float:
    return float(np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None))

"""Tables of positions: one row a frame or one row a joint, with headings or without."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats.capture import METRES_IN, Capture, Detection, NoMotionError, check_size, confident, people
from mwes.formats.layouts import from_rows, groupings
from mwes.formats.numbers import number_rows
from mwes.formats.text import SEPARATORS, Row, as_utf8, cells, find_header, last_number, plain
from mwes.motion import Floats

Doubles = NDArray[np.float64]
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_ODD_NEGATIVE = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_CLOCK = re.compile(r"\d+:\d\d:\d\d(?:[.,]\d+)?")
_COUNTING = [str(number) for number in range(21)]
_HEAD_BYTES = 2**18

_CONFIDENCE = "visibility|vis|confidence|conf|likelihood|score|prob|trackingstate|state|tracked"
_CHANNEL = rf"[xyz]|{_CONFIDENCE}"
# A point's name with its channel: nose_x, HipCenterX, Hips.position.x, x_nose, x12, L0_visibility.
_JOINED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<name>.+?)[\W_]+(?:t|p|pos)?(?P<channel>{_CHANNEL}|c|v)(?:[\W_](?:px|m|cm|mm|pos|position|world))?",
        rf"(?P<channel>{_CHANNEL}|c|v)(?:[\W_]+|(?=\d)|(?-i:(?<=[a-z])(?=[A-Z])))(?P<name>.+)",
        rf"(?P<name>.+?)(?P<channel>{_CHANNEL})",
    )
]
_BARE = re.compile(rf"(?:pos|position|world)?({_CHANNEL})(?:pos|position|px|m|cm|mm)?")
_NOT_A_POSITION = re.compile(
    r"(?i)rotation|orientation|quat|velocity|accel|angle|force|moment|power|(?:\b|_)(?:rot|ori|vel|acc|q)(?:\b|_)"
    r"|(?-i:Rot|Ori|Vel|Acc)$"
)
_ROLES = {
    "frame": "frame frames frameid frameindex frameidx framenumber framenum frameno",
    "time": "time timestamp t times timems timestampms timesec timeseconds seconds timestampus timestampusec",
    "person": "person personid track trackid trackingid bodyid userid individual individuals subject body",
    "joint": "joint jointname jointtype landmark landmarkname keypoint keypointname bodypart bodyparts "
    "marker markername part name jointid jointindex landmarkid landmarkindex landmarkidx keypointid "
    "point index id",
}
_FEWEST_POINTS = 6


@dataclass
class Columns:
    # By name, then "x", "y", "z" or "confidence".
    points: dict[str, dict[str, int]] = field(default_factory=dict)
    roles: dict[str, int] = field(default_factory=dict)  # "frame", "time", "person" and "joint"
    fps: float | None = None
    unit: float | None = None

    @property
    def is_long(self) -> bool:
        """One row a joint, not one row a frame."""
        return "" in self.points

    @property
    def width(self) -> int:
        return 1 + max([*self.roles.values(), *(max(own.values()) for own in self.points.values())])

    def add(self, name: str, channel: str, column: int) -> None:
        if not _NOT_A_POSITION.search(name):
            channel = channel.lower() if channel.lower() in "xyz" else "confidence"
            self.points.setdefault(name, {}).setdefault(channel, column)

    def finished(self, fewest: int = _FEWEST_POINTS) -> bool:
        self.points = {name: own for name, own in self.points.items() if "x" in own and "y" in own}
        return len(self.points) >= fewest


class _Top(NamedTuple):
    """What the top of a table shows."""

    separator: str
    columns: Columns | None  # None where the columns have no headings
    width: int
    lines: int  # above the first row of numbers


class _Rows:
    """The rows below the header that hold numbers: `values` (rows, columns), and the text of any cell."""

    def __init__(self, text: bytes, top: _Top) -> None:
        body = re.split(rb"\r\n?|\n", text, maxsplit=top.lines)[-1] if top.lines else text
        if b'"' in body:  # A quoted cell may hold the separator, or a decimal comma.
            rows = (row for _, row in cells(body.decode(), top.separator))
            plain = ([cell.replace(top.separator, ".").replace("\n", "_") for cell in row] for row in rows)
            body = "\n".join(map(top.separator.join, plain)).encode()
        self._body, self._separator = body, top.separator.strip(" ") or None
        self.values, self._offsets = number_rows(body, self._separator, top.width)
        if not len(self.values):
            raise ReadError("it has no rows of numbers")

    def texts(self, column: int, rows: slice | NDArray[np.intp] = slice(None)) -> list[str]:
        mark = re.escape(self._separator or " ")
        cell = rf"[^{mark}\r\n]*"
        pattern = re.compile(
            rf"(?:{cell}{mark}{'' if self._separator else '+'}){{{column}}}({cell})".encode()
        )
        found = [
            match[1] if (match := pattern.match(self._body, at)) else b""
            for at in self._offsets[rows].tolist()
        ]
        spellings = {own.strip().lower(): own.decode().strip() for own in sorted(set(found))}
        return [spellings[own.strip().lower()] for own in found]  # one spelling for each letter case

    def column(self, column: int | None) -> Doubles | list[str] | None:
        """Numbers if the column holds any, or else its text."""
        if column is None:
            return None
        return self.texts(column) if np.isnan(self.values[:, column]).all() else self.values[:, column]

    def check_negatives(self, columns: list[int]) -> None:
        """A spreadsheet's (0.5) or 0.5- would pass for a gap."""
        for column in columns:
            gaps = np.flatnonzero(np.isnan(self.values[:, column]))
            for text in self.texts(column, gaps[:: len(gaps) // 8 + 1]) if len(gaps) else ():
                if _ODD_NEGATIVE.fullmatch(text):
                    raise ReadError(
                        f"it has the value {text}; write negative numbers with a minus sign in front"
                    )


def is_motion(path: Path, head: bytes) -> bool:
    try:
        with path.open("rb") as file:  # Rows can be very wide, so `head` may not hold one.
            head = file.read(_HEAD_BYTES)
        return _top(as_utf8(head if b"\0" in head else head.decode(errors="replace").encode())) is not None
    except ReadError:
        return False


def read(path: Path) -> Iterator[Capture]:
    text = as_utf8(path.read_bytes())
    top = _top(text)
    if top is None:
        raise NoMotionError(
            "no columns of joint positions were found: name them like left_knee_x and left_knee_y, "
            "or give the columns frame, joint, x, y and z"
        )
    rows = _Rows(text, top)
    if top.columns is None:
        numeric = np.flatnonzero(~np.isnan(rows.values).all(axis=0))
        # One or two columns without numbers at either end are text or blank; three are a missing joint.
        first, after = numeric[0] % 3, top.width - (top.width - 1 - numeric[-1]) % 3
        yield from_rows(rows.values[:, first:after])
    else:
        rows.check_negatives([index for own in top.columns.points.values() for index in own.values()])
        yield from _captures(top.columns, rows)


def _top(text: bytes) -> _Top | None:
    head = text[:_HEAD_BYTES].decode(errors="replace")
    found = find_header(head, _headed, SEPARATORS + " ") or find_header(head, _bare, SEPARATORS + " ")
    return found and _Top(found[0], *found[1])


def _headed(top: list[Row]) -> tuple[Columns | None, int, int] | None:
    """What the header says, the table's width, and the header's last line."""
    rows = [row for _, row in top]
    worded = [index for index, row in enumerate(rows) if 2 * _count_numbers(row) < len(row)]
    for styles in ((_stacked, _joined, _long), (_listed,)):
        for index, style in itertools.product(worded, styles):
            columns = Columns()
            if style(rows[: index + 1], columns):
                if style is not _listed:
                    _add_roles(rows[index], columns)
                _add_facts(rows[:index], columns)
                if not columns.is_long or "joint" in columns.roles:
                    return columns, columns.width, top[index][0]
    return None


def _bare(top: list[Row]) -> tuple[Columns | None, int, int] | None:
    """The width of the first row of numbers that could hold a pose, and the lines above it."""
    for line, row in top:
        is_pandas_header = [cell for cell in row if cell][:20] in (_COUNTING[:20], _COUNTING[1:])
        count, width = _count_numbers(row), len(row) - (not row[-1])
        if (
            2 * count > width
            and count >= 24
            and (groupings(count) or groupings(width))
            and not is_pandas_header
        ):
            return None, len(row), line - 1
    return None


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _joined(header: list[list[str]], columns: Columns) -> bool:
    for column, heading in enumerate(header[-1]):
        heading = re.sub(r"\s*[(\[]\D*[)\]]$", "", heading[:200])
        if found := next(filter(None, (pattern.fullmatch(heading) for pattern in _JOINED)), None):
            columns.add(found["name"], found["channel"], column)
    return columns.finished()


def _long(header: list[list[str]], columns: Columns) -> bool:
    for column, heading in enumerate(header[-1]):
        if found := _BARE.fullmatch(plain(heading)):
            columns.add("", found[1], column)
    return columns.finished(1)


def _stacked(header: list[list[str]], columns: Columns) -> bool:
    """A row of x, y, z below a row of names, as DeepLabCut, Motive and Nexus write."""
    channels = {
        column: _BARE.fullmatch(plain(cell).rstrip("0123456789")) for column, cell in enumerate(header[-1])
    }
    used = {column: found[1] for column, found in channels.items() if found}
    if len(used) < 2 * _FEWEST_POINTS:
        return False
    above = [_carried(row, len(header[-1])) for row in header[-6:-1]]
    kinds = {plain(next(filter(None, row), "")): row for row in above}
    worded = [
        row for row in above if row is not kinds.get("id") and len({row[column] for column in used}) > 1
    ]
    if not worded:
        return False
    names = kinds.get("name") or max(worded, key=lambda row: len({row[column] for column in used}))
    bones = "type" in kinds and "Bone" in kinds["type"]
    for column, channel in used.items():
        if any(plain(row[column]) == "rotation" for row in above) or (
            bones and kinds["type"][column] != "Bone"
        ):
            continue
        owner = f"{kinds['individuals'][column]}:" if "individuals" in kinds else ""
        columns.add(owner + names[column], channel, column)
    if "bodyparts" in kinds:
        columns.roles["frame"] = 0
    return columns.finished()


def _listed(header: list[list[str]], columns: Columns) -> bool:
    """Qualisys lists the names in one row, and may give the columns no headings."""
    if plain(header[-1][0]) == "markernames":
        for point, name in enumerate(filter(None, header[-1][1:])):
            for axis, channel in enumerate("xyz"):
                columns.add(name, channel, 3 * point + axis)
    return columns.finished()


def _carried(row: list[str], width: int) -> list[str]:
    """A name stands for the empty cells after it."""
    carried = [""]
    for cell in (row + [""] * width)[:width]:
        carried.append(cell or carried[-1])
    return carried[1:]


def _add_roles(row: list[str], columns: Columns) -> None:
    titles = [plain(cell) for cell in row]
    for role, spellings in _ROLES.items():
        if found := next((spelling for spelling in spellings.split() if spelling in titles), None):
            columns.roles[role] = titles.index(found)


def _add_facts(header: list[list[str]], columns: Columns) -> None:
    """A rate and a unit, where a title row states them."""
    cells = [cell for row in header for cell in row if cell]
    for key, value in zip(map(plain, cells), cells[1:], strict=False):
        if key in ("exportframerate", "frequency", "trajectories", "fps", "framerate"):
            columns.fps = float(value) if re.fullmatch(r"\d+\.?\d*", value) else columns.fps
        elif key in ("lengthunits", "units"):
            columns.unit = METRES_IN.get(
                {"meters": "m", "centimeters": "cm", "millimeters": "mm"}.get(plain(value), value)
            )


def _captures(columns: Columns, rows: _Rows) -> Iterator[Capture]:
    points, roles = _points(columns, rows.values), columns.roles
    names: tuple[str, ...] = tuple(columns.points)
    numbers, stamps = _frame_numbers(rows.column(roles.get("frame"))), _stamps(rows.column(roles.get("time")))
    persons = rows.texts(roles["person"]) if "person" in roles else None
    moments = numbers if numbers is not None else stamps
    if columns.is_long:
        points, names, firsts = _widened(points[:, 0], rows.column(roles["joint"]), moments, persons)
        numbers, stamps, moments = (
            None if own is None else own[firsts] for own in (numbers, stamps, moments)
        )
        persons = None if persons is None else [persons[first] for first in firsts]
    check_size(len(points), len(names))
    known: dict[str, Any] = {"names": names, "fps": columns.fps, "unit": columns.unit}
    several = persons is not None and len(set(persons)) > 1
    if moments is not None and len(np.unique(moments)) < len(moments):
        in_order = numbers is not None and bool((np.diff(numbers) >= 0).all())
        if several or in_order:
            _, firsts, frames = np.unique(moments, return_index=True, return_inverse=True)
            identities = persons if persons is not None and several else [None] * len(points)
            points[~points.any(axis=2) & (points.shape[2] == 2)] = np.nan
            detections = list(map(Detection, frames.tolist(), points, identities))
            numbers, stamps = (None if own is None else own[firsts] for own in (numbers, stamps))
            for capture in people(detections, range(len(firsts)), **known):
                yield replace(capture, numbers=numbers, stamps=stamps)
            return
    yield Capture(points, numbers=numbers, stamps=stamps, **known)


def _points(columns: Columns, values: Doubles) -> Floats:
    """(rows, points, 3 or 2)."""
    channels = list(columns.points.values())
    axes = "xyz" if 2 * sum("z" in own for own in channels) > len(channels) else "xy"
    points = np.full((len(values), len(channels), len(axes)), np.nan, np.float32)
    confidence = np.full(points.shape[:2], np.nan, np.float32)
    for point, own in enumerate(channels):
        if all(axis in own for axis in axes):
            points[:, point] = values[:, [own[axis] for axis in axes]]
        if "confidence" in own:
            confidence[:, point] = values[:, own["confidence"]]
    if np.isnan(points[:, :, -1]).all():
        points = points[:, :, :2]
    return confident(points, confidence) if (confidence > 0).any() else points


def _widened(
    points: Floats, joints: Any, moments: Doubles | None, persons: Any
) -> tuple[Floats, tuple[str, ...], NDArray[np.intp]]:
    """One row a joint to one row a pose. Returns the poses, the joints' names, and a row of each pose."""
    labels, joint = np.unique(joints, return_inverse=True)
    check_size(0, len(labels))
    group = np.zeros(len(joint), np.int64)
    for key in (moments, persons):
        if key is not None:
            group = np.unique(
                group * len(joint) + np.unique(key, return_inverse=True)[1], return_inverse=True
            )[1]
    # A joint that comes again in its group starts another pose: a later frame's, or another person's.
    slot = group * len(labels) + joint
    order = np.argsort(slot, kind="stable")
    again = np.empty_like(order)
    again[order] = np.arange(len(order)) - np.searchsorted(slot[order], slot[order])
    _, firsts, pose = np.unique(group * len(joint) + again, return_index=True, return_inverse=True)
    check_size(len(firsts), len(labels))
    poses = np.full((len(firsts), len(labels), points.shape[1]), np.nan, np.float32)
    poses[pose, joint] = points
    return (
        poses,
        tuple(f"{label:g}" if isinstance(label, float) else label for label in labels.tolist()),
        firsts,
    )


def _frame_numbers(cells: Doubles | list[str] | None) -> Doubles | None:
    """Numbers, or the names of images such as frame12.png."""
    numbers = (
        np.array([last_number(cell) for cell in cells], np.float64) if isinstance(cells, list) else cells
    )
    return numbers if numbers is not None and np.isfinite(numbers).all() else None


def _stamps(cells: Doubles | list[str] | None) -> Doubles | None:
    """Numbers, or times of day such as 2024-05-01 14:03:07.125."""
    if isinstance(cells, list):
        clocks = [_CLOCK.search(cell) for cell in cells]
        parts = [clock[0].replace(",", ".").split(":") if clock else ["nan"] * 3 for clock in clocks]
        cells = np.unwrap(np.array(parts, np.float64) @ [3600, 60, 1], period=86400)
    return cells if cells is not None and np.isfinite(cells).any() else None

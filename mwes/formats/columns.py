"""What a table's headings say: which columns hold which point's coordinates, the time, and the person."""

import itertools
import re
from dataclasses import dataclass, field

from mwes.formats.capture import METRES_IN
from mwes.formats.text import plain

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


def understand(rows: list[list[str]], worded: list[int]) -> tuple[int, Columns] | None:
    """Which of a table's first `rows` ends the header, and what the header says. It is a `worded` row."""
    for styles in ((_stacked, _joined, _long), (_listed,)):
        for index, style in itertools.product(worded, styles):
            columns = Columns()
            if style(rows[: index + 1], columns):
                if style is not _listed:
                    _add_roles(rows[index], columns)
                _add_facts(rows[:index], columns)
                if not columns.is_long or "joint" in columns.roles:
                    return index, columns
    return None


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

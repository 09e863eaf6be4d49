"""What headings say, in a table or as keys in JSON: whose coordinate a value is, or its frame or person."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

from mwes.formats.capture import METRES_IN
from mwes.formats.text import plain

FEWEST_POINTS = 6
_SCORE = (
    "visibility|visible|vis|confidence|conf|likelihood|score|probability|prob|trackingstate|state|tracked"
)
_CHANNEL = rf"[xyz]|{_SCORE}"
_UNIT = "px|pixels?|m|cm|mm|pos|position|coord|coordinate|norm|normali[sz]ed"
_BARE = re.compile(rf"(?:pos|position|world|coord)?({_CHANNEL})(?:{_UNIT})?")
# A point's name with its channel: nose_x, HipCenterX, Hips.position.x, x_nose, x12, L0_visibility.
_JOINED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<name>.+?)[\W_]+(?:t|p|pos)?(?P<channel>{_CHANNEL}|c|v)(?:[\W_](?:{_UNIT}|world))?",
        rf"(?P<channel>{_CHANNEL}|c|v)(?:[\W_]+|(?=\d)|(?-i:(?<=[a-z])(?=[A-Z])))(?P<name>.+)",
        rf"(?P<name>.+?)(?P<channel>{_CHANNEL})",
        r"(?P<name>.+?[\W_])(?P<channel>[xyz])[\W_]?(?P<number>\d+)",
    )
]
NOT_A_POSITION = re.compile(
    r"(?i)rotation|orientation|quat|velocity|accel|angle|force|moment|power|box"
    r"|(?:\b|_)(?:rot|ori|vel|acc|q)(?:\b|_)|(?-i:Rot|Ori|Vel|Acc)$"
)
_POINT = "joint|landmark|keypoint|kpt?|lm|bodypart|marker|node|point"
_OF_ANY_POINT = re.compile(rf"(?:pose|world|pixel|image|norm\w*)?(?:{_POINT})?s?(?:[23]d)?")
# Each role's spellings, likeliest first.
_ROLES = {
    "frame": "frame frames frame(?:id|index|idx|number|num|no|nr|count) imageid "
    "(?:image|img)(?:name|path|file)?",
    "time": "time timestamp t "
    "(?:elapsed|relative|video|device|unix)?time(?:stamp)?(?:[mun]?s|[mu]?secs?|seconds|millis)? "
    "seconds ts datetime",
    "person": "person personid track trackid trackingid bodyid userid individual individuals subject body "
    "(?:person|instance|skeleton|player|track|object)(?:id|idx|index|num|number)",
    "joint": f"(?:{_POINT}|part)s?(?:name|type|label)? name "
    f"(?:{_POINT}|part)(?:id|index|idx|number|num|no) index id idx",
    "clip": "(?:video|clip|trial|take)(?:id|name|file|path)? file(?:name|path)?",
    "kind": "type",
}
_SPELLINGS = [
    (role, re.compile(spelling)) for role, spellings in _ROLES.items() for spelling in spellings.split()
]
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")
_UNITS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}

Channels = dict[str, int]  # the column of "x", "y", "z" and "score"


@lru_cache(maxsize=8192)
def split_heading(heading: str) -> tuple[str, str] | None:
    """The point's name, which may be empty, and the channel: "x", "y", "z" or "score"."""
    heading = re.sub(r"\s*[(\[]\D*[)\]]$", "", heading[:200])
    if bare := _BARE.fullmatch(plain(heading)):
        name, channel = "", bare[1]
    elif found := next(filter(None, (pattern.fullmatch(heading) for pattern in _JOINED)), None):
        name, channel = found["name"] + found.groupdict().get("number", ""), found["channel"].lower()
    else:
        return None
    return None if NOT_A_POSITION.search(name) else (name, channel if channel in "xyz" else "score")


@lru_cache(maxsize=8192)
def role_of(heading: str) -> tuple[str, int] | None:
    """One of `_ROLES`, and a rank that is lower for a likelier spelling."""
    title = plain(heading)
    return next(((role, rank) for rank, (role, own) in enumerate(_SPELLINGS) if own.fullmatch(title)), None)


def find_roles(headings: list[str]) -> dict[str, int]:
    """The place of the likeliest heading for each role."""
    ranked = sorted((*found, place) for place, heading in enumerate(headings) if (found := role_of(heading)))
    return {role: place for role, _, place in reversed(ranked)}


def group_points(labels: dict[int, tuple[str, str]]) -> dict[str, Channels]:
    """The points that have an x and a y, from each column's name and channel."""
    points: dict[str, Channels] = {}
    for column, (name, channel) in labels.items():
        points.setdefault(name, {}).setdefault(channel, column)
    return {name: own for name, own in points.items() if "x" in own and "y" in own}


def seconds_of_day(text: str) -> float:
    """From a time such as 2024-05-01 14:03:07.125; NaN from anything else."""
    clock = _CLOCK.search(text)
    return (
        int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        if clock
        else float("nan")
    )


@dataclass
class Columns:
    """A wide table has a named point in each group of columns. A long one says in each row whose they are."""

    points: dict[str, Channels]
    is_long: bool = False
    roles: dict[str, int] = field(default_factory=dict)
    period: int = 0  # In a long table, a joint's columns come again after this many, to the end of the row.
    doubtful: bool = False  # No heading names an axis.
    fps: float | None = None
    unit: float | None = None

    @property
    def width(self) -> int:
        return 1 + max([*self.roles.values(), *(max(own.values()) for own in self.points.values())])


def understand(header: list[list[str]], row_width: int) -> Columns | None:
    """What some rows say, if the last of them ends a header. The rows below have up to `row_width` cells."""
    last = header[-1]
    labels = {column: label for column, cell in enumerate(last) if (label := split_heading(cell))}
    columns = _named(header, labels) or _unnamed(last, labels, row_width)
    if columns:
        add_facts(header[:-1], columns)
    return columns


def listed(header: list[list[str]]) -> Columns | None:
    """A row of names with no axes: as Qualisys lists them, or each above two to four columns."""
    last = header[-1]
    if plain(last[0]) == "markernames":
        columns = Columns({name: _axes(3 * point, 3) for point, name in enumerate(filter(None, last[1:]))})
    else:
        stems = _carried([re.sub(r"[\W_]\d$", "", cell) for cell in last], len(last) + 3)
        runs = [
            (name, [column for column, _ in run])
            for name, run in groupby(enumerate(stems), lambda pair: pair[1])
        ]
        span = Counter(len(run) for _, run in runs).most_common(1)[0][0]
        spanning = {name: _axes(run[0], span) for name, run in runs if name and len(run) >= span}
        columns = Columns(spanning if 2 <= span <= 4 else {}, roles=_wide_roles(last), doubtful=True)
    add_facts(header[:-1], columns)
    return columns if len(columns.points) >= FEWEST_POINTS else None


def _axes(first: int, count: int) -> Channels:
    return dict(zip(("x", "y", "z", "score"), range(first, first + count), strict=False))


def _wide_roles(headings: list[str]) -> dict[str, int]:
    return {role: column for role, column in find_roles(headings).items() if role not in ("joint", "kind")}


def _named(header: list[list[str]], labels: dict[int, tuple[str, str]]) -> Columns | None:
    """Points are named in the rows above their axes, as by DeepLabCut, Motive and Nexus, or beside them."""
    roles = _wide_roles(header[-1])
    axes = {column: channel for column, (name, channel) in labels.items() if not name or name.isdigit()}
    if len(axes) >= 2 * FEWEST_POINTS:
        above = [_carried(row, len(header[-1])) for row in header[-6:-1]]
        kinds = {plain(next(filter(None, row), "")): row for row in above}
        points = group_points(_from_above(above, kinds, axes))
        if len(points) >= FEWEST_POINTS:
            return Columns(points, roles=roles | ({"frame": 0} if "bodyparts" in kinds else {}))
    points = group_points(labels)
    if "" in points and "1" in points and "0" not in points:  # pandas numbers a repeated x as x.1, x.2
        points = {name or "0": own for name, own in points.items()}
    return Columns(points, roles=roles) if len(points) >= FEWEST_POINTS else None


def _from_above(
    above: list[list[str]], kinds: dict[str, list[str]], axes: dict[int, str]
) -> dict[int, tuple[str, str]]:
    """`kinds` holds the rows by their first cell."""
    worded = [
        row for row in above if row is not kinds.get("id") and len({row[column] for column in axes}) > 1
    ]
    if not worded:
        return {}
    names = kinds.get("name") or max(worded, key=lambda row: len({row[column] for column in axes}))
    owners = kinds.get("individuals")
    has_bones = "Bone" in kinds.get("type", ())
    return {
        column: (f"{owners[column]}:{names[column]}" if owners else names[column], channel)
        for column, channel in axes.items()
        if not NOT_A_POSITION.search(names[column])
        and not any(plain(row[column]) == "rotation" for row in above)
        and not (has_bones and kinds["type"][column] != "Bone")
    }


def _unnamed(headings: list[str], labels: dict[int, tuple[str, str]], row_width: int) -> Columns | None:
    """One point's columns, such as x and y or Landmark_X and Landmark_Y. They may come again in the row."""
    roles, points = find_roles(headings), group_points(labels)
    general = [name for name in points if "joint" in roles or _OF_ANY_POINT.fullmatch(plain(name))]
    if not general:
        return None
    name = "" if "" in general else max(general, key=lambda name: len(points[name]))
    channels = points[name]
    if scores := [column for column, label in labels.items() if label in ((name, "score"), ("", "score"))]:
        channels["score"] = scores[0]
    columns = Columns({name: channels}, is_long=True, roles=roles)
    again = [column for column, label in labels.items() if label == (name, "x")]
    own = [*channels.values(), *([roles["joint"]] if "joint" in roles else [])]
    if len(again) >= FEWEST_POINTS:
        columns.period = again[1] - again[0]
    elif row_width >= sum(map(bool, headings)) + 2 * FEWEST_POINTS:
        columns.period = max(column for column, cell in enumerate(headings) if cell) + 1 - min(own)
    if columns.period and max(own) - min(own) >= columns.period:
        roles.pop("joint", None)
    return columns


def _carried(row: list[str], width: int) -> list[str]:
    """A name stands for the empty cells after it."""
    carried = [""]
    for cell in (row + [""] * width)[:width]:
        carried.append(cell or carried[-1])
    return carried[1:]


def add_facts(header: list[list[str]], columns: Columns) -> None:
    """A rate and a unit, where a title row states them."""
    cells = [cell for row in header for cell in row if cell]
    for key, value in zip(map(plain, cells), cells[1:], strict=False):
        if key in ("exportframerate", "frequency", "trajectories", "fps", "framerate"):
            columns.fps = (
                float(value.replace(",", ".")) if re.fullmatch(r"\d+[.,]?\d*", value) else columns.fps
            )
        elif key in ("lengthunits", "units"):
            columns.unit = METRES_IN.get(_UNITS.get(plain(value), value))

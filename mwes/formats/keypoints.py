"""Pose estimators' output, understood by its structure: one JSON file a video, or one small file a frame.

A walk through the document finds every pose and the route that leads to it. The route that looks most like
a body's is taken, and its levels are told apart as recordings, frames and people.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from mwes.errors import ReadError
from mwes.formats import archives, poses, smpl
from mwes.formats.arrays import Member, from_members, load_npy
from mwes.formats.capture import MAX_DEPTH, Capture, NoMotionError, extent, people
from mwes.formats.columns import FEWEST_POINTS, find_roles, role_of, seconds_of_day, split_heading
from mwes.formats.layouts import groupings, layouts_with
from mwes.formats.poses import SCALARS, is_point, is_pose
from mwes.formats.sources import videos_in
from mwes.formats.text import SEPARATORS, Row, as_utf8, cells, find_header, last_number, plain

_DIGITS = re.compile(r"(?<!\d)(?![23][dD](?![a-z]))\d+")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[23][dD]")
_POSE_WORDS = re.compile(r"(?i)key_?p|kp|landm|joint|pose|skel|point|marker|coord|xy|body|lm|posit")
# Members with one of these words hold something other than where the body's joints are.
_OTHER_WORDS = re.compile(
    r"(?:hand|face|facial|bbox|box|boxe|rot|rotation|orientation|quat|quaternion|cov|covariance|velocity|velocitie"
    r"|angle|score|conf|confidence|visible|visibility|beta|shape|vert|vertice|mesh|segmentation|mask|color|link"
    r"|edge|connection|sigma|weight|local|categorie|meta|expression|feature|embedding)s?"
)
_PEOPLE_WORDS = re.compile(r"(?i)people|person|bodies|body|instance|detection|track|player|subject|user")
_NAMES_KEY = re.compile(r"(?i)key_?p|landm|joint|marker|node|parts|^names$|^labels$")
_MOST_PEOPLE = 20  # A level with more entries is time, whatever it is called.
_MOST_FRAME_BYTES = 2**20


def is_motion(path: Path, head: bytes) -> bool:
    """Poses may begin anywhere, so only a short file with few numbers surely has none."""
    return len(head) >= 2**15 or len(re.findall(rb"\d+", head)) >= 2 * FEWEST_POINTS


def read(path: Path, encoding: str | None) -> Iterator[Capture]:
    if archives.is_folder(path):
        return _read_frames(path, encoding)
    document = _parse(as_utf8(archives.read_bytes(path)))
    if isinstance(document, dict) and _is_exchange(document):
        arrays = {"positions": np.array(document["positions"], np.float32)}
        arrays |= {key: np.array(document[key]) for key in ("joints", "fps") if key in document}
        return from_members({name: Member.of(array) for name, array in arrays.items()})
    return from_document(document)


def from_document(document: Any) -> Iterator[Capture]:
    walk = _Walk()
    if isinstance(document, dict) and isinstance(document.get("images"), list):  # as in COCO
        images = [image for image in document["images"] if isinstance(image, dict)]
        names = {image.get("id"): image.get("frame_id", image.get("file_name")) for image in images}
        walk.images = (
            names if len({last_number(name) for name in names.values()} - {None}) == len(names) else {}
        )
    walk.visit(document, walk.top, _Place())
    return walk.captures()


def from_cells(rows: Iterable[list[str]]) -> list[Any]:
    """A table's rows as JSON: objects below a row of headings, else lists. A cell may hold a list."""
    parsed = [[_cell(cell) for cell in row] for row in rows]
    first = next(
        (at for at, row in enumerate(parsed) if any(type(cell) not in (str, type(None)) for cell in row)), 0
    )
    if not first:
        return parsed
    headings = max(reversed(parsed[:first]), key=len)
    return [dict(zip(map(str, headings), row, strict=False)) for row in parsed[first:]]


def hold_one_frame_each(paths: list[Path]) -> bool:
    """Whether each file has the poses of at most one moment: several must be of people who stand apart."""
    found = False
    for path in paths:
        if archives.size(path) > _MOST_FRAME_BYTES:
            return False
        walk = _Walk()
        walk.visit(_frame(path, None), walk.top, _Place())
        for level in walk.best()[:1]:
            if len(level.poses) > _MOST_PEOPLE or len({(at.frame, at.time) for at in level.pose_places}) > 1:
                return False
            with np.errstate(all="ignore"):
                points = walk.detections(level).points
                apart = np.fmax.reduce(np.abs(np.diff(points, axis=0)).mean(axis=2), axis=1) / extent(
                    points[1:]
                )
            if (len(points) > _MOST_PEOPLE) or 2 * (apart < 0.15).sum() > len(apart):
                return False
            found = True
    return found


class _Place(NamedTuple):
    """Where a node lies, and what the objects around it say."""

    steps: tuple[Any, ...] = ()  # its index or key at each level that has many like entries
    frame: Any = None
    time: Any = None
    person: Any = None
    depth: int = 0  # how many of the steps led to the object that gave the frame or the time


@dataclass(eq=False)
class _Level:
    """All the nodes that one route leads to. In a route, "*" is any index, and "#" any number in a key."""

    route: tuple[str, ...] = ()
    above: "_Level | None" = None
    below: dict[str, "_Level"] = field(default_factory=dict)
    places: list[_Place] = field(default_factory=list)
    poses: list[Any] = field(default_factory=list)
    pose_places: list[_Place] = field(default_factory=list)
    scores: list[Any] = field(default_factory=list)

    def child(self, key: str) -> "_Level":
        if key not in self.below:
            if len(self.route) > MAX_DEPTH // 4:
                raise NoMotionError(f"it is nested more than {MAX_DEPTH // 4} deep")
            self.below[key] = _Level((*self.route, key), self)
        return self.below[key]

    def all(self) -> Iterator["_Level"]:
        yield self
        for level in self.below.values():
            yield from level.all()

    def line(self) -> Iterator["_Level"]:
        yield self
        if self.above:
            yield from self.above.line()


class _Key(NamedTuple):
    pattern: str  # with "#" for each number
    is_other: bool
    is_scores: bool
    role: str | None


@lru_cache(maxsize=4096)
def _key(key: str) -> _Key:
    words = [word.lower() for word in _WORDS.findall(key)]
    label, role = split_heading(key.removesuffix("s")), role_of(key)
    is_scores = bool(label and label[1] == "score")
    is_other = is_scores or any(map(_OTHER_WORDS.fullmatch, words))
    return _Key(_DIGITS.sub("#", key), is_other, is_scores, role and role[0])


@lru_cache(maxsize=256)
def _facts(keys: tuple[str, ...]) -> tuple[str | None, ...]:
    """Which of an object's keys give the frame, the time and the person."""
    roles = find_roles(list(keys))
    person = roles.get("person", next((keys.index(key) for key in ("id", "idx") if key in keys), None))
    return tuple(
        None if place is None else keys[place] for place in (roles.get("frame"), roles.get("time"), person)
    )


class _Walk:
    def __init__(self, is_folder: bool = False) -> None:
        self.top = _Level()
        self.images: dict[Any, Any] = {}  # each image's name, by its id
        self._is_folder = is_folder  # Then the files' names give the frames.
        self._names: list[list[str]] = []
        self._fps: float | None = None

    def visit(self, node: Any, level: _Level, place: _Place, scores: Any = None) -> None:
        if type(node) is dict and place.steps:
            place = self._told(node, place)
        level.places.append(place)
        if type(node) in SCALARS or not node:
            return
        if is_pose(node) and not (turned := _by_frame(node)):
            self._add(node, level, place, scores)
        elif type(node) is list:
            node = turned if is_pose(node) else node
            if type(node[0]) not in (float, int):
                below = level.child("*")
                inner = scores if type(scores) is list and len(scores) == len(node) else [None] * len(node)
                for index, (own, its) in enumerate(zip(node, inner, strict=True)):
                    self.visit(own, below, place._replace(steps=(*place.steps, index)), its)
        else:
            self._visit_members(node, level, place)

    def _add(self, pose: Any, level: _Level, place: _Place, scores: Any) -> None:
        level.poses.append(pose)
        level.pose_places.append(place)
        level.scores.append(scores if type(scores) is list else None)

    def _visit_members(self, node: dict[str, Any], level: _Level, place: _Place) -> None:
        members = {
            key: own for key, own in node.items() if type(own) not in SCALARS or _key(key).pattern != key
        }
        if len(level.places) == 1:
            self._note(node)
        lowered = {key.lower(): own for key, own in members.items()} if len(members) < 40 else {}
        if smpl.are_parameters(lowered):
            self._add(
                {key: lowered[key] for key in lowered.keys() & smpl.MEMBERS}, level.child("$"), place, None
            )
            members = {key: own for key, own in members.items() if key.lower() not in smpl.MEMBERS}
        if (rows := _transposed(members)) is not None:
            self.visit(rows, level.child("="), place)
            return
        scores = next((own for key, own in members.items() if _key(key).is_scores and _is_long(own)), None)
        for key, own in members.items():
            about = _key(key)
            if about.pattern != key and not about.is_other:
                self.visit(own, level.child(about.pattern), place._replace(steps=(*place.steps, key)))
            elif not about.is_other or not place.steps:
                self.visit(own, level.child(key), place, scores)

    def _told(self, node: dict[str, Any], place: _Place) -> _Place:
        frame, time, person = (_scalar(node.get(key)) for key in _facts(tuple(node)))  # type: ignore[arg-type]
        if not self._is_folder and (frame is not None or time is not None):
            frame = place.frame if frame is None else self.images.get(frame, frame)
            place = _Place(
                place.steps, frame, place.time if time is None else time, place.person, len(place.steps)
            )
        return place if person is None or person == -1 else place._replace(person=person)

    def _note(self, node: dict[str, Any]) -> None:
        """The joints' names and the rate, wherever they stand."""
        for key, own in node.items():
            if plain(key) in ("fps", "framerate", "videofps") and poses.is_number(own):
                self._fps = self._fps or float(own)
            listed = list(own.values()) if type(own) is dict else own
            if _are_names(listed) and _NAMES_KEY.search(key):
                self._names.append(listed)

    def best(self) -> list[_Level]:
        """The route that looks most like a body's, with those that differ only in whose body it is."""
        ranks = {level: self._rank(level) for level in self.top.all() if level.poses}
        most = max(ranks.values(), default=None)
        found: dict[tuple[str, ...], _Level] = {}
        for level in (level for level, rank in ranks.items() if rank == most):
            found.setdefault(tuple(key for key in level.route if not _POSE_WORDS.search(key)), level)
        return list(found.values())

    def _rank(self, level: _Level) -> tuple[bool, ...]:
        pose, title = level.poses[0], " ".join(level.route).lower()
        inner = next(
            (own for own in (pose.values() if type(pose) is dict else pose) if own is not None), None
        )
        if type(inner) in SCALARS and type(pose) is list:
            fits = bool(groupings(len(pose))) or len(pose) in (39, 40, 41, 56, 57, 58)
        else:
            fits = type(pose) is dict or bool(
                layouts_with(len(pose)) or (type(inner) is dict and poses.name_of_point(inner))
            )
        return (
            not any(_key(key).is_other for key in level.route),
            fits or any(len(pose) % len(names) == 0 for names in self._names),
            len(level.poses) > 1,
            level.route[-1:] != ("$",),
            "3d" in title or "world" in title,
            "2d" not in title,
            type(inner) not in SCALARS and len(inner) > 2,  # type: ignore[arg-type]
            bool(_POSE_WORDS.search(title)),
        )

    def detections(self, level: _Level) -> Capture:
        """One row for each of the level's poses."""
        title = " ".join(level.route).lower()
        if level.route[-1:] == ("$",):
            return _posed(level.poses)
        capture = poses.to_capture(level.poses, level.scores, self._names, "2d" in title)
        is_sure = bool(_POSE_WORDS.search(title)) and not any(_key(key).is_other for key in level.route)

        def placed(own: Capture) -> Capture:
            own = replace(own, fps=self._fps, doubtful=not is_sure, stamps=None)
            return replace(own, up="-Y", space="image") if own.points.shape[2] == 2 else own

        return replace(placed(capture), alternatives=tuple(map(placed, capture.alternatives)))

    def captures(self, part: str = "", warnings: tuple[str, ...] = ()) -> Iterator[Capture]:
        levels = self.best()
        if not levels:
            if any(_PEOPLE_WORDS.fullmatch(key) for level in self.top.all() for key in level.route[-1:]):
                raise ReadError("no person is tracked in any frame")
            raise NoMotionError("it has no poses: no lists of six or more points, with x and y or as numbers")
        shared = set.intersection(*(set(level.route) for level in levels))
        for level in levels:
            detections = replace(self.detections(level), warnings=warnings)
            if len(detections.points) != len(level.poses):  # The one member held every frame.
                yield detections
                continue
            titles = [part, *(key for key in level.route if key not in shared)]
            for title, rows, timeline in _recordings(level):
                name = "-".join(filter(None, [*titles, title]))
                yield from _people(_rows_of(detections, rows, name), timeline)


class _Timeline(NamedTuple):
    """Of one recording."""

    frames: list[Any]  # each pose's frame, as the document calls it
    identities: list[Any]
    times: dict[Any, Any]  # of every frame, also those without a pose; None where none is given
    are_keys: bool  # Then their numbers may be times.


def _recordings(level: _Level) -> Iterator[tuple[str, list[int], _Timeline]]:
    """Each recording's title, poses and timeline. Levels above time hold recordings; those below, people."""
    places = level.pose_places
    keys = list(level.route)
    titles = [
        f"{before} {key}" for before, key in zip(["", *keys], keys, strict=False) if key == "*" or "#" in key
    ]
    counts = [len({place.steps[depth] for place in places}) for depth in range(len(places[0].steps))]
    of_people = [
        count <= _MOST_PEOPLE
        and bool(_PEOPLE_WORDS.search(title.split()[-1 if "#" in title.split()[-1] else 0]))
        for count, title in zip(counts, titles, strict=False)
    ]
    stated = {place.frame for place in places}
    timed = {place.time for place in places}
    if None not in stated and (len(stated) > 1 or len(places) <= _MOST_PEOPLE):
        depth, frame_of = min(place.depth for place in places) - 1, lambda place: place.frame
    elif None not in timed and 1 < len(timed) < len(places) and _are_people(places):
        depth, frame_of = places[0].depth - 1, lambda place: place.time
    else:
        depth = max(
            (own for own in range(len(counts)) if not of_people[own]),
            key=lambda own: (counts[own], type(places[0].steps[own]) is str),
            default=-1,
        )

        def frame_of(place: _Place) -> Any:
            return 0 if depth < 0 else place.steps[depth] if len(place.steps) > depth else None

    outer = [place.steps[: max(depth, 0)] for place in places]
    frames = list(map(frame_of, places))
    pairs = len(set(zip(outer, frames, strict=True)))
    is_split = pairs > len(set(frames)) and pairs > 1.5 * len(set(outer))
    rows: dict[tuple[Any, ...], list[int]] = {}
    for row, own in enumerate(outer):
        rows.setdefault(own if is_split else (), []).append(row)
    times: dict[tuple[Any, ...], dict[Any, Any]] = {own: {} for own in rows}
    for place in (place for own in reversed(list(level.line())) for place in own.places + own.pose_places):
        own_times = times.get(place.steps[:depth] if is_split else ())
        if own_times is not None and (frame := frame_of(place)) is not None and own_times.get(frame) is None:
            own_times[frame] = place.time
    for own, members in rows.items():
        keyed = [
            tuple(step for step in places[row].steps[depth + 1 :] if type(step) is str) for row in members
        ]
        identities = [
            places[row].person if places[row].person is not None else key or None
            for row, key in zip(members, keyed, strict=True)
        ]
        title = "-".join(step if type(step) is str else str(step + 1) for step in own)
        yield (
            title,
            members,
            _Timeline([frames[row] for row in members], identities, times[own], None in stated),
        )


def _are_people(places: list[_Place]) -> bool:
    """Whether the poses that share a time are of different people, rather than from a coarse clock."""
    return len({(place.time, place.person) for place in places}) == len(places)


def _people(detections: Capture, timeline: _Timeline) -> Iterator[Capture]:
    labels = list(timeline.times)
    clock = np.array([_moment(label) for label in labels])
    if np.isnan(clock).any() or len(set(clock.tolist())) < len(clock):
        clock = np.arange(len(labels), dtype=np.float64)
    order = np.argsort(clock, kind="stable")
    clock, ranks = clock[order], {labels[at]: rank for rank, at in enumerate(order.tolist())}
    stamps = np.array([_moment(timeline.times[labels[at]]) for at in order.tolist()])
    if np.isnan(stamps).mean() > 0.5:
        is_named = re.search(r"[A-Za-z]{2}", str(labels[0])) and "time" not in str(labels[0]).lower()
        is_time = (
            timeline.are_keys and not is_named and ((clock % 1).any() or np.diff(clock).min(initial=1e9) > 10)
        )
        stamps = clock if is_time else stamps
    frames = [ranks[frame] for frame in timeline.frames]
    for capture in people(detections, frames, timeline.identities, range(len(labels))):
        timed: dict[str, Any] = {"numbers": clock, "stamps": None if np.isnan(stamps).all() else stamps}
        others = tuple(replace(own, **timed) for own in capture.alternatives)
        yield replace(capture, alternatives=others, **timed)


def _rows_of(capture: Capture, rows: list[int], part: str) -> Capture:
    others = tuple(_rows_of(own, rows, part) for own in capture.alternatives)
    points = capture.points if len(rows) == len(capture.points) else capture.points[rows]
    return replace(capture, points=points, alternatives=others, part=part)


def _moment(label: Any) -> float:
    """The number in 12, "0.4", "frame_12", "12.jpg" or "14:03:07.125"; NaN if there is none."""
    if label is None or poses.is_number(label):
        return np.nan if label is None else float(label)
    if ":" in str(label) and not np.isnan(seconds := seconds_of_day(str(label))):
        return seconds
    decimal = re.search(r"\d+\.\d+(?=\D*$)", str(label))
    number = float(decimal[0]) if decimal else last_number(label)
    return np.nan if number is None else float(number)


def _scalar(node: Any) -> Any:
    """A number or a text, perhaps alone in a list."""
    node = node[0] if type(node) is list and len(node) == 1 else node
    return node if type(node) in (int, float, str) else None


def _is_long(node: Any) -> bool:
    return type(node) is list and (len(node) >= FEWEST_POINTS or (bool(node) and type(node[0]) is list))


def _are_names(node: Any) -> bool:
    return (
        type(node) is list
        and len(node) >= FEWEST_POINTS
        and all(type(own) is str and not poses.is_number(own) for own in node)
    )


def _by_frame(points: Any) -> list[Any]:
    """A list of the points of many frames, each with its frame or its name, as one object a pose. Else []."""
    if type(points) is not list or type(points[0]) is not dict or type(points[-1]) is not dict:
        return []
    keys = [key for key in _facts(tuple(points[0])) if key and key not in ("id", "idx")]
    first = poses.name_of_point(points[0])
    groups: dict[Any, list[Any]] = {}
    if any(len({str(point.get(key)) for point in points if point}) > 1 for key in keys):
        keys = keys[:1] + [key for key in keys[1:] if _key(key).role == "person"]
        for point in filter(None, points):
            groups.setdefault(tuple(str(point.get(key)) for key in keys), []).append(point)
    elif len(points) > 40 and first is not None and poses.name_of_point(points[1] or {}) != first:
        for point in filter(None, points):
            groups.setdefault(len(groups) + (poses.name_of_point(point) == first), []).append(point)
    told = [key for key in _facts(tuple(points[0])) if key and key not in ("id", "idx")]
    if len(groups) < 2:
        return []
    return [
        {key: own[0].get(key) for key in told}
        | {"points": [{key: value for key, value in point.items() if key not in told} for point in own]}
        for own in groups.values()
    ]


def _transposed(members: dict[str, Any]) -> list[Any] | None:
    """Members that run side by side, as a list of objects: columns of a table, or each joint's whole path."""
    if type(members.get("columns")) is list and type(members.get("data")) is list:  # pandas' "split"
        return [dict(zip(map(str, members["columns"]), row, strict=False)) for row in members["data"]]
    if len(members) < 2:
        return None
    series = {key: own for key, own in members.items() if type(own) not in SCALARS and own}
    is_table = {"x", "y"} <= {label[1] for key in series if (label := split_heading(key))}
    if is_table and all(
        type(own) is dict and type(next(iter(own.values()))) in SCALARS for own in series.values()
    ):
        rows = next(iter(series.values()))  # pandas' "columns"
        return [{key: own.get(row) for key, own in series.items()} for row in rows]
    if len(series) >= FEWEST_POINTS and not is_table:
        series = {key: (type(own) is dict and _columns_as_points(own)) or own for key, own in series.items()}
    lists = {
        key: own
        for key, own in series.items()
        if type(own) is list and not (_are_names(own) and not is_table)
    }
    paths = [
        key
        for key, own in lists.items()
        if is_point(next(filter(None, own), None)) and not _POSE_WORDS.fullmatch(key)
    ]
    count = max((len(lists[key]) for key in paths or lists), default=0)
    is_numbered = len({_key(key).pattern for key in paths}) == 1
    are_paths = len(paths) >= FEWEST_POINTS and (
        not is_numbered
        or (not layouts_with(count) and "frame" not in paths[0].lower() and bool(layouts_with(len(paths))))
    )
    clocks = [own for key, own in lists.items() if _key(key.removesuffix("s")).role in ("frame", "time")]
    if clocks and type(clocks[0][0]) in (int, float) and not is_table and not are_paths:
        count = len(clocks[0])
    elif not is_table and not are_paths:
        return None
    alike = {key: own for key, own in lists.items() if len(own) == count}
    return (
        [dict(zip(alike, row, strict=True)) for row in zip(*alike.values(), strict=True)]
        if len(alike) > 1
        else None
    )


def _columns_as_points(node: dict[str, Any]) -> list[Any] | None:
    is_bare = {("", "x"), ("", "y")} <= set(map(split_heading, node))
    return _transposed(node) if is_bare else None


def _posed(frames: list[dict[str, Any]]) -> Capture:
    """SMPL's parameters: one object a pose, or one for all."""
    members = {key: np.array([own.get(key) for own in frames], np.float64) for key in frames[0]}
    members = {
        key: own[0] if len(frames) == 1 else own.reshape(len(frames), -1) for key, own in members.items()
    }
    capture = smpl.from_members(members)
    if capture is None:
        raise NoMotionError("its poses are not SMPL's rotation vectors or matrices")
    return capture


def _is_exchange(document: dict[str, Any]) -> bool:
    frames = document.get("positions")
    return (
        type(frames) is list
        and bool(frames)
        and type(frames[0]) is list
        and all(map(is_point, frames[0][:1]))
    )


def _parse(content: bytes) -> Any:
    """JSON, or one JSON value a line. Python's NaN and Infinity are gaps."""
    if b"NaN" in content or b"Infinity" in content:
        content = re.sub(rb"(?<=[\[,: ])-?(?:NaN|Infinity)\b", b"null", content)
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        try:
            return orjson.loads(
                b"[" + re.sub(rb"(?<=[}\]]),?\s*(?=[{\[])", b",", content.strip().rstrip(b",")) + b"]"
            )
        except orjson.JSONDecodeError:
            is_meant = re.search(rb'"[^"]*(?:eypoint|andmark|oint|ose|eople)[^"]*"\s*:', content[: 2**16])
            raise (ReadError if is_meant else NoMotionError)(f"it is not valid JSON: {error}") from error


def _cell(text: str) -> Any:
    """A number, a list or an object as Python or numpy prints it, or else the text."""
    if poses.is_number(text) or text.lower() in ("", "nan", "none", "null", "na"):
        return float(text) if poses.is_number(text) else None
    if not text.endswith((")", "]", "}")):
        return text
    plainly = re.sub(r",\s*(?:dtype|device)=[^,)]*", "", text)
    plainly = re.sub(r"[\w.]+\(([^()]*)\)", r"\1", plainly).translate(str.maketrans("()'", '[]"'))
    plainly = re.sub(r"\b(?:nan|None)\b", "null", re.sub(r"(?<=\d)\.(?!\d)", "", plainly))
    try:
        return orjson.loads(re.sub(r"(?<=[\d\]l])[\s;]+(?=[-\d\[n])", ",", plainly))
    except orjson.JSONDecodeError:
        return text


def _frame(path: Path, encoding: str | None) -> Any:
    """One frame's file of any kind, as JSON."""
    suffix = archives.suffix_of(path)
    if suffix == ".npy":
        with archives.open_file(path) as file:
            array = load_npy(file)
        return array.tolist() if array.size < 2**13 else [[0] * 50] * (_MOST_PEOPLE + 1)
    content = as_utf8(archives.read_bytes(path))
    if suffix == ".json":
        return _parse(content)
    text = content.decode()
    found = find_header(text, _has_numbers, SEPARATORS + " ")
    return from_cells(row for _, row in cells(text, found[0])) if found else None


def _has_numbers(top: list[Row]) -> bool | None:
    return any(sum(map(poses.is_number, row)) > 1 for _, row in top) or None


def _read_frames(folder: Path, encoding: str | None) -> Iterator[Capture]:
    videos = videos_in(folder, archives.names_in(folder))
    failures = []
    for video, frames in videos.items():
        walk, damaged = _Walk(is_folder=True), []
        for number, path in frames.items():
            try:
                content = _frame(path, encoding)
            except ReadError:
                content = None
                damaged.append(path.name)
            walk.visit(content, walk.top.child("*"), _Place((number,), number, depth=1))
        warnings = (f"{len(damaged)} damaged frames, such as {damaged[0]}, are missing",) if damaged else ()
        try:
            yield from walk.captures(video if len(videos) > 1 else "", warnings)
        except ReadError as error:
            failures.append(error)
    if failures and len(failures) == len(videos):
        raise failures[0]

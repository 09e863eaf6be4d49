"""Pose estimators' JSON, understood by its structure.

A walk through the document finds every pose and the route that leads to it. The route that looks most like
a body's is taken, and its levels are told apart as recordings, frames and people.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from mwes.errors import ReadError
from mwes.formats import archives, poses, smpl
from mwes.formats.arrays import Member, from_members
from mwes.formats.capture import MAX_PEOPLE, Capture, NoMotionError, people
from mwes.formats.columns import FEWEST_POINTS, seconds_of_day
from mwes.formats.layouts import YOLO_STRIDES, groupings, layouts_with
from mwes.formats.poses import SCALARS, is_number, is_pose, keys_in
from mwes.formats.text import as_utf8, last_number, plain

MOST_PEOPLE = 20  # A level with more entries is time, whatever it is called.
_DEEPEST = 64
_NUMBERS = re.compile(r"(?<!\d)(?![23][dD](?![a-z]))\d+")  # but not the 3 of keypoints_3d
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_POSE_WORDS = re.compile(r"(?i)key_?p|kp|landm|joint|pose|skel|marker|body|^lm|^xyn?$")
_PEOPLE_WORDS = re.compile(r"(?i)people|person|bodies|body|instance|detection|track|player|subject|user")
_NAMES_WORDS = re.compile(r"(?i)key_?p|landm|joint|marker|node|parts|^names$|^labels$")
_SCORE_WORD = re.compile(r"(?:score|conf|confidence|visible|visibilit(?:y|ie)|likelihood|prob)s?")
# A member with one of these words holds something other than where the body's joints are.
_OTHER_WORD = re.compile(
    r"(?:hand|face|facial|bbox|box|boxe|rot|rotation|orientation|quat|quaternion|cov|covariance|velocit(?:y|ie)"
    r"|angle|beta|shape|vert|vertice|mesh|segmentation|mask|color|link|edge|connection|sigma|weight|local"
    r"|categorie|meta|expression|feature|embedding)s?"
)
_ROTATIONS = "$"  # in a route: SMPL's parameters


def is_motion(path: Path, head: bytes) -> bool:
    """Poses may begin anywhere, so only a short file with few numbers surely has none."""
    return len(head) >= 2**15 or len(re.findall(rb"\d+", head)) >= 2 * FEWEST_POINTS


def read(path: Path, encoding: str | None) -> Iterator[Capture]:
    document = parse(as_utf8(archives.read_bytes(path), encoding))
    frames = document.get("positions") if type(document) is dict else None
    if (
        type(frames) is list
        and frames
        and type(frames[0]) is list
        and type(poses.first_of(frames[0])) is list
    ):
        arrays = {key: np.array(document[key]) for key in ("joints", "fps") if key in document}
        arrays["positions"] = np.array(frames, np.float32)  # the exchange format
        return from_members({name: Member.of(array) for name, array in arrays.items()})
    return from_document(document)


def parse(content: bytes) -> Any:
    """JSON, or one JSON value after another. Python's NaN and Infinity are gaps."""
    if b"NaN" in content or b"Infinity" in content:
        content = re.sub(rb"(?<=[\[,: ])-?(?:NaN|Infinity)\b", b"null", content)
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        try:
            return orjson.loads(b"[%b]" % re.sub(rb"(?<=[}\]])\s*(?=[{\[])", b",", content.strip(b", \r\n")))
        except orjson.JSONDecodeError:
            is_meant = re.search(rb'"\w*(?:eypoint|andmark|oint|ose|eople)\w*"\s*:', content[: 2**16])
            raise (ReadError if is_meant else NoMotionError)(f"it is not valid JSON: {error}") from error


def from_document(document: Any) -> Iterator[Capture]:
    walk = Walk()
    walk.add(document)
    return walk.captures()


def from_cells(rows: Iterable[list[str]]) -> list[Any]:
    """A table's rows as JSON: objects below a row of headings, else lists. A cell may hold a list."""
    rows = list(rows)
    parsed = [list(map(_cell, row)) for row in rows]
    kinds = [set(map(type, row)) for row in parsed]
    firsts = (at for wanted in ({list, dict}, {float}) for at, own in enumerate(kinds) if own & wanted)
    first = next(firsts, 0)
    if not first:
        return parsed
    headings = max(reversed(rows[:first]), key=lambda row: sum(map(bool, row)))
    return [dict(zip(headings, row, strict=False)) for row in parsed[first:]]


def _cell(text: str) -> Any:
    """A number, or a list or an object as Python or numpy prints it, or else the text."""
    if not text.endswith((")", "]", "}")):
        is_gap = text.lower() in ("", "nan", "none", "null", "na")
        return None if is_gap else (int(text) if text.isdigit() else float(text)) if is_number(text) else text
    plainly = re.sub(r",\s*(?:dtype|device)=[^,)]*", "", text)
    plainly = re.sub(r"[\w.]+\(([^()]*)\)", r"\1", plainly).translate(str.maketrans("()'", '[]"'))
    plainly = re.sub(r"\b(?:nan|None)\b", "null", re.sub(r"(?<=\d)\.(?!\d)", "", plainly))
    try:
        return orjson.loads(re.sub(r"(?<=[\d\]l])[\s;]+(?=[-\d\[n])", ",", plainly))
    except orjson.JSONDecodeError:
        return text


class Place(NamedTuple):
    """Where a node lies, and what the objects around it say."""

    steps: tuple[Any, ...] = ()  # its index or key at each level that has many like entries
    frame: Any = None
    time: Any = None
    person: Any = None
    depth: int = 0  # how many of the steps led to the object that gave the frame or the time


@dataclass(eq=False)
class Level:
    """All the nodes that one route leads to. In a route, "*" is any index, and "#" any number in a key."""

    route: tuple[str, ...] = ()
    above: "Level | None" = None
    below: dict[str, "Level"] = field(default_factory=dict)
    places: list[Place] = field(default_factory=list)
    poses: list[Any] = field(default_factory=list)
    pose_places: list[Place] = field(default_factory=list)
    scores: list[Any] = field(default_factory=list)  # each pose's own list, or None

    def child(self, key: str) -> "Level":
        if key not in self.below:
            if len(self.route) > _DEEPEST:
                raise NoMotionError(f"it is nested more than {_DEEPEST} deep")
            self.below[key] = Level((*self.route, key), self)
        return self.below[key]

    def add(self, pose: Any, place: Place, scores: Any = None) -> None:
        self.poses.append(pose)
        self.pose_places.append(place)
        self.scores.append(scores if type(scores) is list else None)

    def family(self) -> Iterator["Level"]:
        yield self
        for level in self.below.values():
            yield from level.family()

    def places_on_the_way(self) -> list[Place]:
        return [*(self.above.places_on_the_way() if self.above else ()), *self.places]

    @property
    def title(self) -> str:
        return " ".join(self.route).lower()

    @property
    def holds_other(self) -> bool:
        return any(_key(key).is_other for key in self.route)


class _Key(NamedTuple):
    pattern: str  # with "#" for each number
    is_scores: bool
    is_other: bool


@lru_cache(maxsize=4096)
def _key(key: str) -> _Key:
    words = [word.lower() for word in _WORDS.findall(re.sub(r"(?i)_?with.*", "", key))]
    is_scores = bool(words and _SCORE_WORD.fullmatch(words[-1]))
    return _Key(_NUMBERS.sub("#", key), is_scores, is_scores or any(map(_OTHER_WORD.fullmatch, words)))


class Walk:
    """The poses of one document, or of one document a frame."""

    def __init__(self) -> None:
        self._top = Level()
        self._has_frames = False  # Then they overrule what the documents say.
        self._images: dict[Any, Any] = {}  # each image's name, by its id
        self._names: list[list[str]] = []
        self._fps: float | None = None

    def add(self, document: Any, frame: int | None = None) -> None:
        if frame is not None:
            self._has_frames = True
            self._visit(document, self._top.child("*"), Place((frame,), frame, depth=1))
            return
        if type(document) is dict and type(document.get("images")) is list:  # as in COCO
            images = [image for image in document["images"] if type(image) is dict]
            names = {image.get("id"): image.get("frame_id", image.get("file_name")) for image in images}
            self._images = names if len(set(map(last_number, names.values())) - {None}) == len(names) else {}
        self._visit(document, self._top, Place())

    def _visit(self, node: Any, level: Level, place: Place, scores: Any = None) -> None:
        kind = type(node)
        if kind is dict and place.steps:
            place = self._told(node, place)
        level.places.append(place)
        if kind in SCALARS or not node:
            return
        if is_pose(node):
            if not (frames := poses.by_frame(node if kind is list else list(node.values()))):
                level.add(node, place, scores)
                return
            node, kind = frames, list
        if kind is dict:
            self._visit_members(node, level, place)
        elif type(node[0]) not in (float, int, str):
            below, steps, told = level.child("*"), place.steps, place[1:]
            is_scored = type(scores) is list and len(scores) == len(node)
            for index, own in enumerate(node):
                self._visit(own, below, Place((*steps, index), *told), scores[index] if is_scored else None)

    def _visit_members(self, node: dict[str, Any], level: Level, place: Place) -> None:
        if len(level.places) == 1:
            self._note(node)
        if rotations := _rotations(tuple(node)) if len(node) < 40 else ():
            level.child(_ROTATIONS).places.append(place)
            level.child(_ROTATIONS).add({key.lower(): node[key] for key in rotations}, place)
        if (rows := poses.transposed(node)) is not None:
            self._visit(rows, level.child("="), place)
            return
        # An empty entry counts where its key may be a frame's.
        members = [(key, _key(key), own) for key, own in node.items() if type(own) not in SCALARS or not own]
        scores = next((own for _, about, own in members if about.is_scores and own), None)
        for key, about, own in members:
            if key in rotations or (about.is_other and place.steps):
                continue
            if about.pattern != key:
                self._visit(
                    own, level.child(about.pattern), place._replace(steps=(*place.steps, key)), scores
                )
            elif own:
                self._visit(own, level.child(key), place, scores)

    def _told(self, node: dict[str, Any], place: Place) -> Place:
        keys = keys_in(node)
        frame, time = _scalar(node.get(keys.frame)), _scalar(node.get(keys.time))
        person = _scalar(node.get(keys.person or ("id" if "id" in node else "idx")))
        person = place.person if person is None or person == -1 else person
        if self._has_frames or (frame is None and time is None):
            return Place(place.steps, place.frame, place.time if time is None else time, person, place.depth)
        frame = place.frame if frame is None else self._images.get(frame, frame)
        return Place(place.steps, frame, place.time if time is None else time, person, len(place.steps))

    def _note(self, node: dict[str, Any]) -> None:
        """The joints' names and the rate, wherever they stand."""
        for key, own in node.items():
            if is_number(own) and plain(key) in ("fps", "framerate", "videofps"):
                self._fps = self._fps or float(own)
            elif type(own) not in SCALARS and len(own) >= FEWEST_POINTS and _NAMES_WORDS.search(key):
                listed = list(own.values()) if type(own) is dict else own
                if all(type(name) is str and not is_number(name) for name in listed):
                    self._names.append(listed)

    def best(self) -> list[Level]:
        """The route that looks most like a body's, with those that differ only in whose body it is."""
        ranks = {level: self._rank(level) for level in self._top.family() if level.poses}
        most = max(ranks.values(), default=None)
        found: dict[tuple[str, ...], Level] = {}
        for level in (level for level, rank in ranks.items() if rank == most):
            found.setdefault(tuple(key for key in level.route if not _POSE_WORDS.search(key)), level)
        return list(found.values())

    def _rank(self, level: Level) -> tuple[bool, ...]:
        pose, first = level.poses[0], poses.first_of(level.poses[0])
        if type(pose) is list and type(first) in SCALARS:
            fits = bool(groupings(len(pose))) or len(pose) in YOLO_STRIDES
        else:
            fits = type(pose) is dict or bool(layouts_with(len(pose)) or poses.name_of(first))
        return (
            not level.holds_other,
            fits or any(len(pose) % len(names) == 0 for names in self._names),
            len(level.poses) > 1,
            _ROTATIONS not in level.route,
            "3d" in level.title or "world" in level.title,
            "2d" not in level.title,
            type(first) is list and len(first) > 2,
            any(map(_POSE_WORDS.search, level.route)),
        )

    def detections(self, level: Level) -> Capture:
        """One row for each of the level's poses."""
        if _ROTATIONS in level.route:
            return _posed(level.poses, self._fps)
        capture = poses.to_capture(level.poses, level.scores, self._names, is_flat="2d" in level.title)
        is_sure = any(map(_POSE_WORDS.search, level.route)) and not level.holds_other
        facts = {"fps": self._fps, "doubtful": not is_sure, "stamps": None}
        return capture.changed(
            lambda own: facts | ({"up": "-Y", "space": "image"} if own.points.shape[2] == 2 else {})
        )

    def captures(self, part: str = "", warnings: tuple[str, ...] = ()) -> Iterator[Capture]:
        levels = self.best()
        if not levels:
            raise NoMotionError("nobody is tracked in it: it has no list of six or more points")
        shared = set.intersection(*(set(level.route) for level in levels))
        for level in levels:
            detections = self.detections(level).changed(lambda _: {"warnings": warnings})
            if len(detections.points) != len(level.poses):  # One object held the rotations of every frame.
                yield detections
                continue
            titles = [part, *(key for key in level.route if key not in shared)]
            yield from _recordings(detections, level, titles)


def _recordings(detections: Capture, level: Level, titles: list[str]) -> Iterator[Capture]:
    """Levels above that of time hold recordings, unless they only wrap each frame; those below, people."""
    places = level.pose_places
    depth, frame_of = _time_level(level)
    outer = [place.steps[:depth] for place in places]
    frames = list(map(frame_of, places))
    pairs = len(set(zip(outer, frames, strict=True)))
    above = depth if pairs > max(len(set(frames)), 1.5 * len(set(outer))) else 0
    rows: dict[tuple[Any, ...], list[int]] = {}
    for row, own in enumerate(outer):
        rows.setdefault(own[:above], []).append(row)
    times: dict[tuple[Any, ...], dict[Any, Any]] = {own: {} for own in rows}  # by frame, also an empty one
    for place in level.places_on_the_way():
        own_times, frame = times.get(place.steps[:above]), frame_of(place)
        if own_times is not None and frame is not None and own_times.get(frame) is None:
            own_times[frame] = place.time
    for own, members in rows.items():
        part = "-".join(
            filter(None, [*titles, *(str(step + 1) if type(step) is int else step for step in own)])
        )
        ranks, clock = _timeline(times[own], may_be_times=places[0].frame is None)
        chosen = detections.changed(lambda each: {"points": each.points[members], "part": part})  # noqa: B023
        identities = [_identity(places[row], depth) for row in members]
        for capture in people(chosen, [ranks[frames[row]] for row in members], identities, range(len(ranks))):
            yield capture.changed(lambda _: clock)  # noqa: B023


def _time_level(level: Level) -> tuple[int, Callable[[Place], Any]]:
    """Which of the steps to a pose leads through time, and how a place tells its frame."""
    places = level.pose_places
    frames, times = {place.frame for place in places}, {place.time for place in places}
    if None not in frames and len(places) <= len(frames) * (MAX_PEOPLE if len(frames) > 10 else MOST_PEOPLE):
        return min(place.depth for place in places) - 1, attrgetter("frame")
    are_people = len({(place.time, place.person) for place in places}) == len(
        places
    )  # or the clock is coarse
    if None not in times and 1 < len(times) < len(places) and are_people:
        return places[0].depth - 1, attrgetter("time")
    route = ("", *level.route)
    titles = [
        key if "#" in key else route[at] for at, key in enumerate(level.route) if key == "*" or "#" in key
    ]
    counts = {at: len({place.steps[at] for place in places}) for at in range(len(places[0].steps))}
    ranks = {
        at: (count, type(places[0].steps[at]) is str)
        for (at, count), title in zip(counts.items(), titles, strict=False)
        if count > MOST_PEOPLE or not _PEOPLE_WORDS.search(title)
    }
    if not ranks:
        return 0, lambda place: 0
    depth = max(ranks, key=ranks.__getitem__)
    return depth, lambda place: place.steps[depth] if len(place.steps) > depth else None


def _identity(place: Place, depth: int) -> Any:
    keys = tuple(step for step in place.steps[depth + 1 :] if type(step) is str)  # such as person_2
    return keys or None if place.person is None else place.person


def _timeline(times: dict[Any, Any], may_be_times: bool) -> tuple[dict[Any, int], dict[str, Any]]:
    """From each frame's label and time: each label's place in time, and a capture's numbers and stamps."""
    labels = list(times)
    numbers = np.array(list(map(_moment, labels)))
    if np.isnan(numbers).any() or len(set(numbers.tolist())) < len(numbers):
        numbers = np.arange(len(labels), dtype=np.float64)
    labels = [labels[at] for at in np.argsort(numbers).tolist()]
    numbers.sort()
    stamps = np.array([_moment(times[label]) for label in labels])
    if np.isnan(stamps).mean() > 0.5:
        is_named = re.search(r"[A-Za-z]{2}", str(labels[0])) and "time" not in str(labels[0]).lower()
        count_frames = not (numbers % 1).any() and np.diff(numbers).min(initial=np.inf) <= 10
        stamps = numbers if may_be_times and not is_named and not count_frames else stamps
    clock = {"numbers": numbers, "stamps": None if np.isnan(stamps).all() else stamps}
    return {label: rank for rank, label in enumerate(labels)}, clock


def _moment(label: Any) -> float:
    """The number in 12, "0.4", "frame_12", "12.jpg" or "14:03:07.125"; NaN if there is none."""
    if type(label) is not str:
        return np.nan if label is None else float(label)
    if ":" in label and not np.isnan(seconds := seconds_of_day(label)):
        return seconds
    decimal = re.search(r"\d+\.\d+(?=\D*$)", label)
    number = float(decimal[0]) if decimal else last_number(label)
    return np.nan if number is None else float(number)


def _scalar(node: Any) -> Any:
    """A number or a text, perhaps alone in a list."""
    node = node[0] if type(node) is list and len(node) == 1 else node
    return node if type(node) in (int, float, str) else None


@lru_cache(maxsize=256)
def _rotations(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Those of an object's keys that hold SMPL's parameters."""
    is_smpl = smpl.are_parameters({key.lower() for key in keys})
    return tuple(key for key in keys if is_smpl and key.lower() in smpl.MEMBERS)


def _posed(objects: list[dict[str, Any]], fps: float | None) -> Capture:
    """SMPL's parameters: one object a pose, or one for all."""
    members = {key: np.array([own.get(key) for own in objects], np.float64) for key in objects[0]}
    members = {key: own[0] if len(own) == 1 else own.reshape(len(own), -1) for key, own in members.items()}
    capture = smpl.from_members(members, fps=fps)
    if capture is None:
        raise NoMotionError("its poses are not SMPL's rotation vectors or matrices")
    return capture

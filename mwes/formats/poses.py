"""One pose in JSON, known by its structure: a list or a map of points, or a flat list of numbers.

JSON that runs the other way, by column or by joint, is first turned into one object a frame.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mwes.errors import ReadError
from mwes.formats.capture import MAX_POINTS, Capture, check_size, confident
from mwes.formats.columns import (
    FEWEST_POINTS,
    NOT_A_POSITION,
    find_roles,
    group_points,
    role_of,
    split_heading,
)
from mwes.formats.layouts import from_array, from_rows, layouts_with
from mwes.motion import Floats

SCALARS = frozenset((float, int, str, bool, type(None)))
_FEWEST_NUMBERS = 24  # in a flat list
_MOST_CHANNELS = 7
_MISSING = (None, None, None, None)

Point = tuple[Any, ...]  # x, y, z and a score, each as the JSON has it, or None
Names = tuple[str, ...] | None


class Keys(NamedTuple):
    """What an object's keys say. Each is None where there is none."""

    channels: tuple[Any, ...]  # if it is a point: the keys of x, y, z and the score
    names: tuple[str, ...]  # those that may name that point, likeliest first
    holders: tuple[str, ...]  # those that may hold its coordinates
    points: dict[str, tuple[Any, ...]]  # if it is a pose with keys such as nose_x: each point's channels
    frame: Any
    time: Any
    person: Any
    has_axes: bool  # of one point or of many


def keys_in(node: dict[str, Any]) -> Keys:
    """An object with more keys than any pose has is a list of frames, and they say nothing."""
    return _keys(tuple(node) if len(node) <= MAX_POINTS else ())


@lru_cache(maxsize=1024)
def _keys(keys: tuple[str, ...]) -> Keys:
    labels = {place: label for place, key in enumerate(keys) if (label := split_heading(key))}
    points = {
        name: tuple(keys[own[channel]] if channel in own else None for channel in ("x", "y", "z", "score"))
        for name, own in group_points(labels).items()
    }
    # Kinect gives one point in the camera's space and in two images.
    one = points.get("") or max(points.values(), key=lambda own: bool(own[2]), default=_MISSING)
    x, y, z, score = one if len(points) < FEWEST_POINTS else _MISSING
    score = score or next((keys[place] for place, label in labels.items() if label[1] == "score"), None)
    names = sorted((role, key) for key in keys if (role := role_of(key)) and role[0] in ("joint", "kind"))
    roles = {role: keys[place] for role, place in find_roles(list(keys)).items()}
    return Keys(
        (x, y, z, score),
        (*(key for _, key in names), *({"label"} & set(keys))),
        tuple(sorted((key for key in keys if not NOT_A_POSITION.search(key)), key=lambda key: "2" in key)),
        points if len(points) >= FEWEST_POINTS else {},
        roles.get("frame"),
        roles.get("time"),
        roles.get("person"),
        bool(points),
    )


def is_number(node: Any) -> bool:
    """Some scripts write numbers as text."""
    return type(node) in (float, int) or (type(node) is str and not np.isnan(_number(node)))


def is_point(node: Any) -> bool:
    """A few numbers; or an object with x and y, or with one small member that has them."""
    if type(node) is list:
        return 2 <= len(node) <= _MOST_CHANNELS and all(own is None or is_number(own) for own in node)
    return type(node) is dict and _object_point(node) is not None


def is_pose(node: Any) -> bool:
    if len(node) < FEWEST_POINTS:
        return False
    if type(node) is dict:
        if len(node) > MAX_POINTS:
            return False
        if points := keys_in(node).points:
            return type(node[next(iter(points.values()))[0]]) in SCALARS
        inner = [own for own in node.values() if type(own) not in SCALARS]
        count = sum(map(is_point, inner)) if inner and any(map(is_point, inner[:8])) else 0
        is_mostly_points = count >= max(2 / 3 * len(inner), FEWEST_POINTS / 2)
        return is_mostly_points and count + list(node.values()).count(None) >= FEWEST_POINTS
    if type(node[0]) in (float, int):
        return len(node) >= _FEWEST_NUMBERS
    samples = [own for own in (node[0], node[len(node) // 2], node[-1]) if own] or [first_of(node)]
    if type(samples[0]) in SCALARS:
        return len(node) >= _FEWEST_NUMBERS and is_number(samples[0])
    return all(map(is_point, samples))


def first_of(pose: Any) -> Any:
    """Its first point or number."""
    return next((own for own in (pose.values() if type(pose) is dict else pose) if own or own == 0), None)


def name_of(point: Any) -> str | None:
    keys = keys_in(point).names if type(point) is dict else ()
    return next((str(point[key]) for key in keys if type(point[key]) in (str, int)), None)


def to_capture(poses: list[Any], scores: list[Any], names: list[list[str]], is_flat: bool) -> Capture:
    """Poses of one structure as the rows of a capture.

    `scores` has each pose's own list or None, and `names` the lists that may name the points.
    """
    first, titles = first_of(poses[0]), None
    if type(poses[0]) is dict or type(first) is dict:
        values, titles = _from_objects(poses)
        points = values[:, :, : 2 if np.isnan(values[:, :, 2]).all() else 3]
        if not np.isnan(values[:, :, 3]).all():
            capture = Capture(confident(points, values[:, :, 3]))
        else:  # Only in a list may the third number be a score.
            is_listed = type(poses[0]) is dict and list in map(type, poses[0].values())
            is_listed = is_listed and not keys_in(poses[0]).points
            capture = from_array(points, is_flat, names=titles) if is_listed else Capture(points)
    else:
        check_size(len(poses), len(poses[0]) // (1 if type(first) is list else 4))
        values = _floats(poses, len(first) if type(first) is list else 0)
        counts = [len(own) for own in (scores[0], *names) if own and values.ndim == 2]
        if count := next((own for own in counts if values.shape[1] in (2 * own, 3 * own, 4 * own)), 0):
            values = values.reshape(len(values), count, -1)
        capture = (from_array if values.ndim == 3 else from_rows)(values, is_flat)
    points, count = capture.points, capture.points.shape[1]
    if all(own is not None and len(own) == count for own in scores):
        points = confident(points, _floats(scores, 0).reshape(len(points), count))
    for own in (points, *(reading.points for reading in capture.alternatives)):
        if own.shape[2] == 2:
            own[(own[:, :, 0] == 0) & (own[:, :, 1] == 0)] = np.nan
    titles = titles or next((tuple(own) for own in names if len(own) == count), None)
    return replace(capture, points=points, names=titles, alternatives=() if titles else capture.alternatives)


def by_frame(points: list[Any]) -> list[Any] | None:
    """The points of many frames in one list, each with its frame or its name, as one object a pose."""
    if type(points[0]) is not dict or type(points[-1]) is not dict:
        return None
    keys, first = keys_in(points[0]), name_of(points[0])
    told = list(filter(None, [keys.frame, keys.time, keys.person]))
    shared = list(filter(None, [keys.frame or keys.time, keys.person]))
    groups: dict[Any, list[Any]] = {}
    if shared:
        for point in filter(None, points):
            groups.setdefault(tuple(str(point.get(key)) for key in shared), []).append(point)
    elif len(points) > 40 and first is not None and name_of(points[1]) != first:
        for point in filter(None, points):
            groups.setdefault(len(groups) + (name_of(point) == first), []).append(point)
    if not 2 <= len(groups) <= len(points) / 3:
        return None
    return [
        {key: own[0].get(key) for key in told}
        | {"points": [{key: value for key, value in point.items() if key not in told} for point in own]}
        for own in groups.values()
    ]


def transposed(node: dict[str, Any]) -> list[Any] | None:
    """Members that run side by side as a list of objects: a table's columns, or each joint's whole path."""
    if type(node.get("columns")) is list and type(node.get("data")) is list:  # as pandas splits a table
        return [dict(zip(map(str, node["columns"]), row, strict=False)) for row in node["data"]]
    series = {key: own for key, own in node.items() if type(own) not in SCALARS and own}
    if len(series) < 2:
        return None
    keys = keys_in(series)
    if keys.has_axes and all(type(own) is dict for own in series.values()):  # each column by its rows' labels
        return [{key: own.get(row) for key, own in series.items()} for row in next(iter(series.values()))]
    if keys.has_axes:
        leader = series[keys.channels[0] or next(iter(keys.points.values()), [next(iter(series))])[0]]
    elif (
        type(clock := series.get(keys.frame or keys.time)) is list and len(clock) > 1 and is_number(clock[0])
    ):
        leader = clock
    elif len(series) >= FEWEST_POINTS and (leader := _path_of_a_joint(series)):
        series = {key: (type(own) is dict and transposed(own)) or own for key, own in series.items()}
    else:
        return None
    alike = {key: own for key, own in series.items() if type(own) is list and len(own) == len(leader)}
    rows = [dict(zip(alike, row, strict=True)) for row in zip(*alike.values(), strict=True)]
    return rows if len(alike) > 1 else None


def _path_of_a_joint(series: dict[str, Any]) -> list[Any] | None:
    """The first of the members, if they are the paths of joints rather than the poses of frames."""
    key, path = next((key, own) for key, own in reversed(series.items()))
    if type(path) is dict:
        path = transposed(path) if keys_in(path).channels[0] else None
    if not path or not is_point(first_of(path)) or name_of(first_of(path)):
        return None
    if sum(len(own) == len(series[key]) for own in series.values()) < FEWEST_POINTS:
        return None
    if len({"".join(filter(str.isalpha, own)) for own in series}) > FEWEST_POINTS - 1:  # named, not numbered
        return None if re.search("(?i)keypoint|landmark|joints", " ".join(series)) else path
    return (
        path
        if layouts_with(len(series)) and not layouts_with(len(path)) and "frame" not in key.lower()
        else None
    )


def _object_point(node: dict[str, Any]) -> Point | None:
    """None if the object is no point, as when it holds a whole pose."""
    inner = [own for own in node.values() if type(own) not in SCALARS]
    if len(inner) > 4 or not all(map(_is_small, inner)):
        return None
    keys = keys_in(node)
    x, y, z, score = map(node.get, keys.channels)
    if keys.channels[0]:
        return (x, y, z, score) if type(x) in SCALARS else None
    for own in (node[key] for key in keys.holders if type(node[key]) is dict or not _is_box(node[key])):
        if found := _point(own):
            return (*found[:3], found[3] if score is None else score)
    return None


def _is_small(node: Any) -> bool:
    return len(node) <= 9 and SCALARS.issuperset(map(type, node.values() if type(node) is dict else node))


def _is_box(node: Any) -> bool:
    return type(node) is list and len(node) > 3


def _point(node: Any) -> Point | None:
    if type(node) is dict:
        return _object_point(node)
    return (*node, None, None)[:4] if is_point(node) else None


def _from_objects(poses: list[Any]) -> tuple[Floats, Names]:
    """(poses, points, 4), and the points' names if they have any. A pose may leave out named points."""
    titled = [_points_of(pose) for pose in poses]
    orders = dict.fromkeys(names for names, _ in titled)
    if len(orders) == 1 or None in orders:
        check_size(len(poses), len(titled[0][1]))
        return _floats([points for _, points in titled], 4), None if None in orders else titled[0][0]
    everyone = dict.fromkeys(name for names in orders for name in names or ())
    places = {name: place for place, name in enumerate(everyone)}
    check_size(len(poses), len(places))
    values = np.full((len(poses), len(places), 4), np.nan, np.float32)
    for row, (names, points) in zip(values, titled, strict=True):
        row[[places[name] for name in names or ()]] = _floats([points], 4)[0]
    return values, tuple(places)


def _points_of(pose: Any) -> tuple[Names, list[Point]]:
    if type(pose) is dict:
        if flat := keys_in(pose).points:
            return tuple(flat), [tuple(map(pose.get, keys)) for keys in flat.values()]
        holders = set(keys_in(pose).holders)
        found = {name: _point(own) for name, own in pose.items() if name in holders}
        points = {name: point or _MISSING for name, point in found.items() if point or pose[name] is None}
        return tuple(points), list(points.values())
    try:
        return _alike_points(pose)
    except (KeyError, TypeError):
        objects = [own for own in pose if own]
        names = tuple(name for own in objects if (name := name_of(own)) is not None)
        if len(set(names)) < len(objects):
            return None, [_point(own) or _MISSING for own in pose]
        return names, [_point(own) or _MISSING for own in objects]


def _alike_points(pose: list[Any]) -> tuple[Names, list[Point]]:
    """The quick way. It raises unless all the objects have their coordinates under the same keys."""
    keys = keys_in(pose[0])
    x, y, z, score = keys.channels
    get = itemgetter(x, y, *filter(None, (z, score)))
    points = list(map(get, pose))
    if not z:
        points = [(*own[:2], None, own[2] if score else None) for own in points]
    elif not score:
        points = [(*own, None) for own in points]
    name = next((key for key in keys.names if type(pose[0][key]) in (str, int)), None)
    names = tuple(str(own[name]) for own in pose) if name else ()
    return names if len(set(names)) == len(pose) else None, points


def _floats(poses: Sequence[Sequence[Any]], channels: int) -> Floats:
    """(poses, points, channels), or (poses, numbers) if `channels` is 0. What is no number is NaN."""
    if len(set(map(len, poses))) > 1:
        raise ReadError("its poses do not all have the same number of joints")
    try:
        return np.array(poses, np.float32)
    except (ValueError, TypeError):
        if not channels:
            return np.array([list(map(_number, pose)) for pose in poses], np.float32)
        points = (point if type(point) in (list, tuple) else () for pose in poses for point in pose)
        values = [list(map(_number, (*point, *[None] * channels)[:channels])) for point in points]
        return np.array(values, np.float32).reshape(len(poses), -1, channels)


def _number(node: Any) -> float:
    try:
        return float(node)
    except (ValueError, TypeError):
        return np.nan

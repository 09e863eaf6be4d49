"""One pose in JSON, known by its structure: a list or a map of points, or a flat list of numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mwes.errors import ReadError
from mwes.formats.capture import Capture, check_size, confident
from mwes.formats.columns import FEWEST_POINTS, NOT_A_POSITION, group_points, role_of, split_heading
from mwes.formats.layouts import from_array, from_rows
from mwes.motion import Floats

SCALARS = (float, int, str, bool, type(None))
_FEWEST_NUMBERS = 24  # in a flat list
_MOST_CHANNELS = 7
_MISSING = (None, None, None, None)

Point = tuple[Any, ...]  # x, y, z and a score, each as the JSON has it, or None


def is_number(node: Any) -> bool:
    """Some scripts write numbers as text."""
    return type(node) in (float, int) or (type(node) is str and not np.isnan(_number(node)))


def is_point(node: Any) -> bool:
    """A few numbers; or an object with x and y, or with one small member that has them."""
    if type(node) is list:
        return 2 <= len(node) <= _MOST_CHANNELS and all(own is None or is_number(own) for own in node)
    return type(node) is dict and _point(node) is not None


def is_pose(node: list[Any] | dict[str, Any]) -> bool:
    if len(node) < FEWEST_POINTS:
        return False
    if type(node) is dict:
        if len(points := _flat_keys(tuple(node))) >= FEWEST_POINTS:
            return type(node[next(iter(points.values()))[0]]) in SCALARS
        return sum(map(is_point, node.values())) >= FEWEST_POINTS or is_numbered_pose(node)
    assert isinstance(node, list)
    samples = [own for own in (node[0], node[len(node) // 2], node[-1]) if own not in (None, [], {})]
    samples = samples or [own for own in node if own not in (None, [], {})][:1]
    if samples and type(samples[0]) in SCALARS:
        return len(node) >= _FEWEST_NUMBERS and is_number(samples[0])
    return bool(samples) and all(map(is_point, samples))


def is_numbered_pose(node: dict[str, Any]) -> bool:
    """Most of its points are missing."""
    return all(own is None or is_point(own) for own in node.values()) and any(node.values())


def to_capture(poses: list[Any], scores: list[Any], names: list[list[str]], is_flat: bool) -> Capture:
    """Poses of one structure as the rows of a capture.

    `scores` has each pose's list or None, and `names` the lists that may name the points.
    """
    is_scored = all(own is not None for own in scores)
    sample = next(own for own in (poses[0] if type(poses[0]) is list else [{}]) if own not in (None, []))
    if type(sample) is dict or type(poses[0]) is dict:
        values, titles = _from_objects(poses)
        has_depth = not np.isnan(values[:, :, 2]).all()
        points = values[:, :, : 2 + has_depth]
        if not is_scored and not np.isnan(values[:, :, 3]).all():
            capture = Capture(confident(points, values[:, :, 3]))
        else:  # A list's third number may be a score.
            first = next(iter(poses[0].values())) if type(poses[0]) is dict else sample
            capture = Capture(points) if _names_its_axes(first) else from_array(points, is_flat, names=titles)
    else:
        titles = None
        check_size(len(poses), len(poses[0]) // (1 if type(sample) is list else 4))
        values = _floats(poses, len(sample) if type(sample) is list else 0)
        counts = [len(own) for own in (*([scores[0]] if is_scored else []), *names)]
        count = next((own for own in counts if values.shape[1] in (2 * own, 3 * own, 4 * own)), 0)
        if values.ndim == 2 and count:
            values = values.reshape(len(values), count, -1)
        capture = (
            from_array(values, is_flat) if values.ndim == 3 else from_rows(values, is_flat, doubtful=False)
        )
    points, count = capture.points, capture.points.shape[1]
    if is_scored and all(len(own) == count for own in scores):
        points = confident(points, _floats(scores, 0).reshape(len(points), count))
    for own in (points, *(reading.points for reading in capture.alternatives)):
        if own.shape[2] == 2:
            own[~own.any(axis=2)] = np.nan
    titles = titles or next((tuple(own) for own in names if len(own) == count), None)
    return replace(capture, points=points, names=titles)


class _Keys(NamedTuple):
    """Where an object with certain keys has what."""

    channels: tuple[str | None, ...]  # x, y, z and the score
    names: tuple[str, ...]  # likeliest first
    holders: tuple[str, ...]  # members that may hold the coordinates


@lru_cache(maxsize=1024)
def _keys(keys: tuple[str, ...]) -> _Keys:
    labels = {place: label for place, key in enumerate(keys) if (label := split_heading(key))}
    points = group_points(labels)
    own = points.get("") or max(points.values(), key=len, default={}) if len(points) < 3 else {}
    score = own.get("score", next((place for place, label in labels.items() if label[1] == "score"), None))
    places = [*(own.get(axis) for axis in "xyz"), score]
    roles = sorted((role, key) for key in keys if (role := role_of(key)) and role[0] in ("joint", "kind"))
    holders = sorted((key for key in keys if not NOT_A_POSITION.search(key)), key=lambda key: "2" in key)
    return _Keys(
        tuple(None if place is None else keys[place] for place in places),
        (*(key for _, key in roles), *({"label"} & set(keys))),
        tuple(holders),
    )


def _point(node: dict[str, Any]) -> Point | None:
    """None if the object is no point, as when it holds a whole pose."""
    keys = _keys(tuple(node))
    x, y, z, score = (node.get(key) for key in keys.channels)  # type: ignore[arg-type]
    inner = [own for own in node.values() if type(own) not in SCALARS]
    if len(inner) > 4 or any(len(own) > 9 or _is_nested(own) for own in inner):
        return None
    if keys.channels[0]:
        return (x, y, z, score) if type(x) in SCALARS else None
    for own in (node[key] for key in keys.holders):
        if type(own) not in SCALARS and (found := _any_point(own)) and (type(own) is dict or len(own) < 4):
            return (*found[:3], found[3] if score is None else score)
    return None


def _is_nested(node: Any) -> bool:
    return any(type(own) not in SCALARS for own in (node.values() if type(node) is dict else node))


def _any_point(node: Any) -> Point | None:
    if type(node) is dict:
        return _point(node)
    return (*node, None, None)[:4] if is_point(node) else None


def _names_its_axes(node: Any) -> bool:
    return type(node) is not list


def name_of_point(node: dict[str, Any]) -> str | None:
    return next((str(node[key]) for key in _keys(tuple(node)).names if type(node[key]) in (str, int)), None)


@lru_cache(maxsize=64)
def _flat_keys(keys: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Of an object with keys such as nose_x: each point's keys for x, y, z and the score, or ""."""
    points = group_points({place: label for place, key in enumerate(keys) if (label := split_heading(key))})
    channels = ("x", "y", "z", "score")
    return {name: tuple(keys[own[c]] if c in own else "" for c in channels) for name, own in points.items()}


def has_flat_keys(node: dict[str, Any]) -> bool:
    return len(_flat_keys(tuple(node))) >= FEWEST_POINTS


def _from_objects(poses: list[Any]) -> tuple[Floats, tuple[str, ...] | None]:
    """(poses, points, 4), and the points' names if they have any. A pose may leave out named points."""
    titled = [_points_of(pose) for pose in poses]
    if any(names is None for names, _ in titled):
        return _floats([points for _, points in titled], 4), None
    orders = dict.fromkeys(names for names, _ in titled if names)
    places = {name: place for place, name in enumerate(dict.fromkeys(name for own in orders for name in own))}
    check_size(len(poses), len(places))
    if len(orders) == 1:
        return _floats([points for _, points in titled], 4), tuple(places)
    values = np.full((len(poses), len(places), 4), np.nan, np.float32)
    for row, (names, points) in zip(values, titled, strict=True):
        row[[places[name] for name in names or ()]] = _floats([points], 4)[0]
    return values, tuple(places)


def _points_of(pose: Any) -> tuple[tuple[str, ...] | None, list[Point]]:
    if type(pose) is dict:
        if has_flat_keys(pose):
            flat = _flat_keys(tuple(pose))
            return tuple(flat), [tuple(map(pose.get, keys)) for keys in flat.values()]
        points = {
            name: point
            for name, own in pose.items()
            if (point := _any_point(own) or (own is None and _MISSING))
        }
        points = {name: point for name, point in points.items() if not NOT_A_POSITION.search(name)}
        return tuple(points), list(points.values())
    if (plain := _alike_points(pose)) is not None:
        return plain
    objects = [own for own in pose if type(own) is dict and own]
    names = tuple(map(name_of_point, objects))
    if None in names or len(set(names)) < len(names):
        return None, [_any_point(own) or _MISSING for own in pose]
    return names, [_point(own) or _MISSING for own in objects]  # type: ignore[return-value]


def _alike_points(pose: list[Any]) -> tuple[tuple[str, ...] | None, list[Point]] | None:
    """The quick way, for objects that all have their coordinates under the same keys."""
    try:
        keys = _keys(tuple(pose[0]))
        if keys.channels[0] is None:
            return None
        get = itemgetter(*(key for key in keys.channels if key))
        z, score = keys.channels[2:]
        points = [get(own) for own in pose]
        if not z:
            points = [(own[0], own[1], None, own[2] if score else None) for own in points]
        elif not score:
            points = [(*own, None) for own in points]
        name = next((key for key in keys.names if type(pose[0][key]) in (str, int)), None)
        names = tuple(str(own[name]) for own in pose) if name else ()
    except (KeyError, TypeError):
        return None
    return names if len(set(names)) == len(pose) else None, points


def _floats(poses: Sequence[Sequence[Any]], channels: int) -> Floats:
    """(poses, points, channels), or (poses, numbers) if `channels` is 0. What is no number is NaN."""
    if len(set(map(len, poses))) > 1:
        raise ReadError("its poses do not all have the same number of joints")
    try:
        return np.array(poses, np.float32)
    except (ValueError, TypeError):
        if not channels:
            return np.array([[_number(own) for own in pose] for pose in poses], np.float32)
        points = ([*point, *[None] * channels] if type(point) in (list, tuple) else [None] * channels
                  for pose in poses for point in pose)  # fmt: skip
        values = [[_number(own) for own in point[:channels]] for point in points]
        return np.array(values, np.float32).reshape(len(poses), -1, channels)


def _number(node: Any) -> float:
    try:
        return float(node)
    except (ValueError, TypeError):
        return np.nan

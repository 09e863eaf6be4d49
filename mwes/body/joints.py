"""The people among a capture's points, and each one's joints: by layout, rig, markers, names or table."""

import re
from collections import abc
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mwes.body import gaps, markers
from mwes.body.geometry import HIPS, PELVIS, SHOULDERS, Shape, length
from mwes.body.names import JointMap, by_names, count_limbs, fill_trunk, find_parts, side_of, words
from mwes.body.rigs import Tree, map_rig
from mwes.errors import ReadError
from mwes.formats.capture import USUAL_FPS, Capture, NoMotionError, extent, median, sample
from mwes.formats.layouts import layouts, layouts_with
from mwes.motion import FEET, JOINTS, Floats

_NUMBERED = re.compile(r"(.*?)(\d{1,4})(\D*(?:[23][dD])?)")
_NO_BODY = re.compile(r"(?i)hand|face|(?<![a-z])[lr]h(?![a-z])")
_HAND_POINTS = 21
_LIMB_JOINTS = frozenset(JOINTS[3:])
BY_MARKERS = "skin markers, by their names"
# Pieces of a name that suggest a joint.
_HINTS = {
    "shoulder": "sho|acr",
    "elbow": "elb",
    "wrist": "wri|styloid",
    "knee": "kne|condyl",
    "ankle": "ank(?<!shank)|malleol",
}


@dataclass(frozen=True)
class LayoutChoice:
    """Limits on `Shape.disorder` for joints that have no names."""

    surely: float = 0.45  # No other grouping of the same numbers need be tried.
    doubtful: float = 1.0  # where nothing else suggests that the numbers are motion
    doubtful_in_an_image: float = 1.45  # which foreshortens the bones
    doubtful_in_a_still: float = 0.7  # where no bone can be seen to vary
    markers: float = 0.8  # A laboratory's markers can be numbered in any order.
    poor: float = 1.5  # Above this, a part of a layout is looked for, or a body after the face and hands.
    most: float = 2.2
    alike: float = 0.9  # The best must have less than this share of the second best's,
    alike_if_poor: float = 0.7
    margin: float = 0.15  # and for a part of a layout, this much less.


_CHOICE = LayoutChoice()

_KNEES = (("names", "knee"), ("names", "shin"), ("names", "leg"), ("markers", "knee_outer"))


class Joints(NamedTuple):
    capture: Capture  # the one read, among its alternatives
    body: Floats  # (rows, 15, axes) in the capture's axes and units, then those of `FEET` in `sources`
    sources: dict[str, str]  # what each joint that was found came from
    basis: str
    layout: str | None = None


def find_joints(capture: Capture, layout: str | None, joint_names: abc.Mapping[str, str]) -> Joints:
    """`layout` and `joint_names` are what the user says, if anything."""
    given = _given_points(capture, joint_names)
    try:
        found = _unaided(capture, layout, checked=not joint_names)
    except ReadError:
        if not given:
            raise
        found = _mapped(capture, JointMap({}, ""))
    if given:
        found = _overruled(found, _mapped(capture, JointMap(given, "")))
    if count_limbs(found.sources) < 2:
        names = _titles(capture)
        shown = ", ".join(name[:30] for name in names[:6] if name)
        raise (NoMotionError if capture.doubtful else ReadError)(
            f"no body was found among its {len(names)} joints or markers ({shown or 'unnamed'}): "
            "too few have anatomical names; --joints FILE can say which is which"
        )
    return found


def _unaided(capture: Capture, layout: str | None, checked: bool) -> Joints:
    names = capture.names
    if names is None or (not capture.parents and _numbers(names)):
        best = _choose_layout(capture, layout)
        return _mapped(best.reading, best.mapping, best.layout)
    if capture.parents:  # A table of joints may be there to mend wrong names.
        mapping = map_rig(sample(capture.points), names, capture.parents, checked)
    else:
        mapping = by_names(names)
    is_whole_rig = capture.parents and mapping.points.keys() >= _LIMB_JOINTS
    if is_whole_rig or not markers.is_marker_set(names):
        return _mapped(capture, mapping)
    points = gaps.blank_zeros(capture.points.copy(), ())
    gaps.bridge(points, capture.fps or USUAL_FPS)
    body, sources = markers.joint_centres(points, names)
    return Joints(capture, fill_trunk(body), sources, BY_MARKERS)


def _mapped(capture: Capture, mapping: JointMap, layout: str | None = None) -> Joints:
    points, names = capture.points, _titles(capture)
    if not capture.parents:
        points = gaps.blank_zeros(points, mapping.points.get("pelvis", ()) + mapping.points.get("neck", ()))
    sources = {joint: " + ".join(names[point] for point in own) for joint, own in mapping.points.items()}
    body = mapping.apply(points, feet=True)
    frames = sample(body[:, : len(JOINTS)])
    if not np.isnan(frames[0]).any() and frames.shape[2] == 3:
        # A joint called root or waist may stand on the floor, or stay behind while the body walks away.
        shoulders, hips = (
            frames[:, pair.start] + frames[:, pair.start + pair.step] for pair in (SHOULDERS, HIPS)
        )
        trunk, astray = median(length(np.stack([shoulders - hips, 2 * frames[:, PELVIS] - hips], axis=1)))
        if astray > 0.7 * trunk:
            body[:, PELVIS] = body[:, HIPS].mean(axis=1)
            sources.pop("pelvis", None)
    return Joints(capture, body, sources, mapping.basis, layout)


def _given_points(capture: Capture, given: abc.Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    """The points that the user's table names. Unnamed points go by their place, from 0."""
    if not given:
        return {}
    names = capture.names or tuple(map(str, range(capture.points.shape[1])))
    places = {name.rpartition(":")[2].casefold(): place for place, name in enumerate(names)}
    places |= {name.casefold(): place for place, name in enumerate(names)}
    points = {joint: places.get(name.casefold()) for joint, name in given.items()}
    absent = [given[joint] for joint, point in points.items() if point is None]
    if 0 < len(absent) < len(points):  # With none of the names, the table is meant for other files.
        raise ReadError(f"it has no joint called {absent[0]}, which --joints names")
    return {joint: (point,) for joint, point in points.items() if point is not None}


def _overruled(found: Joints, given: Joints) -> Joints:
    for joint, name in enumerate(JOINTS):
        if name in given.sources or name not in found.sources:
            found.body[:, joint] = given.body[:, joint] if name in given.sources else np.nan
    return Joints(found.capture, fill_trunk(found.body), found.sources | given.sources, "the given names")


def lost_joints(found: Joints) -> list[str]:
    """A warning for each joint that the body lacks, though the file's names suggest that it is there."""
    if found.layout or found.sources.keys() >= _LIMB_JOINTS:
        return []
    used = {name for source in found.sources.values() for name in source.split(" + ")}
    spare = [name for name in _titles(found.capture) if name not in used]
    warnings = []
    for joint in (joint for joint in JOINTS[3:] if joint not in found.sources):
        side, part = joint.split("_")
        other = "right" if side == "left" else "left"
        hints = [
            name for name in spare if re.search(_HINTS.get(part, part), name.lower()) and _side(name) != other
        ]
        twin = found.sources.get(f"{other}_{part}", "").split(" + ")[0]
        hints += [name for name in spare if twin and _unsided(name) == _unsided(twin)]
        if hints:
            warnings.append(f"its {joint} is absent: {hints[0]} is empty or was not understood; see --joints")
    return warnings


def _side(name: str) -> str | None:
    return side_of(name) or {"l": "left", "r": "right"}.get("".join(words(name))[:1])


def _unsided(name: str) -> str:
    return re.sub(r"left|right|^[lr]|[lr]$", "", "".join(words(name)))


@lru_cache(maxsize=256)
def _numbers(names: tuple[str, ...]) -> dict[int, int]:
    """For names such as L0 and L11, or pose_1 beside face_1: the place of each of the body's numbers."""
    if count_limbs(by_names(names).points) or markers.is_marker_set(names):
        return {}
    series: dict[str, dict[int, int]] = {}
    for place, name in enumerate(names):
        if found := _NUMBERED.fullmatch(name):
            series.setdefault(f"{found[1]}#{found[3]}", {}).setdefault(int(found[2]), place)
    bodies = [
        stem for stem, own in series.items() if len(own) >= 6 and min(own) < 40 and not _NO_BODY.search(stem)
    ]
    return series[max(bodies, key=lambda stem: bool(re.search("(?i)world|3d", stem)))] if bodies else {}


class _Trial(NamedTuple):
    disorder: float
    layout: str
    reading: Capture  # one of the capture's alternatives
    mapping: JointMap


def _choose_layout(capture: Capture, given: str | None) -> _Trial:
    """Of the usual orders for these joints, the one that makes the best body."""
    fixed = capture.layout or given
    trials: list[_Trial] = []
    for reading in (capture, *capture.alternatives):
        if not any(trial.disorder < _CHOICE.surely for trial in trials):
            trials += _whole_layouts(reading, fixed, capture)
    is_part = not min((trial.disorder for trial in trials), default=np.inf) < _CHOICE.poor
    if is_part:
        trials += _parts_of_layouts(capture, fixed)
    count = len(_numbers(capture.names)) if capture.names else capture.points.shape[1]
    no_body = NoMotionError if capture.doubtful and not fixed else ReadError
    if not trials:
        cause = f"too few for the {fixed} layout" if fixed else "no usual layout's number"
        raise no_body(f"it has {count} unnamed joints, and that is {cause}; see --layout and --joints")
    best, *others = sorted(trials, key=lambda trial: trial.disorder)
    most = _CHOICE.doubtful_in_an_image if best.reading.points.shape[2] == 2 else _CHOICE.doubtful
    most = most if len(capture.points) >= 5 else _CHOICE.doubtful_in_a_still
    if capture.doubtful and not fixed and not best.disorder < most:
        raise NoMotionError("its unnamed columns do not make a body in any usual layout; see --layout")
    if capture.unit and not fixed and not best.disorder < _CHOICE.markers:
        raise ReadError(
            "its markers have numbers, not anatomical names; --joints FILE can say which is which"
        )
    second = next(
        (trial for trial in others if trial.layout != best.layout and _limbs(trial) != _limbs(best)), None
    )
    if second and (
        best.disorder > (_CHOICE.alike if best.disorder < 1.2 else _CHOICE.alike_if_poor) * second.disorder
        or (is_part and second.disorder - best.disorder < _CHOICE.margin)
    ):
        raise no_body(
            f"its {count} joints fit the {best.layout} and {second.layout} layouts alike; see --layout"
        )
    if not fixed and _CHOICE.most < best.disorder < np.inf:
        raise no_body(
            f"its {count} unnamed joints make no body in the {best.layout} order; see --layout and --joints"
        )
    return best


def _limbs(trial: _Trial) -> list[object]:
    return [trial.reading.points.shape, *map(trial.mapping.points.get, JOINTS[3:])]


def _whole_layouts(reading: Capture, fixed: str | None, capture: Capture) -> list[_Trial]:
    """The layouts that have as many joints."""
    places = _places(reading)
    count, first = len(places), min(places)
    if first > 1 or max(places) != first + count - 1:
        return []
    names = [name for name in layouts_with(count) if reading.space != "image" or name != "kinect25"]
    if fixed:
        fits = fixed in names or (not capture.alternatives and count >= len(layouts()[fixed].joints))
        names = [fixed] if fits else []
    return _trials(reading, [(name, first) for name in names])


def _parts_of_layouts(capture: Capture, fixed: str | None) -> list[_Trial]:
    """Numbered joints may be a few of a layout's, and a whole body's may come after the face and hands."""
    places = _places(capture)
    starts = []
    for name, layout in layouts().items():
        if fixed in (None, name) and len(places) in layout.counts and len(places) > 2 * layout.whole > 0:
            rest = len(places) - layout.whole
            shifts = {
                shift for hands in range(3) for shift in (hands * _HAND_POINTS, rest - hands * _HAND_POINTS)
            }
            starts += [(name, min(places) + shift) for shift in sorted(shifts) if shift > 0]
        elif capture.names and (name == fixed or not (fixed or capture.unit)):
            size = layout.whole or max(count for count in layout.counts if count < 40)
            starts += [
                (name, first) for first in (0, 1) if first <= min(places) and max(places) - first < size
            ]
    trials = []
    for trial in _trials(capture, starts):
        found = trial.mapping.points.keys() & _LIMB_JOINTS
        # Whoever chooses joints takes both sides. Fewer joints have less to be wrong about.
        sides = [
            {joint.split("_")[1] for joint in found if joint.startswith(side)} for side in ("left", "right")
        ]
        if count_limbs(found) >= 2 and (fixed or sides[0] == sides[1]):
            trials.append(
                trial._replace(disorder=trial.disorder + 0.05 * (min(len(places), 12) - len(found)))
            )
    return trials


def _places(reading: Capture) -> dict[int, int]:
    """Each number's place among the points. Of several slots, the fullest person's."""
    if reading.names:
        return _numbers(reading.names)
    count = reading.points.shape[1] // reading.slots
    first = count * int(_occupied(reading).argmax()) if reading.slots > 1 else 0
    return {number: first + number for number in range(count)}


def _occupied(reading: Capture) -> np.ndarray:
    """In how many frames each slot holds someone."""
    return (
        np.nan_to_num(reading.points).reshape(len(reading.points), reading.slots, -1).any(axis=2).sum(axis=0)
    )


def _trials(reading: Capture, starts: list[tuple[str, int]]) -> list[_Trial]:
    """Each layout, beginning at the given number."""
    if not starts:
        return []
    places = _places(reading)
    few = replace(reading, points=sample(gaps.blank_zeros(reading.points, (0,))))
    trials = []
    for name, first in starts:
        mapping = _layout_map(name, tuple((number - first, place) for number, place in places.items()))
        frames = _mapped(few, mapping).body[:, : len(JOINTS)]
        views = (frames, frames[:, :, :2]) if name == "mediapipe" else (frames,)  # Its Z may be no depth.
        disorder = min(Shape(view).disorder() for view in views)
        if len(places) > 2 * layouts()[name].whole > 0:  # A face or a hand may pass for a small body.
            disorder += 2 * bool(median(extent(frames[:, :, :2]) / extent(few.points[:, :, :2])) < 0.4)
        if reading.doubtful and np.linalg.matrix_rank(np.nan_to_num(frames[0] - median(frames[0]))) < 2:
            disorder = np.inf  # Numbers that count lie on a line.
        trials.append(_Trial(disorder, name, reading, mapping))
    return trials


@lru_cache(maxsize=256)
def _layout_map(name: str, places: tuple[tuple[int, int], ...]) -> JointMap:
    """`places` pairs numbers in the layout with places among the points."""
    layout, place_of = layouts()[name], dict(places)
    joints = tuple(joint if number in place_of else "-" for number, joint in enumerate(layout.joints))
    numbers = {joint: own for joint, own in by_names(joints).points.items() if joint not in FEET}
    numbers |= {
        joint: (own,)
        for joint, own in zip(FEET, layout.feet or (), strict=False)
        if own >= 0 and own in place_of
    }
    points = {joint: tuple(map(place_of.__getitem__, own)) for joint, own in numbers.items()}
    return JointMap(points, f"the {name} order of joints")


def _in_slots(capture: Capture, layout: str | None) -> list[Capture]:
    """Data sets keep room for a second person, and fill it with zeros."""
    best = _choose_layout(capture, layout)
    reading = replace(best.reading, slots=1, alternatives=(), layout=best.layout)
    seen = _occupied(best.reading)
    kept = seen >= min(0.25 * seen.max(), 90)
    warnings = reading.warnings + ("a brief second person was dropped",) * bool(seen[~kept].any())
    return [
        replace(reading, points=points, part=f"person{number}", warnings=warnings)
        for number, points in enumerate(np.split(reading.points, len(seen), axis=1), 1)
        if kept[number - 1]
    ]


def _titles(capture: Capture) -> tuple[str, ...]:
    return capture.names or tuple(f"joint {number}" for number in range(capture.points.shape[1]))


def split(capture: Capture, layout: str | None) -> list[Capture]:
    """One capture a body: of rigs in one scene, or of marker sets with their own prefixes."""
    if any(reading.slots > 1 for reading in (capture, *capture.alternatives)):
        return _in_slots(capture, layout)
    groups = _groups(capture.names, capture.parents) if capture.names else {}
    if len(groups) < 2 or capture.names is None:
        return [capture]
    knees = [
        members[(*_knees(tuple(capture.names[point] for point in members), "left"), 0)[0]]
        for members in groups.values()
    ]
    frames = sample(capture.points)
    if (length(frames[:, knees[1]] - frames[:, knees[0]]) < 0.01 * np.ptp(np.nan_to_num(frames[0]))).all():
        return [capture]  # One character's control rig and its skeleton stand in the same place.
    parts = []
    for subject, members in groups.items():
        places = {point: place for place, point in enumerate(members)}
        parts.append(
            replace(
                capture,
                points=capture.points[:, members],
                names=tuple(capture.names[point] for point in members),
                parents=capture.parents
                and tuple(places.get(capture.parents[point], -1) for point in members),
                part="-".join(filter(None, [capture.part, subject])),
            )
        )
    return parts


@lru_cache(maxsize=256)
def _groups(names: tuple[str, ...], parents: tuple[int, ...] | None) -> dict[str, list[int]]:
    """Each subject's points, if there is more than one left knee."""
    lefts, rights = _knees(names, "left"), _knees(names, "right")
    if len(lefts) < 2:
        return {} if parents or lefts else _by_number(names)
    return _by_tree(names, Tree(parents), lefts, rights) if parents else _by_prefix(names, lefts, rights)


def _knees(names: tuple[str, ...], side: str) -> tuple[int, ...]:
    """One side's knees, in the first style of naming that has any."""
    parts = (find_parts(names, vocabulary).get(f"{side}_{part}") for vocabulary, part in _KNEES)
    return next(filter(None, parts), ())


def _by_tree(
    names: tuple[str, ...], tree: Tree, lefts: tuple[int, ...], rights: tuple[int, ...]
) -> dict[str, list[int]]:
    """The largest branches that each hold exactly one fork between a left and a right knee."""
    right_lines = {joint for knee in rights for joint in tree.line(knee)}
    forks = {next((joint for joint in tree.line(knee) if joint in right_lines), -1) for knee in lefts} - {-1}
    groups = {}
    for number, fork in enumerate(sorted(forks), 1):
        shared = {joint for other in forks - {fork} for joint in tree.line(other)}
        own = [joint for joint in tree.line(fork) if joint not in shared]
        if own:
            prefix = names[fork].rpartition(":")[0]
            groups[prefix if prefix and prefix not in groups else f"person{number}"] = tree.below(own[-1])
    parts = [find_parts(tuple(names[joint] for joint in members)) for members in groups.values()]
    return groups if all({"left_hand", "left_wrist"} & own.keys() for own in parts) else {}


def _by_prefix(
    names: tuple[str, ...], lefts: tuple[int, ...], rights: tuple[int, ...]
) -> dict[str, list[int]]:
    """Anna:LKNE and Ben:LKNE, or p1_left_knee and p2_left_knee."""
    prefixes = [name.rpartition(":")[0] or re.split(r"[_. ]", name)[0] for name in names]
    subjects = [
        prefixes[knee] for knee in sorted(lefts) if any(prefixes[knee] == prefixes[other] for other in rights)
    ]
    return {
        subject: [point for point, prefix in enumerate(prefixes) if prefix == subject] for subject in subjects
    }


def _by_number(names: tuple[str, ...]) -> dict[str, list[int]]:
    """person1_kp0 and person2_kp0, or anna:0 and ben:0."""
    groups: dict[str, list[int]] = {}
    for point, name in enumerate(names):
        if found := re.fullmatch(r"(?i)(?:(.+):|((?:person|p|body|player|id)[\W_]?\d+)[\W_])\D*\d+", name):
            groups.setdefault(found[1] or found[2], []).append(point)
    return groups

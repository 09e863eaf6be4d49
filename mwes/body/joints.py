"""The people among a capture's points, and each one's joints: by layout, rig, markers, names or table."""

import re
from collections import abc
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mwes.body import gaps, markers
from mwes.body.geometry import HIPS, PELVIS, SHOULDERS, Shape, length, median, sample
from mwes.body.names import JointMap, by_names, count_limbs, fill_trunk, find_parts
from mwes.body.rigs import Tree, map_rig
from mwes.errors import ReadError
from mwes.formats.capture import USUAL_FPS, Capture, NoMotionError
from mwes.formats.layouts import layouts, layouts_with
from mwes.motion import JOINTS, Floats

_NUMBERED = re.compile(r"\D*(\d{1,4})\D*")

_KNEES = (("names", "knee"), ("names", "shin"), ("names", "leg"), ("markers", "knee_outer"))


class Joints(NamedTuple):
    capture: Capture  # the one read, among its alternatives
    body: Floats  # (rows, 15, axes) in the capture's axes and units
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
        raise ReadError(
            f"no body was found among its {len(names)} joints or markers ({shown or 'unnamed'}): "
            "too few have anatomical names; --joints FILE can say which is which"
        )
    return found


def _unaided(capture: Capture, layout: str | None, checked: bool) -> Joints:
    names = capture.names
    if names is None or (not capture.parents and _are_numbers(names)):
        return _by_layout(capture, layout)
    if capture.parents:  # A table of joints may be there to mend wrong names.
        mapping = map_rig(sample(capture.points), names, capture.parents, checked)
    else:
        mapping = by_names(names)
    is_whole_rig = capture.parents and mapping.points.keys() >= set(JOINTS[3:])
    if is_whole_rig or not markers.is_marker_set(names):
        return _mapped(capture, mapping)
    points = gaps.blank_zeros(capture.points.copy(), ())
    gaps.bridge(points, capture.fps or USUAL_FPS)
    body, sources = markers.joint_centres(points, names)
    return Joints(capture, fill_trunk(body), sources, "skin markers, by their names")


def _mapped(capture: Capture, mapping: JointMap, layout: str | None = None) -> Joints:
    points, names = capture.points, _titles(capture)
    if not capture.parents:
        points = gaps.blank_zeros(points, mapping.points.get("pelvis", ()) + mapping.points.get("neck", ()))
    sources = {joint: " + ".join(names[point] for point in own) for joint, own in mapping.points.items()}
    body = mapping.apply(points)
    frames = sample(body)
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


def _are_numbers(names: tuple[str, ...]) -> bool:
    """Such as L0, L1 and so on, or joint_1, joint_2."""
    if count_limbs(by_names(names).points) or markers.is_marker_set(names):
        return False
    numbered = [_NUMBERED.fullmatch(name) for name in names[:12]]
    first = int(numbered[0][1]) if numbered and numbered[0] else None
    return first in (0, 1) and [found and int(found[1]) - first for found in numbered] == list(range(12))


def _by_layout(capture: Capture, layout: str | None) -> Joints:
    """Of the usual orders for this many joints, the one that makes the best body."""
    fixed = capture.layout or layout
    tries = []
    for alternative in (capture, *capture.alternatives):
        count = alternative.points.shape[1]
        names = [name for name in layouts_with(count) if alternative.space != "image" or name != "kinect25"]
        if fixed:
            fits = fixed in names or (not capture.alternatives and count >= len(layouts()[fixed].joints))
            names = [fixed] if fits else []
        for name in names:
            mapping = replace(by_names(layouts()[name].joints), basis=f"the {name} order of joints")
            few = replace(alternative, points=sample(gaps.blank_zeros(alternative.points, (0,))))
            frames = _mapped(few, mapping).body
            views = (frames, frames[:, :, :2]) if name == "mediapipe" else (frames,)  # Its Z may be no depth.
            tries.append((min(Shape(view).disorder() for view in views), name, alternative, mapping))
    count = capture.points.shape[1]
    if not tries:
        cause = f"too few for the {fixed} layout" if fixed else "no usual layout's number"
        raise ReadError(f"it has {count} unnamed joints, and that is {cause}; see --layout and --joints")
    (least, name, alternative, mapping), *others = sorted(tries, key=lambda attempt: attempt[0])
    if capture.doubtful and not fixed and not least < 1:
        raise NoMotionError("its unnamed columns do not make a body in any usual layout; see --layout")
    if capture.unit and not fixed and not least < 0.8:  # A laboratory's markers can be numbered in any order.
        raise ReadError(
            "its markers have numbers, not anatomical names; --joints FILE can say which is which"
        )
    if others and others[0][1] != name and least > (0.9 if least < 1.2 else 0.7) * others[0][0]:
        raise ReadError(
            f"its {count} joints fit the {name} and {others[0][1]} layouts alike; choose with --layout"
        )
    return _mapped(alternative, mapping, name)


def _titles(capture: Capture) -> tuple[str, ...]:
    return capture.names or tuple(f"joint {number}" for number in range(capture.points.shape[1]))


def split(capture: Capture) -> list[Capture]:
    """One capture a body: of rigs in one scene, or of marker sets with their own prefixes."""
    groups = _groups(capture.names, capture.parents) if capture.names else {}
    if len(groups) < 2 or capture.names is None:
        return [capture]
    knees = [
        members[_knees(tuple(capture.names[point] for point in members), "left")[0]]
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
        return {}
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

"""The body's joints among a capture's points: by the user's table, a layout, a rig, markers or names."""

import re
from collections import abc
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mwes.body import gaps, markers
from mwes.body.geometry import HIPS, PELVIS, SHOULDERS, Shape, length, middle, sample
from mwes.body.mapping import Mapping, by_names, count_limbs, fill_trunk
from mwes.body.options import ReadOptions
from mwes.body.rigs import map_rig
from mwes.body.timing import USUAL_FPS
from mwes.errors import ReadError
from mwes.formats.capture import Capture, NoMotionError
from mwes.formats.layouts import layouts, layouts_with
from mwes.motion import JOINTS, Floats

_NUMBERED = re.compile(r"\D*(\d{1,4})\D*")


class Joints(NamedTuple):
    capture: Capture  # the one read, among its rivals
    body: Floats  # (rows, 15, axes) in the capture's axes and units
    sources: dict[str, str]  # what each joint that was found came from
    basis: str
    layout: str | None = None


def find_joints(capture: Capture, options: ReadOptions) -> Joints:
    given = _given_points(capture, options.joint_names)
    try:
        found = _unaided(capture, options)
    except ReadError:
        if not given:
            raise
        found = _mapped(capture, Mapping({}, ""))
    if given:
        found = _overruled(found, _mapped(capture, Mapping(given, "")))
    if count_limbs(found.sources) < 2:
        names = _titles(capture)
        shown = ", ".join(name[:30] for name in names[:6] if name)
        raise ReadError(
            f"no body was found among its {len(names)} joints or markers ({shown or 'unnamed'}): "
            "too few have anatomical names; --joints FILE can say which is which"
        )
    return found


def _unaided(capture: Capture, options: ReadOptions) -> Joints:
    names = capture.names
    if names is None or (not capture.parents and _are_numbers(names)):
        return _by_layout(capture, options)
    if capture.parents:  # A table of joints may be there to mend wrong names.
        mapping = map_rig(sample(capture.points), names, capture.parents, checked=not options.joint_names)
    else:
        mapping = by_names(names)
    is_whole_rig = capture.parents and mapping.points.keys() >= set(JOINTS[3:])
    if is_whole_rig or not markers.is_marker_set(names):
        return _mapped(capture, mapping)
    points = gaps.blank_zeros(capture.points.copy(), ())
    gaps.bridge(points, capture.fps or USUAL_FPS)
    body, sources = markers.joint_centres(points, names)
    return Joints(capture, fill_trunk(body), sources, "skin markers, by their names")


def _mapped(capture: Capture, mapping: Mapping, layout: str | None = None) -> Joints:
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
        trunk, astray = middle(length(np.stack([shoulders - hips, 2 * frames[:, PELVIS] - hips], axis=1)))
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


def _by_layout(capture: Capture, options: ReadOptions) -> Joints:
    """Of the usual orders for this many joints, the one that makes the best body."""
    fixed = capture.layout or options.layout
    tries = []
    for rival in (capture, *capture.rivals):
        count = rival.points.shape[1]
        names = [name for name in layouts_with(count) if rival.space != "image" or name != "kinect25"]
        if fixed:
            fits = fixed in names or (not capture.rivals and count >= len(layouts()[fixed].joints))
            names = [fixed] if fits else []
        for name in names:
            mapping = replace(by_names(layouts()[name].joints), basis=f"the {name} order of joints")
            few = replace(rival, points=sample(gaps.blank_zeros(rival.points, (0,))))
            frames = _mapped(few, mapping).body
            views = (frames, frames[:, :, :2]) if name == "mediapipe" else (frames,)  # Its Z may be no depth.
            tries.append((min(Shape(view).disorder() for view in views), name, rival, mapping))
    count = capture.points.shape[1]
    if not tries:
        cause = f"too few for the {fixed} layout" if fixed else "no usual layout's number"
        raise ReadError(f"it has {count} unnamed joints, and that is {cause}; see --layout and --joints")
    (least, name, rival, mapping), *others = sorted(tries, key=lambda attempt: attempt[0])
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
    return _mapped(rival, mapping, name)


def _titles(capture: Capture) -> tuple[str, ...]:
    return capture.names or tuple(f"joint {number}" for number in range(capture.points.shape[1]))

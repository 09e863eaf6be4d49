"""One capture onto the common body and an even timeline, with the reason for each decision.

`ReadOptions` overrule what is worked out.
"""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.body import axes, gaps
from mwes.body.geometry import ELBOWS, HIPS, SHOULDERS, WRISTS, Shape, direction, length
from mwes.body.joints import BY_MARKERS, Joints, find_joints, lost_joints
from mwes.errors import ReadError, UsageError
from mwes.formats.capture import (
    LEAST_FPS,
    MOST_FPS,
    USUAL_FPS,
    Capture,
    NoMotionError,
    check_size,
    median,
    sample_frames,
)
from mwes.formats.layouts import layout_name, layouts
from mwes.formats.text import SEPARATORS, Row, cells, decode, find_header, plain
from mwes.motion import FEET, JOINTS, Floats, Motion

UP_AXES = ("+Y", "+Z", "-Y", "-Z", "+X", "-X")
_BODY = {plain(joint): joint for joint in JOINTS}
JointNames = str | os.PathLike[str] | Mapping[str, str]

_JOINTS, _FEET = slice(len(JOINTS)), slice(len(JOINTS), None)
_LEAST_PIXELS = 20  # that a person is tall
_LARGEST = 1e12  # Some exporters write a missing coordinate as a huge number.

_TICKS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "100 ns ticks": 1e7, "nanoseconds": 1e9}
ASSUMED = "assumed: the file has none"
_SPARSEST = 50  # A timeline with more frames than this for each row comes from a broken clock.


@dataclass(frozen=True)
class ReadOptions:
    """`joints` maps body joints to the file's names for them, or is the path of a file that does."""

    fps: float | None = None
    up: str | None = None
    layout: str | None = None
    joints: JointNames | None = None
    encoding: str | None = None  # of text files

    def __post_init__(self) -> None:
        if self.fps is not None and not LEAST_FPS <= self.fps <= MOST_FPS:
            raise UsageError(f"fps must be from {LEAST_FPS} to {MOST_FPS}, not {self.fps}")
        if self.up is not None:
            letters = self.up.strip().upper()
            axis = ("-" if "-" in letters else "+") + letters.strip("+-")
            if axis not in UP_AXES:
                raise UsageError(f"up must be one of {', '.join(UP_AXES)}, not {self.up}")
            object.__setattr__(self, "up", axis)
        if self.encoding is not None:
            decode(bytes(4), self.encoding)  # An unknown name fails now, not once a file.
        if self.layout is not None:
            object.__setattr__(self, "layout", layout_name(self.layout))
        if self.joints is not None:
            object.__setattr__(self, "joints", _joint_names(self.joints, self.encoding))

    @property
    def joint_names(self) -> Mapping[str, str]:
        return self.joints if isinstance(self.joints, Mapping) else {}


@dataclass(frozen=True, eq=False)
class Fit:
    """A motion, and how it was understood. Each `why` is a phrase for people."""

    motion: Motion
    sources: dict[str, str]  # for each joint found, the file's points that gave it
    why_joints: str
    up: str
    why_up: str
    unit: float  # metres in one of the file's units
    why_unit: str
    timing: "Timing"
    height: float  # metres
    bridged: int  # positions filled in short gaps
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    part: str = ""  # which of its file's captures
    right_handedness: float = 0.0  # as a tracker's own axes showed it; see `axes.right_handedness`
    take: int = 0  # which of a scene's animations

    @property
    def why_fps(self) -> str:
        return self.timing.origin

    @property
    def rate_assumed(self) -> bool:
        return self.timing.is_assumed

    @property
    def kind(self) -> Hashable:
        """The same for recordings that one program wrote."""
        return tuple(self.sources.items())


# For a `Fit.kind`: 1 if the files beside this one are right-handed, -1 if left-handed, else 0.
Neighbours = Callable[[Hashable], int]


def fit(capture: Capture, options: ReadOptions, name: str, neighbours: Neighbours | None = None) -> Fit:
    """Call with floating-point warnings off: absent joints are NaN throughout."""
    if not capture.points.size:
        raise ReadError("it has no frames")
    check_size(*capture.points.shape[:2])
    found = find_joints(capture, options.layout, options.joint_names)
    capture = found.capture
    notes, warnings = list(capture.notes), [*capture.warnings, *lost_joints(found)]
    timing = find_timing(capture, options.fps, layouts()[found.layout].fps if found.layout else None)
    if capture.fps is not None and timing.origin == ASSUMED:
        warnings.append(
            f"its rate, {capture.fps:g} fps, cannot be right, so {timing.fps:g} is assumed; see --fps"
        )
    points, bridged = _on_timeline(found.body, timing)
    if capture.parents and _starts_in_t_pose(points[:, _JOINTS]):
        points[0] = points[1]
        notes.append("the first frame is a rest pose, not a movement, so the second stands in for it")
    few = points[sample_frames(points[:, _JOINTS])]
    if not capture.parents and not capture.up and (why_flat := axes.why_depth_is_false(few[:, _JOINTS])):
        points, few = points[:, :, :2], few[:, :, :2]
        notes.append(f"{why_flat}, so it is read as image poses")
    if capture.may_be_yx and (
        options.up == "-X" if options.up else found.layout == "coco" and axes.comes_y_first(few)
    ):
        points, few = points[:, :, ::-1], few[:, :, ::-1]
        warnings.append("its numbers are taken as y, x and score, like MoveNet's; if not, give --up -Y")
    shape = Shape(few[:, _JOINTS])
    if (fault := shape.fault()) and not (shape.flat and shape.height > 0 and options.layout):
        raise (NoMotionError if capture.doubtful else ReadError)(fault)
    unit, why_unit = axes.find_unit(shape, capture.unit)
    is_given = options.up and (not shape.flat or "Y" in options.up)
    up, why_up = (options.up, "given") if options.up and is_given else _find_up(shape, found)
    turn = np.array(axes.TO_Y_UP[up], np.float32)[: few.shape[2], : few.shape[2]]
    evidence, why_mirrored = _find_handedness(shape, few[:, _FEET], found, neighbours)
    if why_mirrored:
        turn[2] *= -1
        notes.append(f"{why_mirrored}, so its axes are taken as left-handed and Z is reversed")
    if (up, unit) != ("+Y", 1) or why_mirrored:
        points = (points.reshape(-1, len(turn)) @ (turn.T * np.float32(unit))).reshape(points.shape)
    motion = Motion(np.ascontiguousarray(points[:, _JOINTS]), JOINTS, timing.fps, name, _feet(points, found))
    return Fit(
        motion, found.sources, found.basis, up, why_up, unit, why_unit, timing,
        shape.height * unit, bridged, tuple(notes), tuple(warnings), capture.part, evidence, capture.take,
    )  # fmt: skip


def _on_timeline(points: Floats, timing: "Timing") -> tuple[Floats, int]:
    """Rows to even frames with their short gaps bridged, and how many of the body's positions were."""
    check_size(0 if timing.places is None else timing.places[-1], len(JOINTS))
    sound = np.abs(points) < _LARGEST
    is_whole = sound.all()
    if not is_whole:
        points[~(sound[:, :, 0] & sound[:, :, 1] & sound[:, :, -1])] = np.nan
    points = timing.apply(points)
    if is_whole and timing.places is None:
        return points, 0
    gaps.bridge(points[:, _FEET], timing.fps)
    return points, gaps.bridge(points[:, _JOINTS], timing.fps)


def _feet(points: Floats, found: Joints) -> Floats | None:
    """The points after the body's, as (frames, 4, axes)."""
    if points.shape[1] == len(JOINTS):
        return None
    feet = np.full((len(points), len(FEET), points.shape[2]), np.nan, np.float32)
    feet[:, [name in found.sources for name in FEET]] = points[:, _FEET]
    return feet


def _find_up(shape: Shape, found: Joints) -> tuple[str, str]:
    capture, frames = found.capture, shape.frames
    if capture.up and capture.space in ("camera", "image"):
        return capture.up, f"the {capture.space}'s own"
    if shape.flat:
        # Pictures count Y downward from their top, and mwes writes them below 0.
        in_metres = capture.unit and not capture.up and 1.3 < shape.height * capture.unit < 2.2
        if in_metres or not (frames[:, :, 1] > 0.02 * shape.height).any():
            return axes.find_up(shape, "+Y")
        in_picture = not (median(frames[:, :, 1]) < -0.1 * shape.height).any()
        return axes.find_up(shape, "-Y" if in_picture else None, is_firm=shape.height > _LEAST_PIXELS)
    if axes.depth_is_made_up(shape):
        return axes.find_up(Shape(frames[:, :, :2]), "+Y")
    lacks_trunk = "pelvis" not in found.sources and "neck" not in found.sources
    if not capture.up and lacks_trunk and median(length(frames[:, HIPS].mean(axis=1))) < 0.01 * shape.height:
        # MediaPipe's world landmarks lie around the hips with Y down, unless a script turned them upright.
        up, _ = axes.find_up(shape, None)
        if up in ("-Y", "+Y", "+Z") and axes.stance(frames).mean(axis=0) @ axes.TO_Y_UP[up][1] > 0.6:
            return up, "the body's posture"
        return "-Y", "the camera's own, as in MediaPipe's world landmarks"
    return axes.find_up(shape, capture.up, is_firm=capture.space == "scene")


def _find_handedness(
    shape: Shape, feet: Floats, found: Joints, neighbours: Neighbours | None
) -> tuple[float, str | None]:
    """A tracker's evidence of right-handed axes; and why the axes are left-handed, if they are."""
    capture, rule = found.capture, axes.HANDEDNESS
    evidence = 0.0
    is_tracked = not capture.parents and capture.space == "world" and found.basis != BY_MARKERS
    if is_tracked := is_tracked and not shape.flat and not axes.depth_is_made_up(shape):
        toes = [name.endswith("toe") for name in FEET if name in found.sources]
        evidence = axes.right_handedness(shape, feet.compress(toes, axis=1) if sum(toes) == 2 else None)
    why = "its knees bend backward" if evidence < 2 * rule.vote and axes.is_mirrored(shape) else None
    if not is_tracked:
        return evidence, why
    is_open = not why and -rule.certain < evidence < rule.clear
    verdict = neighbours(tuple(found.sources.items())) if neighbours and is_open else 0
    if evidence <= (-rule.certain if verdict > 0 else -rule.clear):
        return evidence, why or "its limbs bend and move as in a mirror"
    return evidence, "the files beside it bend and move as in a mirror" if verdict < 0 else why


def _starts_in_t_pose(body: Floats) -> bool:
    """Straight arms in the first frame, and a leap to the second that dwarfs the steps after it."""
    if len(body) < 6:
        return False
    steps = np.fmax.reduce(length(np.diff(body[:6], axis=0)), axis=1)
    upper, lower = body[0, ELBOWS] - body[0, SHOULDERS], body[0, WRISTS] - body[0, ELBOWS]
    leaps = steps[0] > 6 * steps[1:].max() and steps[0] > 0.7 * length(upper[0])
    return bool(leaps and ((direction(upper) * direction(lower)).sum(axis=1) > 0.85).all())


class Timing(NamedTuple):
    fps: float
    origin: str
    places: NDArray[np.float64] | None = None  # (rows,): each row's frame, unless they simply follow
    is_assumed: bool = False

    def apply(self, points: Floats) -> Floats:
        """Rows (rows, points, axes) to frames. A frame with no row near it is NaN."""
        if self.places is None:
            return points
        frames = np.arange(round(self.places[-1]) + 1)
        after = np.clip(np.searchsorted(self.places, frames), 1, len(points) - 1)
        span = self.places[after] - self.places[after - 1]
        share = np.clip((frames - self.places[after - 1]) / np.maximum(span, 1e-9), 0, 1)
        even = points[after - (share < 0.5)]
        between = np.flatnonzero((share > 0) & (share < 1) & (span < 2))
        weight = share[between, None, None]
        even[between] = (1 - weight) * points[after[between] - 1] + weight * points[after[between]]
        even[(np.minimum(share, 1 - share) * span > 0.5) & (span >= 2)] = np.nan
        return even


def find_timing(capture: Capture, given: float | None, usual: float | None) -> Timing:
    """Time stamps overrule a stated rate, and a rate `given` by the user overrules both."""
    stated = capture.fps if capture.fps and LEAST_FPS <= capture.fps <= MOST_FPS else None
    timing = (
        Timing(stated, capture.fps_origin, None, capture.fps_is_usual)
        if stated
        else Timing(float(usual or USUAL_FPS), ASSUMED, None, True)
    )
    stamped = _intervals(capture.stamps)
    if stamped and stamped[0] != 1:  # Stamps that go up by 1 are frame numbers.
        step, places = stamped
        oddness = {name: abs(np.log(ticks / step / (stated or 40))) for name, ticks in _TICKS.items()}
        unit = min(_TICKS, key=lambda name: oddness[name] + 0.7 * name.endswith("ticks"))  # the rarest unit
        fps = _TICKS[unit] / step
        if stated and abs(fps / stated - 1) < 0.02:
            timing = timing._replace(places=places)
        elif LEAST_FPS <= fps <= MOST_FPS:
            whole = max(round(fps), 1)
            if places is not None and (places % 1).any() and abs(fps / whole - 1) < 0.02:
                fps, places = whole, places * whole / fps  # Uneven rows are resampled anyway.
            elif abs(fps / whole - 1) < min(0.01, 1 / len(capture.points)):  # less than a frame in all
                fps = whole
            timing = Timing(float(round(fps, 4)), f"time stamps in {unit}", places)
    elif numbered := stamped or _intervals(capture.numbers):
        timing = timing._replace(places=numbered[1])
    return timing._replace(fps=float(given), origin="given", is_assumed=False) if given else timing


def _intervals(clock: NDArray[np.float64] | None) -> tuple[float, NDArray[np.float64] | None] | None:
    """The usual step of a clock, and each row's place in such steps. None if the clock says nothing."""
    known = np.flatnonzero(np.isfinite(clock)) if clock is not None else ()
    if clock is None or len(known) < max(2, len(clock) / 2):
        return None
    if len(known) < len(clock):
        trend = np.arange(len(clock)) * np.median(np.diff(clock[known]) / np.diff(known))
        clock = trend + np.interp(np.arange(len(clock)), known, (clock - trend)[known])
    steps = np.diff(clock)
    if (steps == 0).mean() > 0.5:  # coarser than the frames
        return ((clock[-1] - clock[0]) / len(steps), None) if clock[-1] > clock[0] else None
    if not (steps > 0).any() or (steps < 0).mean() > 0.25:  # such as the time that each frame took
        return None
    typical = np.quantile(steps[steps > 0], 0.5, method="lower")
    step = float(steps[(steps >= 0) & (steps <= 1.6 * typical)].mean())
    whole = np.maximum(np.round(steps / step), 1)
    if (steps < 0).any() or whole.sum() > _SPARSEST * len(clock) + 1000:
        return step, None
    if (np.abs(steps / step - whole) > 0.35).mean() > 0.02:
        return step, (clock - clock[0]) / step
    return float(steps.sum() / whole.sum()), np.append(0, np.cumsum(whole)) if (whole > 1).any() else None


def _joint_names(table: JointNames, encoding: str | None) -> dict[str, str]:
    """The files' name for each body joint that the table lists. Its columns may be either way round."""
    listed = list(table.items()) if isinstance(table, Mapping) else _pairs(Path(table), encoding)
    pairs = [
        (str(first).strip(), str(second).strip()) for first, second in listed if second not in (None, "")
    ]
    if sum(plain(second) in _BODY for _, second in pairs) > sum(plain(first) in _BODY for first, _ in pairs):
        pairs = [(second, first) for first, second in pairs]
    unknown = [joint for joint, _ in pairs if plain(joint) not in _BODY]
    if unknown or not pairs:
        wrong = f"{unknown[0]} is not a body joint" if unknown else "it names no joint"
        raise UsageError(f"the table of joints: {wrong}; the joints are {', '.join(JOINTS)}")
    return {_BODY[plain(joint)]: name for joint, name in pairs}


def _pairs(path: Path, encoding: str | None) -> list[tuple[Any, Any]]:
    """A JSON object, or two columns below any titles."""
    try:
        text = decode(path.expanduser().read_bytes(), encoding, path)
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return list(json.loads(text).items())
        found = find_header(text, lambda top: _two_columns(top) or None, SEPARATORS + "=: ")
        return _two_columns(cells(text, found[0])) if found else []
    except (OSError, ValueError, AttributeError, RecursionError, ReadError) as error:
        raise UsageError(f"{path}: the table of joints cannot be read: {error}") from error


def _two_columns(rows: Iterable[Row]) -> list[tuple[str, str]]:
    filled = ([cell for cell in row if cell] for _, row in rows)
    pairs = ((row[0], row[1]) for row in filled if len(row) >= 2)
    return list(dropwhile(lambda pair: _BODY.keys().isdisjoint(map(plain, pair)), pairs))

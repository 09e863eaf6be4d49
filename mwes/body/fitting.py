"""One capture onto the common body, with the reason for each decision."""

from dataclasses import dataclass

import numpy as np

from mwes.body import axes, gaps
from mwes.body.geometry import ELBOWS, HIPS, SHOULDERS, WRISTS, Shape, direction, length, middle, sample
from mwes.body.joints import find_joints
from mwes.body.options import ReadOptions
from mwes.body.timing import ASSUMED, find_timing
from mwes.errors import ReadError
from mwes.formats.capture import Capture, check_size
from mwes.formats.layouts import layouts
from mwes.motion import JOINTS, Floats, Motion

_LARGEST = 1e12  # Some exporters write a missing coordinate as a huge number.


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
    why_fps: str
    height: float  # metres
    bridged: int  # positions filled in short gaps
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def fit(capture: Capture, options: ReadOptions, name: str) -> Fit:
    """Call with floating-point warnings off: absent joints are NaN throughout."""
    if not capture.points.size:
        raise ReadError("it has no frames")
    check_size(*capture.points.shape[:2])
    found = find_joints(capture, options)
    capture, body, notes = found.capture, found.body, list(found.capture.notes)
    sound = np.abs(body) < _LARGEST
    if not sound.all():
        body[~(sound[:, :, 0] & sound[:, :, 1] & sound[:, :, -1])] = np.nan
    timing = find_timing(capture, options.fps, layouts()[found.layout].fps if found.layout else None)
    warnings = capture.warnings
    if capture.fps is not None and timing.origin == ASSUMED:
        warnings += (
            f"its rate, {capture.fps:g} fps, cannot be right, so {timing.fps:g} is assumed; see --fps",
        )
    check_size(0 if timing.places is None else timing.places[-1], len(JOINTS))
    body = timing.apply(body)
    bridged = gaps.bridge(body, timing.fps)
    if capture.parents and _starts_in_t_pose(body):
        body[0] = body[1]
        notes.append("the first frame is a rest pose, not a movement, so the second stands in for it")
    frames = sample(body)
    if body.shape[2] == 3 and not capture.parents and (why_flat := _depth_is_false(frames, capture)):
        body, frames = body[:, :, :2], frames[:, :, :2]
        notes.append(why_flat)
    shape = Shape(frames)
    if fault := shape.fault():
        raise ReadError(fault)
    unit, why_unit = axes.find_unit(shape, capture.unit)
    if options.up and (not shape.flat or "Y" in options.up):
        up, why_up = options.up, "given"
    elif capture.up and capture.space != "world":
        up, why_up = capture.up, f"the {capture.space}'s own"
    else:
        up, why_up = axes.find_up(shape, capture.up)
    turn = np.array(axes.TO_Y_UP[up], np.float32)[: body.shape[2], : body.shape[2]]
    if axes.is_mirrored(shape):
        turn[2] *= -1
        notes.append("its knees bend backward, so its axes are taken as left-handed and Z is reversed")
    if (up, unit) != ("+Y", 1) or turn[-1, -1] < 0:
        body = (body.reshape(-1, body.shape[2]) @ (turn.T * np.float32(unit))).reshape(body.shape)
    motion = Motion(np.ascontiguousarray(body), JOINTS, timing.fps, name)
    return Fit(
        motion, found.sources, found.basis, up, why_up, unit, why_unit, timing.origin,
        shape.height * unit, bridged, tuple(notes), warnings,
    )  # fmt: skip


def _starts_in_t_pose(body: Floats) -> bool:
    """Straight arms in the first frame, and a leap to the second that dwarfs the steps after it."""
    if len(body) < 6:
        return False
    steps = np.fmax.reduce(length(np.diff(body[:6], axis=0)), axis=1)
    upper, lower = body[0, ELBOWS] - body[0, SHOULDERS], body[0, WRISTS] - body[0, ELBOWS]
    leaps = steps[0] > 6 * steps[1:].max() and steps[0] > 0.7 * length(upper[0])
    return bool(leaps and ((direction(upper) * direction(lower)).sum(axis=1) > 0.85).all())


def _depth_is_false(frames: Floats, capture: Capture) -> str | None:
    """Why the third coordinate is no depth in the units of the other two, if it is not."""
    if capture.up:
        return None
    depths = frames[:, :, 2]
    spread = np.fmax.reduce(depths, axis=None) - np.fmin.reduce(depths, axis=None)
    if spread == 0:
        return "its Z never changes, so it is read as image poses"
    # MediaPipe's image landmarks: X and Y are places in the picture, Y down, and Z is 0 between the hips.
    hips, shoulders = (middle(frames[:, pair].mean(axis=1)) for pair in (HIPS, SHOULDERS))
    is_level = not (np.abs(depths[:, HIPS].mean(axis=1)) > 0.02 * spread).any()
    if is_level and hips[0] > 0.05 and hips[1] > max(shoulders[1], 0.05):
        return "its Z is only a hint, as in MediaPipe's image landmarks, so it is read as image poses"
    return None

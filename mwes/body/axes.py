"""Which way is up, which hand the axes have, and how large a unit is, as the moving body shows them."""

import numpy as np

from mwes.body.geometry import (
    ANKLES,
    HIPS,
    NECK,
    PELVIS,
    Reals,
    Shape,
    direction,
    forearm_reach,
    knee_bends,
    middle,
)
from mwes.formats.capture import METRES_IN

USUAL_HEIGHT = 1.7  # metres
# The rows are the new X, Y and Z. Each is a rotation, so that left stays left.
TO_Y_UP = {
    "+Y": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "+Z": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "-Y": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "-Z": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "+X": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "-X": ((0, 1, 0), (-1, 0, 0), (0, 0, 1)),
}
_FAVOUR = {"+Y": 0.15, "+Z": 0.15, "-Y": 0.0, "-Z": -0.15, "+X": -0.15, "-X": -0.15}  # by how common each is
_FAVOUR_DECLARED = 0.5
_FLOOR_AT_ZERO = 0.6
# The heights in metres that make each unit credible.
_HEIGHTS = {"m": (0.8, 2.4), "cm": (0.8, 2.4), "mm": (0.8, 2.4), "in": (1.4, 2.1)}
_DECLARED = "the file or its format"


def find_unit(shape: Shape, declared: float | None) -> tuple[float, str]:
    """Metres in one unit, and why."""
    least, most = (0.2, 5.0) if shape.flat else (0.6, 2.6)
    if declared and least <= shape.height * declared <= most:
        return declared, _DECLARED
    for name, (least, most) in () if shape.flat else _HEIGHTS.items():
        if least <= shape.height * METRES_IN[name] <= most:
            return METRES_IN[name], "the body's size"
    return USUAL_HEIGHT / shape.height, f"no standard unit fits, so the body is made {USUAL_HEIGHT} m tall"


def find_up(shape: Shape, declared: str | None) -> tuple[str, str]:
    """The axis that points up, and why.

    People mostly stand. One who lies down looks like one who stands along another axis, so it also
    counts whether the body is held up by a floor, and whether that floor is at zero.
    """
    frames = shape.frames
    ups = np.concatenate(
        [frames[:, NECK, None] - frames[:, PELVIS, None], frames[:, HIPS] - frames[:, ANKLES]], axis=1
    )
    ups = direction(ups)
    known = ups == ups
    stance = np.where(known, ups, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    usual = stance.mean(axis=0)
    if shape.flat:  # A somersault is upside down for half its time, but it starts upright.
        return ("+Y" if usual[1] + 0.6 * stance[0, 1] >= 0 else "-Y"), "the body's posture"
    if declared and usual @ TO_Y_UP[declared][1] > 0.6:
        return declared, f"{_DECLARED}, and the body's posture"
    scores = {}
    for axis, turn in TO_Y_UP.items():
        posture = np.maximum(stance @ turn[1], 0).mean()
        favour = _FAVOUR[axis] + _FAVOUR_DECLARED * (axis == declared)
        scores[axis] = posture + favour
    best = -np.inf
    for axis in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[axis] + 1 + _FLOOR_AT_ZERO > best:  # Otherwise no floor can make it win.
            scores[axis] += _floor(frames @ np.array(TO_Y_UP[axis]).T / shape.height)
            best = max(best, scores[axis])
    return max(scores, key=scores.__getitem__), "the body's posture and its support"


def _floor(frames: Reals) -> float:
    """The share of frames balanced on one floor, plus more if it is at zero. Y is up, in body heights."""
    lowest = np.fmin.reduce(frames[:, :, 1], axis=1)
    floor = np.sort(lowest)[len(lowest) // 5]
    touching = np.where(frames[:, :, 1:2] < floor + 0.12, frames[:, :, ::2], np.nan)
    centre = (2 * frames[:, PELVIS, ::2] + frames[:, NECK, ::2]) / 3
    above = (np.fmin.reduce(touching, axis=1) - 0.2 < centre) & (
        centre < np.fmax.reduce(touching, axis=1) + 0.2
    )
    at_zero = floor > -0.04 and middle(lowest) < 0.1 and middle(frames[:, PELVIS, 1]) > 0.01
    return float(above.all(axis=1).mean()) + _FLOOR_AT_ZERO * bool(at_zero)


def is_mirrored(shape: Shape) -> bool:
    """Whether knees and elbows bend the wrong way, as in left-handed axes. A tracker's may anyway."""
    if shape.flat or not shape.is_rigid:
        return False
    knees = knee_bends(shape.frames)
    if knees.mean() > -0.08 or (knees > 0.05).mean() > 0.25:
        return False
    return bool(knees.mean() < -0.45 or forearm_reach(shape.frames) <= 0)

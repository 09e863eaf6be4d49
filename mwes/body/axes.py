"""What the moving body shows of a file's axes: their unit, which is up, their hand, and a false depth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mwes.body.geometry import (
    ANKLES,
    ELBOWS,
    HEAD,
    HIPS,
    KNEES,
    NECK,
    PELVIS,
    SHOULDERS,
    WRISTS,
    Reals,
    Shape,
    cross,
    direction,
    forearm_reach,
    knee_bends,
    length,
)
from mwes.formats.capture import METRES_IN, extent, median
from mwes.motion import Floats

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
# The heights in metres that make each unit credible.
_HEIGHTS = {"m": (0.8, 2.4), "cm": (0.8, 2.4), "mm": (0.8, 2.4), "in": (1.4, 2.1)}
_DECLARED = "the file or its format"
STANDS_AS_DECLARED = f"{_DECLARED}, and the body's posture"


@dataclass(frozen=True)
class UpEvidence:
    """What speaks for an axis, beside the posture and the balance, which each give up to 1."""

    declared: float = 0.5  # the file or its format names it
    floor_at_zero: float = 0.6
    standing: float = 0.6  # a posture along the declared axis that settles the matter


@dataclass(frozen=True)
class Handedness:
    """How a tracker's axes are judged. Kinect bends standing knees backward, so slight bends are ignored."""

    slight_bend: float = 0.5  # the sine of a knee's bend
    slight_reach: float = 0.4  # the share of a forearm, an arm or a foot that points forward
    knees: float = 2.0  # weights, beside the forearms' and the hands' 1
    feet: float = 0.3
    travel: float = 0.1
    vote: float = 0.05  # evidence with which a clip has a say in its folder
    clear: float = 0.33  # with which it decides for itself, unless its folder says otherwise
    certain: float = 0.6  # with which it overrules its folder
    majority: float = 0.75
    most_files: int = 16  # that are asked


_UP, HANDEDNESS = UpEvidence(), Handedness()


def find_unit(shape: Shape, declared: float | None) -> tuple[float, str]:
    """Metres in one unit, and why."""
    least, most = (0.2, 5.0) if shape.flat else (0.6, 2.6)
    if declared and least <= shape.height * declared <= most:
        return declared, _DECLARED
    for name, (least, most) in () if shape.flat else _HEIGHTS.items():
        if least <= shape.height * METRES_IN[name] <= most:
            return METRES_IN[name], "the body's size"
    return USUAL_HEIGHT / shape.height, f"no standard unit fits, so the body is made {USUAL_HEIGHT} m tall"


def stance(frames: Floats) -> Reals:
    """(frames, axes): the mean direction from the feet to the head, of up to unit length."""
    ups = frames.take([NECK, 9, 12], axis=1) - frames.take([PELVIS, 11, 14], axis=1)  # the trunk and the legs
    if math.isnan(ups[0, 0, 0]) and np.isnan(ups[:, :, 0]).all():  # a head and arms, or thighs
        pairs = ((slice(HEAD, HEAD + 1), slice(NECK, NECK + 1)), (SHOULDERS, ELBOWS), (HIPS, KNEES))
        ups = np.concatenate([frames[:, upper] - frames[:, lower] for upper, lower in pairs], axis=1)
    ups = direction(ups)
    known = ups == ups
    if known.all():
        return ups.sum(axis=1) / np.float64(ups.shape[1])
    return np.where(known, ups, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)


def find_up(shape: Shape, declared: str | None, is_firm: bool = False) -> tuple[str, str]:
    """The axis that points up, and why.

    People mostly stand. One who lies down looks like one who stands along another axis, so it also
    counts whether the body is held up by a floor, and whether that floor is at zero. Only such a floor
    overrules an axis that `is_firm`.
    """
    frames, upward = shape.frames, stance(shape.frames)
    usual = upward.mean(axis=0)
    if shape.flat:  # A somersault is upside down for half its time, but it starts upright.
        favour = (1 + is_firm) * _UP.declared * TO_Y_UP[declared][1][1] if declared else 0
        return ("+Y" if usual[1] + 0.6 * upward[0, 1] + favour >= 0 else "-Y"), "the body's posture"
    if declared and usual @ TO_Y_UP[declared][1] > _UP.standing:
        return declared, STANDS_AS_DECLARED
    postures = {axis: np.maximum(upward @ TO_Y_UP[axis][1], 0).mean() for axis in TO_Y_UP}
    scores = {axis: postures[axis] + _FAVOUR[axis] + _UP.declared * (axis == declared) for axis in TO_Y_UP}
    best, least, on_the_floor = "+Y", -np.inf, False
    for axis in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[axis] + 1 + _UP.floor_at_zero > least:  # Otherwise no floor can make it win.
            balanced, at_zero = _floor(frames @ np.array(TO_Y_UP[axis]).T / shape.height)
            if (score := scores[axis] + balanced + _UP.floor_at_zero * at_zero) > least:
                best, least, on_the_floor = axis, score, at_zero
    if declared and is_firm and not on_the_floor:
        return declared, _DECLARED
    return best, "the body's posture and its support"


def _floor(frames: Reals) -> tuple[float, bool]:
    """The share of frames balanced on one floor, and whether it is at zero. Y is up, in body heights."""
    lowest = np.fmin.reduce(frames[:, :, 1], axis=1)
    floor = np.sort(lowest)[len(lowest) // 5]
    touching = np.where(frames[:, :, 1:2] < floor + 0.12, frames[:, :, ::2], np.nan)
    centre = (2 * frames[:, PELVIS, ::2] + frames[:, NECK, ::2]) / 3
    above = (np.fmin.reduce(touching, axis=1) - 0.2 < centre) & (
        centre < np.fmax.reduce(touching, axis=1) + 0.2
    )
    at_zero = floor > -0.04 and median(lowest) < 0.1 and median(frames[:, PELVIS, 1]) > 0.01
    return float(above.all(axis=1).mean()), bool(at_zero)


def is_mirrored(shape: Shape) -> bool:
    """Whether a rig's or a marker set's knees and elbows bend the wrong way, as in left-handed axes."""
    if shape.flat or not shape.is_rigid:
        return False
    knees = knee_bends(shape.frames)
    if knees.mean() > -0.08 or (knees > 0.05).mean() > 0.25:
        return False
    return bool(knees.mean() < -0.45 or forearm_reach(shape.frames) <= 0)


# Spans between joints: thighs, across the shoulders; shins, up the trunk; forearms, arms, across the hips.
_FROM = np.array([9, 12, 6, 10, 13, 0, 4, 7, 3, 6, 12])
_TO = np.array([10, 13, 3, 11, 14, 1, 5, 8, 5, 8, 9])
_ARM = 0.31  # of a person's height


def right_handedness(shape: Shape, toes: Floats | None) -> float:
    """Above 0 where knees bend, and arms, feet and travel go, as a person's do; the opposite in a mirror.

    `toes` is (frames, 2, 3), for the frames of `shape`.
    """
    frames, rule = shape.frames, HANDEDNESS
    spans = frames.take(_TO, axis=1) - frames.take(_FROM, axis=1)
    lengths = length(spans)
    lengths[:, 8:10] = _ARM * shape.height
    spans /= lengths[:, :, None]
    if np.isnan(lengths[len(frames) // 2, 5]):  # half a body
        spans[:, 2], spans[:, 5] = np.where(np.isnan(spans[:, 2]), spans[:, 10], spans[:, 2]), stance(frames)
    normals = cross(spans[:, :3], spans[:, 3:6])  # the knees' axes, and forward
    forward = direction(normals[:, 2])[:, :, None]
    evidence = rule.knees * _beyond(normals[:, :2] @ spans[:, 10, :, None], rule.slight_bend)
    evidence += 2 * _beyond(spans[:, 6:10] @ forward, rule.slight_reach)
    if toes is not None:
        evidence += rule.feet * _beyond(direction(toes - frames[:, ANKLES]) @ forward, rule.slight_reach)
    travel = float(np.vdot(frames[1:, PELVIS] - frames[:-1, PELVIS], forward[1:])) / shape.height
    return evidence + (
        math.copysign(rule.travel * min(abs(travel) - 0.5, 1), travel) if abs(travel) > 0.5 else 0
    )


def _beyond(values: Reals, slight: float) -> float:
    """The mean of what lies beyond `slight`, with its sign."""
    return float(np.copysign(np.fmax(np.abs(values) - slight, 0), values).sum()) / values.size


def verdict(evidence: Sequence[float]) -> int:
    """1 or -1 where most of the clips that show a handedness agree on it, else 0."""
    votes = [own for own in evidence if abs(own) > HANDEDNESS.vote]
    right, weight = sum(own > 0 for own in votes), sum(votes)
    is_agreed = max(right, len(votes) - right) >= HANDEDNESS.majority * len(votes)
    return int(np.sign(weight)) if is_agreed and abs(weight) > HANDEDNESS.clear else 0


def comes_y_first(frames: Floats) -> bool:
    """Whether image poses stand along their first axis, as MoveNet's do, rather than hold a plank."""
    if not stance(frames).mean(axis=0)[0] < -0.7:
        return False
    lowest = np.fmax.reduce(frames[:, [PELVIS, NECK], 1], axis=1)[:, None]
    below = median(np.concatenate([frames[:, WRISTS, 1], frames[:, ANKLES, 1]], axis=1) - lowest)
    trunk = median(length(frames[:, NECK] - frames[:, PELVIS]))
    return not (below[:2].min() > 0.3 * trunk and below[2:].min() > -0.1 * trunk)


def depth_is_made_up(shape: Shape) -> bool:
    """Sports2D gives each joint one depth for good."""
    frames = shape.frames
    if len(frames) < 3 or abs(frames[-1, NECK, 2] - frames[0, NECK, 2]) > 1e-5 * shape.height:
        return False
    usual = median(frames) / shape.height
    moved = np.fmax.reduce(np.abs(frames / shape.height - usual), axis=(0, 1))
    return bool(moved[2] < 1e-5 and moved[:2].max() > 1e-4 and extent(usual[None, :, 2:])[0] < 0.45)


def why_depth_is_false(frames: Floats) -> str | None:
    """Why a third coordinate is no depth in the units of the other two, if it is not."""
    if frames.shape[2] == 2:
        return None
    spread = np.fmax.reduce(frames[:, :, 2], axis=None) - np.fmin.reduce(frames[:, :, 2], axis=None)
    if spread == 0:
        return "its Z never changes"
    if spread < 0.02 * median(extent(frames)):
        return "its Z is not in the unit of X and Y"
    return (
        "its Z is only a hint, as in MediaPipe's image landmarks"
        if _are_image_landmarks(frames, spread)
        else None
    )


def _are_image_landmarks(frames: Floats, spread: float) -> bool:
    """X and Y are places in the picture, with Y down, and Z is 0 between the hips."""
    between = frames[:, HIPS].mean(axis=1)
    hips, neck, head = median(np.stack([between, frames[:, NECK], frames[:, HEAD]], axis=1))
    if np.isnan(hips[0]):
        return bool(0 < neck[0] < 1 and 0 < head[1] < neck[1] < 1.2 and neck[2] < 0.5)
    astray = np.abs(between[:, 2]) / spread
    if not min(hips[:2]) > 0.05 or (astray > 0.05).mean() > 0.1:
        return False
    if hips[1] > neck[1] and not (astray > 0.02).any():
        return True
    # A true body may stand or lie there too, but it has Y up, or lies outside the picture with rigid bones.
    is_inside = min(hips[:2]) > 0.1 and max(hips[:2]) < 0.9
    return not stance(frames).mean(axis=0)[1] > _UP.standing and (is_inside or not Shape(frames).is_rigid)

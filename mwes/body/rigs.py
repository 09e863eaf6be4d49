"""The body of a rig, from its names, its tree and its bone lengths together."""

import itertools
import math

import numpy as np

from mwes.body.geometry import length, middle
from mwes.body.mapping import LIMBS, Mapping, by_names, limb_choices
from mwes.body.names import find_parts
from mwes.motion import Floats

_LOWER_TO_UPPER = {"arm": 0.85, "leg": 1.0}
_MOST_CHOICES = 5


def map_rig(frames: Floats, names: tuple[str, ...], parents: tuple[int, ...]) -> Mapping:
    """`frames` is a sample (frames, points, 3) of the motion."""
    parts = find_parts(names)
    points = dict(by_names(names).points)
    for (side, kind), joints in LIMBS.items():
        if limb := _limb(frames, parents, limb_choices(parts, side, kind), kind):
            points.update((joint, (point,)) for joint, point in zip(joints, limb, strict=True))
    return Mapping(points, "their names, the tree and the bone lengths")


def ancestors(parents: tuple[int, ...], joint: int) -> list[int]:
    """The joint itself, then each joint above it."""
    line = [joint]
    while parents[line[-1]] >= 0:
        line.append(parents[line[-1]])
    return line


def _limb(
    frames: Floats, parents: tuple[int, ...], styles: list[list[list[int]]], kind: str
) -> tuple[int, ...] | None:
    """Of the joints whose names fit, the three that best make a chain of two steady bones of like length."""
    ranks: dict[tuple[int, ...], int] = {}
    for slots in styles:
        for choice in itertools.product(*(enumerate(slot[:_MOST_CHOICES]) for slot in slots)):
            order, limb = zip(*choice, strict=True)
            if len(set(limb)) == 3:
                ranks.setdefault(limb, sum(order))
    if len(ranks) <= 1:
        return next(iter(ranks), None)
    limbs = np.array(list(ranks))
    spans = length(frames[:, limbs[:, 1:]] - frames[:, limbs[:, :2]])
    bones = middle(spans) + 1e-12
    wobble = (np.ptp(np.nan_to_num(spans - bones), axis=0) / bones).sum(axis=1)
    costs = np.abs(np.log(bones[:, 1] / bones[:, 0] / _LOWER_TO_UPPER[kind])) + np.minimum(2 * wobble, 1)
    for index, (limb, rank) in enumerate(ranks.items()):
        links = sum(upper in ancestors(parents, lower) for upper, lower in itertools.pairwise(limb))
        costs[index] += 0.15 * rank - 0.5 * links
    return tuple(limbs[np.nan_to_num(costs, nan=math.inf).argmin()].tolist())

"""The body of a rig, from its names, its tree and its bone lengths together."""

import itertools
import math

import numpy as np

from mwes.body.geometry import HIPS, MISNAMED, SHOULDERS, bones, length, middle
from mwes.body.mapping import LIMBS, Mapping, by_names, limb_choices
from mwes.body.names import find_parts
from mwes.body.trees import Limb, Tree, limbs_by_shape
from mwes.errors import ReadError
from mwes.motion import Floats

_LOWER_TO_UPPER = {"arm": 0.85, "leg": 1.0}
_MOST_CHOICES = 5


def map_rig(frames: Floats, names: tuple[str, ...], parents: tuple[int, ...], checked: bool) -> Mapping:
    """From a few frames (frames, points, 3). Where the names give no limbs, the tree's shape does."""
    parts, tree = find_parts(names), Tree(parents)
    mapping = Mapping(dict(by_names(names).points), "their names, the tree and the bone lengths")
    limbs = {(side, kind): _limb(frames, tree, limb_choices(parts, side, kind), kind) for side, kind in LIMBS}
    for key, limb in limbs.items():
        if limb:
            mapping.points.update((joint, (point,)) for joint, point in zip(LIMBS[key], limb, strict=True))
    if all(limbs.values()):
        _check_bones(frames, names, tree, [limb for limb in limbs.values() if limb and checked])
    elif shaped := limbs_by_shape(frames, names, tree):
        mapping = Mapping({joint: (point,) for joint, point in shaped.items()}, "the shape of the tree")
    return Mapping(_with_trunk(frames, mapping, parts, tree), mapping.basis)


def _check_bones(frames: Floats, names: tuple[str, ...], tree: Tree, limbs: list[Limb]) -> None:
    """A bone need not be a link of the tree, as control rigs show, but then it must keep its length."""
    for upper, lower in (bone for limb in limbs for bone in itertools.pairwise(limb)):
        above = tree.line(lower)
        if upper not in above:
            elsewhere = any(joint in above for limb in limbs if lower not in limb for joint in limb)
            if (
                elsewhere
                or lower in tree.line(upper)
                or bones(frames, np.array(upper), np.array(lower))[1] > 0.05
            ):
                raise ReadError(f"{MISNAMED}: {names[lower]} does not hang from {names[upper]}")


def _limb(frames: Floats, tree: Tree, styles: list[list[list[int]]], kind: str) -> Limb | None:
    """Of the joints whose names fit, the three that best make a chain of two steady bones of like length."""
    ranks: dict[tuple[int, ...], int] = {}
    for roots, middles, ends in styles:
        slots = (roots, middles, ends or [child for joint in middles for child in tree.children[joint]])
        for choice in itertools.product(*(enumerate(slot[:_MOST_CHOICES]) for slot in slots)):
            order, limb = zip(*choice, strict=True)
            if len(set(limb)) == 3:
                ranks.setdefault(limb, sum(order))
    if len(ranks) <= 1:
        return next(iter(ranks), None)
    limbs = np.array(list(ranks))
    lengths, wobble = bones(frames, limbs[:, :2], limbs[:, 1:])
    unusual = np.abs(np.log(lengths[:, 1] / lengths[:, 0] / _LOWER_TO_UPPER[kind]))
    costs = 2 * np.maximum(unusual - 0.35, 0) + 10 * wobble.sum(axis=1)
    for index, (limb, rank) in enumerate(ranks.items()):
        links = sum(upper in tree.line(lower) for upper, lower in itertools.pairwise(limb))
        costs[index] += 0.15 * rank - 0.5 * links
    return tuple(limbs[np.where(costs == costs, costs, math.inf).argmin()].tolist())


def _with_trunk(
    frames: Floats, limbs: Mapping, parts: dict[str, tuple[int, ...]], tree: Tree
) -> dict[str, tuple[int, ...]]:
    """Of several joints called pelvis or neck, take the best placed. Find a head that has no name."""
    points = dict(limbs.points)
    body = limbs.apply(frames)
    shoulders, hips = body[:, SHOULDERS].mean(axis=1), body[:, HIPS].mean(axis=1)
    places = {"pelvis": (hips, 0.1), "neck": (shoulders, 0.1), "head": (shoulders, 0.36)}
    for joint, (start, rise) in places.items():
        choices = list(parts.get(joint, ()))
        if joint == "head":
            choices = choices[:1] or ([] if joint in points else _above_arms(points, tree))
        if len(choices) > 1:
            astray = middle(length(frames[:, choices] - (start + rise * (shoulders - hips))[:, None]))
            choices = [choices[np.nan_to_num(astray, nan=math.inf).argmin()]]
        if choices:
            points[joint] = (choices[0],)
    return points


def _above_arms(points: dict[str, tuple[int, ...]], tree: Tree) -> list[int]:
    """The joints on the branches that leave the trunk between the arms."""
    ends = [points[joints[0]][0] for joints in LIMBS.values() if joints[0] in points]
    if "left_shoulder" not in points or "right_shoulder" not in points:
        return []
    chest = next((joint for joint in tree.line(ends[0]) if joint in tree.line(ends[1])), None)
    lines = {joint for end in ends for joint in tree.line(end)}
    branches = [] if chest is None else [child for child in tree.children[chest] if child not in lines]
    return [joint for branch in branches for joint in tree.below(branch)]

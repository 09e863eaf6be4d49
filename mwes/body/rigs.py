"""The body of a rig, from its names, its tree and its bone lengths; without names, from the tree's shape."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from mwes.body.geometry import (
    HIPS,
    MISNAMED,
    SHOULDERS,
    Reals,
    Shape,
    bones,
    direction,
    forearm_reach,
    knee_bends,
    length,
)
from mwes.body.names import LIMBS, JointMap, PointsByPart, by_names, find_parts, limb_choices, side_of
from mwes.errors import ReadError
from mwes.formats.capture import median
from mwes.motion import FEET, Floats

_LOWER_TO_UPPER = {"arm": 0.85, "leg": 1.0}
_MOST_CHOICES = 5

Limb = tuple[int, ...]  # root, middle and end
_LONGEST_CHAIN = 12
_CHOICES = 3  # of a limb in each chain
_MOST_PAIRS = 12
_MOST_BRANCHES = 8


class Tree:
    def __init__(self, parents: tuple[int, ...]) -> None:
        self.parents = parents
        self.children: list[list[int]] = [[] for _ in parents]
        for joint, parent in enumerate(parents):
            if parent >= 0:
                self.children[parent].append(joint)

    def line(self, joint: int) -> list[int]:
        """The joint itself, then each joint above it."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line

    def below(self, joint: int) -> list[int]:
        """The joint itself and all below it, parents first."""
        found = [joint]
        for member in found:
            found += self.children[member]
        return found


def map_rig(frames: Floats, names: tuple[str, ...], parents: tuple[int, ...], checked: bool) -> JointMap:
    """From a few frames (frames, points, 3). Where the names give no limbs, the tree's shape does."""
    parts, tree = find_parts(names), Tree(parents)
    mapping = JointMap(dict(by_names(names).points), "their names, the tree and the bone lengths")
    limbs = {(side, kind): _limb(frames, tree, limb_choices(parts, side, kind), kind) for side, kind in LIMBS}
    for key, limb in limbs.items():
        if limb:
            mapping.points.update((joint, (point,)) for joint, point in zip(LIMBS[key], limb, strict=True))
    if all(limbs.values()):
        _check_bones(frames, names, tree, [limb for limb in limbs.values() if limb and checked])
    elif shaped := _limbs_by_shape(frames, names, tree):
        mapping = JointMap({joint: (point,) for joint, point in shaped.items()}, "the shape of the tree")
    points = {
        joint: own for joint, own in _with_trunk(frames, mapping, parts, tree).items() if joint not in FEET
    }
    return JointMap(points | _feet(points, parts, tree), mapping.basis)


def _feet(points: dict[str, tuple[int, ...]], parts: PointsByPart, tree: Tree) -> dict[str, tuple[int, ...]]:
    """Heels and toes hang from their ankles. A toe without a name is the ankle's only child."""
    feet: dict[str, tuple[int, ...]] = {}
    for joint in FEET:
        for ankle in points.get(joint.split("_")[0] + "_ankle", ()):
            below = [point for point in parts.get(joint, ()) if ankle in tree.line(point)[1:]]
            only_child = tree.children[ankle] * (joint.endswith("toe") and len(tree.children[ankle]) == 1)
            if below or only_child:
                feet[joint] = ((below or only_child)[0],)
    return feet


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
    lengths, variation = bones(frames, limbs[:, :2], limbs[:, 1:])
    unusual = np.abs(np.log(lengths[:, 1] / lengths[:, 0] / _LOWER_TO_UPPER[kind]))
    costs = 2 * np.maximum(unusual - 0.35, 0) + 10 * variation.sum(axis=1)
    for index, (limb, rank) in enumerate(ranks.items()):
        links = sum(upper in tree.line(lower) for upper, lower in itertools.pairwise(limb))
        costs[index] += 0.15 * rank - 0.5 * links
    return tuple(limbs[np.where(costs == costs, costs, math.inf).argmin()].tolist())


def _with_trunk(
    frames: Floats, limbs: JointMap, parts: dict[str, tuple[int, ...]], tree: Tree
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
            astray = median(length(frames[:, choices] - (start + rise * (shoulders - hips))[:, None]))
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


class _Pair(NamedTuple):
    """Two like limbs that leave the trunk at one joint."""

    cost: float
    fork: int
    first: Limb
    second: Limb


def _limbs_by_shape(frames: Floats, names: tuple[str, ...], tree: Tree) -> dict[str, int] | None:
    """The twelve joints of the limbs, if the tree has two pairs of limbs that make a person."""
    pairs = sorted(_pairs(frames, tree))[:_MOST_PAIRS]
    best, least = None, math.inf
    for arms, legs in itertools.permutations(pairs, 2):
        if len({*arms.first, *arms.second, *legs.first, *legs.second}) == 12:
            limbs = _sided(frames, names, tree, arms, legs)
            shape = Shape(_body(frames, limbs))
            deeper = len(tree.line(legs.fork)) > len(tree.line(arms.fork))  # A rig grows from the hips.
            cost = shape.misfit + 0.2 * (arms.cost + legs.cost) + 0.5 * deeper
            if cost < least and shape.misfit < 0.7:
                best, least = limbs, cost
    return None if best is None else _by_joint(best)


def _by_joint(limbs: list[Limb]) -> dict[str, int]:
    return dict(zip(itertools.chain(*LIMBS.values()), itertools.chain(*limbs), strict=True))


def _body(frames: Floats, limbs: list[Limb]) -> Floats:
    return JointMap({joint: (point,) for joint, point in _by_joint(limbs).items()}, "").apply(frames)


def _pairs(frames: Floats, tree: Tree) -> list[_Pair]:
    spans, _ = bones(frames, np.arange(len(tree.parents)), np.maximum(tree.parents, 0))
    reach = np.zeros(len(spans))  # from each joint to its farthest leaf
    for joint in reversed(range(len(spans))):
        reach[joint] = max((reach[child] + spans[child] for child in tree.children[joint]), default=0)
    size = float(np.fmax.reduce(length(frames[0, :, None][:256] - frames[0, :256]), axis=None))
    pairs = []
    for fork, children in enumerate(tree.children):
        branches = sorted(
            (child for child in children if reach[child] > 0.1 * size), key=lambda child: -reach[child]
        )
        limbs = []
        for branch in branches[:_MOST_BRANCHES] if len(branches) > 1 else []:
            chain = [branch]
            while tree.children[chain[-1]] and len(chain) < _LONGEST_CHAIN:
                chain.append(max(tree.children[chain[-1]], key=lambda child: reach[child] + spans[child]))
            limbs += _best_limbs(frames, tree, chain, spans)
        for (cost, first, its), (other_cost, second, other) in itertools.combinations(limbs, 2):
            unlike = float(np.abs(np.log(its / other)).sum())
            if unlike < 0.4 and set(first).isdisjoint(second):
                pairs.append(_Pair((cost + other_cost) / 2 + 2 * unlike, fork, first, second))
    return pairs


def _best_limbs(
    frames: Floats, tree: Tree, chain: list[int], spans: Reals
) -> list[tuple[float, Limb, Reals]]:
    """The likeliest limbs, with their costs and lengths: two long, steady, straight bones of like length."""
    if len(chain) < 3:
        return []
    steps = np.array(list(itertools.combinations(range(len(chain)), 3)))
    limbs = np.array(chain)[steps]
    lengths, variation = bones(frames, limbs[:, :2], limbs[:, 1:])
    walked = np.diff(np.cumsum(spans[chain])[steps], axis=1)
    # A bone may pass through twist joints, but hardly through a fork such as the hand.
    penalties = (spans[chain] > 0.02 * spans[chain[1:]].max()) + np.array(
        [len(tree.children[j]) > 1 for j in chain]
    ) * 2
    skipped = np.diff(np.cumsum(penalties)[steps], axis=1).sum(axis=1) - penalties[steps[:, 1:]].sum(axis=1)
    costs = (
        -np.log(lengths.min(axis=1))
        + np.abs(np.log(lengths[:, 1] / lengths[:, 0] / 0.92))
        + (20 * variation + 5 * (walked / lengths - 1)).sum(axis=1)
        + 0.2 * skipped
    )
    best = np.argsort(costs)[:_CHOICES]
    return [(float(costs[i]), tuple(limbs[i].tolist()), lengths[i]) for i in best if np.isfinite(costs[i])]


def _sided(frames: Floats, names: tuple[str, ...], tree: Tree, arms: _Pair, legs: _Pair) -> list[Limb]:
    """Left arm, right arm, left leg, right leg: by their names, or else by the way the joints bend."""
    across = [direction(frames[:, pair.first[0]] - frames[:, pair.second[0]]) for pair in (arms, legs)]
    limbs = [arms.first, arms.second, legs.first, legs.second]
    if median((across[0] * across[1]).sum(axis=1)) < 0:
        limbs[:2] = arms.second, arms.first
    votes = {"left": 1, "right": -1, None: 0}
    evidence: float = sum(
        (-1) ** index * votes[side_of(names[joint])] for index, limb in enumerate(limbs) for joint in limb
    )
    if not evidence:
        body = _body(frames, limbs)
        evidence = knee_bends(body).mean() + 0.3 * forearm_reach(body)
        for _, knee, ankle in limbs[2:]:
            forward = np.cross(frames[:, ankle] - frames[:, knee], across[1])
            toes = direction(frames[:, tree.below(ankle)[-1]] - frames[:, ankle])
            evidence += 0.5 * float(np.nan_to_num(direction(forward) * toes).sum(axis=1).mean())
    return limbs if evidence >= 0 else [limbs[1], limbs[0], limbs[3], limbs[2]]

"""A rig's tree, and the limbs that its shape shows when its names say nothing."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from mwes.body.geometry import Reals, Shape, bones, direction, forearm_reach, knee_bends, length, middle
from mwes.body.mapping import LIMBS, Mapping
from mwes.body.names import side_of
from mwes.motion import Floats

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


class _Pair(NamedTuple):
    """Two like limbs that leave the trunk at one joint."""

    cost: float
    fork: int
    first: Limb
    second: Limb


def limbs_by_shape(frames: Floats, names: tuple[str, ...], tree: Tree) -> dict[str, int] | None:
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
    return Mapping({joint: (point,) for joint, point in _by_joint(limbs).items()}, "").apply(frames)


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
    lengths, wobble = bones(frames, limbs[:, :2], limbs[:, 1:])
    walked = np.diff(np.cumsum(spans[chain])[steps], axis=1)
    # A bone may pass through twist joints, but hardly through a fork such as the hand.
    tolls = (spans[chain] > 0.02 * spans[chain[1:]].max()) + np.array(
        [len(tree.children[j]) > 1 for j in chain]
    ) * 2
    skipped = np.diff(np.cumsum(tolls)[steps], axis=1).sum(axis=1) - tolls[steps[:, 1:]].sum(axis=1)
    costs = (
        -np.log(lengths.min(axis=1))
        + np.abs(np.log(lengths[:, 1] / lengths[:, 0] / 0.92))
        + (20 * wobble + 5 * (walked / lengths - 1)).sum(axis=1)
        + 0.2 * skipped
    )
    best = np.argsort(costs)[:_CHOICES]
    return [(float(costs[i]), tuple(limbs[i].tolist()), lengths[i]) for i in best if np.isfinite(costs[i])]


def _sided(frames: Floats, names: tuple[str, ...], tree: Tree, arms: _Pair, legs: _Pair) -> list[Limb]:
    """Left arm, right arm, left leg, right leg: by their names, or else by the way the joints bend."""
    across = [direction(frames[:, pair.first[0]] - frames[:, pair.second[0]]) for pair in (arms, legs)]
    limbs = [arms.first, arms.second, legs.first, legs.second]
    if middle((across[0] * across[1]).sum(axis=1)) < 0:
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

"""Several bodies among one capture's points: rigs in one scene, or marker sets with their own prefixes."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from mwes.body.geometry import length, sample
from mwes.body.names import find_parts
from mwes.body.trees import Tree
from mwes.formats.capture import Capture

_KNEES = (("names", "knee"), ("names", "shin"), ("names", "leg"), ("markers", "knee_outer"))


def split(capture: Capture) -> list[Capture]:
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

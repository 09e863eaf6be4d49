"""Several bodies among one capture's points: rigs in one scene, or marker sets with their own prefixes."""

import re
from dataclasses import replace
from functools import lru_cache

from mwes.body.names import find_parts
from mwes.body.trees import Tree
from mwes.formats.capture import Capture

_KNEES = ("knee", "shin", "leg", "knee_outer")


def split(capture: Capture) -> list[Capture]:
    groups = _groups(capture.names, capture.parents) if capture.names else {}
    if len(groups) < 2 or capture.names is None:
        return [capture]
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
    vocabularies = [
        find_parts(names, vocabulary) for vocabulary in ("names", "markers")[: 1 if parents else 2]
    ]
    lefts, rights = (
        [knees for parts in vocabularies for part in _KNEES if (knees := parts.get(f"{side}_{part}"))]
        for side in ("left", "right")
    )
    if not rights or not lefts or len(lefts[0]) < 2:
        return {}
    return (
        _by_tree(names, Tree(parents), lefts[0], rights[0])
        if parents
        else _by_prefix(names, lefts[0], rights[0])
    )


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

"""Which of a file's points stand for the joints of the common body."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mwes.body.geometry import HIPS, NECK, PELVIS, SHOULDERS
from mwes.body.names import Parts, find_parts, table
from mwes.motion import JOINTS, Floats

LIMBS = {
    (side, kind): tuple(f"{side}_{joint}" for joint in joints)
    for kind, joints in (("arm", ("shoulder", "elbow", "wrist")), ("leg", ("hip", "knee", "ankle")))
    for side in ("left", "right")
}
_HEADS = (("head",), ("left_ear", "right_ear", "nose"), ("left_eye", "right_eye"), ("head_top",))


@dataclass(frozen=True)
class Mapping:
    """For each joint that was found, the points whose mean it is: of those present in a frame, if several."""

    points: dict[str, tuple[int, ...]]
    basis: str  # how they were found

    def apply(self, points: Floats) -> Floats:
        """(frames, points, axes) to (frames, 15, axes)."""
        body = points.take(self._firsts, axis=1)
        for joint, name in enumerate(JOINTS):
            sources = self.points.get(name, ())
            if len(sources) > 1:
                present = ~np.isnan(points[:, sources])
                body[:, joint] = np.where(present, points[:, sources], 0).sum(axis=1) / present.sum(axis=1)
            elif not sources:
                body[:, joint] = np.nan
        return fill_trunk(body)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.array([self.points.get(name, (0,))[0] for name in JOINTS])


def fill_trunk(body: Floats) -> Floats:
    """Put a missing pelvis between the hips and a missing neck between the shoulders, in place."""
    for joint, pair in ((PELVIS, HIPS), (NECK, SHOULDERS)):
        missing = np.isnan(body[:, joint, 0])
        if missing.any():
            body[missing, joint] = body[missing, pair].mean(axis=1)
    return body


def count_limbs(found: Container[str]) -> int:
    """How many limbs have at least two of their three joints."""
    return sum(sum(joint in found for joint in joints) >= 2 for joints in LIMBS.values())


def limb_choices(parts: Parts, side: str, kind: str) -> list[list[list[int]]]:
    """For each style of naming that fits: the points that could be the limb's root, middle and end."""
    styles = (
        [[point for part in style[slot] for point in parts.get(f"{side}_{part}", ())] for slot in style]
        for style in table("names")["limbs"][kind]
    )
    return sorted(styles, key=lambda slots: not slots[1])


@lru_cache(maxsize=256)
def by_names(names: tuple[str, ...]) -> Mapping:
    """The mapping that names alone give, so that it is the same for all files with these names."""
    parts = find_parts(names)
    points: dict[str, tuple[int, ...]] = {
        name: parts[name][:1] for name in ("pelvis", "neck") if name in parts
    }
    if head := next((group for group in _HEADS if any(part in parts for part in group)), None):
        points["head"] = tuple(parts[part][0] for part in head if part in parts)
    for (side, kind), joints in LIMBS.items():
        taken: list[int] = []
        for joint, choices in zip(joints, limb_choices(parts, side, kind)[0], strict=True):
            if free := [point for point in choices if point not in taken]:
                taken.append(free[0])
                points[joint] = (free[0],)
    return Mapping(points, "their names")

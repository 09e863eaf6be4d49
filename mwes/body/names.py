"""Which of a file's points stand for the body's joints, by what their names say of side and part."""

import re
import tomllib
import unicodedata
from collections.abc import Container
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mwes.body.geometry import HIPS, NECK, PELVIS, SHOULDERS
from mwes.motion import FEET, JOINTS, Floats

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_VIRTUAL = re.compile(r"^v(?:irt(?:ual)?)?|v(?:irt(?:ual)?)?$")
_ACCENT = re.compile("[\u0300-\u036f]")

PointsByPart = dict[str, tuple[int, ...]]  # such as "left_knee" or "head": its points, likeliest first

LIMBS = {
    (side, kind): tuple(f"{side}_{joint}" for joint in joints)
    for kind, joints in (("arm", ("shoulder", "elbow", "wrist")), ("leg", ("hip", "knee", "ankle")))
    for side in ("left", "right")
}
_HEADS = (("head",), ("left_ear", "right_ear", "nose"), ("left_eye", "right_eye"), ("head_top",))


@dataclass(frozen=True)
class JointMap:
    """For each joint that was found, the points whose mean it is: of those present in a frame, if several."""

    points: dict[str, tuple[int, ...]]
    basis: str  # how they were found

    def apply(self, points: Floats, feet: bool = False) -> Floats:
        """(frames, points, axes) to (frames, 15, axes); with `feet`, those that it has follow."""
        names = JOINTS + tuple(name for name in FEET if feet and name in self.points)
        body = points.take(self._firsts[: len(names)], axis=1)
        for joint, name in enumerate(names):
            sources = self.points.get(name, ())
            if len(sources) > 1:
                present = ~np.isnan(points[:, sources])
                body[:, joint] = np.where(present, points[:, sources], 0).sum(axis=1) / present.sum(axis=1)
            elif not sources:
                body[:, joint] = np.nan
        return fill_trunk(body)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.array(
            [
                self.points.get(name, (0,))[0]
                for name in JOINTS + FEET
                if name in JOINTS or name in self.points
            ]
        )


@lru_cache(maxsize=256)
def by_names(names: tuple[str, ...]) -> JointMap:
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
    for side in ("left", "right"):
        # Beside an ankle, the foot is the toe.
        toes = [*parts.get(f"{side}_toe", ()), *parts.get(f"{side}_foot", ())]
        for joint, named in ((f"{side}_heel", parts.get(f"{side}_heel", ())), (f"{side}_toe", toes)):
            if free := [point for point in named if (point,) != points.get(f"{side}_ankle")]:
                points[joint] = (free[0],)
    return JointMap(points, "their names")


def limb_choices(parts: PointsByPart, side: str, kind: str) -> list[list[list[int]]]:
    """For each style of naming that fits: the points that could be the limb's root, middle and end."""
    styles = (
        [[point for part in style[slot] for point in parts.get(f"{side}_{part}", ())] for slot in style]
        for style in table("names")["limbs"][kind]
    )
    return sorted(styles, key=lambda slots: not slots[1])


def count_limbs(found: Container[str]) -> int:
    """How many limbs have at least two of their three joints."""
    return sum(sum(joint in found for joint in joints) >= 2 for joints in LIMBS.values())


def fill_trunk(body: Floats) -> Floats:
    """Put a missing pelvis between the hips and a missing neck between the shoulders, in place."""
    for joint, pair in ((PELVIS, HIPS), (NECK, SHOULDERS)):
        missing = np.isnan(body[:, joint, 0])
        if missing.any():
            body[missing, joint] = body[missing, pair].mean(axis=1)
    return body


@lru_cache(maxsize=256)
def find_parts(names: tuple[str, ...], vocabulary: str = "names") -> PointsByPart:
    """The points that each part's names fit."""
    ranked: dict[str, list[tuple[float, int]]] = {}
    for index, name in enumerate(names):
        if found := _part(name, vocabulary):
            ranked.setdefault(found[0], []).append((found[1], index))
    return {part: tuple(index for _, index in sorted(points)) for part, points in ranked.items()}


@lru_cache(maxsize=8192)
def _part(name: str, vocabulary: str) -> tuple[str, float] | None:
    """Try the whole name, then without digits and filler, then without a prefix, one word at a time."""
    everything = words(name)[-12:]
    if not set(everything).isdisjoint(table("names")["helper"].split()):
        return None
    side, filler = side_of(name), table("names")["filler"].split()
    unsided = [word for word in everything if word not in _sides()]
    plain = [word for word in unsided if not word.isdigit() and word not in filler]
    for doubt, kept in ((0, unsided), (1, [word for word in unsided if word not in filler]), (2, plain)):
        if found := _spellings(vocabulary).get((side, "".join(kept))):
            return found[0], found[1] + doubt
    # In LFAradius and LLFCv, the capitals hide where the side ends and a virtual twin's mark begins.
    for joined in ("".join(everything[start:]) for start in range(min(len(everything), 2))):
        for doubt, spelling in enumerate((joined, _VIRTUAL.sub("", joined))):
            if (found := _spellings(vocabulary).get((None, spelling))) and found[0].startswith(
                ("left", "right")
            ):
                return found[0], found[1] + 3 + doubt
    for start in range(1, len(unsided)):
        tail = unsided[start:]
        for kept in (tail, [word for word in tail if word not in filler], [w for w in tail if w in plain]):
            if found := _spellings(vocabulary).get((side, "".join(kept))):
                return found[0], found[1] + 3
    return None


def words(name: str) -> list[str]:
    """`mixamorig:LeftUpLeg` gives left, up, leg."""
    name = re.split(r"[:|]", name)[-1].replace("ß", "ss")
    name = re.sub(r"(?<![A-Za-z\d])[23][dD](?![a-z])", "", name)
    if not name.isascii():
        name = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", name)))
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1024)
def is_twin(name: str, of: str) -> bool:
    """Whether a marker is the virtual twin of another, as LLFCv and V_LLFC are of LLFC."""
    return name != of and _VIRTUAL.sub("", "".join(words(name))) == "".join(words(of))


def side_of(name: str) -> str | None:
    """The side that a whole word of the name gives. In `left_knee_d`, the plainer word wins."""
    sides = _sides()
    found = [word for word in reversed(words(name)) if word in sides]
    return (
        sides[min(found, key=lambda word: (word not in ("left", "right"), word not in "lr"))]
        if found
        else None
    )


@cache
def _sides() -> dict[str, str]:
    return {word: side for side, listed in table("names")["sides"].items() for word in listed.split()}


@cache
def _spellings(vocabulary: str) -> dict[tuple[str | None, str], tuple[str, float]]:
    """(side named by a word of its own, the other words joined) to the part, and how poor a fit it is."""
    spellings: dict[tuple[str | None, str], tuple[str, float]] = {}
    for part, listed in table(vocabulary)["paired"].items():
        for rank, spelling in enumerate(listed.split()):
            for word, side in _sides().items():
                found = (f"{side}_{part}", rank / 100)
                spellings[side, spelling] = found
                if word in ("l", "r", "left", "right", "左", "右"):
                    spellings.setdefault((None, word + spelling), found)
                    spellings.setdefault((None, spelling + word), found)
    for part, listed in table(vocabulary)["single"].items():
        for rank, spelling in enumerate(listed.split()):
            spellings[None, spelling] = (part, rank / 100)
    return spellings


@cache
def table(name: str) -> dict[str, Any]:
    """One of the data files beside this module."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))

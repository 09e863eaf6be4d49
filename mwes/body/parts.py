"""The parts of the body that a question can be about. A set of parts is a whole number, with a bit a part."""

import functools
import re
from collections.abc import Iterable

from mwes.errors import UsageError
from mwes.motion import JOINTS

# Each part, with the joints in which its bones end. The path is the way that the hips take.
PARTS = {
    "left_arm": ("left_elbow", "left_wrist"),
    "right_arm": ("right_elbow", "right_wrist"),
    "left_leg": ("left_knee", "left_ankle"),
    "right_leg": ("right_knee", "right_ankle"),
    "trunk": ("neck", "head"),
    "path": ("left_hip",),
}
ALL_PARTS = (1 << len(PARTS)) - 1
WHOLE = 0  # in place of a set of parts: the body as one, with what lies between its parts

_BITS = {part: 1 << number for number, part in enumerate(PARTS)}
_NAMED = _BITS | {f"{limb}s": _BITS[f"left_{limb}"] | _BITS[f"right_{limb}"] for limb in ("arm", "leg")}
_LEFT = _BITS["left_arm"] | _BITS["left_leg"]
PATH = _BITS["path"]


def parts_named(names: str | Iterable[str] | None) -> int:
    """From names as people type them, such as "Right arm, legs". None gives WHOLE."""
    if names is None:
        return WHOLE
    parts = 0
    for text in [names] if isinstance(names, str) or not isinstance(names, Iterable) else names:
        for name in str(text).split(","):
            if (spelled := re.sub(r"[\s_-]+", "_", name.strip().lower())) not in _NAMED:
                raise UsageError(f"a part is one of {', '.join(_NAMED)}, not {name!r}")
            parts |= _NAMED[spelled]
    return parts


def numbers_of(parts: int) -> list[int]:
    """Their places in PARTS."""
    return [number for number in range(len(PARTS)) if parts >> number & 1]


def names_of(parts: int) -> list[str]:
    return [part for part, bit in _BITS.items() if parts & bit]


def mirrored(parts: int) -> int:
    """Left and right exchanged."""
    return parts & ~(_LEFT | _LEFT << 1) | (parts & _LEFT) << 1 | parts >> 1 & _LEFT


@functools.cache
def bones_in(parts: int) -> tuple[int, ...]:
    """Bone i ends in joint i + 1."""
    return tuple(JOINTS.index(joint) - 1 for part in names_of(parts) for joint in PARTS[part])


@functools.cache
def parts_holding(bones: int) -> int:
    """The parts whose first bone is among these, a bit a bone. A body with none of them counts as a trunk."""
    return sum(bit for bit in _BITS.values() if bones >> bones_in(bit)[0] & 1) or _BITS["trunk"]

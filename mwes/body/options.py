"""What a user can say about a file, to overrule what reading would work out."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

from mwes.errors import ReadError, UsageError
from mwes.formats.capture import LEAST_FPS, MOST_FPS
from mwes.formats.layouts import layout_name
from mwes.formats.text import SEPARATORS, cells, decode, plain
from mwes.motion import JOINTS

UP_AXES = ("+Y", "+Z", "-Y", "-Z", "+X", "-X")
_BODY = {plain(joint): joint for joint in JOINTS}
JointNames = str | os.PathLike[str] | Mapping[str, str]


@dataclass(frozen=True)
class ReadOptions:
    """`joints` maps body joints to the file's names for them, or is the path of a file that does."""

    fps: float | None = None
    up: str | None = None
    layout: str | None = None
    joints: JointNames | None = None

    def __post_init__(self) -> None:
        if self.fps is not None and not LEAST_FPS <= self.fps <= MOST_FPS:
            raise UsageError(f"fps must be from {LEAST_FPS} to {MOST_FPS}, not {self.fps}")
        if self.up is not None:
            letters = self.up.strip().upper()
            axis = ("-" if "-" in letters else "+") + letters.strip("+-")
            if axis not in UP_AXES:
                raise UsageError(f"up must be one of {', '.join(UP_AXES)}, not {self.up}")
            object.__setattr__(self, "up", axis)
        if self.layout is not None:
            object.__setattr__(self, "layout", layout_name(self.layout))
        if self.joints is not None:
            object.__setattr__(self, "joints", _joint_names(self.joints))

    @property
    def joint_names(self) -> Mapping[str, str]:
        return self.joints if isinstance(self.joints, Mapping) else {}


def _joint_names(table: JointNames) -> dict[str, str]:
    """The files' name for each body joint that the table lists. Its columns may be either way round."""
    listed = list(table.items()) if isinstance(table, Mapping) else _pairs(Path(table))
    pairs = [
        (str(first).strip(), str(second).strip()) for first, second in listed if second not in (None, "")
    ]
    if sum(plain(second) in _BODY for _, second in pairs) > sum(plain(first) in _BODY for first, _ in pairs):
        pairs = [(second, first) for first, second in pairs]
    unknown = [joint for joint, _ in pairs if plain(joint) not in _BODY]
    if unknown or not pairs:
        wrong = f"{unknown[0]} is not a body joint" if unknown else "it names no joint"
        raise UsageError(f"the table of joints: {wrong}; the joints are {', '.join(JOINTS)}")
    return {_BODY[plain(joint)]: name for joint, name in pairs}


def _pairs(path: Path) -> list[tuple[Any, Any]]:
    """A JSON object, or two columns below any titles."""
    try:
        text = decode(path.expanduser().read_bytes())
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return list(json.loads(text).items())
        tables = ([row for _, row in cells(text, separator)] for separator in SEPARATORS + "=: ")
        for rows in tables:
            filled = ([cell for cell in row if cell] for row in rows)
            pairs = [(row[0], row[1]) for row in filled if len(row) >= 2]
            if pairs := list(dropwhile(lambda pair: _BODY.keys().isdisjoint(map(plain, pair)), pairs)):
                return pairs
    except (OSError, ValueError, AttributeError, RecursionError, ReadError) as error:
        raise UsageError(f"{path}: the table of joints cannot be read: {error}") from error
    return []

"""What a user can say about a file, to overrule what reading would work out."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from mwes.errors import UsageError

UP_AXES = ("+Y", "+Z", "-Y", "-Z", "+X", "-X")
JointNames = str | os.PathLike[str] | Mapping[str, str]


@dataclass(frozen=True)
class ReadOptions:
    """`joints` maps body joints to the file's names for them, or is the path of a file that does."""

    fps: float | None = None
    up: str | None = None
    layout: str | None = None
    joints: JointNames | None = None

    def __post_init__(self) -> None:
        if self.fps is not None and not (math.isfinite(self.fps) and self.fps > 0):
            raise UsageError(f"fps must be above 0, not {self.fps}")
        if self.up is not None:
            letters = self.up.strip().upper()
            axis = ("-" if "-" in letters else "+") + letters.strip("+-")
            if axis not in UP_AXES:
                raise UsageError(f"up must be one of {', '.join(UP_AXES)}, not {self.up}")
            object.__setattr__(self, "up", axis)

"""What every reader returns: one person's points as the file has them, and the limits on their size."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.motion import Floats

MAX_BYTES = 4 * 2**30  # of a file, or of what it unpacks to; word documents are streamed and have no limit
MAX_FRAMES = 5_000_000
MAX_POINTS = 4096
MAX_SAMPLES = 200_000_000  # frames times points
MAX_DEPTH = 256  # of a joint tree
LEAST_FPS, MOST_FPS = 0.1, 10_000

METRES_IN = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
LEAST_CONFIDENCE = 0.05  # A tracker's point below this is missing.


class NoMotionError(ReadError):
    """The file is sound, but holds something else. A folder's scan passes over it."""


@dataclass(frozen=True, eq=False)
class Capture:
    """Points in the file's own axes and units: float32 (frames, points, 3 or 2), NaN where missing."""

    points: Floats
    names: tuple[str, ...] | None = None  # None where the order of the points is all there is
    parents: tuple[int, ...] | None = None  # a rig's tree: parents come first, and a root has -1
    fps: float | None = None
    fps_origin: str = "the file"
    stamps: NDArray[np.float64] | None = None  # (frames,) in any unit of time; they overrule `fps`
    numbers: NDArray[np.float64] | None = None  # (frames,) frame numbers, which may skip
    up: str | None = None  # what the file or its format says, such as "+Z"
    unit: float | None = None  # metres in one unit, if the file or its format says
    space: Literal["world", "camera", "image"] = "world"  # a camera's or image's `up` is not in doubt
    layout: str | None = None  # the joint order, if the format fixes it
    rivals: tuple["Capture", ...] = ()  # other ways to read the same unnamed numbers; the body decides
    doubtful: bool = False  # nothing but the count of its columns suggests that this is motion
    part: str = ""  # tells the recordings of one file apart
    notes: tuple[str, ...] = ()  # for `mwes inspect`
    warnings: tuple[str, ...] = ()  # what was left out


def check_size(frames: float, points: float) -> None:
    """Refuse a size past the limits, before anything of that size is allocated."""
    if frames > MAX_FRAMES:
        raise ReadError(f"it has {frames:,.0f} frames; the limit is {MAX_FRAMES:,}")
    if points > MAX_POINTS:
        raise ReadError(f"it has {points:,.0f} joints or markers; the limit is {MAX_POINTS:,}")
    if frames * points > MAX_SAMPLES:
        raise ReadError(f"it has {frames * points:,.0f} positions; the limit is {MAX_SAMPLES:,}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ReadError(f"it holds {size / 2**30:.1f} GiB; the limit is {MAX_BYTES // 2**30} GiB")


def confident(points: NDArray[np.floating], confidence: NDArray[np.floating]) -> Floats:
    """Points (..., axes) with NaN where `confidence` (...) is low, unless it was left 0 throughout."""
    doubted = (confidence < LEAST_CONFIDENCE) & confidence.any()
    return np.where(doubted[..., None], np.nan, points).astype(np.float32)

"""Measures of a body that tell a person from nonsense. They hold in any axes and units."""

import numpy as np
from numpy.typing import NDArray

from mwes.motion import JOINTS, Floats

PELVIS, NECK, HEAD = 0, 1, 2
SHOULDERS, ELBOWS, WRISTS = slice(3, 9, 3), slice(4, 9, 3), slice(5, 9, 3)
HIPS, KNEES, ANKLES = slice(9, 15, 3), slice(10, 15, 3), slice(11, 15, 3)

# A bone's two joints, and its usual share of a person's height. Left and right alternate.
_BONES = (
    (3, 4, 0.165), (6, 7, 0.165), (4, 5, 0.145), (7, 8, 0.145),
    (9, 10, 0.245), (12, 13, 0.245), (10, 11, 0.24), (13, 14, 0.24),
    (3, 9, 0.3), (6, 12, 0.3), (3, 6, 0.2), (9, 12, 0.11),
)  # fmt: skip
_STARTS, _ENDS, SHARES = (np.array(column) for column in zip(*_BONES, strict=True))
LIMB_BONES, LONG_BONES = slice(0, 8), slice(0, 10)
_SAMPLED_FRAMES = 48


def sample(points: Floats) -> Floats:
    """A few frames from all over a recording, chosen among those with most of their points."""
    if len(points) <= _SAMPLED_FRAMES:
        return points
    spread = points[:: len(points) // _SAMPLED_FRAMES]
    if not np.isnan(spread).any():
        return spread
    present = np.count_nonzero(points[:, :, 0] == points[:, :, 0], axis=1)
    frames = np.flatnonzero(present >= 0.7 * present.max())
    return points[frames[:: max(len(frames) // _SAMPLED_FRAMES, 1)]]


def middle(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """The median down the first axis, past NaN. Many times as fast as `nanmedian` on small arrays."""
    ordered = np.sort(values.reshape(len(values), -1), axis=0)
    halves = np.count_nonzero(ordered == ordered, axis=0) // 2
    return ordered[halves, np.arange(ordered.shape[1])].reshape(values.shape[1:])


def length(vectors: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


class Shape:
    """The bones of a few frames (frames, 15, 3 or 2) of a body."""

    def __init__(self, frames: Floats) -> None:
        self.flat = frames.shape[2] == 2
        self._spans = length(frames[:, _STARTS] - frames[:, _ENDS])
        self.lengths = middle(self._spans)  # (bones,), NaN where absent
        # The height of a person with such bones, in their units.
        self.height = float(middle(self.lengths[LONG_BONES] / SHARES[LONG_BONES]))

    @property
    def wobble(self) -> NDArray[np.floating]:
        """(bones,): how much each length usually differs from its median, as a share of it."""
        return middle(np.abs(self._spans - self.lengths)) / self.lengths

    @property
    def disproportion(self) -> NDArray[np.floating]:
        """(bones,): the logarithm of each length over its usual one."""
        return np.log(self.lengths / (SHARES * self.height) + 1e-3)

    def misfit(self) -> float:
        """0 for a steady body of the usual proportions; about 1 for points in a wrong order."""
        lopsided = np.abs(np.diff(self.disproportion[LONG_BONES])[::2])
        terms = (np.abs(self.disproportion), lopsided, 3 * self.wobble[LIMB_BONES])
        return sum(float(np.nan_to_num(term, nan=0.3).mean()) for term in terms)

    def fault(self) -> str | None:
        """What no person's body would have, if anything. An image foreshortens too much to tell."""
        if not self.height > 0:
            return "its joints are missing or all in one place"
        if self.flat:
            return None
        return None


def bone_name(bone: int) -> str:
    return f"{JOINTS[_STARTS[bone]]} to {JOINTS[_ENDS[bone]]}"

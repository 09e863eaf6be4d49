"""A strip of poses for each motion, to check by eye that it was read upright and the right way round."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mwes.errors import UsageError
from mwes.motion import JOINTS, PARENTS, Floats, Motion

_POSES = 10
_SPACING = 1.3  # metres
_VIEW = 0.6  # radians from the front, so that a step shows
_COLOURS = [
    {"left": "#e66100", "right": "#1a66b3"}.get(joint.split("_")[0], "#333333") for joint in JOINTS[1:]
]


@contextmanager
def panels(motions: Sequence[Motion], path: Path) -> Iterator[list[tuple[Axes, Motion]]]:
    """Titled axes for each motion, one below the other. They are saved on leaving."""
    figure = Figure(figsize=(13, 2.4 * len(motions)), layout="constrained")
    if not motions:
        raise UsageError("word documents hold no poses to draw")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    titled = list(zip(figure.subplots(len(motions), squeeze=False)[:, 0], motions, strict=True))
    for axes, motion in titled:
        axes.set_title(motion.name, loc="left", parse_math=False)
    yield titled
    with warnings.catch_warnings(action="ignore"):  # such as for a letter that the font lacks
        figure.savefig(path, dpi=100)


def draw_strips(motions: Sequence[Motion], path: Path) -> None:
    with panels(motions, path) as drawn:
        for axes, motion in drawn:
            present = np.isfinite(motion.positions[:, :, 0]).sum(axis=1)
            tracked = np.flatnonzero(present >= 0.7 * present.max())
            frames = np.unique(tracked[np.linspace(0, len(tracked) - 1, _POSES).astype(int)])
            for place, frame in enumerate(frames):
                pose = _seen_from_the_front(motion.positions[frame]) + np.array([place * _SPACING, 0])
                axes.add_collection(
                    LineCollection(list(np.stack([pose[1:], pose[list(PARENTS[1:])]], 1)), colors=_COLOURS)
                )
            axes.set_xticks(
                np.arange(len(frames)) * _SPACING, [f"{frame / motion.fps:.2f} s" for frame in frames]
            )
            axes.set_ylabel("metres")
            axes.set_aspect("equal", "datalim")
            axes.autoscale()


def _seen_from_the_front(pose: Floats) -> Floats:
    """(15, 3 or 2) to (15, 2) about the body's middle. Heights are kept."""
    across = pose[:, 0]
    if pose.shape[1] == 3:
        left = np.nansum([pose[9] - pose[12], pose[3] - pose[6]], axis=0)
        angle = np.arctan2(left[2], left[0]) + _VIEW
        across = pose[:, 0] * np.cos(angle) + pose[:, 2] * np.sin(angle)
    return np.stack([across - np.nanmean(across), pose[:, 1]], axis=1)

"""Motion images for the eye. This needs no PyTorch."""

from collections.abc import Sequence
from pathlib import Path

from mwes.body.report import panels
from mwes.motion import Motion
from mwes.neural.inputs import sampled
from mwes.neural.picture import ROWS, pictures
from mwes.recognition.series import pose_series

_MOST_COLUMNS = 1200


def draw_motion_images(motions: Sequence[Motion], path: Path) -> None:
    with panels(motions, path) as drawn:
        for axes, motion in drawn:
            series = pose_series(motion)
            picture = pictures(sampled([series], min(len(series.values), _MOST_COLUMNS)))[0]
            extent = (0, motion.duration, len(ROWS) - 0.5, -0.5)
            axes.imshow(picture, aspect="auto", interpolation="nearest", extent=extent)
            axes.set_yticks(range(len(ROWS)), [joint.replace("_", " ") for joint in ROWS], fontsize=7)
            axes.set_xlabel("seconds")

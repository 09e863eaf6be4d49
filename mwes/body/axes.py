"""Which way is up, and how large a unit is, as the moving body shows them."""

import numpy as np

from mwes.body.geometry import NECK, PELVIS, Shape, middle
from mwes.formats.capture import METRES_IN
from mwes.motion import Floats

USUAL_HEIGHT = 1.7  # metres
# The rows are the new X, Y and Z. Each is a rotation, so that left stays left.
TO_Y_UP = {
    "+Y": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "+Z": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "-Y": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "-Z": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "+X": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "-X": ((0, 1, 0), (-1, 0, 0), (0, 0, 1)),
}


def find_unit(shape: Shape, declared: float | None) -> tuple[float, str]:
    """Metres in one unit, and why."""
    if declared and 0.5 <= shape.height * declared <= 2.6:
        return declared, "the file or its format"
    if not shape.flat:
        for name, (least, most) in {
            "m": (0.8, 2.4),
            "cm": (0.8, 2.4),
            "mm": (0.8, 2.4),
            "in": (1.4, 2.1),
        }.items():
            if least <= shape.height * METRES_IN[name] <= most:
                return METRES_IN[name], "the body's size"
    return USUAL_HEIGHT / shape.height, f"no standard unit fits, so the body is made {USUAL_HEIGHT} m tall"


def find_up(frames: Floats, height: float, declared: str | None) -> tuple[str, str]:
    trunk = np.nan_to_num(middle(frames[:, NECK] - frames[:, PELVIS]))
    if len(trunk) == 2:
        return ("+Y" if trunk[1] >= 0 else "-Y"), "the body"
    axis = int(np.abs(trunk).argmax())
    if declared and abs(trunk[axis]) < 0.95 * np.linalg.norm(trunk):
        return declared, "the file or its format"
    return "+-"[int(trunk[axis] < 0)] + "XYZ"[axis], "the body"

"""NumPy files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mwes.formats.capture import Capture


def is_motion(path: Path, head: bytes) -> bool:
    return True


def read(path: Path) -> Iterator[Capture]:
    with np.load(path) as archive:
        points, names = archive["positions"].astype(np.float32), tuple(archive["joints"].tolist())
        yield Capture(points, names, fps=float(archive["fps"]), up="+Y", unit=1.0)

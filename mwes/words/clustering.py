"""k-means on unit vectors.

scikit-learn's takes ten times as long, and a second to import: this one assigns as encoding does.
"""

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, load, store
from mwes.motion import Floats, Words
from mwes.words.assignment import Assigner
from mwes.words.track import DIMENSIONS

ROUNDS = 12


def centres_of(points: Floats, count: int) -> Floats:
    """(count, DIMENSIONS) of unit length, starting from the first of the (points, DIMENSIONS)."""
    centres = points[:count]
    for _ in range(ROUNDS):
        sums = centres * np.float32(1e-3)  # A centre that wins no point stays where it is.
        _add_up(points, Assigner(centres[None])(points), sums)
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), np.float32(1e-9))
    return centres


@kernel
def _add_up(points: Floats, nearest: Words, sums: Floats) -> None:
    for point in range(len(points)):
        for half in (0, WIDTH):
            at = nearest[point, 0] * DIMENSIONS + half
            store(sums, at, load(sums, at) + load(points, point * DIMENSIONS + half))

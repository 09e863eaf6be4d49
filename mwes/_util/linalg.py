"""Principal components."""

import numpy as np
from numpy.typing import NDArray


def principal_axes(rows: NDArray[np.floating], count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of (rows, features) that are already centred and weighted, at most `count` components, widest first.

    Returns the sum of squares along each, (components,), and their unit axes, (features, components).
    """
    squares, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    return squares[::-1][:count].clip(min=0), axes[:, ::-1][:, :count]

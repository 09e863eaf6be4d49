"""The map: recordings placed on a plane so that neighbours in the collection are neighbours there."""

import numpy as np
from numpy.typing import NDArray

from mwes.analysis.mining import neighbours
from mwes.engine.snapshot import Snapshot

MAX_POINTS = 1500  # More would crowd a screen, and take long to place.
_PERPLEXITY = 10
_NEIGHBOURS = 3 * _PERPLEXITY + 2  # what t-SNE asks of a graph


def lay_out(snapshot: Snapshot) -> dict[str, list[float]]:
    """Each name's x and y, both in 0..1. A large collection is sampled evenly."""
    if not snapshot.state.size:
        return {}
    graph = neighbours(snapshot, snapshot.sample(MAX_POINTS), _NEIGHBOURS)
    places = place(graph.nearest, 1 - graph.scores)
    return dict(zip(graph.names, places.round(4).tolist(), strict=True))


def place(nearest: NDArray[np.integer], distances: NDArray[np.floating]) -> NDArray[np.float64]:
    """(points, 2) in 0..1, from each point's neighbours and distances, (points, count), closest first."""
    from scipy.sparse import csr_matrix
    from sklearn.manifold import TSNE

    points, count = nearest.shape
    if count < 6:  # Too few for neighbourhoods: a ring.
        angles = 2 * np.pi * np.arange(points) / max(1, points)
        return 0.5 + 0.3 * (points > 1) * np.column_stack([np.cos(angles), np.sin(angles)])
    rows = (distances.ravel().astype(np.float64) + 1e-6, nearest.ravel(), count * np.arange(points + 1))
    embedding = TSNE(
        perplexity=(count - 2) // 3,
        learning_rate=max(5.0, points / 12),
        max_iter=500,
        metric="precomputed",
        init="random",
        random_state=0,
    )
    places = embedding.fit_transform(csr_matrix(rows, shape=(points, points))).astype(np.float64)
    return (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(min=1e-9)

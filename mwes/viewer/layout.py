"""The map: recordings placed on a plane so that neighbours in the collection are neighbours there."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd

from mwes.index.snapshot import Snapshot
from mwes.mining.graph import Graph, neighbours

MAX_POINTS = 1500  # More would crowd a screen, and take long to place.
_PERPLEXITY = 10
_NEIGHBOURS = 3 * _PERPLEXITY + 2  # what t-SNE asks of a graph
_FEWEST_NEIGHBOURS = 8


def lay_out(snapshot: Snapshot) -> dict[str, list[float]]:
    """Each name's x and y, both in 0..1. A large collection is sampled evenly."""
    names = snapshot.sample(MAX_POINTS)
    graph = neighbours(snapshot, names, _NEIGHBOURS) if len(names) > 1 else None
    if graph is None or len(graph.names) < 2:
        return {name: [0.5, 0.5] for name in names}
    places = _embedded(graph)
    spans = np.ptp(places, axis=0)
    places = 0.5 + (places - places.min(axis=0) - spans / 2) / spans.clip(min=spans.max() / 4 + 1e-9)
    return dict(zip(graph.names, places.round(4).tolist(), strict=True))


def _embedded(graph: Graph) -> NDArray[np.float64]:
    """(names, 2). t-SNE starts from the scores' main components, since a random start can split a group."""
    points, count = graph.nearest.shape
    scores = np.eye(points)
    np.put_along_axis(scores, graph.nearest, graph.scores, axis=1)
    scores = scores + scores.T
    start = randomized_svd(scores - scores.mean(axis=0), 2, random_state=0)[0]
    if count < _FEWEST_NEIGHBOURS:
        return start
    rows = (
        1 + 1e-6 - graph.scores.ravel().astype(float),
        graph.nearest.ravel(),
        count * np.arange(points + 1),
    )
    embedding = TSNE(
        perplexity=(count - 2) // 3,
        learning_rate=max(5.0, points / 12),
        max_iter=500,
        metric="precomputed",
        init=1e-4 * start / start.std(),
    )
    return embedding.fit_transform(csr_matrix(rows, shape=(points, points))).astype(np.float64)

"""Training a vocabulary, without labels, on a sample of the collection."""

import dataclasses
import math
import warnings
from collections.abc import Sequence

import numpy as np

from mwes.motion import SEGMENT_SHIFT, Floats, Motion, Recording, WordDocument, Words
from mwes.threads import in_parallel
from mwes.words.assignment import Assigner
from mwes.words.features import describe, project
from mwes.words.imported import embed, learn_word_vectors
from mwes.words.settings import Settings
from mwes.words.track import DIMENSIONS, UNIT
from mwes.words.vocabulary import Vocabulary, kind_of

SAMPLE_SECONDS = 20_000.0  # More motion than this does not change a vocabulary.
_MAX_AUTOMATIC_WORDS = 4096
_SEGMENTS_A_WORD = 40  # that k-means sees
_ITERATIONS = 12
_WHITENING = 0.06  # Each axis is divided by its variance to this power.
_CENTRING = 0.6  # All of the mean would leave a collection of one posture with nothing but noise.


def fitting_size(seconds: float) -> int:
    """Words an overlay for so much motion. The paper's 350 suit its 2.6 hours."""
    return min(_MAX_AUTOMATIC_WORDS, math.ceil(1.32 * math.sqrt(seconds / SEGMENT_SHIFT)))


def train(sample: Sequence[Recording], settings: Settings, recordings: int, seconds: float) -> Vocabulary:
    """`sample` is of one kind, and stands for a collection of so many `recordings` and `seconds`."""
    documents = [recording.words for recording in sample if isinstance(recording, WordDocument)]
    if documents:
        word_vectors = learn_word_vectors(documents, settings.seed)
        uncentred = embed(np.concatenate(documents), word_vectors, np.zeros(DIMENSIONS, np.float32))
        # The mean of a few segments is their own content, not what all motion has in common.
        centre = (uncentred.sum(axis=0) / UNIT / (len(uncentred) + 100)).astype(np.float32)
        projection = np.zeros((0, DIMENSIONS), np.float32)
        settings = dataclasses.replace(settings, overlays=len(word_vectors))
    else:
        described = in_parallel(lambda m: describe(m, settings), [m for m in sample if isinstance(m, Motion)])
        centre, projection = _principal_axes(described, settings)
        vectors = [project(features, centre, projection) for features, _ in described]
        salience = np.concatenate([salience for _, salience in described])
        size = settings.words or fitting_size(seconds)
        word_vectors = _cluster(np.concatenate(vectors), salience, size, settings)
        documents = list(map(Assigner(word_vectors[:1]), vectors))
    shares = _posting_shares(documents, word_vectors.shape[1])
    coordinates = kind_of(sample[0]).coordinates
    return Vocabulary(settings, coordinates, recordings, seconds, word_vectors, centre, projection, shares)


def _principal_axes(described: list[tuple[Floats, Floats]], settings: Settings) -> tuple[Floats, Floats]:
    """The centre (features,) and projection (features, DIMENSIONS)."""
    total = sum(len(salience) for _, salience in described)
    stride = max(1, min(4, total // 5000))  # Neighbouring segments overlap, and say the same.
    features = np.concatenate([features[::stride] for features, _ in described])
    weights = np.concatenate([salience[::stride] for _, salience in described]) + np.float32(1e-9)
    centre = weights @ features / weights.sum()
    features -= centre
    # Every segment has one vote on the directions, so that a few wild ones do not take them over.
    features *= (np.sqrt(weights) / (np.linalg.norm(features, axis=1) + 1e-3))[:, None]
    variances, axes = np.linalg.eigh((features.T @ features).astype(np.float64))
    variances, axes = variances[::-1][:DIMENSIONS].clip(min=0), axes[:, ::-1][:, :DIMENSIONS]
    if settings.features == "rich":
        axes = axes / (variances / (variances[0] + 1e-12) + 1e-3) ** _WHITENING
    return centre * np.float32(_CENTRING), np.ascontiguousarray(axes, np.float32)


def _cluster(vectors: Floats, salience: Floats, size: int, settings: Settings) -> Floats:
    """(overlays, words, DIMENSIONS). Segments are drawn by salience, so that words go where movement is."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    size = min(size, len(vectors))

    def overlay(number: int) -> Floats:
        random = np.random.default_rng([settings.seed, number])
        drawn = np.argsort(random.exponential(size=len(vectors)) / (salience + 1e-9))
        points = vectors[drawn[: size * _SEGMENTS_A_WORD]]
        with threadpool_limits(1, "openmp"):  # Sums in a fixed order make a run repeat.
            return (
                KMeans(size, init=points[:size], n_init=1, max_iter=_ITERATIONS).fit(points).cluster_centers_
            )

    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A still person has few distinct segments.
        centres = np.stack(in_parallel(overlay, range(settings.overlays)))
    return centres / np.maximum(np.linalg.norm(centres, axis=2, keepdims=True), np.float32(1e-9))


def _posting_shares(documents: Sequence[Words], size: int) -> Floats:
    postings = np.bincount(np.concatenate([np.unique(words[:, 0]) for words in documents]), minlength=size)
    return (postings / postings.sum()).astype(np.float32)

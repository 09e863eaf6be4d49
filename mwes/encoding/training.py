"""Training a vocabulary, without labels, on a sample of the collection."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from mwes._util.threads import in_parallel
from mwes.encoding.features import Described, Projector, describe, in_groups
from mwes.encoding.imported import embed, learn_word_vectors
from mwes.encoding.kmeans import Assigner, centres_of
from mwes.encoding.settings import Settings
from mwes.encoding.track import DIMENSIONS, UNIT
from mwes.encoding.vocabulary import Vocabulary, kind_of
from mwes.motion import SEGMENT_SHIFT, Floats, Motion, Recording, WordDocument, Words

SAMPLE_SECONDS = 20_000.0  # More motion than this does not change a vocabulary.
_MAX_AUTOMATIC_WORDS = 4096
_SEGMENTS_A_WORD = 40  # that k-means sees
_WHITENING = 0.06  # Each axis is divided by its variance to this power.
_CENTRING = 0.6  # All of the mean would leave a collection of one posture with nothing but noise.


def fitting_size(seconds: float) -> int:
    """Words an overlay for so much motion. The paper's 350 suit its 2.6 hours."""
    return min(_MAX_AUTOMATIC_WORDS, math.ceil(1.32 * math.sqrt(seconds / SEGMENT_SHIFT)))


def train(
    sample: Sequence[Recording], settings: Settings, recordings: int, seconds: float, foreseen: float = 1.0
) -> Vocabulary:
    """`sample` is of one kind, and stands for a collection of so many `recordings` and `seconds`.

    The number of words suits `foreseen` times as much motion.
    """
    documents = [recording.words for recording in sample if isinstance(recording, WordDocument)]
    if documents:
        word_vectors = learn_word_vectors(documents, settings.seed)
        uncentred = embed(np.concatenate(documents), word_vectors, np.zeros(DIMENSIONS, np.float32))
        # The mean of a few segments is their own content, not what all motion has in common.
        centre = (uncentred.sum(axis=0) / UNIT / (len(uncentred) + 100)).astype(np.float32)
        projection = np.zeros((0, DIMENSIONS), np.float32)
        settings = dataclasses.replace(settings, overlays=len(word_vectors))
    else:
        motions = [recording for recording in sample if isinstance(recording, Motion)]
        described = in_parallel(lambda group: describe(group, settings), in_groups(motions))
        centre, projection = _principal_axes(described, settings)
        project = Projector(centre, projection)
        vectors = np.concatenate(in_parallel(project, [part.features for part in described]))
        salience = np.concatenate([part.salience for part in described])
        ends = np.cumsum([length for part in described for length in part.lengths])
        word_vectors = _cluster(
            vectors, salience, settings.words or fitting_size(foreseen * seconds), settings
        )
        documents = np.split(Assigner(word_vectors[:1])(vectors), ends[:-1])
    shares = _posting_shares(documents, word_vectors.shape[1])
    coordinates = kind_of(sample[0]).coordinates
    return Vocabulary(settings, coordinates, recordings, seconds, word_vectors, centre, projection, shares)


def _principal_axes(described: list[Described], settings: Settings) -> tuple[Floats, Floats]:
    """The centre (features,) and projection (features, DIMENSIONS)."""
    total = sum(len(part.salience) for part in described)
    stride = max(1, min(4, total // 5000))  # Neighbouring segments overlap, and say the same.
    features = np.concatenate([part.features[::stride] for part in described])
    weights = np.concatenate([part.salience[::stride] for part in described]) + np.float32(1e-9)
    centre = weights @ features / weights.sum()
    features -= centre
    # Every segment has one vote on the directions, so that a few wild ones do not take them over.
    features *= (np.sqrt(weights) / (np.sqrt(np.vecdot(features, features)) + 1e-3))[:, None]
    variances, axes = np.linalg.eigh((features.T @ features).astype(np.float64))
    variances, axes = variances[::-1][:DIMENSIONS].clip(min=0), axes[:, ::-1][:, :DIMENSIONS]
    if settings.features == "rich":
        axes = axes / (variances / (variances[0] + 1e-12) + 1e-3) ** _WHITENING
    return centre * np.float32(_CENTRING), np.ascontiguousarray(axes, np.float32)


def _cluster(vectors: Floats, salience: Floats, size: int, settings: Settings) -> Floats:
    """(overlays, words, DIMENSIONS). Segments are drawn by salience, so that words go where movement is."""
    size = min(size, len(vectors))

    def overlay(number: int) -> Floats:
        random = np.random.default_rng([settings.seed, number])
        drawn = np.argsort(random.exponential(size=len(vectors)) / (salience + 1e-9))
        return centres_of(vectors[drawn[: size * _SEGMENTS_A_WORD]], size)

    return np.stack(in_parallel(overlay, range(settings.overlays)))


def _posting_shares(documents: Sequence[Words], size: int) -> Floats:
    postings = np.bincount(
        [word for words in documents for word in set(words[:, 0].tolist())], minlength=size
    )
    return (postings / postings.sum()).astype(np.float32)

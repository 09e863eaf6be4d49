"""The paper's methods, on the collection's own words."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from more_itertools import chunked

from mwes.baselines.bags import OverlayWords, bag, bag_scores, paper_idf
from mwes.baselines.dtw import warp_poses, warp_words
from mwes.body.canonical import normalised
from mwes.body.lifting import lifted
from mwes.encoding.vocabulary import PART_WORDS
from mwes.errors import MismatchError, UsageError
from mwes.index.queries import MAX_RESULTS, Query, Request, mirror_image, recording_for, variants_of
from mwes.index.snapshot import Snapshot
from mwes.methods import Method
from mwes.motion import Floats, Motion, Recording, Words
from mwes.results import Hit
from mwes.search.candidates import reduced, retrieve
from mwes.stores.protocol import Document

Scorer = Callable[[Sequence[Document]], list[float]]

_BATCH = 500
_OVERSAMPLING, _FEWEST_FETCHED = 3, 200  # The index ranks nearly, not exactly, by the paper's score.
_IDF_SAMPLE = 2000  # Multi-overlay words are not indexed, so their IDF comes from so many documents.


def search(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    method = request.method
    if method.agreeing > snapshot.vocabulary.overlays:
        raise UsageError(f"agreeing is at most {snapshot.vocabulary.overlays}, the number of overlays")
    if method.name == "pose-dtw":
        found = _scan_poses(snapshot, query, request)
    else:
        found = []
        for variant in variants_of(snapshot, query, request.mirror):
            phases = _two_phases if method.name == "paper" else _scan_words
            found += phases(snapshot, variant.track().words, query, request)
    scores = dict(sorted(found))  # A name keeps the better score of the two variants.
    return request.best(list(scores), np.array(list(scores.values())), snapshot.state.size)


def _two_phases(snapshot: Snapshot, words: Words, query: Query, request: Request) -> list[Hit]:
    method, size = request.method, snapshot.state.size
    count = math.ceil(request.count(size) * method.factor)
    query_bag = bag(words[:, 0], _idf(snapshot), "idf", method.hard_share)
    held = query_bag.nonzero()[0]
    terms = reduced(held, query_bag[held]) if len(held) else reduced(words[:1, 0], np.ones(1, np.float32))
    fetched = min(MAX_RESULTS, max(_FEWEST_FETCHED, _OVERSAMPLING * count))
    names = retrieve(snapshot, [terms], fetched, min(fetched, count + 1), request.where)
    documents = snapshot.store.documents([name for name in names if name != query])
    if not documents:
        return []
    first_phase = _bag_scorer(snapshot, words, method)(documents)
    order = sorted(range(len(documents)), key=lambda at: (-first_phase[at], documents[at].name))
    candidates = [documents[at] for at in order[:count]]
    by_dtw = method.refine == "dtw" or (method.refine == "by-order" and request.in_order)
    refine = _dtw_scorer(words, method) if by_dtw else _overlay_scorer(snapshot, words, method)
    return _hits(candidates, refine)


def _scan_words(snapshot: Snapshot, words: Words, query: Query, request: Request) -> list[Hit]:
    method = request.method
    score = _bag_scorer(snapshot, words, method) if method.name == "bag" else _dtw_scorer(words, method)
    batches = chunked((name for name in snapshot.names(request.where) if name != query), _BATCH)
    return [hit for names in batches for hit in _hits(snapshot.store.documents(names), score)]


def _scan_poses(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    def poses(recording: Recording) -> Floats:
        if not isinstance(recording, Motion):
            raise MismatchError("pose-dtw needs poses, but this collection holds motion words alone")
        by_first_pose = snapshot.vocabulary.settings.normalise == "motion"
        return normalised(lifted(recording), by_first_pose).positions[:: request.method.downsample]

    recording = recording_for(snapshot, query)
    variants = [poses(recording), *([poses(mirror_image(recording))] if request.mirror else [])]
    hits = []
    for names in chunked((name for name in snapshot.names(request.where) if name != query), 32):
        for stored in snapshot.recordings(names):
            other = poses(stored)
            cost = min(warp_poses(variant, other) for variant in variants)
            hits.append(Hit(stored.name, 1 / (1 + cost / len(variants[0]))))
    return hits


def _hits(documents: Sequence[Document], score: Scorer) -> list[Hit]:
    scores = score(documents) if documents else []
    return [Hit(document.name, min(1.0, value)) for document, value in zip(documents, scores, strict=True)]


def _idf(snapshot: Snapshot) -> Floats:
    """(words,), up to the last word that any recording holds."""
    return snapshot.memoize(
        "paper idf",
        lambda: paper_idf(
            np.trim_zeros(
                snapshot.frequencies[: PART_WORDS if snapshot.vocabulary.coordinates else None], "b"
            ),
            snapshot.state.size,
        ),
        of_motion=True,
    )


def _bag_scorer(snapshot: Snapshot, words: Words, method: Method) -> Scorer:
    idf = _idf(snapshot)
    query = bag(words[:, 0], idf, method.weights, method.hard_share)

    def score(documents: Sequence[Document]) -> list[float]:
        bags = np.stack([bag(document.words[:, 0], idf, method.weights) for document in documents])
        return bag_scores(query, bags, method.score).tolist()

    return score


def _dtw_scorer(words: Words, method: Method) -> Scorer:
    """The cost is not divided by the other's length, as in the paper."""
    seen = np.s_[:: method.downsample, : 1 if method.name == "hard-dtw" else None]
    query = words[seen]
    return lambda documents: [
        1 / (1 + warp_words(query, document.words[seen], method.agreeing) / len(query))
        for document in documents
    ]


def _overlay_scorer(snapshot: Snapshot, words: Words, method: Method) -> Scorer:
    def count() -> OverlayWords:
        documents = snapshot.store.documents(snapshot.sample(_IDF_SAMPLE))
        return OverlayWords([document.words for document in documents], method.agreeing)

    overlay = snapshot.memoize(("overlay words", method.agreeing), count, of_motion=True)
    query = overlay.weigh(words, method.overlay_share)
    share = method.overlay_share if method.reduce == "both" else 1.0
    return lambda documents: [overlay.score(query, overlay.weigh(each.words, share)) for each in documents]

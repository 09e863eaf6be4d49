"""The first phase: a query's hard words, put to the inverted index."""

import numpy as np
from numpy.typing import NDArray

from mwes.encoding.track import Offsets, Track
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.stores.protocol import EVERYTHING, MAX_QUERY_WORDS, Filter, Terms

Presence = NDArray[np.float64]  # (words,)

_ENOUGH_WORDS = 24  # A query with fewer distinct words borrows their neighbours in the vocabulary.
# The paper's query reduction: where posting lists are long, the words that tell least for their length go.
_POSTINGS_FREE, _POSTINGS_A_RECORDING, _FEWEST_WORDS = 400_000, 4, 12


def reduced(words: NDArray[np.integer], weights: Floats) -> Terms:
    """The weightiest of distinct `words`, as a store takes them."""
    if len(words) > MAX_QUERY_WORDS:
        kept = np.argsort(-weights, kind="stable")[:MAX_QUERY_WORDS]
        words, weights = words[kept], weights[kept]
    whole = weights * (254 / (float(weights.max()) + 1e-12)) + 1
    return Terms(words.astype(np.uint16), whole.astype(np.uint16), len(words) // 4)


def terms_of(snapshot: Snapshot, track: Track) -> Terms:
    """A word weighs its IDF, and more the more of the query's weight it carries."""
    carried = np.bincount(track.words[:, 0], track.weights + 1e-9)
    words = carried.nonzero()[0]
    presence = np.sqrt(np.sqrt(carried[words]))
    if len(words) < _ENOUGH_WORDS:
        words, presence = _with_neighbours(snapshot.vocabulary.word_vectors[0], words, presence)
    weights = presence * snapshot.idf[words]
    if snapshot.state.size * len(words) > _POSTINGS_FREE:
        postings = snapshot.frequencies[words]
        worthiest = np.argsort(postings / weights, kind="stable")
        budget = max(_POSTINGS_FREE, _POSTINGS_A_RECORDING * snapshot.state.size)
        kept = worthiest[: max(_FEWEST_WORDS, int(np.searchsorted(postings[worthiest].cumsum(), budget)))]
        words, weights = words[kept], weights[kept]
    return reduced(words, weights)


def _with_neighbours(vectors: Floats, words: Offsets, presence: Presence) -> tuple[Offsets, Presence]:
    """The `words` and those most like them, each present by the fourth power of its cosine."""
    known = words < len(vectors)
    likeness = np.square(np.square(np.maximum(vectors[words[known]] @ vectors.T, 0)))
    spread = np.zeros(max(len(vectors), words[-1] + 1, _ENOUGH_WORDS))
    spread[: len(vectors)] = (likeness * presence[known, None]).max(axis=0, initial=0)
    spread[words] = presence
    kept = (spread >= max(np.partition(spread, -_ENOUGH_WORDS)[-_ENOUGH_WORDS], 1e-30)).nonzero()[0]
    return kept, spread[kept]


def retrieve(snapshot: Snapshot, queries: list[Terms], count: int, least: int, where: Filter) -> list[str]:
    """About `count` names for each of `queries`; at least `least`, if so many pass the filter."""
    if snapshot.state.size <= count:
        return snapshot.names(where) if where != EVERYTHING else snapshot.memoize("names", snapshot.names)[:]
    names = snapshot.store.candidates(queries[0], count, where)
    if len(queries) == 1 and len(names) >= least:
        return names
    for terms in queries[1:]:
        names += snapshot.store.candidates(terms, count, where)
    if len(set(names)) < least:  # Few share a word with the query, so any others will do.
        names += snapshot.names(where, limit=count)
    return list(dict.fromkeys(names))

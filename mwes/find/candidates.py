"""What is scanned for a move: a small collection whole, and of a large one the places that words suggest."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from more_itertools import chunked

from mwes._util.progress import progress
from mwes.find.corpus import Corpus, Move
from mwes.find.scoring import REACH
from mwes.find.sketches import Lead, Sketch
from mwes.find.subsequence import STRIDE
from mwes.index.queries import MAX_RESULTS
from mwes.index.snapshot import Snapshot
from mwes.search.candidates import reduced, retrieve
from mwes.stores.protocol import EVERYTHING, Document, Filter, Terms

WHOLE_SECONDS = 48 * 3600.0
WHOLE_RECORDINGS = 20_000
LONG_SECONDS = 90.0  # A longer recording holds so many words that the store's index cannot single it out.
_CANDIDATES = (750, 4000)  # An eighth of the recordings are taken from the index, within these bounds.
LEADS = 224
_NEARBY = 60  # Words within so many segments of the move
_NEARBY_WEIGHT = 0.2  # count this much, since the surroundings bear on a score.
_LENGTH_OFFSET = 100  # Added to a recording's number of words: length should matter little.
_LONG_AT_ONCE = 32  # recordings read
_CORPUS_SEGMENTS = 1 << 14  # Small corpora stay in the cache, and reuse their memory.


def whole_corpus(snapshot: Snapshot) -> Corpus | None:
    """All of the collection, if it is small enough to keep in memory."""

    def load() -> Corpus | None:
        if snapshot.state.size > WHOLE_RECORDINGS:
            return None
        known = _durations(snapshot)
        known.update((entry.name, entry.duration) for entry in snapshot.store.catalogue())
        if sum(known.values()) > WHOLE_SECONDS:
            return None
        return Corpus(snapshot.tracks(sorted(known)))

    return snapshot.memoize("corpus", load)


def durations(snapshot: Snapshot, names: Sequence[str]) -> dict[str, float]:
    """Seconds, of at least those of `names` that are stored."""
    known = _durations(snapshot)
    if unknown := [name for name in names if name not in known]:
        known.update((entry.name, entry.duration) for entry in snapshot.store.entries(unknown))
    return known


def _durations(snapshot: Snapshot) -> dict[str, float]:
    return snapshot.memoize("durations", dict)


def suggested_corpora(
    snapshot: Snapshot, moves: Sequence[Move], count: int, where: Filter
) -> Iterator[Corpus]:
    """Excerpts around the places most likely to hold `count` matches."""
    count = max(LEADS, count)
    long = snapshot.memoize("long recordings", lambda: _sketch_of_long(snapshot))
    only = set(snapshot.names(_long(where))) if long.names and where != EVERYTHING else None
    names = []
    if len(long.names) < snapshot.state.size:
        terms = [_terms(snapshot, move) for move in moves]
        least, most = _CANDIDATES
        wanted = min(MAX_RESULTS, count + min(most, max(least, snapshot.state.size // 8)))
        names = retrieve(snapshot, terms, wanted, min(count, wanted), _short(where, long))
    short = Sketch(snapshot.store.documents(names), snapshot.vocabulary)
    leads: list[Lead] = []
    for move in moves:
        leads += sorted(short.leads(move, count) + long.leads(move, count, only), reverse=True)[:count]
    reach = REACH + 2 * STRIDE * len(moves[0].segments)
    for excerpts in chunked(_excerpts(snapshot, leads, reach), max(1, _CORPUS_SEGMENTS // (2 * reach))):
        cuts = np.array([cut for _, cut in excerpts], np.int64)
        yield Corpus(snapshot.decode([document for document, _ in excerpts]), cuts)


def _long(where: Filter) -> Filter:
    return dataclasses.replace(where, min_duration=max(LONG_SECONDS, where.min_duration or 0))


def _short(where: Filter, long: Sketch) -> Filter:
    """A filter costs time, so none is added without need."""
    longest = math.inf if where.max_duration is None else where.max_duration
    return dataclasses.replace(where, max_duration=min(LONG_SECONDS, longest)) if long.names else where


def _sketch_of_long(snapshot: Snapshot) -> Sketch:
    names = snapshot.names(_long(EVERYTHING))
    return Sketch(_documents(snapshot, progress(names, "Reading", "recordings")), snapshot.vocabulary)


def _documents(snapshot: Snapshot, names: Iterable[str]) -> Iterator[Document]:
    for batch in chunked(names, _LONG_AT_ONCE):
        yield from snapshot.store.documents(batch)


def _terms(snapshot: Snapshot, move: Move) -> Terms:
    hard, first, stop = move.track.words[:, 0], int(move.segments[0]), int(move.segments[-1]) + 1
    presence = np.zeros(int(hard.max()) + 1, np.float32)
    presence[hard[max(0, first - _NEARBY) : stop + _NEARBY]] = _NEARBY_WEIGHT
    presence[hard[first:stop]] = 1
    words = np.flatnonzero(presence).astype(np.uint16)
    return reduced(words, presence[words] * snapshot.idf[words])._replace(offset=_LENGTH_OFFSET)


def _excerpts(snapshot: Snapshot, leads: Iterable[Lead], reach: int) -> Iterator[tuple[Document, int]]:
    """The segments within `reach` of the leads, and where each run of them starts."""
    runs: dict[str, list[list[int]]] = {}
    for name, segment in sorted(lead[1:] for lead in leads):
        own = runs.setdefault(name, [])
        if not own or segment - reach > own[-1][1]:
            own.append([max(0, segment - reach), 0])
        own[-1][1] = segment + reach
    for name, overlays, words, vectors, *_ in _documents(snapshot, runs):
        segments = len(words) // (2 * overlays)
        for first, stop in runs[name]:
            if first < segments:  # The recording may have been replaced meanwhile.
                rows = ((content, len(content) // segments) for content in (words, vectors))
                yield Document(name, overlays, *(c[first * size : stop * size] for c, size in rows)), first

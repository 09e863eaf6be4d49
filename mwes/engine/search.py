"""The default search: candidates from the index, ranked by graded alignment."""

import numpy as np

from mwes.engine.candidates import retrieve, terms_of
from mwes.engine.queries import Query, track_for, versions_of
from mwes.engine.request import MAX_RESULTS, Request
from mwes.engine.shelf import place
from mwes.engine.snapshot import Snapshot
from mwes.ranking.graded import Grading, correspondences, rank, shortlist
from mwes.ranking.steps import sums_of
from mwes.results import Correspondence, Hit
from mwes.words.track import Track

# Of poses, so many are looked at first: the same move by another person often shares no hard word.
_POSE_CANDIDATES = 320
# Where a step pools this many segments, half of them say as much, and candidates load sooner.
_THINNED_STRIDE, _THINNING = 8, 2


def search(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    versions = versions_of(snapshot, query, request.mirror)
    grading = grading_for(snapshot, versions[0], request.in_order)
    every = _THINNING if grading.stride >= _THINNED_STRIDE else 1
    grading, sums = grading.thinned(every), sums_of([track.thinned(every) for track in versions])
    terms = [terms_of(snapshot, track) for track in versions]
    size = snapshot.state.size
    wanted = request.count(size)
    fewest = _POSE_CANDIDATES if snapshot.vocabulary.coordinates else 0
    # Scores depend a little on the candidates, so their number is the same for every usual k.
    count = min(MAX_RESULTS, max(request.method.candidates, 0 if request.min_score else 3 * wanted))
    while True:
        names = retrieve(snapshot, terms, max(count, fewest), min(count, wanted + 1), request.where)
        if isinstance(query, str):
            names = [name for name in names if name != query]
        names, stored, spans = place(snapshot, names, every)
        if len(names) > 2 * count and grading.link_stride > 2 * grading.stride:
            kept = shortlist(grading, sums, stored, spans, count)
            names, spans = [names[at] for at in kept.tolist()], spans[kept]
        hits = request.best(names, rank(grading, sums, stored, spans).tolist(), size)
        if 3 * len(hits) <= count or count >= min(size, MAX_RESULTS):
            return hits
        count = min(MAX_RESULTS, 3 * count)  # So many reach the least score that more may.


def explain(
    snapshot: Snapshot, query: Query, name: str, in_order: bool, mirror: bool = False
) -> list[Correspondence]:
    """The matched stretches of the query and a stored recording."""
    versions, other = versions_of(snapshot, query, mirror), track_for(snapshot, name)
    grading = grading_for(snapshot, versions[0], in_order)
    closest = closest_version(grading, versions, other)
    found = correspondences(grading, *sums_of([versions[closest], other]))
    return [each._replace(mirrored=closest == 1) for each in found]


def closest_version(grading: Grading, versions: list[Track], other: Track) -> int:
    """1 if the query's mirror image matches better than the query, else 0."""
    if len(versions) == 1:
        return 0
    return int(np.argmax(grading.scores(grading.steps(*sums_of(versions)), grading.steps(*sums_of([other])))))


def grading_for(snapshot: Snapshot, query: Track, in_order: bool) -> Grading:
    return Grading.suiting(len(query.weights), in_order, snapshot.vocabulary.coordinates > 0)

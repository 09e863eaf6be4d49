"""The default search: candidates from the index, ranked by graded alignment."""

from collections.abc import Sequence

from mwes.engine.candidates import retrieve, terms_of
from mwes.engine.queries import Query, versions_of
from mwes.engine.request import MAX_RESULTS, Request
from mwes.engine.snapshot import Snapshot
from mwes.ranking.explaining import Run, matched_runs
from mwes.ranking.graded import Grading, rank, shortlist
from mwes.ranking.steps import Stretches
from mwes.results import Hit
from mwes.words.track import Track, Tracks

# Of poses, so many are looked at first: the same move by another person often shares no hard word.
_POSE_CANDIDATES = 320


def search(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    versions = versions_of(snapshot, query, request.mirror)
    grading, queries = _graded(snapshot, versions, request.in_order)
    terms = [terms_of(snapshot, track) for track in versions]
    size = snapshot.state.size
    wanted = request.count(size)
    fewest = _POSE_CANDIDATES if snapshot.vocabulary.coordinates else 0
    # Scores depend a little on the candidates, so their number is the same for every usual k.
    count = min(MAX_RESULTS, max(request.method.candidates, 0 if request.min_score else 3 * wanted))
    while True:
        names = retrieve(snapshot, terms, max(count, fewest), min(count, wanted + 1), request.where)
        if isinstance(query, str) and query in names:
            names.remove(query)
        names, candidates = snapshot.shelf.stretches(names, snapshot.tracks)
        if len(names) > 2 * count and grading.link_stride > 2 * grading.stride:
            kept = shortlist(grading, queries, candidates, count)
            names, candidates = [names[at] for at in kept.tolist()], candidates.only(kept)
        hits = request.best(names, rank(grading, queries, candidates), size)
        if 3 * len(hits) <= count or count >= min(size, MAX_RESULTS):
            return hits
        count = min(MAX_RESULTS, 3 * count)  # So many reach the least score that more may.


def explain(
    snapshot: Snapshot, query: Query, names: Sequence[str], in_order: bool, mirror: bool
) -> dict[str, list[Run]]:
    """For each of `names` that is stored, the stretches of it and the query that match."""
    grading, queries = _graded(snapshot, versions_of(snapshot, query, mirror), in_order)
    stored, tracks = snapshot.shelf.stretches(list(names), snapshot.tracks)
    versions, hits = grading.steps(queries), grading.steps(tracks)
    return {
        name: matched_runs(grading, versions, hits.only(slice(at, at + 1))) for at, name in enumerate(stored)
    }


def _graded(snapshot: Snapshot, versions: list[Track], in_order: bool) -> tuple[Grading, Stretches]:
    grading = Grading.suiting(len(versions[0].weights), in_order, snapshot.vocabulary.coordinates > 0)
    return grading, Stretches.of(Tracks.of(versions))

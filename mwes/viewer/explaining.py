"""Why hits matched, in enough detail to play each in step with the query."""

from collections.abc import Sequence
from typing import Any

from mwes.engine.queries import Query, versions_of
from mwes.engine.search import closest_version, grading_for
from mwes.engine.snapshot import Snapshot
from mwes.motion import Floats
from mwes.ranking.graded import matched_runs
from mwes.ranking.steps import sums_of
from mwes.results import Correspondence

_LEAST_GAP = 0.5  # seconds; closer moments would make the playback stutter


def stretches_of(
    snapshot: Snapshot, query: Query, names: Sequence[str], in_order: bool, mirror: bool
) -> dict[str, list[dict[str, Any]]]:
    """What `Collection.explain` gives for each name that is still stored, each stretch with its `moments`."""
    versions = versions_of(snapshot, query, mirror)
    grading, found = grading_for(snapshot, versions[0], in_order), {}
    for hit in snapshot.tracks(names):
        closest = closest_version(grading, versions, hit)
        found[hit.name] = [
            {**stretch._asdict(), "mirrored": closest == 1, "moments": _spaced(stretch, moments)}
            for stretch, moments in matched_runs(grading, *sums_of([versions[closest], hit]))
        ]
    return found


def _spaced(stretch: Correspondence, moments: Floats) -> list[tuple[float, float]]:
    """Those that divide the stretch into parts that are long enough on both sides."""
    kept = [(stretch.query_start, stretch.start)]
    for ours, theirs in moments.tolist():
        gaps = (ours - kept[-1][0], theirs - kept[-1][1], stretch.query_end - ours, stretch.end - theirs)
        if min(gaps) >= _LEAST_GAP:
            kept.append((round(ours, 3), round(theirs, 3)))
    return kept[1:]

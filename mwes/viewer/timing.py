"""The moments that an alignment pairs inside its stretches. They keep two bodies in step as tempo varies."""

import numpy as np

from mwes.engine.search import grading_for
from mwes.engine.snapshot import Snapshot
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT
from mwes.ranking.alignment import trace
from mwes.ranking.steps import edges, sums_of
from mwes.results import Correspondence
from mwes.words.track import Track

Moment = tuple[float, float]  # seconds in the query, and in the hit

_LEAST_GAP = 0.5  # seconds; closer moments would make the playback stutter


def paired_moments(snapshot: Snapshot, query: Track, hit: Track, in_order: bool) -> list[Moment]:
    """The middles of the steps that the alignment behind `explain` pairs, in the query's order."""
    grading = grading_for(snapshot, query, in_order)
    steps = grading.steps(*sums_of([query, hit]))
    rows = np.split(steps.rows, steps.offsets[1:2])
    ours, theirs = _middles(query, len(rows[0])), _middles(hit, len(rows[1]))
    return [(ours[i], theirs[j]) for i, j in trace(rows[0], rows[1], grading.penalty)]


def inside(stretch: Correspondence, moments: list[Moment]) -> list[Moment]:
    """Those that divide a stretch into parts that are long enough on both sides."""
    kept = [(stretch.query_start, stretch.start)]
    for ours, theirs in moments:
        gaps = (ours - kept[-1][0], theirs - kept[-1][1], stretch.query_end - ours, stretch.end - theirs)
        if min(gaps) >= _LEAST_GAP:
            kept.append((ours, theirs))
    return kept[1:]


def _middles(track: Track, steps: int) -> list[float]:
    bounds = edges(len(track.weights), steps)
    return (((bounds[:-1] + bounds[1:] - 1) * SEGMENT_SHIFT + SEGMENT_LENGTH) / 2).round(3).tolist()

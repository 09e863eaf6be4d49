"""Which stretches of a query and a hit the graded alignment pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mwes.index.queries import Query, versions_of
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, seconds_of
from mwes.results import Correspondence
from mwes.search.alignment import MAX_STEPS, numbers_of, trace
from mwes.search.ranking import Grading, graded
from mwes.search.steps import Steps, edges


class Run(NamedTuple):
    """Steps that are paired one after the other."""

    stretch: Correspondence
    moments: Floats  # (pairs, 2) seconds: the middles of the paired steps, in the query and in the hit


def explain(
    snapshot: Snapshot, query: Query, names: Sequence[str], in_order: bool, mirror: bool
) -> dict[str, list[Run]]:
    """For each of `names` that is stored, the stretches of it and the query that match."""
    grading, queries = graded(snapshot, versions_of(snapshot, query, mirror), in_order)
    stored, tracks = snapshot.cache.stretches(list(names), snapshot.tracks)
    versions, hits = grading.steps(queries), grading.steps(tracks)
    return {
        name: matched_runs(grading, versions, hits.only(slice(at, at + 1))) for at, name in enumerate(stored)
    }


def matched_runs(grading: Grading, versions: Steps, hit: Steps) -> list[Run]:
    """`versions` are the query and perhaps its mirror image, of which the closer is explained."""
    closest = int(grading.scores(versions, hit).argmax()) if len(versions.tracks) > 1 else 0
    query = versions.only(slice(closest, closest + 1))
    runs: list[list[tuple[int, int]]] = []
    for i, j in trace(query, hit, grading.penalty):
        if not runs or i - runs[-1][-1][0] > 2 or not 0 <= j - runs[-1][-1][1] <= 2:
            runs.append([])
        runs[-1].append((i, j))
    query_vectors, vectors = (numbers_of(track)[:, :-2] for track in (query, hit))
    query_times, times = (_times(int(track.tracks[0, 2]), grading.stride) for track in (query, hit))
    found = []
    for run in runs:
        i, j = np.transpose(run)
        a, b = query_vectors[i], vectors[j]
        cosine = np.vdot(a, b) / (np.linalg.norm(a, axis=1) @ np.linalg.norm(b, axis=1) + 1e-12)
        figures = query_times[i[0]], query_times[i[-1] + 1], times[j[0]], times[j[-1] + 1], cosine.clip(0, 1)
        stretch = Correspondence._make([*(round(float(figure), 3) for figure in figures), closest == 1])
        middles = np.array([query_times[i] + query_times[i + 1], times[j] + times[j + 1]]) / 2
        found.append(Run(stretch, middles.T))
    return found


def _times(segments: int, stride: float) -> Floats:
    """(steps + 1,) seconds: segments overlap, so steps part midway between their centres."""
    times = edges(segments, stride, MAX_STEPS) * SEGMENT_SHIFT + (SEGMENT_LENGTH - SEGMENT_SHIFT) / 2
    times[0], times[-1] = 0, seconds_of(segments)
    return times.astype(np.float32)

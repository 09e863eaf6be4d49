"""Which stretches of a query and a hit the graded alignment pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mwes.body.parts import WHOLE
from mwes.encoding.track import SegmentRanges
from mwes.index.batches import Batch
from mwes.index.queries import Query, variants_of
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, seconds_of
from mwes.results import Correspondence
from mwes.search.alignment import MAX_STEPS, numbers_of, trace
from mwes.search.ranking import Grading
from mwes.search.steps import Steps, edges


class Run(NamedTuple):
    """Steps that are paired one after the other."""

    stretch: Correspondence
    moments: Floats  # (pairs, 2) seconds: the middles of the paired steps, in the query and in the hit


def explain(
    snapshot: Snapshot, query: Query, names: Sequence[str], in_order: bool, mirror: bool, asked: int = WHOLE
) -> dict[str, list[Run]]:
    """For each of `names` that is stored, the stretches of it that match the closer variant of the query."""
    variants, batch = variants_of(snapshot, query, mirror, asked), Batch(snapshot, names)
    grading, known = Grading.of(variants[0], in_order), snapshot.summaries(names)
    found: dict[str, list[Run]] = {}
    for name in names:
        if name not in known or not (place := batch.place_of(name)):
            continue
        pairings = [
            (grading.steps(SegmentRanges.of(variant.track(parts))), number, parts)
            for number, variant in enumerate(variants)
            if (parts := variant.compared_with(place[0])) is not None
        ]
        found[name], closest = [], -1.0
        for steps, number, parts in pairings:
            hit = grading.steps(SegmentRanges.of(batch.tracks(place[0], parts).track(place[1])))
            if (score := float(grading.scores(steps, hit)[0, 0])) > closest:
                runs = matched_runs(
                    grading, steps, hit, (variants[0].duration, known[name].duration), number == 1
                )
                found[name], closest = runs, score
    return found


def matched_runs(
    grading: Grading, query: Steps, hit: Steps, durations: tuple[float, float], mirrored: bool = False
) -> list[Run]:
    """Of two single tracks, whose recordings last so many seconds."""
    query_times, times = (_times(int(track.tracks[0, 2]), grading.stride) for track in (query, hit))
    runs: list[list[tuple[int, int]]] = []
    for i, j in trace(query, hit, grading.penalty):
        if query_times[i] >= durations[0] or times[j] >= durations[1]:
            continue  # Of a loop, only the first time round is shown.
        if not runs or i - runs[-1][-1][0] > 2 or not 0 <= j - runs[-1][-1][1] <= 2:
            runs.append([])
        runs[-1].append((i, j))
    query_vectors, vectors = (numbers_of(track)[:, :-2] for track in (query, hit))
    query_times, times = query_times.clip(max=durations[0]), times.clip(max=durations[1])
    found = []
    for run in runs:
        i, j = np.transpose(run)
        a, b = query_vectors[i], vectors[j]
        cosine = np.vdot(a, b) / (np.linalg.norm(a, axis=1) @ np.linalg.norm(b, axis=1) + 1e-12)
        figures = query_times[i[0]], query_times[i[-1] + 1], times[j[0]], times[j[-1] + 1], cosine.clip(0, 1)
        stretch = Correspondence._make([*(round(float(figure), 3) for figure in figures), mirrored])
        middles = np.array([query_times[i] + query_times[i + 1], times[j] + times[j + 1]]) / 2
        found.append(Run(stretch, middles.T))
    return found


def _times(segments: int, stride: float) -> Floats:
    """(steps + 1,) seconds: segments overlap, so steps part midway between their centres."""
    times = edges(segments, stride, MAX_STEPS) * SEGMENT_SHIFT + (SEGMENT_LENGTH - SEGMENT_SHIFT) / 2
    times[0], times[-1] = 0, seconds_of(segments)
    return times.astype(np.float32)

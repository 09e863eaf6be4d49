"""The closest pairs. Neighbours are looked at again, finely and in order, so that copies come first."""

import heapq
import itertools
from collections.abc import Sequence

import numpy as np

from mwes.analysis.finding.elastic import swept
from mwes.analysis.finding.moves import Move
from mwes.analysis.mining.graph import Crowd
from mwes.engine.request import Request
from mwes.engine.snapshot import Snapshot, batched
from mwes.errors import UsageError
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT
from mwes.progress import progress
from mwes.ranking.spotting import Tape
from mwes.results import Pair
from mwes.words.track import Track, offsets_of

MAX_PAIRS = 200_000
_FIRST_PAIRS = 2000  # About so many are looked at first, but at least two for each recording.
_FINE = 0.9  # the share of the score that says how well the shorter fits inside the longer
_EMPHASIS = 4  # on movement, since at rest a copy's noise is all there is
_MOST_ROWS = 512  # of the shorter: over two minutes
_AT_ONCE = 256  # pairs

Link = tuple[int, int]


def pairs(snapshot: Snapshot, request: Request) -> list[Pair]:
    """A recording whose farthest neighbour so far is close enough gets more neighbours."""
    crowd = Crowd(snapshot, snapshot.names(request.where))
    names, scores = crowd.names, dict[Link, float]()
    members, count = np.arange(len(names)), max(2, _FIRST_PAIRS // max(1, len(names)))
    least = request.min_score
    while len(members) and len(names) > 1:
        nearest, coarse = crowd.nearest(members, count)
        links = np.stack([np.minimum(members[:, None], nearest), np.maximum(members[:, None], nearest)], -1)
        fresh = {
            (a, b): score for (a, b), score in zip(links.reshape(-1, 2).tolist(), coarse.flat, strict=True)
        }
        for batch in batched(
            progress(sorted(fresh.keys() - scores.keys()), "Checking", "pairs"), 16 * _AT_ONCE
        ):
            parts = list(batched(batch, _AT_ONCE))
            fits = itertools.chain(*snapshot.in_parallel(lambda part: _fits(snapshot, names, part), parts))
            for link, fit in zip(batch, fits, strict=True):
                scores[link] = _FINE * fit + (1 - _FINE) * float(fresh[link])
        if request.k is not None and len(scores) >= request.k:
            least = max(least, heapq.nlargest(request.k, scores.values())[-1] + 1e-6)  # Ties add nothing.
        if count >= len(names) - 1:
            break
        passing = [[scores[a, b] >= least for a, b in own[count // 2 :]] for own in links.tolist()]
        members, count = members[np.any(passing, axis=1)], 2 * count
        if len(members) * min(count, len(names) - 1) > 4 * MAX_PAIRS:
            raise UsageError(f"over {MAX_PAIRS:,} pairs would be listed: ask for a higher score or a lower k")
    found = sorted((-score, a, b) for (a, b), score in scores.items() if score >= request.min_score)
    return [Pair(names[a], names[b], -score) for score, a, b in found[: request.k]]


def _fits(snapshot: Snapshot, names: Sequence[str], links: Sequence[Link]) -> list[float]:
    """For each link, the mean cosine of the shorter recording at its best place in the longer."""
    wanted = [names[member] for member in set(itertools.chain(*links))]
    tracks = {track.name: track for track in snapshot.tracks(wanted)}
    pairs = ((tracks.get(names[a]), tracks.get(names[b])) for a, b in links)
    return [_fit(*sorted((a, b), key=lambda track: len(track.weights))) if a and b else 0.0 for a, b in pairs]


def _fit(shorter: Track, longer: Track) -> float:
    try:
        move = Move.of(shorter, 0, (len(shorter.weights) - 1) * SEGMENT_SHIFT + SEGMENT_LENGTH)
    except UsageError:  # Nobody is tracked in it.
        return 0.0
    move = move.weightiest(_MOST_ROWS)
    emphasis = move.weights**_EMPHASIS
    move = move._replace(weights=emphasis / emphasis.sum())
    tape = Tape.of(longer.vectors, offsets_of([len(longer.weights)]))
    return min(1.0, max(0.0, float(swept(tape, move, tape.bars)[0].max())))

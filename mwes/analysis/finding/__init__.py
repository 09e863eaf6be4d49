"""Finding a short move inside long recordings."""

import numpy as np

from mwes.engine.queries import Query, versions_of
from mwes.engine.request import Request
from mwes.engine.snapshot import Snapshot
from mwes.errors import UsageError
from mwes.motion import SEGMENT_SHIFT
from mwes.ranking.spotting import BARRED, MARGIN, STRIDE, Tape, sweep
from mwes.results import Match


def find(
    snapshot: Snapshot,
    query: Query,
    start: float | None,
    end: float | None,
    method: str | None,
    request: Request,
) -> list[Match]:
    tracks = snapshot.decode(snapshot.store.documents(snapshot.names(request.where)))
    tape = Tape.of(tracks.vectors, tracks.offsets)
    track = versions_of(snapshot, query, False)[0]
    first = max(0, round((start or 0) / SEGMENT_SHIFT) - MARGIN)
    stop = len(track.weights) if end is None else max(first + 1, round(end / SEGMENT_SHIFT) - MARGIN)
    if first >= len(track.weights):
        raise UsageError("the stretch lies outside the recording")
    part = track.between(first, stop)
    weights = part.weights[::STRIDE] + np.float32(1e-9)
    if query in tracks.names:
        origin = tape.offsets[tracks.names.index(str(query))] + MARGIN
        tape.bars[origin + first : origin + first + len(part.weights)] = BARRED
    rows = part.vectors[::STRIDE] * (weights / weights.sum())[:, None]
    scores, lengths = sweep(rows, np.zeros(4, np.float32), tape.bank, tape.bars)
    found: list[Match] = []
    taken = np.zeros(len(scores), bool)
    for last in np.argsort(-scores).tolist():
        if len(found) == request.k or scores[last] < request.min_score:
            break
        begin = last - int(lengths[last])
        if not taken[begin : last + 1].any():
            taken[begin : last + 1] = True
            number = int(np.searchsorted(tape.offsets, last, "right")) - 1
            times = (np.array([begin, last + 1]) - tape.offsets[number]) * SEGMENT_SHIFT
            found.append(Match(tracks.names[number], *times.round(3).tolist(), min(1.0, float(scores[last]))))
    return found

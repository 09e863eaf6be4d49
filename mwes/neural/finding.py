"""The tutorial's multi-level subsequence search as published: on a network's features of whole segments."""

from typing import NamedTuple

import numpy as np

from mwes.baselines.multilevel import SHORTEST, levels
from mwes.errors import UsageError
from mwes.find.corpus import stretch_of
from mwes.find.matching import settled
from mwes.find.methods import FindMethod
from mwes.index.queries import MAX_RESULTS, Query, Request
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.neural import METHODS
from mwes.neural.features import closeness, query_series, stored_series
from mwes.recognition.models import trained_for
from mwes.recognition.protocol import Extractor
from mwes.recognition.series import STEP, Series
from mwes.results import Match

MAX_SEGMENTS = 200_000  # Each passes through the network, and its features stay in memory.


class _Segments(NamedTuple):
    """Those of one level in one recording."""

    stretches: list[tuple[float, float]]  # seconds
    features: Floats  # (segments, features)


def find(
    snapshot: Snapshot,
    query: Query,
    start: float | None,
    end: float | None,
    method: FindMethod,
    request: Request,
) -> list[Match]:
    """A level's segments are described when first needed, and reused until the collection changes."""
    _, elasticity, features = method
    if features not in METHODS:
        raise UsageError(f"features must be {' or '.join(METHODS)}, not {features!r}")
    extractor = trained_for(snapshot, "describe", features).model
    series = query_series(snapshot, query, request.mirror)
    start, end = stretch_of(query if isinstance(query, str) else query.name, series[0].duration, start, end)
    if not series[0].cut(start, end).tracked.any():
        raise UsageError(f"nobody is tracked in the query from {start:g} to {end:g} s")
    versions = extractor.describe([version.cut(start, end) for version in series])

    length = levels(SHORTEST, end - start, elasticity)[-1]
    shift = max(STEP, length * elasticity)
    entries = list(snapshot.store.catalogue(request.where))
    if sum(entry.duration for entry in entries) > MAX_SEGMENTS * shift:
        raise UsageError(
            f"find with {features} features scans at most {MAX_SEGMENTS * shift / 3600:.0f} hours for so "
            "short a move: narrow it with a filter, or use the default method"
        )
    known: dict[str, _Segments | None] = snapshot.memoize(("segments", features, length, shift), dict)
    for batch in stored_series(snapshot, [entry.name for entry in entries if entry.name not in known]):
        known.update({name: _segments(extractor, one, length, shift) for name, one in batch.items()})

    found = [
        Match(entry.name, *stretch, score)
        for entry in entries
        if (segments := known.get(entry.name))
        for stretch, score in zip(
            segments.stretches, closeness(segments.features, versions).tolist(), strict=True
        )
    ]
    own = Match(query, start, end, 1.0) if isinstance(query, str) else None
    return settled(snapshot, found, request.count(MAX_RESULTS + 1), request.min_score, own)


def _segments(extractor: Extractor, series: Series, length: float, shift: float) -> _Segments | None:
    """A recording shorter than the level is one segment, if it is half as long. Gaps give none."""
    starts = np.arange(0, max(series.duration - length, 0) + 1e-6, shift).tolist()
    stretches = [(round(start, 3), round(min(start + length, series.duration), 3)) for start in starts]
    clips = {stretch: clip for stretch in stretches if (clip := series.cut(*stretch)).tracked.mean() > 0.5}
    if not clips or 2 * series.duration < length:
        return None
    return _Segments(list(clips), extractor.describe(list(clips.values())))

"""Stored recordings and queries as a trained model's features, and how close two of them are."""

from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import chunked

from mwes._util.progress import counter
from mwes.index.queries import Query, mirror_image, recording_for
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.recognition.series import Series, series_of

_RECORDINGS_AT_ONCE = 64


def query_series(snapshot: Snapshot, query: Query, mirror: bool) -> list[Series]:
    """The query and, if asked, its mirror image."""
    recording = recording_for(snapshot, query)
    return [
        series_of(snapshot, version)
        for version in [recording, *([mirror_image(recording)] if mirror else [])]
    ]


def stored_series(snapshot: Snapshot, names: Sequence[str]) -> Iterator[dict[str, Series]]:
    """A batch at a time."""
    with counter("Describing", "recordings", len(names)) as advance:
        for some in chunked(names, _RECORDINGS_AT_ONCE):
            yield {recording.name: series_of(snapshot, recording) for recording in snapshot.recordings(some)}
            advance(len(some))


def closeness(features: Floats, versions: Floats) -> Floats:
    """(rows,) in 0..1: 1 less half the Euclidean distance to the nearest version. All have unit length."""
    cosines = (features @ versions.T).max(axis=1)
    return 1 - np.sqrt(np.clip((1 - cosines) / 2, 0, 1))

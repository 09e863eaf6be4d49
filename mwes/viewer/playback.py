"""Recordings and results as the plain values that the player takes, from the server or from a saved page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from mwes.collection import Collection
from mwes.encoding.track import UNIT
from mwes.errors import MismatchError
from mwes.index.queries import Query, track_for
from mwes.index.snapshot import Snapshot
from mwes.index.validation import digest_of
from mwes.methods import is_in_order
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion, Recording
from mwes.results import Hit, Match
from mwes.search.explaining import Run, explain
from mwes.stores.protocol import Entry

Json = dict[str, Any]

_MAX_COLUMNS = 30_000  # of a strip: every segment of an hour
_LEAST_GAP = 0.5  # seconds; closer moments would make the playback stutter
_HUES = np.radians([0, 90, 45, 135, 22, 112, 67, 157], dtype=np.float32)


class NamesOnly(Collection):
    """A collection to which text is a stored name and never a path, so that no request can open a file."""

    def resolve(self, query: Any, **reading: Any) -> Query:
        return query


def to_json(value: Any) -> bytes:
    """NaN becomes null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def summary(entry: Entry) -> Json:
    labels = [label._asdict() for label in entry.labels]
    return {"name": entry.name, "duration": entry.duration, "digest": entry.digest, "labels": labels}


def summaries(collection: Collection, names: Sequence[str]) -> dict[str, Json]:
    """By name. A name that is no longer stored is left out."""
    entries = collection.index.read(lambda snapshot: snapshot.store.entries(list(dict.fromkeys(names))))
    return {entry.name: summary(entry) for entry in entries}


def entry_for(snapshot: Snapshot, query: Query) -> Entry:
    if not isinstance(query, str):
        return Entry(query.name, "", query.duration, 0.0, digest_of(query))
    if entries := snapshot.store.entries([query]):
        return entries[0]
    raise snapshot.missing(query)


def details(collection: Collection, query: Query) -> Json:
    """A summary with the strip of its timeline."""
    return collection.index.read(
        lambda snapshot: {**summary(entry_for(snapshot, query)), "strip": _strip(snapshot, query)}
    )


def poses(recording: Recording, start: float, end: float) -> Json:
    """The frames on both sides of `start` and `end` are included, so that pieces join without a jump."""
    if not isinstance(recording, Motion):
        raise MismatchError("motion words alone have no poses")
    count = len(recording.positions)
    first, last = (int(min(seconds * recording.fps, count - 1)) for seconds in (start, end))
    frames = np.ascontiguousarray(recording.positions[first : last + 2].round(3))
    return {"fps": float(recording.fps), "first": first, "positions": frames}


def results(collection: Collection, found: Sequence[Hit] | Sequence[Match]) -> list[Json]:
    """Hits or matches, each with the summary of its recording."""
    known = summaries(collection, [each.name for each in found])
    return [{**known[each.name], **each._asdict()} for each in found if each.name in known]


def explained(collection: Collection, query: Query, rows: list[Json], order: str, mirror: bool) -> list[Json]:
    """The results of a search with their matched stretches."""
    names, in_order = [row["name"] for row in rows], is_in_order(order)
    found = collection.index.read(lambda snapshot: explain(snapshot, query, names, in_order, mirror))
    return [
        {**row, "stretches": list(map(_playable, found[row["name"]]))} for row in rows if row["name"] in found
    ]


def _playable(run: Run) -> Json:
    """With the moments that divide it into parts long enough on both sides, to play the two in step."""
    stretch = run.stretch
    kept = [(stretch.query_start, stretch.start)]
    for ours, theirs in run.moments.tolist():
        gaps = (ours - kept[-1][0], theirs - kept[-1][1], stretch.query_end - ours, stretch.end - theirs)
        if min(gaps) >= _LEAST_GAP:
            kept.append((round(ours, 3), round(theirs, 3)))
    return {**stretch._asdict(), "moments": kept[1:]}


def _strip(snapshot: Snapshot, query: Query) -> Json:
    """Like movement gets like hues, in every recording of the collection; busy movement stands tall."""
    track = track_for(snapshot, query)
    stride = -(-len(track.weights) // _MAX_COLUMNS)
    centre, plane = snapshot.memoize("viewer hues", lambda: _hue_plane(snapshot))
    across, along = plane @ (track.vectors[::stride] / np.float32(UNIT) - centre).T
    weights = track.weights[::stride] * track.vectors[::stride].any(axis=1)
    return {
        "start": (SEGMENT_LENGTH - SEGMENT_SHIFT) / 2,
        "step": stride * SEGMENT_SHIFT,
        "hues": (np.degrees(np.arctan2(along, across)) % 360).astype(np.uint16),
        "heights": (100 * weights / (np.quantile(weights, 0.98) or 1)).clip(max=100).astype(np.uint8),
    }


def _hue_plane(snapshot: Snapshot) -> tuple[Floats, Floats]:
    """The hard words' mean (dimensions,), and a plane (2, dimensions) on which to take a hue as an angle.

    Each of the main directions in which the words differ points to a hue of its own.
    """
    vectors = snapshot.vocabulary.word_vectors[0]
    centre = vectors.mean(axis=0)
    directions = np.linalg.eigh((vectors - centre).T @ (vectors - centre))[1].T[::-1][: len(_HUES)]
    return centre, np.stack([np.cos(_HUES), np.sin(_HUES)]) @ directions

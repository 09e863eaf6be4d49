"""What a query is by the time the engine sees it: a recording on the common body, or a stored name."""

import dataclasses

import numpy as np

from mwes.engine.snapshot import Snapshot
from mwes.errors import MismatchError
from mwes.motion import MIRRORED, Motion, Recording
from mwes.words.track import Track

Query = Recording | str


def recording_for(snapshot: Snapshot, query: Query) -> Recording:
    if not isinstance(query, str):
        snapshot.vocabulary.require(query)
        return query
    if found := snapshot.recordings([query]):
        return found[0]
    raise snapshot.missing(query)


def track_for(snapshot: Snapshot, query: Query) -> Track:
    if not isinstance(query, str):
        return snapshot.encode(query)
    if snapshot.state.size and (track := snapshot.shelf.track(query, snapshot.tracks)):
        return track
    raise snapshot.missing(query)


def mirror_image(recording: Recording) -> Motion:
    """Left and right exchanged."""
    if not isinstance(recording, Motion):
        raise MismatchError("motion words alone have no mirror image: mirroring needs poses")
    positions = np.ascontiguousarray(recording.positions[:, MIRRORED])
    positions[..., 0] *= -1
    return dataclasses.replace(recording, positions=positions)


def versions_of(snapshot: Snapshot, query: Query, mirror: bool) -> list[Track]:
    """The query's track and, if asked, its mirror image's."""
    tracks = [track_for(snapshot, query)]
    if mirror:
        tracks.append(snapshot.encode(mirror_image(recording_for(snapshot, query))))
    return tracks

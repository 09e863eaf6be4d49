"""What a query is by the time a question sees it: a recording on the common body, or a stored name."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from mwes.encoding.track import Track
from mwes.errors import MismatchError, UsageError
from mwes.index.snapshot import Snapshot
from mwes.methods import DEFAULT, Method
from mwes.motion import MIRRORED, Motion, Recording
from mwes.results import Hit
from mwes.stores.protocol import EVERYTHING, Entry, Filter

Query = Recording | str


def recording_for(snapshot: Snapshot, query: Query) -> Recording:
    if not isinstance(query, str):
        snapshot.vocabulary.require(query)
        return query
    if found := snapshot.recordings([query]):
        return found[0]
    raise snapshot.missing(query)


def entry_for(snapshot: Snapshot, query: Query) -> Entry:
    if not isinstance(query, str):
        from mwes.index.validation import digest_of

        return Entry(query.name, "", query.duration, 0.0, digest_of(recording_for(snapshot, query)))
    if entries := snapshot.store.entries([query]):
        return entries[0]
    raise snapshot.missing(query)


def track_for(snapshot: Snapshot, query: Query) -> Track:
    if not isinstance(query, str):
        return snapshot.encode(query)
    if snapshot.state.size and (track := snapshot.cache.track(query, snapshot.tracks)):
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


MAX_RESULTS = 10_000


@dataclass(frozen=True)
class Request:
    k: int | None = 10  # None: all that reach `min_score`
    in_order: bool = False
    method: Method = DEFAULT
    where: Filter = EVERYTHING
    min_score: float = 0.0
    mirror: bool = False

    def __post_init__(self) -> None:
        if self.k is not None and not (isinstance(self.k, int | Integral) and self.k >= 1):
            raise UsageError(f"k must be a whole number of at least 1, not {self.k!r}")
        if not 0 <= self.min_score <= 1:
            raise UsageError(f"min_score must be from 0 to 1, not {self.min_score!r}")

    def count(self, size: int) -> int:
        """The most hits that a collection of this size can give."""
        if self.k is not None and min(self.k, size) > MAX_RESULTS:
            raise UsageError(f"a search gives at most {MAX_RESULTS:,} results")
        return int(min(self.k or MAX_RESULTS, size))

    def best(self, names: Sequence[str], scores: NDArray[np.floating], size: int) -> list[Hit]:
        """The wanted hits, best first; of equal scores, the first by name."""
        count = self.count(size)
        last = np.partition(scores, -count)[-count] if 0 < count < len(scores) else 0.0
        places = (scores >= max(last, np.float64(self.min_score))).nonzero()[0]
        ranked = sorted(zip((-scores[places]).tolist(), map(names.__getitem__, places.tolist()), strict=True))
        return [Hit(name, -negated) for negated, name in ranked[:count]]

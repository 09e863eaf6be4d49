"""What a query is by the time a question sees it: a recording on the common body, or a stored name."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from mwes.body import parts as body_parts
from mwes.body.parts import WHOLE
from mwes.encoding.track import Document, Track
from mwes.encoding.vocabulary import Vocabulary
from mwes.errors import MismatchError, UsageError
from mwes.index.batches import Batch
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


def mirror_image(recording: Recording) -> Motion:
    """Left and right exchanged."""
    if not isinstance(recording, Motion):
        raise MismatchError("motion words alone have no mirror image: mirroring needs poses")
    positions = np.ascontiguousarray(recording.positions[:, MIRRORED])
    positions[..., 0] *= -1
    return dataclasses.replace(recording, positions=positions, feet=None)


def compared_parts(vocabulary: Vocabulary, first: int, second: int, asked: int = WHOLE) -> int | None:
    """What is compared of two recordings that have the parts `first` and `second`; None if nothing can be.

    An absent limb is unknown. The whole body's vectors show it at rest, so they serve only where both lack
    the same limbs, and the vocabulary was trained without those.
    """
    if asked == WHOLE and first == second and first & vocabulary.parts == vocabulary.parts:
        return WHOLE
    return first & second & (asked or first) or None


class Variant:
    """A query or its mirror image. Its poses and tracks are read or made when they are first needed."""

    def __init__(
        self, snapshot: Snapshot, query: Query, asked: int = WHOLE, cached: Batch | None = None
    ) -> None:
        """`asked` are the parts that the question is about. A stored name is looked for in `cached` first."""
        self.snapshot, self.query, self.asked = snapshot, query, asked
        self.name = query if isinstance(query, str) else query.name
        self._tracks: dict[int, Track] = {}
        if isinstance(query, str) and cached and (track := cached.track(query)):
            self._tracks[WHOLE] = track
        self._document: Document | None = None

    @cached_property
    def recording(self) -> Recording:
        return recording_for(self.snapshot, self.query)

    @cached_property
    def duration(self) -> float:
        """Seconds."""
        if not isinstance(self.query, str):
            return self.query.duration
        if summary := self.snapshot.summaries([self.query]).get(self.query):
            return summary.duration
        raise self.snapshot.missing(self.query)

    def track(self, parts: int = WHOLE) -> Track:
        if parts not in self._tracks:
            snapshot, query, with_parts = self.snapshot, self.query, bool(parts or self.asked)
            if self._document is None or (parts and not self._document.part_bytes):
                if not isinstance(query, str):
                    self._document = snapshot.encoder.encode([query], with_parts)[0]
                elif found := snapshot.store.documents([query], with_parts):
                    self._document = found[0]
                else:
                    raise snapshot.missing(query)
            self._tracks[parts] = snapshot.decode([self._document], parts).track(0)
        return self._tracks[parts]

    def compared_with(self, held: int) -> int | None:
        """The parts on which it is compared with a recording that has the parts `held`."""
        return compared_parts(self.snapshot.vocabulary, self.track().parts, held, self.asked)

    @cached_property
    def fullest(self) -> int:
        """The parts on which it is compared with its like."""
        if (parts := self.compared_with(self.track().parts)) is None:
            absent = " or ".join(body_parts.names_of(self.asked))
            raise UsageError(f"{self.name or 'the query'} has no {absent}: it was not tracked there")
        return parts

    def strictness(self, parts: int) -> float:
        """The power to which a score on these parts is raised: above 1 where they miss much of the movement.

        So a copy of the legs still scores 1, while any legs that stand still are no match for a wave.
        """
        if parts == self.fullest:
            return 1.0
        moving = float(self.track(self.fullest or self.track().parts).weights.sum())
        return max(1.0, moving / (float(self.track(parts).weights.sum()) + 1e-9))


def variants_of(
    snapshot: Snapshot, query: Query, mirror: bool, asked: int = WHOLE, cached: Batch | None = None
) -> list[Variant]:
    """The query and, if wanted, its mirror image, of which the other side's parts are asked."""
    own = Variant(snapshot, query, asked, cached)
    own.track(own.fullest)  # so that a wrong name or part is refused at once
    if not mirror:
        return [own]
    return [own, Variant(snapshot, mirror_image(own.recording), body_parts.mirrored(asked))]


MAX_RESULTS = 10_000


@dataclass(frozen=True)
class Request:
    k: int | None = 10  # None: all that reach `min_score`
    in_order: bool = False
    method: Method = DEFAULT
    where: Filter = EVERYTHING
    min_score: float = 0.0
    mirror: bool = False
    parts: int = WHOLE
    at: str | None = None  # "start" or "end": only the poses there are compared

    def __post_init__(self) -> None:
        if self.k is not None and not (isinstance(self.k, int | Integral) and self.k >= 1):
            raise UsageError(f"k must be a whole number of at least 1, not {self.k!r}")
        if self.at not in (None, "start", "end"):
            raise UsageError(f"at must be 'start' or 'end', not {self.at!r}")
        if (self.parts or self.at) and self.method.name not in ("default", "scan"):
            raise UsageError(f"the method {self.method.name} compares whole bodies and whole recordings only")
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

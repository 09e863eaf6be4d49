"""What does mining look at? The recordings that have the parts asked for, move, and are no copies.

Otherwise a library's idle clips, or the many exports of one take, would be its largest patterns and clusters,
and would set the scale on which all others are judged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from more_itertools import take

from mwes._util.progress import progress
from mwes._util.sampling import sample
from mwes.body.parts import ALL_PARTS, WHOLE, names_of
from mwes.body.resampling import resample
from mwes.encoding.track import Document, SegmentRanges
from mwes.errors import MismatchError, UsageError
from mwes.index.batches import in_chunks
from mwes.index.snapshot import Snapshot, Summary
from mwes.mining.copies import Signal, bones_of
from mwes.mining.duplicates import among, identical
from mwes.motion import Floats, Motion, Recording
from mwes.search.steps import directions
from mwes.stores.protocol import Filter

_READ_AT_ONCE = (32, 512)  # recordings: at least, at most
_SEGMENTS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class SelectionParameters:
    # A tracker's noise passes for a steady speed. So the poses decide whether a recording is still,
    noise_speed: float = 4.0  # if it stays below this, in metres a second,
    steady: tuple[float, float] = (0.5, 1.5)  # and below this speed plus so many times its mean.
    reach: float = 0.06  # metres. It is, if no bone's end strays farther from where it usually is,
    fps: float = 7.5  # at this rate.
    # Copies that are not identical matter where they are many, and only there are they looked for:
    alike: float = 0.98  # where the cosine of a recording's mean vector is above this
    crowd: int = 3  # with so many others,
    crowd_sample: int = 4096  # out of at most so many;
    most_checked: int = 10_000  # and in the most crowded so many.
    whole: float = 0.75  # A copy that has this share of its original counts as that one.


SELECTION = SelectionParameters()


class Selection:
    """The recordings that pass a filter and have some of the `parts`, in the order of their names."""

    def __init__(self, snapshot: Snapshot, listing: dict[str, Summary], parts: int = WHOLE) -> None:
        self._snapshot, self.listing, self.parts = snapshot, listing, parts
        self._identical = {names[0]: names[1:] for names in identical(listing)}
        self._means: dict[str, Floats] = {}
        held, self._slow = dict.fromkeys(self._identical, ALL_PARTS), list[str]()
        if listing and snapshot.vocabulary.coordinates:
            held = dict(self._read())
        elif listing and parts:
            raise MismatchError("motion words alone have no body parts: choosing parts needs poses")
        held |= {name: held[first] for first in held for name in self._identical[first]}
        self.held = {name: held[name] for name in listing if name in held}  # the parts that each one has
        if listing and parts and not held:
            raise UsageError(f"no recording here has a tracked {' or '.join(names_of(parts))}")

    @classmethod
    def of(cls, snapshot: Snapshot, where: Filter, parts: int) -> "Selection":
        return cls(snapshot, snapshot.listing(where), parts)

    @cached_property
    def still(self) -> set[str]:
        """None, unless at least two recordings move: a library of subtle motion is mined as it is."""
        recordings = (
            each
            for names in in_chunks(self._snapshot, self._slow)
            for each in self._snapshot.recordings(names)
        )
        firsts = [each.name for each in recordings if is_still(smoothed(each, self.parts))]
        if len(self._means) - len(firsts) < 2:
            return set()
        return {name for first in firsts for name in (first, *self._identical[first])}

    @cached_property
    def originals(self) -> dict[str, list[str]]:
        """Those that are no copies of others, each with its copies. Still ones are only ever identical."""
        copies = {name: self._identical[name][:] for name in self.held if name in self._identical}
        crowded = {name: self.listing[name] for name in self._crowded()}
        for pair in among(self._snapshot, crowded, self.parts) if crowded else ():
            shares = (
                (pair.first_end - pair.first_start) / crowded[pair.first].duration,
                (pair.second_end - pair.second_start) / crowded[pair.second].duration,
            )
            if min(shares) >= SELECTION.whole and "mirrored" not in pair.kind and pair.first in copies:
                copies[pair.first] += [pair.second, *copies.pop(pair.second)]
        return copies

    def _read(self) -> Iterator[tuple[str, int]]:
        for documents in read_in_batches(self._snapshot, list(self._identical), self.parts != WHOLE):
            tracks = self._snapshot.encoder.decode(documents, None, self.parts)
            peaks = np.maximum.reduceat(tracks.weights, tracks.offsets[:-1])
            usual = np.add.reduceat(tracks.weights, tracks.offsets[:-1]) / np.diff(tracks.offsets)
            slow = peaks < np.minimum(
                SELECTION.noise_speed, SELECTION.steady[0] + SELECTION.steady[1] * usual
            )
            means = directions(SegmentRanges.of(tracks))
            for name, held, is_slow, mean in zip(
                tracks.names, tracks.parts, slow.tolist(), means, strict=True
            ):
                if held & (self.parts or held):
                    self._means[name] = mean
                    self._slow += [name] * is_slow
                    yield name, held

    def _crowded(self) -> list[str]:
        names = [name for name in self._means if name not in self.still]
        if len(names) <= SELECTION.crowd:
            return []
        others = np.array([self._means[name] for name in sample(names, SELECTION.crowd_sample)]).T
        shares = np.array_split(np.array([self._means[name] for name in names]), 1 + len(names) // 512)
        counts = np.concatenate(
            [np.count_nonzero(share @ others > SELECTION.alike, axis=1) for share in shares]
        )
        most = np.argsort(-counts, kind="stable")[: SELECTION.most_checked]
        return [names[at] for at in most[counts[most] > SELECTION.crowd].tolist()]


def smoothed(recording: Recording, parts: int) -> Floats:
    """(frames at SELECTION.fps, bones, 3) metres: the bones of these parts, without most of their noise."""
    signal = Signal.of(recording)
    return resample(Motion(signal.bones[:, bones_of(parts)], fps=signal.fps), SELECTION.fps)


def is_still(bones: Floats) -> bool:
    """Of some `smoothed` frames."""
    known = bones == bones
    bones = np.where(known, bones, 0)
    strays = (bones - bones.sum(axis=0) / known.sum(axis=0).clip(1)) * known
    return bool(np.vecdot(strays, strays).max(initial=0) < SELECTION.reach**2)


def read_in_batches(snapshot: Snapshot, names: Sequence[str], parts: bool) -> Iterator[list[Document]]:
    """Short recordings are read many at a time, since each request to a server costs milliseconds."""
    unread, count = iter(progress(names, "Reading", "recordings")), _READ_AT_ONCE[0]
    while batch := take(count, unread):
        if documents := snapshot.store.documents(batch, parts):
            yield documents
        segments = sum(document.segments for document in documents)
        count = int(np.clip(count * _SEGMENTS_AT_ONCE // (1 + segments), *_READ_AT_ONCE))

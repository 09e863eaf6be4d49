"""Labels that follow their motion into an edited recording, and the keeping of those that cannot.

The two versions are compared on the distances between their joints, which no turn, move or change of units
alters. Short windows propose shifts in time, and each frame of the new version takes the shift that fits it.
Only the very same performance passes: a label is rather set aside than put on a repetition of its action.
"""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.encoding.vocabulary import kind_of
from mwes.errors import NotFoundError
from mwes.index.queries import entry_for
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_SHIFT, Floats, Motion, Recording
from mwes.results import Table, Unplaced
from mwes.stores.protocol import Entry, Fields, Label, Store

UNPLACED_ASSET = "unplaced"


@dataclass(frozen=True)
class Following:
    """Errors are root mean squares, as shares of how much the distances vary."""

    window: float = 2.0  # seconds
    windows: int = 64  # at most, that propose a shift
    slices: int = 4  # of a window, in each of which errors of opposite sign cancel
    tolerance: float = (
        0.035  # of a window that proves a shift. One actor's repetitions mostly differ by more.
    )
    negligible: float = 0.012  # what rounding and resampling leave
    edited: float = 0.4  # of a frame between windows that prove its shift
    stillness: float = 0.01  # the least variation that is reckoned with, as a share of the body's size
    least_share: float = 0.5  # of a label, or of a recording's movement, that must be found


FOLLOWING = Following()
_DISTANCES = 32  # at most
_TAPS = 8  # frames of a window that a search compares


class Piece(NamedTuple):
    """From `start` to `end` seconds, the new version shows the old one's time t at `t * scale + shift`."""

    start: float
    end: float
    shift: float


class Overlap(NamedTuple):
    """What two versions of a recording have in common."""

    pieces: list[Piece]
    scale: float
    old_share: float  # of its movement
    new_share: float

    @classmethod
    def retimed(cls, old: Entry, new: Entry) -> "Overlap":
        """Of the same frames."""
        return cls([Piece(0.0, new.duration, 0.0)], new.duration / old.duration, 1.0, 1.0)

    def place(self, label: Label, duration: float) -> Label | None:
        """The label in the new version, which lasts `duration`."""
        if label.start is None or label.end is None:
            if self.new_share >= FOLLOWING.least_share:
                return label
            if self.old_share < FOLLOWING.least_share:
                return None
            start, end = self.pieces[0].start, self.pieces[-1].end  # It is now part of something longer.
        else:
            first, last = label.start * self.scale, label.end * self.scale
            spans = [(max(first + shift, start), min(last + shift, end)) for start, end, shift in self.pieces]
            spans = [(start, end) for start, end in spans if start < end]
            if not spans:
                return None
            start, end = spans[0][0], spans[-1][1]
            if end - start > last - first + 1e-3:  # Other motion lies between its pieces.
                start, end = max(spans, key=lambda span: span[1] - span[0])
            if end - start < FOLLOWING.least_share * min(last - first, duration):
                return None
        return Label(label.label, round(start, 6), min(round(end, 6), duration))


def overlap_between(old: Entry, before: Recording, new: Entry, after: Recording) -> Overlap:
    """Of two recordings, each with its entry. The new one may have been retimed."""
    if old.file_digest and (old.file_digest, old.part) == (new.file_digest, new.part):
        return Overlap.retimed(old, new)
    best = Overlap([], 1.0, 0.0, 0.0)
    old_series, new_series = _features(before, after)
    scales = [1.0, old.fps / new.fps if old.fps and new.fps else 1.0, new.duration / old.duration]
    for scale in dict.fromkeys(scales) if old_series.size else ():
        step = _rate(before) / _rate(after) / scale
        resampled = _at(old_series, np.arange(max(1, round(len(old_series) / step))) * step)
        found = _overlap(resampled, new_series, _rate(after))._replace(scale=scale)
        best = max(best, found, key=lambda each: round(each.old_share + each.new_share, 2))
        if max(best.old_share, best.new_share) > 0.99 and scale == scales[1]:
            break
    # The last frame stands for all that follows it, which resampling to the stored rate may have cut off.
    last = len(new_series) / _rate(after)
    return best._replace(pieces=[p._replace(end=new.duration) if p.end >= last else p for p in best.pieces])


def carried(old: Entry, new: Entry, overlap: Overlap) -> tuple[Entry, Entry]:
    """The new entry with the old one's labels and fields that follow, and the old one with only those."""
    placed = {label: moved for label in old.labels if (moved := overlap.place(label, new.duration))}
    fields = old.fields if max(overlap.old_share, overlap.new_share) >= FOLLOWING.least_share else Fields()
    return _with_labels(new, placed.values(), fields), old._replace(labels=tuple(placed), fields=fields)


def _rate(recording: Recording) -> float:
    return recording.fps if isinstance(recording, Motion) else 1 / SEGMENT_SHIFT


def _features(old: Recording, new: Recording) -> tuple[Floats, Floats]:
    """(frames, features) each, around the old one's mean. A word stands for a random point."""
    nothing = np.zeros((0, 0), np.float32)
    if kind_of(old) != kind_of(new):
        return nothing, nothing
    if not isinstance(old, Motion) and not isinstance(new, Motion):
        points = np.random.default_rng(0).standard_normal((2**16, 8), np.float32)
        return points[old.words[:, 0]], points[new.words[:, 0]]
    assert isinstance(old, Motion) and isinstance(new, Motion)
    tracked = [np.isfinite(motion.positions[:, :, 0]).sum(axis=0) for motion in (old, new)]
    shared = np.logical_and(*(2 * frames > frames.max() for frames in tracked)).nonzero()[0]
    pairs = list(itertools.combinations(shared, 2))
    if len(pairs) < 3:
        return nothing, nothing
    pairs = pairs[:: -(-len(pairs) // _DISTANCES)]

    def distances(positions: Floats) -> Floats:
        lengths = np.stack([np.linalg.norm(positions[:, a] - positions[:, b], axis=1) for a, b in pairs], 1)
        return lengths / (np.sqrt((lengths**2).sum(axis=1, keepdims=True)) + 1e-12)

    before, after = distances(old.positions), distances(new.positions)
    mean = np.nansum(before, axis=0) / np.isfinite(before).sum(axis=0).clip(1).astype(np.float32)
    return np.nan_to_num(before - mean), np.nan_to_num(after - mean)


def _at(series: Floats, places: NDArray[np.floating]) -> Floats:
    """(places, features), between frames where need be."""
    places = places.clip(0, len(series) - 1)
    low = places.astype(np.intp)
    share = (places - low).astype(np.float32)[:, None]
    return series[low] * (1 - share) + series[(low + 1).clip(max=len(series) - 1)] * share


def _variation(series: Floats) -> float:
    return float(series.var(axis=0).sum()) + FOLLOWING.stillness**2


def _overlap(old: Floats, new: Floats, rate: float) -> Overlap:
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    half = max(min(len(old), len(new)) // 2, round(rate / 2), 1)
    width = min(max(1, round(FOLLOWING.window * rate)), half, len(old), len(new))
    if len(old) <= len(new):
        proved = [(shift, first + shift, stop + shift) for shift, first, stop in _shifts(old, new, width)]
    else:
        proved = [(-shift, first, stop) for shift, first, stop in _shifts(new, old, width)]
    frames, chosen, variation = np.arange(len(new)), np.full(len(new), -1), _variation(old)
    to_beat = np.full(len(new), FOLLOWING.edited**2 * variation)
    for number, (shift, first, stop) in enumerate(proved):
        inside = frames[(frames - shift > -1) & (frames - shift < len(old))]
        errors = ((_at(old, inside - shift) - new[inside]) ** 2).sum(axis=1)
        # A frame counts by the best short stretch that holds it, which keeps the edges of a cut sharp.
        errors = minimum_filter1d(uniform_filter1d(errors, width // 4 | 1), width // 4 | 1)
        is_between = (inside > first - 1) & (inside < stop)
        usual = 4 * np.quantile([0, *errors[is_between]], 0.9) + FOLLOWING.negligible**2 * variation
        wins = (errors < to_beat[inside]) & (is_between | (errors < usual))
        chosen[inside[wins]], to_beat[inside[wins]] = number, errors[wins] / 2 - 1e-6 * variation
    pieces, covered = [], np.zeros(len(old), np.bool_)
    for run in np.split(frames, np.diff(chosen).nonzero()[0] + 1):
        if chosen[run[0]] >= 0:
            shift = proved[chosen[run[0]]][0]
            pieces.append(Piece(int(run[0]) / rate, int(run[-1] + 1) / rate, shift / rate))
            covered[np.rint(run - shift).astype(np.intp).clip(0, len(old) - 1)] = True
    return Overlap(pieces, 1.0, _share_of_movement(old, covered), _share_of_movement(new, chosen >= 0))


def _shifts(short: Floats, long: Floats, width: int) -> list[tuple[float, float, float]]:
    """By how many frames parts of `short` lie later in `long`, the best proved first.

    Each comes with the frames of `short` from its first window to the end of its last.
    """
    count = min(FOLLOWING.windows, 2 * (len(short) - width) // width + 2)
    proofs: dict[float, list[tuple[float, int]]] = {}  # each window's error and start
    for start in np.unique(np.linspace(0, len(short) - width, count).astype(np.intp)).tolist():
        window = short[start : start + width]
        error = functools.cache(functools.partial(_slow_error, window, long, start))
        shift = next((each for each in (*proofs, 0.0) if error(each) < FOLLOWING.negligible / 4), None)
        if shift is None:
            distances = _squared_distances(long, window)
            place = int(distances.argmin())
            if distances[place] > _variation(window):
                continue
            if _squared_distances(short, long[place : place + width]).min() < distances[place] / 2:
                continue  # That place belongs to another repetition.
            # A cut at the file's own rate falls between the frames that are kept.
            shift = min((place - start + eighths / 8 for eighths in sorted(range(-6, 7), key=abs)), key=error)
            shift = next(
                (each for each in proofs if abs(each - shift) < 0.3 and error(each) < FOLLOWING.tolerance),
                shift,
            )
        proofs.setdefault(shift, []).append((error(shift), start))
    least = min((error for windows in proofs.values() for error, _ in windows), default=0.0)
    allowed = np.clip(3 * least, FOLLOWING.negligible, FOLLOWING.tolerance)
    starts = {
        shift: [start for error, start in windows if error <= allowed]
        for shift, windows in proofs.items()
        if min(windows)[0] <= allowed
    }
    movement = {
        shift: sum(_variation(short[start : start + width]) for start in own) for shift, own in starts.items()
    }
    return [
        (shift, starts[shift][0], starts[shift][-1] + width)
        for shift in sorted(starts, key=movement.__getitem__, reverse=True)
    ]


def _squared_distances(series: Floats, window: Floats) -> Floats:
    """(places,): from the window to each place of the series, a frame's mean."""
    places, taps = len(series) - len(window) + 1, np.linspace(0, len(window) - 1, _TAPS).astype(np.intp)
    squares = np.vecdot(series, series)
    each = (
        squares[tap:][:places] - 2 * (series[tap:][:places] @ window[tap]) + window[tap] @ window[tap]
        for tap in taps
    )
    return np.maximum(sum(each) / _TAPS, 1e-8)


def _slow_error(window: Floats, series: Floats, start: int, shift: float) -> float:
    """Noise and filters change what is quick, while another performance also differs in what is slow."""
    residue = _at(series, np.arange(start, start + len(window)) + shift) - window
    means = np.array(
        [part.mean(axis=0) for part in np.array_split(residue, min(len(window), FOLLOWING.slices))]
    )
    return float(np.sqrt(np.vecdot(means, means).mean() / _variation(window)))


def _share_of_movement(series: Floats, frames: NDArray[np.bool_]) -> float:
    """Two takes that differ in their one action are not the same for the standing around it."""
    speeds = np.linalg.norm(np.diff(series, axis=0, prepend=series[:1]), axis=1) + 1e-5
    return float(speeds[frames].sum() / speeds.sum())


def _with_labels(entry: Entry, labels: Iterable[Label], fields: Mapping[str, str | float]) -> Entry:
    """The entry with these too. Its own fields prevail."""
    merged = tuple(dict.fromkeys([*entry.labels, *labels]))
    return entry._replace(labels=merged, fields=Fields({**fields, **entry.fields}))


class UnplacedLabels:
    """Labels and fields that lost their motion, each under the catalogue line that it had then."""

    def __init__(self, store: Store, dry_run: bool = False) -> None:
        self._store, self._dry_run = store, dry_run
        lines = [
            (reason, Entry.from_json(values))
            for reason, values in json.loads(store.asset(UNPLACED_ASSET) or "[]")
        ]
        self._lines = {(entry.name, entry.digest): (reason, entry) for reason, entry in lines}
        self._saved = dict(self._lines)
        self._new: set[tuple[str, str]] = set()
        self._placed: list[Entry] = []

    def listed(self) -> list[Unplaced]:
        return Table(Unplaced(e.name, e.labels, e.fields, reason) for reason, e in self._lines.values())

    def newly_kept(self) -> list[Unplaced]:
        return Table(line for key, line in zip(self._lines, self.listed(), strict=True) if key in self._new)

    def named(self, name: str) -> list[Entry]:
        """The oldest first."""
        if found := [entry for _, entry in self._lines.values() if entry.name == name]:
            return found
        raise NotFoundError(f"no labels of {name!r} are unplaced: `mwes unplaced` lists those that are")

    def keep(self, entry: Entry, reason: str) -> bool:
        """Beside what is already kept of that version of the recording. False if it has nothing to keep."""
        if not (entry.labels or entry.fields):
            return False
        key = entry.name, entry.digest
        _, earlier = self._lines.pop(key, (reason, entry))
        self._lines[key] = reason, _with_labels(entry, earlier.labels, earlier.fields)
        self._new.add(key)
        return True

    def release_after_writing(self, placed: Entry) -> None:
        """The labels and fields of `placed` are about to be written elsewhere. `settle` lets go of them."""
        self._placed.append(placed)

    def settle(self, written: Mapping[str, str], latest: Sequence[Entry] = ()) -> None:
        """Put back what belongs to motion that has returned, and let go of all that has found its place.

        `written` names new recordings by their digests. Among the `latest`, a file's bytes will do as well.
        """
        self._release()
        by_file = {(entry.file_digest, entry.part): entry.name for entry in latest if entry.file_digest}
        returned = [
            (name, old)
            for _, old in self._lines.values()
            if (name := written.get(old.digest) or by_file.get((old.file_digest, old.part)))
        ]
        entries = {entry.name: entry for entry in self._store.entries([name for name, _ in returned])}
        for name, old in returned:
            self.release_after_writing(old)
            if not self._dry_run:
                entries[name], _ = carried(old, entries[name], Overlap.retimed(old, entries[name]))
        if entries and not self._dry_run:
            self._store.update(list(entries.values()))
        self._release()
        self.save()

    def save(self) -> None:
        if self._lines != self._saved and not self._dry_run:
            self._store.put_asset(UNPLACED_ASSET, json.dumps(list(self._lines.values())).encode())
            self._saved = dict(self._lines)

    def _release(self) -> None:
        while self._placed:
            placed = self._placed.pop()
            key, gone = (placed.name, placed.digest), set(placed.labels)
            reason, kept = self._lines.get(key, ("", placed))
            labels = tuple(label for label in kept.labels if label not in gone)
            kept = kept._replace(labels=labels, fields=Fields() if placed.fields else kept.fields)
            self._lines[key] = reason, kept
            if not (kept.labels or kept.fields):
                del self._lines[key]


def restore(snapshot: Snapshot, name: str, onto: str) -> int:
    """Put what was last set aside of `name` on a recording, at the old times. Returns how many labels fit."""
    unplaced = UnplacedLabels(snapshot.store)
    old, entry = unplaced.named(name)[-1], entry_for(snapshot, onto)
    fitting = tuple(label for label in old.labels if (label.start or 0) < entry.duration)
    cut = [label._replace(end=label.end and min(label.end, entry.duration)) for label in fitting]
    snapshot.store.update([_with_labels(entry, cut, old.fields)])
    unplaced.release_after_writing(old._replace(labels=fitting))
    unplaced.settle({})
    return len(fitting)


def forget(snapshot: Snapshot, name: str) -> None:
    unplaced = UnplacedLabels(snapshot.store)
    for entry in unplaced.named(name):
        unplaced.release_after_writing(entry)
    unplaced.settle({})

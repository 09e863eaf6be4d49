"""Where might a recording be a copy of another? Poses vote for their nearest, and the votes give a time map.

A fingerprint is the pose of the legs or of the arms at one moment, as the hips or shoulders see it. So it
ignores speed, place, heading, build and the vocabulary, and either half of the body finds a copy alone.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._simd.vectors import WIDTH, add_up, load, maximum, minimum, spread, store, where_greater
from mwes._util.progress import progress
from mwes._util.threads import in_parallel
from mwes.body.resampling import resample
from mwes.encoding.track import Offsets, offsets_of
from mwes.mining.copies import (
    ACROSS_HIPS,
    ACROSS_SHOULDERS,
    COPIES,
    MIRROR_SIGNS,
    MIRRORED_BONES,
    Mask,
    Signal,
    TimeMap,
)
from mwes.motion import Floats, Motion

Bytes = NDArray[np.int8]
Hits = NDArray[np.uint32]  # places among the fingerprints, in eighths of a row; 0 is none


@dataclass(frozen=True)
class FingerprintParameters:
    fps: float = 15.0
    blur: float = 1.5  # frames
    window: float = 8.0  # seconds that vote together,
    samples: int = 16  # with so many poses,
    neighbours: int = 6  # each for so many recordings.
    cell: int = 1024  # A pose is compared with at most so many others.
    lines: int = 3  # The recordings with most votes get a time map,
    proposals: int = 2  # and the best of those a closer look,
    agreeing: int = 5  # if so many samples
    tolerance: float = 0.12  # are within this, as the root mean square of unit vectors' coordinates.


FINGERPRINTS = FingerprintParameters()

HALF = 12  # numbers: four bones
UNKNOWN = -128
_UNIT, _EIGHTHS, _BRANCHES = 127, 8, 32
_MIRROR = (3 * MIRRORED_BONES[:8, None] + np.arange(3)).ravel()
_SIGNS = MIRROR_SIGNS[:8].ravel().astype(np.int8)
_WINDOWS_AT_ONCE = 512


def fingerprints_of(signal: Signal, bones: Mask) -> Bytes:
    """(rows, 2 * HALF): the legs, then the arms; or the trunk, where no limb is among the `bones`."""
    rate = FINGERPRINTS.fps if signal.coordinates else signal.fps
    smooth = resample(Motion(signal.bones, fps=signal.fps), rate, FINGERPRINTS.blur)
    chosen = np.arange(8) if bones[:8].any() else np.array([0, 1, 2, 3, 8, 9, 10, 11])
    halves = smooth[:, chosen].reshape(-1, 2, 4, 3)
    squares = np.einsum("fhbc,fhbc->fhb", halves, halves)[..., None]
    with np.errstate(all="ignore"):
        if signal.coordinates == 3:
            across = smooth[:, [ACROSS_HIPS, ACROSS_SHOULDERS], None]
            across /= np.sqrt(np.einsum("fhbc,fhbc->fhb", across, across))[..., None]
            halves /= np.sqrt(squares)
            x, z, cos, sin = halves[..., 0], halves[..., 2], across[..., 0], across[..., 2]
            halves[..., 0], halves[..., 2] = x * cos + z * sin, z * cos - x * sin
        elif signal.coordinates == 2:  # A bone's shortening is the only sign of depth.
            halves /= np.sqrt(np.fmax.reduce(squares, axis=2, keepdims=True))
    halves[:, ~bones[chosen].reshape(2, 4)] = np.nan
    rows = np.rint(halves.reshape(-1, 2 * HALF).clip(-1, 1) * _UNIT)
    return np.where(rows == rows, rows, UNKNOWN).astype(np.int8)


class Proposal(NamedTuple):
    first: int  # numbers of recordings
    second: int
    guess: TimeMap
    rank: int = 0  # Likely and whole copies come first, so that none is joined through a mere overlap.
    score: float = 0.0  # of the window along the guess; higher is closer


class Fingerprints:
    """Those of many recordings, end to end."""

    def __init__(self, signals: Iterable[Signal | None], bones: Mask) -> None:
        self._fps, self._versions = FINGERPRINTS.fps, 2 if bones[:8].any() else 1
        lengths, rows = [], bytearray(2 * HALF)  # Row 0 is nobody's.
        for signal in signals:
            if signal is None:
                lengths.append(0)
                continue
            if not signal.coordinates:
                self._fps, self._versions = signal.fps, 1
            lengths.append(len(own := fingerprints_of(signal, bones)))
            rows += own.tobytes()
        rows += bytes(4 * HALF)  # A load reaches past its row.
        self._rows = np.frombuffer(rows, np.int8).reshape(-1, 2 * HALF)
        self._offsets = offsets_of(lengths) + 1

    def proposals(self, askers: Offsets, others: Offsets, groups: Offsets) -> list[Proposal]:
        """For each window of the `askers`, the likeliest places among `others` that are in another group."""
        owners, samples = self._windows(askers)
        shape = (len(samples), self._versions, FINGERPRINTS.samples, 2, FINGERPRINTS.neighbours)
        queries = self._rows[samples][:, None]
        if self._versions == 2:
            swapped = queries[..., _MIRROR]
            queries = np.concatenate(
                [queries, np.where(swapped == UNKNOWN, swapped, swapped * _SIGNS)], axis=1
            )
        hits = np.zeros(shape, np.uint32)
        for half in range(2):
            asked = queries.reshape(-1, 2, HALF)[:, half]
            self._search(
                half, asked, groups[owners], others, groups, hits.reshape(len(asked), 2, -1)[:, half]
            )

        def propose(first: int) -> list[Proposal]:
            share = slice(first, first + _WINDOWS_AT_ONCE)
            return list(self._proposed(owners[share], samples[share], queries[share], hits[share]))

        return [
            each for share in in_parallel(propose, range(0, len(owners), _WINDOWS_AT_ONCE)) for each in share
        ]

    def _windows(self, recordings: Offsets) -> tuple[Offsets, Offsets]:
        """(windows,) recordings, and (windows, samples) rows spread over each window."""
        lengths = np.diff(self._offsets)[recordings]
        counts = np.ceil(lengths / (FINGERPRINTS.window * self._fps)).astype(np.int64)
        owners, widths = recordings.repeat(counts), (lengths / counts.clip(1)).repeat(counts)
        within = _counted(counts)[:, None] + (np.arange(FINGERPRINTS.samples) + 0.5) / FINGERPRINTS.samples
        return owners, self._offsets[owners, None] + (within * widths[:, None]).astype(np.int64)

    def _search(
        self, half: int, asked: Bytes, askers: Offsets, others: Offsets, groups: Offsets, hits: Hits
    ) -> None:
        """Fill (asked, neighbours) `hits`. `askers` are the windows' groups."""
        columns = self._rows[:, half * HALF : (half + 1) * HALF]
        wanted = np.zeros(len(self._offsets) + 1, np.bool_)
        wanted[others + 1] = True
        wanted = wanted.repeat(np.diff(self._offsets, prepend=0, append=len(columns)))
        rows = np.flatnonzero(wanted & (columns.max(axis=1) > UNKNOWN))

        def fill(cell: tuple[Offsets, Offsets]) -> None:
            rows, queries = cell
            owners = self._offsets.searchsorted(rows, "right") - 1
            following = np.minimum(rows + 1, self._offsets[owners + 1] - 1)
            padding = np.arange(len(rows) + -len(rows) % WIDTH).clip(max=len(rows) - 1)
            points, ends = (
                columns[each[padding]].T.astype(np.float32, order="C") for each in (rows, following)
            )
            steps = np.where((points > UNKNOWN) & (ends > UNKNOWN), ends - points, np.float32(0))
            found = np.zeros((len(queries), hits.shape[1]), np.uint32)
            own = askers[queries // (len(asked) // len(askers))]
            _nearest(points, steps, rows, groups[owners], asked[queries], own, found)
            hits[queries] = found

        cells = list(_cells(columns, rows, asked, np.flatnonzero(asked.max(axis=1) > UNKNOWN)))
        for first in progress(range(0, len(cells), 64), "Comparing", "batches"):
            in_parallel(fill, cells[first : first + 64])

    def _proposed(self, owners: Offsets, samples: Offsets, queries: Bytes, hits: Hits) -> Iterator[Proposal]:
        wanted = FINGERPRINTS
        shape = (*hits.shape[:2], wanted.lines)
        lines, apart = np.zeros((*shape, 4)), np.full((*shape, wanted.samples), np.inf)
        voted = self._offsets.searchsorted(hits // _EIGHTHS, "right") - 1
        limit = (wanted.tolerance * _UNIT) ** 2
        padded = np.pad(queries, [(0, 0)] * 3 + [(0, 2 * WIDTH - 2 * HALF)], constant_values=UNKNOWN)
        _fit_lines(
            self._rows, self._offsets, samples, padded, hits, voted, (limit, *COPIES.speeds), lines, apart
        )
        lines, apart = lines.reshape(len(owners), -1, 4), apart.reshape(len(owners), -1, wanted.samples)
        level = np.sort(apart, axis=2)[..., wanted.agreeing - 1]
        ranks = np.argsort(np.argsort(-lines[..., 3] * (level < limit), axis=1, kind="stable"), axis=1)
        for window, line in np.argwhere((level < limit) & (ranks < wanted.proposals)).tolist():
            other, offset, scale, score = lines[window, line].tolist()
            origin = int(self._offsets[owners[window]])
            rows = samples[window][apart[window, line] <= 4 * level[window, line] + 1] - origin
            offset += scale * origin - int(self._offsets[int(other)])
            start, end = (int(row) / self._fps for row in rows[[0, -1]])
            guess = TimeMap(offset / self._fps, scale, start, end, line >= wanted.lines)
            rank = 2 * int(ranks[window, line]) + (len(rows) < 0.75 * wanted.samples)
            yield Proposal(int(owners[window]), int(other), guess, rank, score)


def _counted(counts: Offsets) -> Offsets:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def _cells(points: Bytes, rows: Offsets, asked: Bytes, queries: Offsets) -> Iterator[tuple[Offsets, Offsets]]:
    """Hierarchical k-means: few `rows` of the points, with the `queries` that fall among them."""
    if not (len(rows) and len(queries)):
        return
    if len(rows) <= FINGERPRINTS.cell:
        yield rows, queries
        return
    count = min(_BRANCHES, math.ceil(2 * len(rows) / FINGERPRINTS.cell))
    drawn = points[np.random.default_rng(0).choice(rows, 32 * count)]
    values = np.where(drawn == UNKNOWN, 0, drawn).astype(np.float32)
    centres = values[:count]
    for _ in range(4):
        members = (_assigned(drawn, np.arange(len(drawn)), centres) == np.arange(count)[:, None]).astype(
            np.float32
        )
        centres = members @ values / members.sum(axis=1, keepdims=True).clip(1)
    homes, visits = _assigned(points, rows, centres), _assigned(asked, queries, centres)
    if np.bincount(homes).max() == len(rows):  # They are all but equal, so any will do.
        yield rows[:: math.ceil(len(rows) / FINGERPRINTS.cell)], queries
        return
    for centre in range(count):
        yield from _cells(points, rows[homes == centre], asked, queries[visits == centre])


def _assigned(points: Bytes, rows: Offsets, centres: Floats) -> NDArray[np.uint8]:
    """(rows,): each one's nearest centre, on the coordinates that it has."""
    terms, homes = np.vstack([-2 * centres.T, centres.T**2]), np.empty(len(rows), np.uint8)
    for first in range(0, len(rows), 1 << 13):
        own = points[rows[first : first + (1 << 13)]]
        known = own > UNKNOWN
        homes[first : first + len(own)] = (np.hstack([own * known, known], dtype=np.float32) @ terms).argmin(
            axis=1
        )
    return homes


@kernel
def _nearest(
    points: Floats, steps: Floats, rows: Offsets, groups: Offsets, queries: Bytes, askers: Offsets, hits: Hits
) -> None:
    """For each query, the nearest place of each of the nearest other groups, nearest first.

    `points` and `steps` are (HALF, rows and padding). A place lies on the way from a point to the next.
    """
    width, last = points.shape[1], hits.shape[1] - 1
    lengths = (steps * steps).sum(axis=0) + np.float32(1e-3)
    inverses, distances, shares = np.float32(1) / lengths, np.empty_like(lengths), np.empty_like(lengths)
    best, holders = np.empty(last + 1, np.float32), np.empty(last + 1, np.int64)
    for query in range(len(queries)):
        for at in range(0, width, WIDTH):
            squared = along = spread(0.0)
            for axis in range(HALF):
                if queries[query, axis] != UNKNOWN:
                    apart = spread(np.float32(queries[query, axis])) - load(points, axis * width + at)
                    squared, along = squared + apart * apart, along + apart * load(steps, axis * width + at)
            length = load(lengths, at)
            share = minimum(maximum(along * load(inverses, at), spread(0.0)), spread(1.0))
            store(shares, at, share)
            store(distances, at, squared + share * (share * length - along - along))
        for rank in range(last + 1):
            best[rank], holders[rank] = np.inf, -1
        for at in range(len(rows)):
            if distances[at] < best[last] and groups[at] != askers[query]:
                rank = 0
                while rank < last and holders[rank] != groups[at]:
                    rank += 1
                if distances[at] < best[rank]:
                    while rank and distances[at] < best[rank - 1]:
                        best[rank], holders[rank] = best[rank - 1], holders[rank - 1]
                        hits[query, rank] = hits[query, rank - 1]
                        rank -= 1
                    best[rank], holders[rank] = distances[at], groups[at]
                    hits[query, rank] = rows[at] * _EIGHTHS + int(shares[at] * _EIGHTHS + 0.5)


@kernel
def _fit_lines(
    rows: Bytes,
    offsets: Offsets,
    samples: Offsets,
    queries: Bytes,
    hits: Hits,
    voted: Offsets,
    limits: tuple[float, float, float],
    lines: NDArray[np.float64],
    apart: NDArray[np.float64],
) -> None:
    """For the recordings with most votes, the line through two hits along which the samples fit best.

    A line is its recording, offset, slope and score, and `apart` has its samples' mean squared distances.
    """
    (limit, slowest, fastest), (windows, versions, count, _, ranks) = limits, hits.shape
    votes, trial = np.zeros(len(offsets)), np.empty(count)  # The last gets the votes for nobody.
    xs, ys = np.empty(2 * count), np.empty(2 * count)
    for window in range(windows):
        for version in range(versions):
            ballot, places = voted[window, version].ravel(), hits[window, version].ravel()
            for at in range(len(ballot)):
                votes[ballot[at]] += (ballot[at] >= 0) / (1 + at % ranks)
            for number in range(lines.shape[2]):
                other, found, line = -1, 0, lines[window, version, number]
                for at in range(len(ballot)):
                    other = ballot[at] if votes[ballot[at]] > votes[other] else other
                votes[other] = 0
                for at in range(len(ballot) if other >= 0 else 0):
                    if ballot[at] == other and found < len(xs):
                        xs[found], ys[found] = samples[window, at // (2 * ranks)], places[at] / _EIGHTHS
                        found += 1
                for attempt in range(4 * found):
                    one, way = attempt % found, attempt // found
                    two = (one + way * (found + 3) // 7) % found
                    slope = (ys[two] - ys[one]) / (xs[two] - xs[one]) if way else 1.0
                    if not slowest <= slope <= fastest:
                        continue
                    offset, score = ys[one] - slope * xs[one], 1.0
                    for sample in range(count):
                        place, trial[sample] = offset + slope * samples[window, sample], np.inf
                        if offsets[other] - 0.5 <= place <= offsets[other + 1] - 0.5:
                            place = min(max(place, offsets[other]), offsets[other + 1] - 1)
                            trial[sample] = _distance(rows, place, queries[window, version, sample])
                        score *= max(1.0, limit / (trial[sample] + 0.25))
                    if score > line[3]:
                        line[0], line[1], line[2], line[3] = other, offset, slope, score
                        for sample in range(count):
                            apart[window, version, number, sample] = trial[sample]
            for at in range(len(ballot)):
                votes[ballot[at]] = 0


@kernel
def _distance(rows: Bytes, place: float, query: Bytes) -> float:
    """The mean square over what both know, between a fractional row and a query padded to 2 * WIDTH."""
    row, zero, unknown = int(place), spread(0.0), spread(UNKNOWN)
    squares = known = zero
    for at in range(0, 2 * WIDTH, WIDTH):
        own, before, after = (
            load(query, at),
            load(rows, row * 2 * HALF + at),
            load(rows, (row + 1) * 2 * HALF + at),
        )
        both = where_greater(minimum(own, minimum(before, after)), unknown, spread(1.0), zero)
        apart = before + (after - before) * spread(place - row) - own
        squares, known = squares + both * apart * apart, known + both
    return add_up(squares) / add_up(known) if add_up(known) else np.inf

"""Motifs, which `patterns` lists: try stretches as moves, and keep those whose matches cover the most."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from more_itertools import map_reduce, take

from mwes._util.sampling import hash_rank
from mwes._util.threads import in_parallel
from mwes.body.parts import ALL_PARTS, WHOLE
from mwes.encoding.track import Offsets, Track
from mwes.errors import UsageError
from mwes.find.corpus import Corpus, Move
from mwes.find.matching import matches_of, settled
from mwes.find.scoring import aligned, judged
from mwes.find.subsequence import MARGIN
from mwes.index.queries import Request, compared_parts
from mwes.index.snapshot import Snapshot, Summary
from mwes.mining.selection import SELECTION, Selection, is_still, smoothed
from mwes.motion import SEGMENT_SHIFT, Floats
from mwes.results import Match, Pattern

_SECONDS = (0.2, 60.0)


@dataclass(frozen=True)
class MotifParameters:
    sample_seconds: float = 4 * 3600.0
    seeds: int = 1000  # stretches that are tried
    occurrences: int = 500  # at most
    lively: float = 0.8  # A seed weighs at least this share of its recording's mean: standing about is none.
    slack: float = 3.0  # A match may be so many times as far as a seed's nearest usually is,
    least_cosine: tuple[float, float] = (0.6, 0.9)  # within these bounds.
    taken: float = 0.3  # A match is spent once patterns hold this share of it.


MOTIFS = MotifParameters()


class _Seed(NamedTuple):
    start: float  # seconds
    end: float
    tracks: Offsets  # of its matches; the first is its own place
    first: Offsets
    last: Offsets
    parts: Offsets  # on which each was compared
    cosines: Floats


def patterns(snapshot: Snapshot, seconds: float, request: Request) -> list[Pattern]:
    if not (isinstance(seconds, Real) and _SECONDS[0] <= seconds <= _SECONDS[1]):
        raise UsageError(f"seconds must be from {_SECONDS[0]:g} to {_SECONDS[1]:g}, not {seconds!r}")
    selection = _selected(snapshot, request)
    if not (names := [name for name in selection.originals if name not in selection.still]):
        return []
    sample = _Sample(snapshot, selection, _first_hours(names, selection.listing, MOTIFS.sample_seconds))
    seeds = in_parallel(lambda stretch: sample.seed(*stretch), sample.lively_stretches(seconds))
    if not (nearest := [seed.cosines[1:].max() for seed in seeds if len(seed.cosines) > 1]):
        return []
    if len(sample.names) < len(names) or len(selection.listing) < len(snapshot.listing(request.where)):
        notice = "Looking for patterns in a sample of %d recordings; `find` gives a move's places in all."
        logging.getLogger("mwes").info(notice, len(sample.names))
    least = float(np.clip(1 - MOTIFS.slack * (1 - np.median(nearest)), *MOTIFS.least_cosine))
    found = []
    for seed in _covering(sample.origins, seeds, least, request.k or len(seeds)):
        own = Match(sample.names[seed.tracks[0]], round(seed.start, 3), round(seed.end, 3), 1.0)
        if others := settled(snapshot, sample.matches(seed), MOTIFS.occurrences, 0.0, own):
            covered = sum((each.end - each.start) * each.score for each in (own, *others))
            found.append(Pattern(covered / sum(sample.durations), [own, *others]))
    return sorted(found, key=lambda pattern: -pattern.score)


def _selected(snapshot: Snapshot, request: Request) -> Selection:
    """Of a large collection, only enough to fill the sample with motion."""
    listing, seconds = snapshot.listing(request.where), 1.25 * MOTIFS.sample_seconds
    while True:
        drawn = {name: listing[name] for name in _first_hours(list(listing), listing, seconds)}
        selection = Selection(snapshot, drawn, request.parts)
        moving = sum(listing[name].duration for name in selection.originals if name not in selection.still)
        if len(drawn) == len(listing) or moving >= MOTIFS.sample_seconds / 2:
            return selection
        seconds *= 4


def _first_hours(names: list[str], listing: dict[str, Summary], seconds: float) -> list[str]:
    """A sample that lasts so long, in the order of the names."""
    drawn = sorted(names, key=hash_rank)
    return sorted(
        drawn[: np.searchsorted(np.cumsum([listing[name].duration for name in drawn]), seconds) + 1]
    )


class _Sample:
    """The recordings that are examined: a corpus for each set of parts on which some two are compared."""

    def __init__(self, snapshot: Snapshot, selection: Selection, names: list[str]) -> None:
        kinds = {selection.held[name] for name in names}
        compare = functools.partial(compared_parts, snapshot.vocabulary, asked=selection.parts)
        # For each kind of body, the others by the parts on which it is compared with them.
        others = {
            own: map_reduce(
                ((compare(own, selection.held[name]), name) for name in names), itemgetter(0), itemgetter(1)
            )
            for own in kinds
        }
        wanted = {parts for each in others.values() for parts in each if parts is not None}
        wanted |= {selection.parts or ALL_PARTS} if len(kinds) > 1 else set()
        documents = snapshot.store.documents(names, wanted != {WHOLE})
        self._corpora = {parts: Corpus(snapshot.decode(documents, parts)) for parts in wanted}
        self._masks = {
            own: {parts: self._corpora[parts].mask(some) for parts, some in each.items() if parts is not None}
            for own, each in others.items()
        }
        fullest = max(wanted)
        self._snapshot, self._selection, self._fullest = snapshot, selection, self._corpora[fullest]
        self._speeds = snapshot.encoder.decode(documents, None, fullest)
        self.names, self.origins = self._fullest.tracks.names, self._fullest.buffer.origins
        self.durations = [selection.listing[name].duration for name in self.names]

    def lively_stretches(self, seconds: float) -> list[tuple[int, float, float]]:
        """Each seed's track, start and end. A recording that is shorter, if half as long, is one seed."""
        stretches = [
            (track, start, min(start + seconds, duration))
            for track, duration in enumerate(self.durations)
            if 2 * duration >= seconds
            for start in np.arange(0, max(duration - seconds, 0) + 1e-6, seconds / 4).tolist()
        ]
        means = [self._fullest.track(track).weights.mean() for track in range(len(self.names))]

        @functools.cache
        def bones(track: int) -> list[Floats]:
            return [
                smoothed(each, self._selection.parts)
                for each in self._snapshot.recordings([self.names[track]])
            ]

        def is_lively(track: int, start: float, end: float) -> bool:
            own = self._weights(self._fullest.track(track), start, end)
            return bool(own.all() and own.mean() >= MOTIFS.lively * means[track])

        def moves(track: int, start: float, end: float) -> bool:
            if self._weights(self._speeds.track(track), start, end).max() >= SELECTION.noise_speed:
                return True
            # The stretch of a brief seed says too little.
            frames = slice(
                int(max(0, min(start, end - 1)) * SELECTION.fps), int(max(end, start + 1) * SELECTION.fps) + 1
            )
            return not any(is_still(each[frames]) for each in bones(track))

        drawn = (stretches[number] for number in np.random.default_rng(0).permutation(len(stretches)))
        lively = [stretch for stretch in drawn if is_lively(*stretch)]
        moving = (stretch for stretch in lively if self._snapshot.vocabulary.coordinates and moves(*stretch))
        return sorted(take(MOTIFS.seeds, moving) or lively[: MOTIFS.seeds])

    def seed(self, track: int, start: float, end: float) -> _Seed:
        """Where parts miss much of a move, they must match the better: legs that stand are no wave."""
        found = [
            [
                [track],
                [int(start / SEGMENT_SHIFT)],
                [int(end / SEGMENT_SHIFT)],
                [WHOLE],
                np.ones(1, np.float32),
            ]
        ]
        fullest = self._weights(self._fullest.track(track), start, end).sum()
        for parts, allowed in self._masks[self._selection.held[self.names[track]]].items():
            corpus, mask = self._corpora[parts], allowed.copy()
            if not (weight := self._weights(corpus.track(track), start, end).sum()):
                continue
            corpus.exclude(mask, self.names[track], start, end)
            move = Move.of(corpus.track(track), start, end)
            *places, cosines = aligned(corpus.buffer, move, mask, MOTIFS.occurrences)
            power = max(1, fullest / weight) if parts else 1
            found.append([*places, np.full(len(cosines), parts), cosines.clip(0) ** power])
        return _Seed(start, end, *map(np.concatenate, zip(*found, strict=True)))

    def matches(self, seed: _Seed) -> list[Match]:
        found: list[Match] = []
        for parts in set(seed.parts[1:].tolist()):
            corpus, own = self._corpora[parts], 1 + np.flatnonzero(seed.parts[1:] == parts)
            move = Move.of(corpus.track(int(seed.tracks[0])), seed.start, seed.end)
            places = judged(
                corpus, move, seed.tracks[own], seed.first[own], seed.last[own], seed.cosines[own]
            )
            found += matches_of(corpus, places)
        return found

    @staticmethod
    def _weights(track: Track, start: float, end: float) -> Floats:
        first, last = (
            min(max(int(time / SEGMENT_SHIFT) - MARGIN, 0), len(track.weights) - 1) for time in (start, end)
        )
        return track.weights[first : last + 1]


def _covering(origins: Offsets, seeds: Sequence[_Seed], least: float, count: int) -> list[_Seed]:
    """Greedily, the seeds whose free matches gain most over `least`, each with just those matches."""
    owners = np.repeat(np.arange(len(seeds)), [len(seed.tracks) for seed in seeds])
    matches = list(map(np.concatenate, zip(*(seed[2:] for seed in seeds), strict=True)))
    owners, *matches = (column[matches[-1] > least] for column in (owners, *matches))
    tracks, first, last, _, cosines = matches
    own = np.searchsorted(owners, np.arange(len(seeds)))
    starts, stops = origins[tracks] + first, origins[tracks] + last + 1
    taken, chosen = np.zeros(origins[-1] + 1, np.bool_), list[_Seed]()
    while len(chosen) < count:
        so_far = np.concatenate([[0], taken.cumsum()])
        free = so_far[stops] - so_far[starts] < MOTIFS.taken * (stops - starts)
        gains = (np.bincount(owners, (cosines - least) * free) - (cosines[own] - least)) * free[own]
        if gains[best := int(gains.argmax())] <= 1e-6:
            break
        kept = np.flatnonzero(free & (owners == best))
        chosen.append(_Seed._make([*seeds[best][:2], *(column[kept] for column in matches)]))
        for start, stop in zip(starts[kept], stops[kept], strict=True):
            taken[start:stop] = True
    return chosen

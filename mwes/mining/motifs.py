"""Motifs, which `patterns` lists: try stretches as moves, and keep those whose matches cover the most."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from mwes._util.sampling import hash_rank
from mwes._util.threads import in_parallel
from mwes.encoding.track import Offsets
from mwes.errors import UsageError
from mwes.find.corpus import Corpus, Move, segments_at
from mwes.find.matching import matches_of, settled
from mwes.find.scoring import aligned, judged
from mwes.index.queries import Request
from mwes.index.snapshot import Snapshot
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
    move: Move
    tracks: Offsets  # of its matches; the first is its own place
    first: Offsets
    last: Offsets
    cosines: Floats


def patterns(snapshot: Snapshot, seconds: float, request: Request) -> list[Pattern]:
    if not (isinstance(seconds, Real) and _SECONDS[0] <= seconds <= _SECONDS[1]):
        raise UsageError(f"seconds must be from {_SECONDS[0]:g} to {_SECONDS[1]:g}, not {seconds!r}")
    lasting = _sample(snapshot, request)
    if not lasting:
        return []
    corpus = Corpus(snapshot.tracks(list(lasting)))
    starts = _lively_starts(corpus, [lasting[name] for name in corpus.tracks.names], seconds)
    seeds = in_parallel(lambda start: _seed(corpus, *start), starts)
    if not (nearest := [seed.cosines[1] for seed in seeds if len(seed.cosines) > 1]):
        return []
    least = float(np.clip(1 - MOTIFS.slack * (1 - np.median(nearest)), *MOTIFS.least_cosine))
    found = []
    for seed in _covering(corpus, seeds, least, request.k or len(seeds)):
        move = seed.move
        own = Match(move.track.name, round(move.start, 3), round(move.end, 3), 1.0)
        places = judged(corpus, move, seed.tracks[1:], seed.first[1:], seed.last[1:], seed.cosines[1:])
        if others := settled(snapshot, matches_of(corpus, places), MOTIFS.occurrences, 0.0, own):
            covered = sum((each.end - each.start) * each.score for each in (own, *others))
            found.append(Pattern(covered / sum(lasting.values()), [own, *others]))
    return sorted(found, key=lambda pattern: -pattern.score)


def _sample(snapshot: Snapshot, request: Request) -> dict[str, float]:
    """The recordings that are examined, with their seconds."""
    lasting = [(entry.name, entry.duration) for entry in snapshot.store.catalogue(request.where)]
    drawn = np.argsort([hash_rank(name) for name, _ in lasting], kind="stable")
    so_far = np.cumsum([lasting[number][1] for number in drawn])
    kept = drawn[: np.searchsorted(so_far, MOTIFS.sample_seconds) + 1]
    if len(kept) < len(lasting):
        notice = "Looking for patterns in a sample of %d recordings; `find` gives a move's places in all."
        logging.getLogger("mwes").info(notice, len(kept))
    return dict(lasting[number] for number in np.sort(kept))


def _lively_starts(
    corpus: Corpus, lasting: Sequence[float], seconds: float
) -> list[tuple[int, float, float]]:
    """Each seed's track, start and end. A recording that is shorter, if half as long, is one seed."""
    stretches = [
        (track, start, min(start + seconds, duration))
        for track, duration in enumerate(lasting)
        if 2 * duration >= seconds
        for start in np.arange(0, max(duration - seconds, 0) + 1e-6, seconds / 4).tolist()
    ]

    def is_lively(track: int, start: float, end: float) -> bool:
        weights = corpus.track(track).weights
        first, last = segments_at((np.array([start, end]) / SEGMENT_SHIFT).astype(np.int64), len(weights))
        own = weights[first : last + 1]
        return bool(own.all() and own.mean() >= MOTIFS.lively * weights.mean())

    drawn = (stretches[number] for number in np.random.default_rng(0).permutation(len(stretches)))
    return sorted(itertools.islice((stretch for stretch in drawn if is_lively(*stretch)), MOTIFS.seeds))


def _seed(corpus: Corpus, track: int, start: float, end: float) -> _Seed:
    move, mask = Move.of(corpus.track(track), start, end), corpus.mask()
    corpus.exclude(mask, move.track.name, start, end)
    tracks, first, last, cosines = aligned(corpus.buffer, move, mask, MOTIFS.occurrences)
    first, last = (np.insert(at, 0, int(time / SEGMENT_SHIFT)) for at, time in ((first, start), (last, end)))
    return _Seed(move, np.insert(tracks, 0, track), first, last, np.insert(cosines, 0, 1))


def _covering(corpus: Corpus, seeds: Sequence[_Seed], least: float, count: int) -> list[_Seed]:
    """Greedily, the seeds whose free matches gain most over `least`, each with just those matches."""
    owners = np.repeat(np.arange(len(seeds)), [len(seed.tracks) for seed in seeds])
    matches = list(map(np.concatenate, zip(*(seed[1:] for seed in seeds), strict=True)))
    owners, tracks, first, last, cosines = (column[matches[-1] > least] for column in (owners, *matches))
    own = np.searchsorted(owners, np.arange(len(seeds)))
    starts, stops = corpus.buffer.origins[tracks] + first, corpus.buffer.origins[tracks] + last + 1
    taken, chosen = np.zeros(len(corpus.buffer.mask) + 1, np.bool_), list[_Seed]()
    while len(chosen) < count:
        so_far = np.concatenate([[0], taken.cumsum()])
        free = so_far[stops] - so_far[starts] < MOTIFS.taken * (stops - starts)
        gains = (np.bincount(owners, (cosines - least) * free) - (cosines[own] - least)) * free[own]
        if gains[best := int(gains.argmax())] <= 1e-6:
            break
        kept = np.flatnonzero(free & (owners == best))
        chosen.append(_Seed(seeds[best].move, tracks[kept], first[kept], last[kept], cosines[kept]))
        for start, stop in zip(starts[kept], stops[kept], strict=True):
            taken[start:stop] = True
    return chosen

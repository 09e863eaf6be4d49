"""The default method: align the move elastically everywhere, then weigh more evidence for the best places."""

import numpy as np

from mwes.analysis.finding.moves import Move, segments_at
from mwes.analysis.finding.reels import Places, Reel
from mwes.motion import Floats
from mwes.ranking.evidence import SAMPLES, share_words
from mwes.ranking.spotting import STRIDE, Tape, peaks, sweep
from mwes.words.track import UNIT, Offsets

REACH = 240  # segments before and after a place that bear on its score
POOL = 96  # places that get the second look, at least
_TOLLS = np.array([0.1, 0.0, 0.05, 0.1], np.float32)  # of the cosine, at twice, once, ... half the speed
_WORDS = 4.0  # Sharing all of the move's words shrinks the distance by e to this power,
_SURROUNDINGS = 3.0  # and the surroundings change it by up to half of this power, either way.
_USUAL = 3.5  # the evidence that leaves a distance as it is
_AROUND = np.array([[-6, 0], [-60, 0], [-REACH, 0], [0, 6], [0, 60], [0, REACH]])  # each part's bounds
_BEFORE = _AROUND[:, :1] < 0


def scan(reel: Reel, move: Move, bars: Floats, count: int) -> Places:
    return judged(reel, move, *aligned(reel.tape, move, bars, max(POOL, count))).best(count)


def judged(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets, cosines: Floats) -> Places:
    segments = segments_at(first, reel.lengths[tracks]), segments_at(last, reel.lengths[tracks])
    evidence = _WORDS * _shared_words(reel, move, tracks, *segments)
    evidence += _SURROUNDINGS * _surroundings(reel, move, tracks, *segments)
    distances = np.maximum(1 - cosines, 1e-4) * np.exp(_USUAL - evidence)  # So a copy stays near 0.
    scores = (1 + distances) ** -1.5
    slowness = (last - first + STRIDE) / (STRIDE * len(move.segments))
    return Places(
        tracks, first - move.lead * slowness, last + move.tail * slowness, scores.astype(np.float32)
    )


def aligned(tape: Tape, move: Move, bars: Floats, count: int) -> tuple[Offsets, Offsets, Offsets, Floats]:
    """The best places' tracks, first and last columns in them, and mean cosines less the tolls."""
    cosines, lengths = swept(tape, move, bars)
    ends = peaks(cosines, lengths, count)
    tracks = np.searchsorted(tape.origins, ends, "right") - 1
    last = ends - tape.origins[tracks]
    return tracks, last - lengths[ends].astype(np.int64), last, cosines[ends]


def swept(tape: Tape, move: Move, bars: Floats) -> tuple[Floats, Floats]:
    rows = move.track.vectors[move.segments] * (move.weights / np.float32(UNIT))[:, None]
    return sweep(rows, _TOLLS / np.float32(len(rows)), tape.bank, bars)


def _shared_words(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets) -> Floats:
    """The share of the move's words, in all overlays, that each place holds. Words are finer than vectors."""
    opening, closing = move.segments[[0, -1]].tolist()
    own = move.track.words[opening + np.arange(SAMPLES) * (closing - opening) // (SAMPLES - 1)]
    rows, shares = reel.tracks.offsets[tracks], np.empty(len(tracks), np.float32)
    share_words(np.ascontiguousarray(own.T, np.float32), reel.tracks.words, rows + first, rows + last, shares)
    return shares


def _surroundings(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets) -> Floats:
    """How alike what comes before and after is, near and far: a cosine less a half; 0 for a move cut out."""
    own = move.directions(np.where(_BEFORE, move.segments[0], move.segments[-1] + 1) + _AROUND)
    edges = np.where(_BEFORE, first[:, None, None], last[:, None, None] + 1)
    cosines = np.einsum("spd,pd->s", reel.directions(tracks, edges + _AROUND), own)
    return (cosines - np.vdot(own, own) / 2) / np.float32(len(own))

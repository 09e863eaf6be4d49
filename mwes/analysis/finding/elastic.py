"""The default method: align the move elastically everywhere, then weigh more evidence for the best places."""

import numpy as np

from mwes.analysis.finding.moves import Move, segments_at
from mwes.analysis.finding.reels import Places, Reel, unit
from mwes.motion import Floats
from mwes.ranking.spotting import STRIDE, Tape, peaks, sweep
from mwes.words.track import Offsets

REACH = 240  # segments before and after a place that bear on its score
POOL = 96  # places that get the second look, at least
_TOLLS = np.array([0.1, 0.0, 0.05, 0.1], np.float32)  # of the cosine, at twice, once, ... half the speed
_SAMPLES = 16  # segments of a move or place whose words are compared
_WORDS = 4.0  # Sharing all of the move's words shrinks the distance by e to this power,
_SURROUNDINGS = 3.0  # and the surroundings change it by up to half of this power, either way.
_REACHES = np.array([6, 60, REACH])
_SHARES = np.linspace(0, 1, _SAMPLES)
_BITS = (1 << np.arange(_SAMPLES)).astype(np.uint16)


def scan(reel: Reel, move: Move, bars: Floats, count: int) -> Places:
    return judged(reel, move, *aligned(reel.tape, move, bars, max(POOL, count))).best(count)


def judged(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets, cosines: Floats) -> Places:
    segments = segments_at(first, reel.lengths[tracks]), segments_at(last, reel.lengths[tracks])
    evidence = _WORDS * _shared_words(reel, move, tracks, *segments)
    evidence += _SURROUNDINGS * _surroundings(reel, move, tracks, *segments)
    # Evidence scales the distance, so that a copy stays first and chance never makes a poor match good.
    scores = 1 - np.sqrt(np.maximum(1 - cosines, 1e-4) * np.exp(-evidence))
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
    rows = unit(move.vectors) * move.weights[:, None]
    return sweep(rows, _TOLLS / np.float32(len(rows)), tape.bank, bars)


def _shared_words(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets) -> Floats:
    """The share of the move's words, in all overlays, that each place holds. Words are finer than vectors."""
    own = move.track.words[_spread(move.segments[:1], move.segments[-1:])[:, 0]]  # (samples, overlays)
    theirs = reel.tracks.words.take(reel.tracks.offsets[tracks] + _spread(first, last), axis=0)
    overlays, other = np.arange(own.shape[1]), int(own.max()) + 1
    holders = np.zeros((other + 1) * len(overlays), np.uint16)  # a bit for each sample that has the word
    np.bitwise_or.at(holders, own * np.int64(len(overlays)) + overlays, _BITS[:, None])
    held = holders.take(np.minimum(theirs, np.int64(other)) * len(overlays) + overlays)
    return np.bitwise_count(np.bitwise_or.reduce(held)).sum(axis=1, dtype=np.float32) / own.size


def _spread(first: Offsets, last: Offsets) -> Offsets:
    """(samples, stretches)"""
    return first + (_SHARES[:, None] * (last - first) + 0.5).astype(np.int64)


def _surroundings(reel: Reel, move: Move, tracks: Offsets, first: Offsets, last: Offsets) -> Floats:
    """How alike what comes before and after is, near and far: a cosine less a half; 0 for a move cut out."""
    vectors, weights = move.track.vectors, move.track.weights
    opening, closing = int(move.segments[0]), int(move.segments[-1]) + 1
    parts = [slice(max(0, opening - reach), opening) for reach in _REACHES.tolist()]
    parts += [slice(closing, closing + reach) for reach in _REACHES.tolist()]
    own = unit(np.array([weights[part] @ vectors[part] for part in parts]))
    near, far = (
        np.repeat(np.column_stack([first, last + 1]), len(_REACHES), axis=1),
        np.r_[-_REACHES, _REACHES],
    )
    theirs = reel.pooled(tracks[:, None], near + np.minimum(far, 0), near + np.maximum(far, 0))
    return (np.einsum("psd,sd->p", theirs, own) - np.vdot(own, own) / 2) / len(parts)

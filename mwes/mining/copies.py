"""Is one recording a copy of another? Fit one onto the other, and look at the residual.

A copy differs from its original by a linear time map, a heading, the bones' lengths and perhaps a mirror.
Once those are fitted, what is left is tiny (rounding) or white (noise). Another performance, however close,
leaves a smooth residual. Only motion counts as evidence: all is measured against the variance that both share.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.motion import JOINTS, SEGMENT_SHIFT, Floats, Motion, Recording

Mask = NDArray[np.bool_]
Times = NDArray[np.float64]


@dataclass(frozen=True)
class CopyParameters:
    speeds: tuple[float, float] = (0.45, 2.2)
    least_share: float = 0.3  # of the shorter recording must be shared,
    enough_seconds: float = 6.0  # or so much,
    least_frames: int = 8  # and never less than this.
    # These are root mean squares, as shares of the shared motion's.
    tiny: float = 0.06  # a smooth residual that another rig or filter may leave,
    tiny_in_a_bone: float = 0.1  # and that in the median bone: a close take differs where little moves.
    tiny_under_noise: float = 0.02
    resolution: float = 0.3  # Noise may be so strong that it could hide a smooth residual of this size.
    outlying: float = 0.15  # Frames whose residual is less than this never end the shared stretch.
    rounding: float = 0.0007  # metres
    smooth_seconds: float = 0.4  # A smooth residual is correlated for about so long.
    errors: float = 3.0  # standard errors by which a white residual may seem smooth
    still: float = 0.02  # metres. Where bones move less,
    sway: int = 2  # so many principal components are no evidence: all who stand sway alike.


COPIES = CopyParameters()

# Rigs disagree on where the pelvis and neck are, so a bone runs from the middle of two joints to that of two.
_SHOULDERS, _HIPS = ("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")
_BONES = [
    *(
        (f"{side}_{limb}", (f"{side}_{start}",) * 2, (f"{side}_{end}",) * 2)
        for limb, joints in (("leg", ("hip", "knee", "ankle")), ("arm", ("shoulder", "elbow", "wrist")))
        for side in ("left", "right")
        for start, end in (joints[:2], joints[1:])
    ),
    ("trunk", _HIPS, _SHOULDERS),
    ("trunk", _SHOULDERS, ("head",) * 2),
    *(("trunk", (right,) * 2, (left,) * 2) for left, right in (_HIPS, _SHOULDERS)),
]
BONE_PARTS = tuple(part for part, _, _ in _BONES)
ACROSS_HIPS, ACROSS_SHOULDERS = 10, 11
MIRRORED_BONES = np.array([2, 3, 0, 1, 6, 7, 4, 5, 8, 9, 10, 11])
MIRROR_SIGNS = np.array([(-1, 1, 1)] * 10 + [(1, -1, -1)] * 2, np.float32)
_ENDS = np.array([[JOINTS.index(joint) for joint in (*start, *end)] for _, start, end in _BONES]).T
_MEAN_BONE = 0.33  # metres
_WORD_SPREAD = 0.2
_ROUNDS, _NEWTON_STEPS = 12, 3


class Signal(NamedTuple):
    """What is compared of a recording."""

    bones: Floats  # (frames, 12, 3): metres on a body of usual size, NaN where unknown
    fps: float
    coordinates: int  # 3, 2, or 0 for words

    @classmethod
    def of(cls, recording: Recording) -> "Signal":
        """Imported words stand in as sums of random codes, so that equal words give equal "bones"."""
        if not isinstance(recording, Motion):
            words = recording.words
            codes = _word_codes()[words + np.arange(words.shape[1], dtype=np.uint16) * np.uint16(4099)]
            return cls(codes.sum(axis=1) / np.float32(math.sqrt(words.shape[1])), 1 / SEGMENT_SHIFT, 0)
        frames, _, coordinates = recording.positions.shape
        a, b, c, d = (recording.positions.take(joints, axis=1) for joints in _ENDS)
        bones = np.zeros((frames, len(_BONES), 3), np.float32)
        bones[..., :coordinates] = c + d - a - b
        lengths = np.sqrt(np.einsum("fbc,fbc->fb", bones, bones))
        known = lengths > 0
        bones[~known] = np.nan
        bones *= _MEAN_BONE / lengths[known].mean() if known.any() else 1
        return cls(bones, recording.fps, coordinates)

    @property
    def last(self) -> float:
        """The second of the last frame."""
        return (len(self.bones) - 1) / self.fps


@functools.cache
def _word_codes() -> Floats:
    return np.random.default_rng(0).standard_normal((2**16, len(_BONES), 3), np.float32) * _WORD_SPREAD


class TimeMap(NamedTuple):
    """Second t of one recording, from `start` to `end`, is second `offset + scale * t` of another."""

    offset: float = 0.0
    scale: float = 1.0
    start: float = 0.0
    end: float = math.inf
    mirrored: bool = False

    def at(self, time: float) -> float:
        return self.offset + self.scale * time

    def inverse(self) -> "TimeMap":
        offset, scale = -self.offset / self.scale, 1 / self.scale
        return TimeMap(offset, scale, self.at(self.start), self.at(self.end), self.mirrored)

    def then(self, other: "TimeMap") -> "TimeMap":
        """Through both maps, over the stretch that both cover; its end is before its start if none."""
        back = self.inverse()
        start, end = max(self.start, back.at(other.start)), min(self.end, back.at(other.end))
        return TimeMap(other.at(self.offset), self.scale * other.scale, start, end, self.mirrored != other.mirrored)


class Copy(NamedTuple):
    times: TimeMap
    noisy: bool

    def inverse(self) -> "Copy":
        return Copy(self.times.inverse(), self.noisy)


def compare(first: Signal, second: Signal, guess: TimeMap, bones: Mask) -> Copy | None:
    """The stretch that they share on these (12,) `bones`, if one lies near the `guess`.

    Interpolating the original gives the frames of a resampled copy, but not the reverse, so both are tried.
    """
    if guess.scale * second.fps < 0.99 * first.fps:
        found = compare(second, first, guess.inverse(), bones)
        return found and found.inverse()
    found = _compare(first, second, guess, bones)
    if found.again and (back := _compare(second, first, found.again.inverse(), bones).copy):
        return back.inverse() if not (found.copy and back.noisy) else found.copy
    return found.copy


class _Outcome(NamedTuple):
    copy: Copy | None = None
    again: TimeMap | None = None  # where the other way round may do better


LOG = []


def _compare(first: Signal, second: Signal, guess: TimeMap, bones: Mask) -> _Outcome:
    """Fit on the stretch, then let it grow, until it stays."""
    line = np.array([guess.offset * second.fps, guess.scale * second.fps / first.fps])  # in frames
    low, high = round(guess.start * first.fps), round(min(guess.end, first.last) * first.fps) + 1
    outliers = np.zeros(0, np.int64)
    for _ in range(_ROUNDS):
        reach = max(high - low, round(COPIES.enough_seconds * first.fps))
        frames = np.arange(max(0, low - reach), min(len(first.bones), high + reach))
        own = first.bones[frames]
        own = own[:, MIRRORED_BONES] * MIRROR_SIGNS if guess.mirrored else own
        own[:, ~bones] = np.nan
        fitted = (frames >= low) & (frames < high)
        fitted[outliers - frames[0]] = False
        for _ in range(_NEWTON_STEPS):
            other, slopes = _sampled(second.bones, line[0] + line[1] * frames)
            placed, shifts = _placed(own, other, fitted)
            step = _newton_step(placed, other, slopes, frames, fitted)
            line += step
            if abs(step[0] + step[1] * low) + abs(step[0] + step[1] * high) < 0.02:
                break
        scale = float(line[1]) * first.fps / second.fps
        if not COPIES.speeds[0] <= scale <= COPIES.speeds[1]:
            return _Outcome()
        places = line[0] + line[1] * frames
        other = _closest(placed, second.bones, places)
        stretch, inliers = _stretch(placed, other, slopes, fitted, (places > -0.6) & (places < len(second.bones) - 0.4))
        if inliers.sum() < COPIES.least_frames:
            return _Outcome()
        before, low, high = (low, high), int(frames[stretch.start]), int(frames[stretch.stop - 1]) + 1
        outliers = frames[stretch][~inliers[stretch]]
        lag = max(2, math.ceil(2 / line[1] - 0.1))  # Interpolation spreads noise over neighbouring frames.
        other[~inliers] = np.nan
        residual = _Residual.of(placed[stretch], other[stretch], shifts, lag, first.fps)
        if abs(before[0] - low) + abs(before[1] - high) <= 0.1 * (high - low) or not residual.is_near:
            break
    times = TimeMap(float(line[0]) / second.fps, scale, low / first.fps, (high - 1) / first.fps, guess.mirrored)
    shorter = min(first.last, second.last / scale)
    if inliers.sum() / first.fps < min(COPIES.least_share * shorter, COPIES.enough_seconds):
        return _Outcome()
    LOG.append((residual, times))
    if residual.is_tiny:
        return _Outcome(Copy(times, noisy=False))
    if residual.is_near:
        bent = sum(_sampled(second.bones, places[stretch] + n)[0] for n in (-1, 1)) - 2 * other[stretch]
        bent, apart = _zeroed(bent), _zeroed(placed - other)[stretch]
        blurred = other[stretch] + bent * (np.vdot(bent, apart) / (np.vdot(bent, bent) + np.float32(1e-12)))
        if _Residual.of(placed[stretch], blurred, shifts, lag, first.fps).is_tiny:
            return _Outcome(Copy(times, noisy=False))
    copy = Copy(times, noisy=True) if residual.is_white else None
    in_step = abs(line[1] - 1) < 0.01 and abs(places[0] - round(places[0])) < 0.1
    return _Outcome(copy, times if residual.is_near and not (copy and in_step) else None)


def _sampled(bones: Floats, places: Times) -> tuple[Floats, Floats]:
    """The bones at fractional frames, and their change a frame. Beyond the ends the pose is held."""
    before = np.floor(places).astype(np.int64)
    earlier = bones.take(before, axis=0, mode="clip")
    slopes = bones.take(before + 1, axis=0, mode="clip") - earlier
    return earlier + slopes * (places - before).astype(np.float32)[:, None, None], slopes


def _zeroed(values: Floats) -> Floats:
    return np.where(values == values, values, np.float32(0))


def _placed(own: Floats, other: Floats, fitted: Mask) -> tuple[Floats, Floats]:
    """`own` with `other`'s heading, bone lengths and mean posture in the `fitted` frames; and that last shift."""
    a, b = own[fitted], other[fitted]
    known = np.isfinite(a + b)
    a, b = np.where(known, a, np.float32(0)), np.where(known, b, np.float32(0))
    cross = a.reshape(-1, 3).T @ b.reshape(-1, 3)
    angle = math.atan2(cross[0, 2] - cross[2, 0], cross[0, 0] + cross[2, 2])
    cos, sin = math.cos(angle), math.sin(angle)
    turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)
    a = (a.reshape(-1, 3) @ turn).reshape(a.shape)
    # Noise lengthens a bone, but not its product with itself two frames earlier.
    above, below = (np.einsum("fbc,fbc->b", a[:-2], side[2:]) for side in (b, a))
    gains = np.divide(above, below, out=np.ones_like(above), where=above * below > 0)[:, None]
    shifts = (b.sum(axis=0) - gains * a.sum(axis=0)) / known.sum(axis=0, dtype=np.float32).clip(1)
    return (own.reshape(-1, 3) @ turn).reshape(own.shape) * gains + shifts, shifts


def _newton_step(own: Floats, other: Floats, slopes: Floats, frames: NDArray[np.int64], fitted: Mask) -> Times:
    """The change of the line after which the residual is orthogonal to the velocity.

    That velocity is `own`'s across each frame, which shares no noise with the residual in that frame.
    """
    velocity = _zeroed(own[2:] - own[:-2])
    pull, stiffness = (
        np.einsum("fbc,fbc->f", velocity, _zeroed(values[1:-1])) * fitted[1:-1] for values in (own - other, slopes)
    )
    middle = (frames[0] + frames[-1]) / 2
    times = frames[1:-1] - middle
    a, b, c = float(stiffness.sum()), stiffness @ times, stiffness @ (times * times)
    if not (a > 0 and (determinant := a * c - b * b) > 0):
        return np.zeros(2)
    p, q = float(pull.sum()), pull @ times
    shift, slope = (c * p - b * q) / determinant, (a * q - b * p) / determinant
    return np.array([shift - slope * middle, slope])


def _closest(own: Floats, bones: Floats, places: Times) -> Floats:
    """For each frame of `own`, the interpolated pose or, as in a copy that drops frames, one next to it."""
    before = np.floor(places).astype(np.int64)
    options = np.stack([_sampled(bones, places)[0], *(bones.take(before + n, axis=0, mode="clip") for n in (0, 1))])
    apart = _zeroed(options - own)
    return options[np.einsum("ofbc,ofbc->of", apart, apart).argmin(axis=0), np.arange(len(own))]


def _stretch(own: Floats, other: Floats, slopes: Floats, fitted: Mask, inside: Mask) -> tuple[slice, Mask]:
    """The run of frames that fit about as well as the better `fitted` ones, and which frames in it do."""
    apart = own - other
    counts = np.isfinite(apart[..., 0]).sum(axis=1)
    apart, known = _zeroed(apart), inside & (counts > 0)
    errors = np.einsum("fbc,fbc->f", apart, apart) / counts.clip(1)
    if not (fitted := fitted & known).any():
        return slice(0, 0), fitted
    moved = _centred(own[fitted])
    usual = np.sort(errors[fitted])[fitted.sum() // 4]
    slopes = _zeroed(slopes)  # Interpolation errs most where the motion is fast.
    motion = np.vdot(moved, moved) / counts[fitted].sum() + 4 * np.einsum("fbc,fbc->f", slopes, slopes) / counts.clip(1)
    inliers = known & (errors <= 5 * usual + COPIES.outlying**2 * motion)
    gained = np.concatenate([[0], np.where(inliers, 1, np.where(inside, -2 * known, -len(own))).cumsum()])
    stop = int((gained - np.minimum.accumulate(gained)).argmax())
    start = stop - int(gained[stop::-1].argmin())
    inliers[:start] = inliers[stop:] = False
    return slice(start, stop), inliers


def _centred(values: Floats) -> Floats:
    """Less each channel's mean; zero where unknown."""
    known = values == values
    values = np.where(known, values, np.float32(0))
    return (values - values.sum(axis=0) / known.sum(axis=0, dtype=np.float32).clip(1)) * known


class _Residual(NamedTuple):
    is_tiny: bool
    is_white: bool
    is_near: bool  # enough for a better fit to be worth trying
    extra: object = None

    @classmethod
    def of(cls, own: Floats, other: Floats, shifts: Floats, lag: int, fps: float) -> "_Residual":
        """Sums of squares and products are in square metres, over the frames and for each bone."""
        unknown = (own + other) * 0
        counts, frames = np.isfinite(unknown[..., 0]).sum(axis=0), len(own)
        a, b = _centred(own + unknown), _centred(other + unknown)
        apart, each_shared = a - b, np.einsum("fbc,fbc->b", a, b)
        each_total = np.einsum("fbc,fbc->b", apart, apart)
        count, shared, total = int(counts.sum()), float(each_shared.sum()), float(each_total.sum())
        if shared < COPIES.still**2 * count:
            cross = a.reshape(frames, -1).T @ b.reshape(frames, -1)
            shared -= float(np.linalg.eigvalsh(cross + cross.T)[-COPIES.sway :].sum()) / 2
        rounding = COPIES.rounding**2 * counts
        if shared <= rounding.sum() or frames <= 2 * lag:
            return cls(False, False, False)
        tiny = total <= COPIES.tiny**2 * shared + rounding.sum()
        quiet = (each_total <= COPIES.tiny_in_a_bone**2 * each_shared + rounding)[counts > 0].mean() >= 0.5
        # Noise leaves no offset either, but in the trunk, where a rig of other proportions does.
        offset = float((np.einsum("bc,bc->b", shifts, shifts) * counts - each_total / frames)[:8].sum())
        sums, scores, doubts = apart.cumsum(axis=0), [], []
        for lags in (1, int(np.clip(COPIES.smooth_seconds * fps, 1, frames // 4))):
            earlier = sums[:-lag].copy()
            earlier[lags:] -= sums[: -lag - lags]
            pairs = lags * (1 - (lag + (lags - 1) / 2) / frames)
            scores.append(float(np.vdot(apart[lag:], earlier)) / pairs + total / frames)
            doubts.append(COPIES.errors * total / math.sqrt(2 * count * pairs))
        allowed = COPIES.tiny_under_noise**2 * shared + rounding.sum()
        white = abs(scores[0]) < allowed + doubts[0] and scores[1] + offset < allowed + doubts[1]
        resolved = doubts[1] < COPIES.resolution**2 * shared
        near = scores[1] - doubts[1] < COPIES.outlying**2 * shared + rounding.sum()
        R = lambda v: np.sign(v) * math.sqrt(abs(v) / shared)
        extra = (R(total), math.sqrt(np.median((each_total / each_shared.clip(1e-12))[counts > 0])), R(scores[0]), R(doubts[0]), R(scores[1]), R(offset), R(doubts[1]), math.sqrt(shared / count))
        return cls(bool(tiny and quiet), white and resolved, near, extra)

"""Strides of walking and running, over the ground or on a treadmill, from the hips and feet alone."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mwes.body.geometry import ANKLES, HIPS, length
from mwes.body.measures import unit
from mwes.formats.capture import median, sample
from mwes.measuring.angles import SIDES, across, heels, smoothed
from mwes.motion import Floats, Motion


@dataclass(frozen=True)
class StrideSettings:
    least_swing: float = 0.12  # leg lengths, of a foot past the hips
    shortest: float = 0.4  # seconds of a stride
    longest: float = 4.0
    shortest_step: float = 0.28  # of its stride
    opposition: float = 0.2  # In each step the feet move against each other: they correlate under minus this.
    least_advance: float = 0.75  # of the hips in a stride, in swings; or else, as on a treadmill:
    least_lift: float = 0.3  # the correlation between being the higher foot and moving forward
    least_belt_swing: float = 0.3  # leg lengths, of each foot
    least_height: float = 0.6  # leg lengths, of the hips above the lower foot
    # A foot has struck when it is slower over the ground than this share of the hips. An ankle rolls on.
    heel_landed: float = 0.35
    ankle_landed: float = 0.5
    swing_smoothing: float = 0.1  # seconds
    strike_smoothing: float = 0.025


SETTINGS = StrideSettings()


class Stride(NamedTuple):
    start: float  # seconds
    end: float
    opposite: float  # when the other foot strikes
    side: str
    length: float | None  # metres


class _Legs(NamedTuple):
    """Along the way that the body goes. Arrays are (frames, 2), left first, but for `pace`, (frames,)."""

    reach: Floats  # of each foot ahead of the hips
    height: Floats  # of each foot above the hips
    forward: Floats  # each foot's velocity, per frame
    upward: Floats
    pace: Floats  # the hips' velocity, per frame
    landed: float  # as in the settings
    leg: float  # its length

    def reversed(self) -> "_Legs":
        return self._replace(reach=-self.reach, forward=-self.forward, pace=-self.pace)


def strides(motion: Motion) -> list[Stride]:
    """Those of both feet, in order of their starts."""
    poses, fps = motion.positions, motion.fps
    feet, landed = heels(motion), SETTINGS.heel_landed
    if feet is None:
        feet, landed = poses[:, ANKLES], SETTINGS.ankle_landed
    hips = poses[:, HIPS].mean(axis=1, keepdims=True)
    leg = float(median(length(sample(feet - hips)).ravel()))
    if len(poses) < 3 or not leg > 0:
        return []
    ahead = np.array([[[1, 0]]], np.float32)
    if poses.shape[2] == 3:
        left = smoothed(across(poses, HIPS)[:, None], fps, 0.5)
        ahead = unit(left[..., ::-1] * np.array([-1, 0, 1], np.float32))
    points = np.concatenate([feet, hips], axis=1)
    coarse = smoothed(points, fps, SETTINGS.swing_smoothing)
    moves = np.gradient(smoothed(points, fps, SETTINGS.strike_smoothing), axis=0)
    reach, forward = ((coarse[:, :2] - coarse[:, 2:]) * ahead).sum(axis=2), (moves * ahead).sum(axis=2)
    legs = _Legs(
        reach,
        coarse[:, :2, 1] - coarse[:, 2:, 1],
        forward[:, :2],
        moves[:, :2, 1],
        forward[:, 2],
        landed,
        leg,
    )
    # People also walk backward, and either way across an image.
    both = (_strides(way, feet, fps) for way in (legs, legs.reversed()))
    return sorted(itertools.chain(*both))


def _strides(legs: _Legs, feet: Floats, fps: float) -> list[Stride]:
    peaks = sorted((frame, foot) for foot in (0, 1) for frame in _swing_ends(legs, foot))
    strikes: dict[int, float] = {}
    found = []
    for (first, foot), (middle, other), (last, again) in zip(peaks, peaks[1:], peaks[2:], strict=False):
        lasts = (last - first) / fps
        if foot == again != other and SETTINGS.shortest <= lasts <= SETTINGS.longest:
            if not _is_gait(legs, slice(first, last + 1), middle - first):
                continue
            for peak, its_foot in ((first, foot), (middle, other), (last, foot)):
                if peak not in strikes:
                    strikes[peak] = _strike(legs, peak, its_foot, last - first)
            start, end = strikes[first], strikes[last]
            metres = _metres(legs, feet, foot, start, end) if feet.shape[2] == 3 else None
            found.append(Stride(start / fps, end / fps, strikes[middle] / fps, SIDES[foot], metres))
    return found


def _swing_ends(legs: _Legs, foot: int) -> list[int]:
    """The frames at which a foot is furthest ahead, at the end of a swing."""
    reach, least = legs.reach[:, foot], SETTINGS.least_swing * legs.leg
    known = np.flatnonzero(~np.isnan(reach))
    if len(known) < 3:
        return []
    rising = np.diff(reach[known]) > 0
    turns = known[[0, *(np.flatnonzero(rising[1:] != rising[:-1]) + 1), -1]]
    ends: list[int] = []
    # A short trial may start in the last moments of a swing.
    (own, other), pace = legs.forward[known[0], [foot, 1 - foot]], legs.pace[known[0]]
    swinging = own - other > legs.landed * (pace - other) > 0 and reach[known[0]] > least
    low, high, peak = -np.inf if swinging else np.inf, -np.inf, None
    for frame, value in zip(turns.tolist(), reach[turns].tolist(), strict=True):
        if peak is not None and value < high - least:
            ends.append(peak)
            low, peak = value, None
        elif value > (low + least if peak is None else high):
            high, peak = value, frame
        low = min(low, value)
    ends += [] if peak is None else [peak]
    # Where tracking stops, the foot may have gone further.
    return [
        end for end in ends if end + 1 < len(reach) and not np.isnan(reach[max(end - 1, 0)] + reach[end + 1])
    ]


def _is_gait(legs: _Legs, stride: slice, step: int) -> bool:
    """Alternate kicks and lunges get nowhere, and a foot in the air goes back as much as forward."""
    reach, height = legs.reach[stride], legs.height[stride]
    if not SETTINGS.shortest_step <= step / (len(reach) - 1) <= 1 - SETTINGS.shortest_step:
        return False
    swings = reach.max(axis=0) - reach.min(axis=0)
    advance = 2 * legs.pace[stride].sum() / swings.sum()
    if not advance > -SETTINGS.least_advance:  # nor if there is a gap
        return False
    if height.min(axis=1).max() > -SETTINGS.least_height * legs.leg:
        return False
    if any(correlation(*each.T) > -SETTINGS.opposition for each in (reach[: step + 1], reach[step:])):
        return False
    if advance > SETTINGS.least_advance:
        return True
    if swings.min() < SETTINGS.least_belt_swing * legs.leg:
        return False
    higher = height[:, 0] - height[:, 1]
    return correlation(higher[1:] + higher[:-1], np.diff(reach[:, 0] - reach[:, 1])) > SETTINGS.least_lift


def correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.sum() / len(first), second - second.sum() / len(second)
    return float(first @ second / np.sqrt((first @ first) * (second @ second) + 1e-30))


def _strike(legs: _Legs, peak: int, foot: int, period: int) -> float:
    """The frame, with its fraction, at which a foot lands. It is furthest ahead a little earlier."""
    before = slice(max(0, peak - period // 2), peak + 1)
    standing = np.sort(legs.forward[before, 1 - foot])
    ground = float(standing[len(standing) // 5])  # The other foot stands on it, and it may be a belt.
    # In a first step the hips are far faster at its end than on average.
    pace = max(float(legs.pace[before].sum()) / len(standing), 0.85 * float(legs.pace[peak]))
    limit = legs.landed * (pace - ground)
    first = max(0, peak - 1 - period // 40)
    near = slice(first, peak + 2 + period // 8)
    speeds = np.hypot(legs.forward[near, foot] - ground, legs.upward[near, foot]).tolist()
    for frame, (earlier, speed) in enumerate(itertools.pairwise([0, *speeds]), first):
        if speed < limit:
            return frame - ((limit - speed) / (earlier - speed) if earlier >= limit else 0)
    # Tracking is noisy, or it ends.
    return first + int(np.fmin(speeds, np.inf).argmin()) if limit > 0 else peak


def _metres(legs: _Legs, feet: Floats, foot: int, start: float, end: float) -> float | None:
    """Between the foot's two places on the ground, or on the belt."""
    frames = end - start
    planted = slice(round(start + 0.1 * frames), round(start + 0.3 * frames) + 1)
    later = min(round(end + 0.05 * frames), len(feet) - 1)  # By then the foot lies still.
    earlier = max(0, later - round(frames))
    moved = float(np.hypot(*(feet[later, foot, ::2] - feet[earlier, foot, ::2])))
    belt = -float(legs.forward[planted, foot].mean()) * frames
    metres = belt + float(legs.forward[earlier:later, foot].sum()) if belt > moved / 4 else moved
    return None if np.isnan(metres) else metres

"""The repetitions of a move, found with no example.

A repetition is a loop in the path of the poses. Many loops are tried as a template, and the one whose other
occurrences explain most of the path wins. Paths are compared by their square-root velocities, whose product
does not depend on pace, so that slow repetitions match fast ones and a pause counts for nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes._simd.compiling import inlined, kernel
from mwes.measuring.angles import smoothed
from mwes.motion import Floats

Frames = NDArray[np.int64]


@dataclass(frozen=True)
class RepetitionSettings:
    """Lengths are in body sizes, about a metre, over all joints together."""

    least_step: float = 0.03  # What moves less stands still.
    longest_step: float = 2.0  # in median steps: a tracker's jump counts for no more
    least_extent: float = 0.12  # of a loop
    opening: float = 0.4  # between a loop's ends, in its extent
    fewest_steps: int = 4  # of a loop
    most_steps: int = 240
    templates: int = 48  # loops tried
    least_cosine: float = 0.5  # between an occurrence and its template
    least_quality: float = 0.3  # of an occurrence, in that of the others
    multiple: float = 0.75  # A loop half as long as the best wins if it explains this share as much.
    quiet: float = 0.1  # A channel that varies by this share of the liveliest is muted by half.
    smoothing: float = 1 / 6  # of a repetition, each way
    most_reach: float = 30.0  # frames of that smoothing
    # A move repeats if its other occurrences are worth so many exact copies; or if their mean quality and
    # their share of the path add up to so much.
    enough_copies: float = 2.0
    enough_sum: float = 0.85


SETTINGS = RepetitionSettings()


class Path(NamedTuple):
    """A series without its pauses. Step i leads from frame `frames[i]` to `frames[i + 1]`."""

    frames: Frames  # (steps + 1,)
    points: Floats  # (steps + 1, channels)
    velocities: Floats  # (steps, channels): each step at the square root of its length
    lengths: Floats  # (steps,)


class _Occurrences(NamedTuple):
    steps: Frames  # (occurrences, 2): the first, and the one after the last
    copies: float  # how many exact ones they are worth, without the best, which is the template itself
    length: float  # of the template


def repetitions(series: Floats) -> Frames:
    """(repetitions, 2): the first and last frame of each, in (frames, channels). There is never just one."""
    path = path_of(series)
    if found := _best_loop(path):
        # Again, without the channels that differ between repetitions, such as a tracker's guesses,
        # and without what is much faster than they are.
        reach = min(
            SETTINGS.smoothing * float(np.median(np.diff(_frames_of(found, path)))), SETTINGS.most_reach
        )
        path = path_of(smoothed((series * _reliability(series, path, found))[:, None], 1.0, reach)[:, 0])
        found = _best_loop(path)
    if found:
        share = found.copies * found.length / (path.lengths.sum() - found.length)
        quality = found.copies / (len(found.steps) - 1)
        if found.copies >= SETTINGS.enough_copies or quality + share >= SETTINGS.enough_sum:
            again = _occurrences(_mean_template(path, found), path)
            return _frames_of(max(found, again, key=lambda each: len(each.steps)), path)
    return np.empty((0, 2), np.int64)


def occurrences(template: Floats, series: Floats) -> Frames:
    """(occurrences, 2): the first and last frame of each place in a series where a template is performed."""
    # At the series' own amplitude, or each half of a wider move could pass for the whole of the template.
    own, theirs = (np.fmax(np.fmax.reduce(each) - np.fmin.reduce(each), 0) for each in (template, series))
    scale = np.clip(own @ theirs / (own @ own + 1e-9), 0.5, 3)
    velocities, path = path_of(template * scale).velocities, path_of(series)
    if not SETTINGS.fewest_steps <= len(velocities) <= SETTINGS.most_steps:
        return np.empty((0, 2), np.int64)
    return _frames_of(_occurrences(velocities, path), path)


def path_of(series: Floats) -> Path:
    """Of (frames, channels). A channel does not move while it is NaN."""
    frames, steps = _moves(np.ascontiguousarray(series, np.float32), SETTINGS.least_step)
    lengths = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    points = np.concatenate([np.zeros((1, series.shape[1]), np.float32), steps.cumsum(axis=0)])
    capped = np.minimum(lengths, SETTINGS.longest_step * np.median(lengths)) if len(steps) else lengths
    return Path(frames, points, steps * (np.sqrt(capped) / lengths)[:, None], capped)


def _best_loop(path: Path) -> _Occurrences | None:
    sizes = SETTINGS.fewest_steps, SETTINGS.most_steps
    loops = _loops(path.points, *sizes, SETTINGS.least_extent, SETTINGS.opening)
    spread = np.linspace(0, len(loops) - 1, min(len(loops), SETTINGS.templates)).astype(int)
    tried, sums = [], path.points.cumsum(axis=0, dtype=np.float64)
    for start, stop in loops[spread].tolist():
        found = _occurrences(path.velocities[start:stop], path)
        if len(found.steps) > 1:  # Of two loops that explain as much, the wider is the move and not jitter.
            away = path.points[start:stop] - (sums[stop - 1] - sums[start] + path.points[start]) / (
                stop - start
            )
            width = (float(np.vdot(away, away)) / len(away)) ** 0.25
            tried.append((found.copies * found.length * width, found))
    if not tried:
        return None
    tried.sort(key=lambda each: -each[0])
    most, best = tried[0]
    for worth, found in tried:
        if worth >= SETTINGS.multiple * most and len(found.steps) >= 1.7 * len(best.steps):
            best = found
    return best


def _occurrences(template: Floats, path: Path) -> _Occurrences:
    """Of a template's (steps, channels) velocities."""
    length, cost = float(np.vdot(template, template)), np.float32(SETTINGS.least_cosine / 2)
    steps, gains = _align(path.velocities @ template.T, cost * path.lengths, cost * np.float32(length))
    # A quality is 1 for an exact copy at any pace, and 0 at the least cosine.
    qualities = [min(gain / (length * (1 - SETTINGS.least_cosine)), 1) for gain in gains.tolist()]
    others = sorted(qualities)[:-1]
    least = SETTINGS.least_quality * sum(each * each for each in others) / (sum(others) or 1)
    kept = [index for index, quality in enumerate(qualities) if quality >= least]
    return _Occurrences(steps[kept], sum(each for each in others if each >= least), length)


def _mean_template(path: Path, found: _Occurrences) -> Floats:
    """The velocities of the occurrences' mean. An odd repetition is nearer to it than to any one of them."""
    count = int(np.median(np.diff(found.steps)))
    frames = _frames_along(path, found, np.linspace(0, 1, count + 1))
    points = path.points[np.interp(frames, path.frames, np.arange(len(path.frames))).round().astype(int)]
    steps = np.diff(points.mean(axis=0), axis=0)
    velocities = steps / (np.square(steps).sum(axis=1, keepdims=True) + 1e-12) ** 0.25
    return velocities * np.float32(np.sqrt(found.length / (np.vdot(velocities, velocities) + 1e-9)))


def _reliability(series: Floats, path: Path, found: _Occurrences) -> Floats:
    """(channels,): the share of each one's movement that the occurrences have in common; 1 if still."""
    frames = _frames_along(path, found, np.linspace(0, 1, 13))
    moves = np.nan_to_num(np.diff(series[frames.round().astype(int)], axis=1))
    total = np.square(moves).sum(axis=(0, 1))
    shared = ((np.square(moves.sum(axis=0)).sum(axis=0) - total) / (len(moves) - 1)).clip(min=0)
    quiet = SETTINGS.quiet * shared.max() + 1e-9
    shares = (shared + quiet) / (total + quiet)
    return (shares / shares[shared.argmax()]).clip(max=1).astype(np.float32)


def _frames_along(path: Path, found: _Occurrences, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """(occurrences, shares): when each has gone these shares of its length."""
    along = np.concatenate([[0], path.lengths.cumsum()])
    first, last = along[found.steps].T[..., None]
    return np.interp(first + shares * (last - first), along, path.frames)


def _frames_of(found: _Occurrences, path: Path) -> Frames:
    """The first and last steps may hold a pause, which is left out."""
    begun, ending = _frames_along(path, found, np.array([0.05, 0.95])).T
    margin, (first, last) = 1 + (ending - begun) / 6, path.frames[found.steps].T
    spans = np.stack([np.maximum(first, begun - margin), np.minimum(last, ending + margin)], axis=1)
    return spans.round().astype(np.int64)


@kernel
def _moves(series: Floats, least: float) -> tuple[Frames, Floats]:
    """The frames at which the series has moved by `least` since the last such frame, and those moves."""
    frames, steps = np.zeros(len(series) + 1, np.int64), np.zeros(series.shape, np.float32)
    count = 0
    for frame in range(1, len(series)):
        square = 0.0
        for channel in range(series.shape[1]):
            change = series[frame, channel] - series[frame - 1, channel]
            if change == change:
                steps[count, channel] += change
            square += steps[count, channel] ** 2
        if square >= least * least:
            count += 1
            frames[count] = frame
    return frames[: count + 1], steps[:count]


@kernel
def _loops(points: Floats, shortest: int, longest: int, extent: float, opening: float) -> Frames:
    """(loops, 2): from each point where the path turns back or slows, to its nearest returns."""
    loops = np.empty((2 * len(points), 2), np.int64)
    headway = np.full(len(points), np.inf)
    for point in range(2, len(points) - 2):
        headway[point] = _square_distance(points, point - 2, point + 2)
    count = 0
    for start in range(len(points) - shortest):
        if start and headway[start] > min(headway[start - 1], headway[start + 1]):
            continue
        farthest, nearest, end, returns = 0.0, np.inf, 0, 0
        last = min(len(points) - 1, start + longest)
        for point in range(start + 1, last + 1):
            square = _square_distance(points, start, point)
            farthest = max(farthest, square)
            near = square < opening**2 * farthest
            if near and square < nearest and farthest >= extent**2 and point - start >= shortest:
                nearest, end = square, point
            if end and (not near or point == last):
                loops[count, 0], loops[count, 1] = start, end
                count, returns, nearest, end = count + 1, returns + 1, np.inf, 0
                if returns == 2:
                    break
    return loops[:count]


@inlined
def _square_distance(points: Floats, first: int, second: int) -> float:
    square = np.float32(0)
    for channel in range(points.shape[1]):
        square += (points[first, channel] - points[second, channel]) ** 2
    return float(square)


@kernel
def _align(products: Floats, costs: Floats, template_cost: np.float32) -> tuple[Frames, Floats]:
    """The occurrences that gain most in all, from the (steps, template steps) products of velocities.

    An occurrence runs through the whole template. It pays the costs of all steps on both sides, and gains
    the products of those that it pairs: one with one, or one with two, which then count by the root of half.
    """
    steps, width = products.shape
    half = np.float32(np.sqrt(0.5))
    # The last three rows: the best total with so many steps of the template done, and where that began.
    totals, starts = np.full((3, width + 2), -np.inf, np.float32), np.zeros((3, width + 2), np.int64)
    best, began = np.zeros(steps + 1, np.float32), np.full(steps + 1, -1, np.int64)
    totals[0, 1:] = 0
    for step in range(steps):
        now, last, before = (step + 1) % 3, step % 3, (step + 2) % 3
        cost, earlier = costs[step], max(step - 1, 0)
        running, origin = np.float32(-np.inf), 0
        for done in range(width):
            product = products[step, done]
            value, start = totals[last, done + 2], starts[last, done + 2]
            other = totals[last, done + 1] + product
            if other >= value:
                value, start = other, starts[last, done + 1]
            other = totals[last, done] + half * (product + products[step, max(done - 1, 0)])
            if other > value:
                value, start = other, starts[last, done]
            other = totals[before, done + 1] + half * (product + products[earlier, done]) - costs[earlier]
            if other > value:
                value, start = other, starts[before, done + 1]
            if value - cost > running:
                running, origin = value - cost, start
            totals[now, done + 2], starts[now, done + 2] = running, origin
        best[step + 1] = best[step]
        if running - template_cost > best[step]:
            best[step + 1], began[step + 1] = running - template_cost, origin
        for done in range(1, width + 2):  # An occurrence may begin here.
            if done == 1 or best[step + 1] >= totals[now, done]:
                totals[now, done], starts[now, done] = best[step + 1], step + 1
    found, gains = np.empty((steps, 2), np.int64), np.empty(steps, np.float32)
    count, stop = steps, steps
    while stop > 0:
        if began[stop] < 0:
            stop -= 1
        else:
            count -= 1
            found[count, 0], found[count, 1], gains[count] = began[stop], stop, best[stop] - best[began[stop]]
            stop = began[stop]
    return found[count:], gains[count:]

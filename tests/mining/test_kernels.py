"""The kernels that find copies, against slow twins."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mwes.mining import copies, fingerprints
from mwes.mining.fingerprints import HALF, UNKNOWN

seeds = st.integers(0, 10_000)


def bones(random, frames, gaps=0.05):
    values = (random.normal(0, 0.3, (12, 3)) + random.normal(0, 0.02, (frames, 12, 3)).cumsum(axis=0)).astype(
        np.float32
    )
    values[random.random((frames, 12)) < gaps] = np.nan
    return values


def slow_sampled(values, places):
    before = np.floor(places).astype(int)
    earlier, later = (values.take(before + step, axis=0, mode="clip") for step in (0, 1))
    return earlier + (later - earlier) * (places - before)[:, None, None], later - earlier


def slow_placed(own, other, fitted):
    a, b = (np.where(np.isnan(own + other) | ~fitted[:, None, None], np.nan, side) for side in (own, other))
    turn = np.nansum((b[..., 0] + 1j * b[..., 2]) * (a[..., 0] - 1j * a[..., 2]))
    level = (own[..., 0] + 1j * own[..., 2]) * turn / abs(turn)
    own = np.stack([level.real, own[..., 1], level.imag], axis=2)
    a = own + 0 * a
    gains = (np.nansum(own[:-2] * b[2:], axis=(0, 2)) / np.nansum(own[:-2] * a[2:], axis=(0, 2)))[:, None]
    return own * gains + np.nanmean(b - gains * a, axis=0)


def slow_fit(own, values, fitted, line):
    frames = np.arange(len(own))
    design = np.stack([frames**0, frames])[:, 1:-1] * fitted[1:-1]
    for _ in range(5):
        other, slopes = slow_sampled(values, line[0] + line[1] * frames)
        placed = slow_placed(own, other, fitted)
        velocity, apart = placed[2:] - placed[:-2], (placed - other)[1:-1]
        pull, stiffness = (
            np.nansum(velocity * each, axis=(1, 2)) for each in (apart, slopes[1:-1] + 0 * apart)
        )
        step = np.linalg.solve(design * stiffness @ design.T, design @ pull)
        line = line + step
        if abs(step[0]) + abs(step[0] + step[1] * len(own)) < 0.02:
            break
    places = line[0] + line[1] * frames
    options = [
        slow_sampled(values, places)[0],
        *(values.take(places.astype(int) + n, axis=0) for n in (0, 1)),
    ]
    return line, placed, np.nanmean(np.square(placed - options).sum(axis=3), axis=2).min(axis=0)


@given(seeds)
def test_the_fit(seed):
    random = np.random.default_rng(seed)
    values, truth = bones(random, 80), np.array([random.uniform(3, 9), random.uniform(0.6, 1.5)])
    own = slow_sampled(values, truth[0] + truth[1] * np.arange(40))[0][..., [2, 1, 0]] * [-1.2, 1.2, 1.2]
    own = np.ascontiguousarray(own + random.normal(0, 0.003, own.shape), np.float32)
    line, fitted = truth + np.array([0.3, 0.004]), random.random(40) < 0.8
    expected = slow_fit(own, values, fitted, line)
    placed, _, _, errors, _ = copies.fit(own, values, fitted, line, True)
    for found, wanted in zip((line, placed, errors), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(line, truth, atol=0.1)


@given(seeds)
def test_centring(seed):
    random = np.random.default_rng(seed)
    own, other = bones(random, 30), bones(random, 30)
    a, b = (side + 0 * (own + other) for side in (own, other))
    counts = np.isfinite(a[..., 0]).sum(axis=0)
    a, b = (np.nan_to_num(side - np.nanmean(side, axis=0)) for side in (a, b))
    expected = a, b, counts, (a * b).sum(axis=(0, 2)), np.square(a - b).sum(axis=(0, 2))
    for found, wanted in zip(copies.centred(own, other), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@given(seeds)
def test_the_nearest_place_of_each_other_group(seed):
    random = np.random.default_rng(seed)
    points, steps = (random.normal(0, scale, (HALF, 48)).astype(np.float32) for scale in (40, 15))
    rows, groups, askers = 1 + 2 * np.arange(40), random.integers(0, 7, 40), random.integers(0, 7, 5)
    queries, hits = random.integers(-60, 60, (5, HALF), np.int8), np.zeros((5, 3), np.uint32)
    queries[0, :3] = UNKNOWN
    fingerprints._nearest(points, steps, rows, groups, queries, askers, hits)
    for query, asker, found in zip(queries, askers, hits, strict=True):
        apart = (query[:, None] - points) * (query != UNKNOWN)[:, None]
        along, lengths = (apart * steps).sum(axis=0), (steps * steps).sum(axis=0)
        shares = (along / lengths).clip(0, 1)
        distances, best = (apart * apart).sum(axis=0) - 2 * shares * along + shares**2 * lengths, {}
        for at in np.argsort(distances[:40]):
            best.setdefault(groups[at], rows[at] + shares[at])
        best.pop(asker, None)
        np.testing.assert_allclose(found / 8, list(best.values())[:3], atol=0.07)


@given(seeds)
def test_the_line_through_two_hits_that_fits_best(seed):
    """Recording 1 gets the first votes. Some of its hits are wrong, and all of recording 0's."""
    random = np.random.default_rng(seed)
    rows = random.integers(-3, 4, (103, 2 * HALF)).cumsum(axis=0).astype(np.int8)
    offsets, samples = np.array([1, 41, 101]), 200 + 2 * np.arange(16)
    places = np.round(8 * (45 + random.uniform(0.6, 1.6) * 2 * np.arange(16))) / 8
    queries = np.full((16, 32), UNKNOWN, np.int8)
    queries[:, 3:24] = np.rint(slow_sampled(rows[:, None].astype(float), places)[0][:, 0, 3:])
    hits = random.integers(8, 8 * 40, (16, 2, 2)).astype(np.uint32)
    hits[:, :, 0] = 8 * places[:, None]
    hits[::5, 0, 0] = random.integers(8 * 41, 8 * 100, 4)
    lines, apart = np.zeros((1, 1, 2, 4)), np.full((1, 1, 2, 16), np.inf)
    voted = offsets.searchsorted(hits // 8, "right") - 1
    arrays = (each[None, None] for each in (queries, hits, voted))
    fingerprints._fit_lines(rows, offsets, samples[None], *arrays, (200.0, 0.45, 2.2), lines, apart)

    def distances(offset, slope):
        along = slow_sampled(rows[:, None].astype(float), offset + slope * samples)[0][:, 0]
        return np.square(along - queries[:, :24])[:, 3:].mean(axis=1)

    other, offset, slope, score = lines[0, 0, 0]
    assert (other, lines[0, 0, 1, 0]) == (1, 0)
    np.testing.assert_allclose(apart[0, 0, 0], distances(offset, slope), atol=1e-3)
    np.testing.assert_allclose(score, np.prod(np.maximum(1, 200 / (apart[0, 0, 0] + 0.25))), rtol=1e-6)
    through = (
        np.polyfit(samples[[a, b]], places[[a, b]], 1)[::-1]
        for a, b in itertools.combinations(range(0, 16, 3), 2)
    )
    assert apart[0, 0, 0].mean() < min(distances(*line).mean() for line in through) + 0.05

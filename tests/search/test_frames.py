"""The kernels that compare stored poses, beside their slow twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from mwes.encoding.track import UNIT
from mwes.search import frames

BONES = 4


def bones(random, count, known=1.0):
    """(count, BONES, 3) that move smoothly, with some unknown."""
    drawn = random.normal(size=(BONES, 3)) + random.normal(0, 0.2, (count, BONES, 3)).cumsum(axis=0)
    drawn *= UNIT / np.linalg.norm(drawn, axis=2, keepdims=True)
    return (drawn * (random.random((count, BONES, 1)) < known)).astype(np.float32)


def kept(directions):
    return (
        np.pad(np.rint(directions), ((16, 16), (0, 0), (0, 0))).transpose(1, 2, 0).astype(np.int8, order="C")
    )


def turned(directions, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return (directions @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])).astype(np.float32)


def slow_distance(probe, stored, is_flat):
    both = probe.any(axis=2) & stored.any(axis=2)
    if (shown := both.sum() / probe.any(axis=2).sum()) <= 0.2:
        return 4.0

    def mean(angle):
        return np.square(turned(probe, angle) - stored)[both].sum(axis=1).mean() / UNIT**2

    start = min(np.linspace(-np.pi, np.pi, 24), key=mean)
    return (mean(0) if is_flat else minimize_scalar(mean, bounds=(start - 0.3, start + 0.3)).fun) / shown


@given(st.integers(0, 99), st.integers(1, 6), st.booleans())
def test_distances_are_those_after_the_best_turn_and_lower_only_between_frames(seed, count, is_flat):
    random = np.random.default_rng(seed)
    probe, stored, ours = bones(random, count), kept(bones(random, 8, known=0.9)), np.empty(16, np.float32)
    frames._distances(probe, 1, is_flat, stored, 9, ours)
    windows = (stored[..., at : at + count].transpose(2, 0, 1) for at in range(9, 25))
    theirs = np.array([slow_distance(probe, window, is_flat) for window in windows])
    expected = theirs.copy()
    for at in range(1, 15):
        if theirs[at] < theirs[[at - 1, at + 1]].min() and theirs[[at - 1, at + 1]].max() < 4:
            parabola = np.polynomial.Polynomial.fit([-1, 0, 1], theirs[at - 1 : at + 2], 2)
            expected[at] = max(theirs[at] / 10, parabola(parabola.deriv().roots()[0]))
    np.testing.assert_allclose(ours, expected, rtol=3e-3, atol=1e-3)


@given(st.integers(0, 99), st.integers(0, 300), st.integers(1, 600), st.floats(-3, 3))
def test_the_closest_offset_of_an_excerpt_is_its_own(seed, start, count, angle):
    whole = bones(np.random.default_rng(seed), 900)
    distance, offset = frames._closest(
        turned(whole[start : start + count], angle), False, kept(whole), 0, 400, 0.01
    )
    assert distance < 2e-5 and offset == start + 16


@given(st.integers(0, 99), st.integers(1, 20))
def test_variance_is_over_time_and_of_known_bones(seed, count):
    drawn = bones(np.random.default_rng(seed), count, known=0.8)
    known = [bone[bone.any(axis=1)] / UNIT for bone in drawn.swapaxes(0, 1) if bone.any()]
    expected = sum(len(bone) * bone.var(axis=0).sum() for bone in known) / max(1, sum(map(len, known)))
    assert frames._variance(drawn) == pytest.approx(expected, abs=1e-5)

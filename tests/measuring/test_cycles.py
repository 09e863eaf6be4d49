import csv
import functools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mwes
from mwes import demo
from mwes.errors import MismatchError, UsageError
from mwes.measuring import cycles, repetitions
from mwes.measuring.angles import joint_angles
from tests.measuring.movers import (
    PERIOD,
    STRIDE,
    exercise,
    filmed,
    legs_alone,
    moved,
    on_treadmill,
    posed,
    walker,
    without,
)

seeds = st.integers(0, 10_000)
FORMS = {
    "as it is": lambda motion: motion,
    "turned": lambda motion: moved(motion, 130),
    "on a treadmill": on_treadmill,
    "legs alone": legs_alone,
    "filmed going right": filmed,
    "filmed going left": lambda motion: filmed(motion, -70),
    "filmed on a treadmill": lambda motion: filmed(on_treadmill(motion), -90),
}


@pytest.mark.parametrize("fps", [12, 60, 250])
@pytest.mark.parametrize("form", FORMS)
def test_a_stride_runs_between_heel_strikes_of_one_foot(form, fps):
    found = mwes.cycles(FORMS[form](walker(fps=fps)))
    assert [cycle.side for cycle in found] == ["left", "right"] * 4
    assert [cycle.start for cycle in found] == pytest.approx(0.3 + PERIOD / 2 * np.arange(8), abs=0.05)
    assert [cycle.duration for cycle in found] == pytest.approx([PERIOD] * 8, abs=0.04)
    length = None if "filmed" in form else pytest.approx(STRIDE, rel=0.05)
    assert all(cycle.length == length and cycle.likeness > 0.95 for cycle in found)


def test_walking_backward_has_strides_too():
    forward = walker()
    found = mwes.cycles(replace(forward, positions=forward.positions[::-1]))
    assert len(found) >= 7 and all(cycle.length == pytest.approx(STRIDE, rel=0.05) for cycle in found)


def test_no_stride_spans_a_gap():
    found = mwes.cycles(without(walker(10), frames=slice(250, 340)))
    assert len(found) >= 8 and all(cycle.end < 4.2 or cycle.start > 5.6 for cycle in found)


@given(seeds, st.integers(2, 9), st.sampled_from([12.0, 30.0]), st.sampled_from(list(FORMS)))
def test_each_repetition_is_found_despite_pace_pauses_and_other_motion(seed, count, fps, form):
    motion, middles = exercise([100] * count, seed, fps, between=1 if count > 2 else None)
    found = mwes.cycles(FORMS[form](motion))
    assert [(cycle.start + cycle.end) / 2 for cycle in found] == pytest.approx(middles, abs=0.35)
    assert all(cycle.side is None and cycle.label == "repetition" for cycle in found)


@given(seeds, st.integers(0, 5))
def test_a_shallow_repetition_counts_and_stands_out(seed, odd):
    found = mwes.cycles(exercise([50 if index == odd else 100 for index in range(6)], seed)[0])
    likeness = [cycle.likeness for cycle in found]
    assert len(found) == 6 and likeness.pop(odd) < 0.8 < 0.9 < min(likeness)


@given(seeds, st.floats(0, 360), st.floats(0.5, 2))
def test_place_heading_and_size_do_not_matter(seed, degrees, scale):
    motion, _ = exercise([90] * 4, seed)
    spans = [
        np.array([cycle[:2] for cycle in mwes.cycles(each)])
        for each in (motion, moved(motion, degrees, scale))
    ]
    assert spans[1] == pytest.approx(spans[0], abs=0.3)


def test_what_does_not_repeat_gives_none():
    still = posed(300)
    jittery = replace(
        still, positions=still.positions + np.random.default_rng(0).normal(0, 0.01, still.positions.shape)
    )
    once = [exercise([100], between=0)[0], demo.perform(["bow"]), demo.perform(["bow", "stretch"])]
    assert [mwes.cycles(each) for each in (still, jittery, posed(1), posed(2), *once)] == [[]] * 7


def test_alternate_kicks_are_no_strides_and_each_counts():
    wave = np.pad(np.sin(np.arange(320) * 2 * np.pi / 80) ** 3, 20)
    found = mwes.cycles(
        posed(360, left_hip_flexion=60 * wave.clip(min=0), right_hip_flexion=-60 * wave.clip(max=0))
    )
    assert len(found) == 8 and all(cycle.side is None and cycle.likeness > 0.9 for cycle in found)
    assert len(mwes.cycles(posed(360, left_shoulder_flexion=60 * wave))) in (3, 4)  # To and fro is one.


def test_the_kind_that_moves_more_wins_unless_one_is_asked_for():
    walk, (squats, _) = walker(4, fps=30), exercise([100] * 5)
    both = replace(
        walk, positions=np.concatenate([walk.positions, squats.positions + walk.positions[-1, 0] * [1, 0, 1]])
    )
    assert [cycle.label for cycle in mwes.cycles(both)] == ["repetition"] * 5
    assert {cycle.side for cycle in mwes.cycles(both, kind="strides")} == {"left", "right"}
    steps = mwes.cycles(walker(), kind="repetitions")
    assert np.median([step.duration for step in steps]) == pytest.approx(PERIOD / 2, abs=0.1)


@given(seeds, st.floats(0, 0.9), st.sampled_from([1, 2, 3, 40, 200]), st.booleans())
def test_any_holes_give_ordered_cycles_within_the_recording(seed, lost, frames, flat):
    motion, random = walker(frames / 30, fps=30), np.random.default_rng(seed)
    motion.positions[1:][random.random((frames - 1, 15)) < lost**3] = np.nan
    motion.positions[:, 1:][:, random.random(14) < lost / 3] = np.nan
    motion = filmed(motion) if flat else motion
    for cycle in mwes.cycles(motion):
        assert 0 <= cycle.start < cycle.end <= motion.duration and 0 <= cycle.likeness <= 1
    if np.isfinite(joint_angles(motion)).any():
        assert mwes.compare(motion, motion).differences == []


def test_bad_input_is_named():
    with pytest.raises(UsageError, match="strides or repetitions"):
        mwes.cycles(walker(), kind="steps")
    with pytest.raises(MismatchError, match="no poses"):
        mwes.cycles(mwes.WordDocument(np.zeros((9, 5), np.uint16)))


def test_real_heel_strikes_are_near_the_files_own_events(data):
    found = mwes.cycles(data / "formats/c3d/qualisys_ior_fullbody.c3d")
    assert [cycle.side for cycle in found] == ["left", "right"]
    assert np.array([cycle[:2] for cycle in found]) == pytest.approx(
        np.array([[0.07, 1.015], [0.53, 1.51]]), abs=0.02
    )


def test_real_exercises_are_counted(data):
    with (data / "ui-prmd/repetitions.csv").open(newline="") as file:
        counts = Counter(row["name"] for row in csv.DictReader(file) if row["performer"] == "s02")
    errors = [
        abs(len(mwes.cycles(data / f"ui-prmd/recordings/{name}.npz")) - counts[name]) for name in counts
    ]
    assert len(errors) > 15 and np.mean(errors) < 0.3


# The kernels, against slow and obvious twins.


def series_of(seed, frames, channels=3):
    return np.random.default_rng(seed).normal(size=(frames, channels)).astype(np.float32)


@given(seeds, st.integers(1, 30))
def test_moves_twin(seed, frames):
    series = series_of(seed, frames)
    series[series > 1.5] = np.nan
    places = np.concatenate([np.zeros((1, 3)), np.nancumsum(np.diff(series, axis=0), axis=0)])
    kept = [0]
    for frame in range(frames):
        if np.linalg.norm(places[frame] - places[kept[-1]]) >= 2:
            kept.append(frame)
    found, steps = repetitions._moves(series, 2.0)
    assert found.tolist() == kept and steps == pytest.approx(np.diff(places[kept], axis=0), abs=1e-4)


@given(seeds, st.integers(1, 40))
def test_loops_twin(seed, count):
    points, expected = series_of(seed, count, 2), []
    headway = [
        np.linalg.norm(points[i + 2] - points[i - 2]) if 2 <= i < count - 2 else np.inf for i in range(count)
    ]
    for start in range(count - 3):
        if start == 0 or headway[start] == min(headway[start - 1 : start + 2]):
            away = np.linalg.norm(points[start : start + 13] - points[start], axis=1)
            farthest = np.maximum.accumulate(away)
            near = away < 0.5 * farthest
            visits = {}
            for i in np.flatnonzero(near & (farthest >= 1.5) & (np.arange(len(away)) >= 3)):
                visits.setdefault((~near[:i]).sum(), []).append(i)
            expected += [[start, start + min(visit, key=away.__getitem__)] for visit in visits.values()][:2]
    assert repetitions._loops(points, 3, 12, 1.5, 0.5).tolist() == expected


@given(seeds, st.integers(1, 14), st.integers(1, 5))
def test_align_twin(seed, steps, width):
    products, costs = series_of(seed, steps, width), abs(series_of(seed + 1, steps, 1)[:, 0]) / 3

    @functools.cache
    def paired(first, stop, done):
        """The most that steps first..stop gain with the template's first `done`."""
        if stop <= first or done <= 0:
            return 0 if stop >= first and done >= 0 else -np.inf
        here = products[stop - 1, done - 1]
        return max(
            paired(first, stop - 1, done),
            paired(first, stop, done - 1),
            paired(first, stop - 1, done - 1) + here,
            paired(first, stop - 1, done - 2) + (here + products[stop - 1, max(done - 2, 0)]) / 2**0.5,
            paired(first, stop - 2, done - 1) + (here + products[max(stop - 2, 0), done - 1]) / 2**0.5,
        )

    def gain(first, stop):
        return paired(first, stop, width) - costs[first:stop].sum() - 0.7

    best = [0]
    for stop in range(1, steps + 1):
        best.append(max(best[-1], *(best[first] + gain(first, stop) for first in range(stop))))
    found, gains = repetitions._align(products, costs, np.float32(0.7))
    assert gains.sum() == pytest.approx(best[-1], abs=1e-4) and (np.diff(found.ravel()) >= 0).all()
    assert gains == pytest.approx([gain(*span) for span in found.tolist()], abs=1e-4)


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_warp_twin(seed, rows, columns):
    first, second = series_of(seed, rows), series_of(seed + 1, columns)
    distances = abs(first[:, None] - second).sum(axis=2)
    totals = np.full((rows + 1, columns + 1), np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(rows, columns):
        totals[i + 1, j + 1] = distances[i, j] + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    pairs = cycles._warp(first, second, np.zeros(rows, np.int64), np.full(rows, columns))
    assert distances[*pairs.T].sum() == pytest.approx(totals[-1, -1], rel=1e-5)
    assert {*map(tuple, np.diff(pairs, axis=0))} <= {(0, 1), (1, 0), (1, 1)}


def test_long_series_are_warped_onto_their_own_frames():
    course = series_of(0, 3001).cumsum(axis=0)
    frames = np.round(3000 * np.linspace(0, 1, 2100) ** 1.2).astype(int)
    own, theirs = cycles.warp(course[frames], course).T
    assert np.median(abs(frames[own] - theirs)) <= 2


@given(seeds, st.integers(2, 9))
def test_values_at_twin(seed, frames):
    from scipy.interpolate import CubicHermiteSpline

    series, times = series_of(seed, frames), np.random.default_rng(seed).uniform(-0.1, 1, (2, 7))
    padded = np.pad(series, ((1, 1), (0, 0)), mode="edge")
    curve = CubicHermiteSpline(np.arange(frames), series, (padded[2:] - padded[:-2]) / 2)
    assert cycles.values_at(series, 10.0, times) == pytest.approx(
        curve((10 * times).clip(0, frames - 1)), abs=1e-5
    )

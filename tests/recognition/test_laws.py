"""What the default classifier must do whatever the cut, the rate and the limbs that were recorded."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mwes
from mwes import JOINTS, Motion, demo
from mwes.body.resampling import resample
from mwes.demo.actions import CHOREOGRAPHY
from mwes.recognition.classifier import loop_period
from tests.samples import action, moved

KNOWN = ("walk", "run", "wave", "clap", "squat", "kick")
UNKNOWN = [kind for kind in demo.ACTIONS if kind not in KNOWN]
GAITS = st.sampled_from(KNOWN[:2])
NEW_PEOPLE = st.integers(100, 111)
RATES = st.sampled_from([15, 24, 30, 50, 120])
LEGS_ONLY = [joint for joint in JOINTS if not joint.endswith(("pelvis", "hip", "knee", "ankle"))]
UPPER_BODY = [joint for joint in JOINTS if joint not in LEGS_ONLY]
LACKING = st.sampled_from([[], LEGS_ONLY, UPPER_BODY, ["left_elbow", "left_wrist"]])
SHARES = st.floats(0, 1)


def trained_on(path, change=lambda kind, motion: motion, kinds=KNOWN, **options):
    collection = mwes.open(path / "motions.mwes")
    motions = [change(kind, action(kind, number)) for kind in kinds for number in range(8)]
    collection.add(motions)
    collection.label({motion.name: motion.name.rpartition("-")[0] for motion in motions})
    collection.train(jobs=["classify"], **options)
    return collection


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with trained_on(tmp_path_factory.mktemp("known")) as collection:
        yield collection


@pytest.fixture(scope="module")
def game_cycles(tmp_path_factory):
    """Its gaits are single cycles without travel."""

    def change(kind, motion):
        return in_place(cycles(kind, motion, 1, 0.5)) if kind in KNOWN[:2] else motion

    with trained_on(tmp_path_factory.mktemp("cycles"), change) as collection:
        yield collection


def in_place(motion):
    return moved(motion, motion.positions - motion.positions[:, :1] * [1, 0, 1])


def cycles(kind, motion, count, share):
    """So many, from that share of the way through the steady part of a gait."""
    first, stop = round(0.6 * motion.fps), len(motion.positions) - round(0.6 * motion.fps)
    legs = np.linalg.norm(motion.positions[:, [11, 14]] - motion.positions[:, [3, 6]], axis=2)[first:stop]
    lags = np.arange(*(round(CHOREOGRAPHY[kind].seconds * motion.fps * factor) for factor in (0.7, 1.4)))
    frames = round(count * min(lags, key=lambda lag: np.square(legs[lag:] - legs[:-lag]).mean()))
    start = first + round(share * max(stop - first - frames, 0))
    return moved(motion, motion.positions[start : start + frames])


def recorded(motion, fps=30, lacking=(), trimmed=(0, 0)):
    """At another rate, without some joints, and with up to a tenth cut from each end."""
    positions = resample(motion, fps).copy()
    positions[:, [JOINTS.index(joint) for joint in lacking]] = np.nan
    first, last = (round(share * len(positions) / 10) for share in trimmed)
    return dataclasses.replace(motion, positions=positions[first : len(positions) - last], fps=fps)


@given(GAITS, NEW_PEOPLE, RATES, LACKING, st.tuples(SHARES, SHARES))
def test_a_gait_without_its_travel_is_classified_as_with_it(known, kind, person, fps, lacking, trimmed):
    whole = action(kind, person)
    travelling, treadmill = (
        known.classify(recorded(one, fps, lacking, trimmed)) for one in (whole, in_place(whole))
    )
    assert treadmill[0].label == kind
    assert dict(treadmill) == pytest.approx(dict(travelling), abs=0.02)


@given(GAITS, NEW_PEOPLE, RATES, LACKING, st.sampled_from([1, 1.5, 2]), SHARES)
def test_a_cycle_or_two_is_classified_as_a_long_take(known, kind, person, fps, lacking, count, share):
    cut = cycles(kind, in_place(action(kind, person)), count, share)
    assert known.classify(recorded(cut, fps, lacking))[0].label == kind


@given(GAITS, NEW_PEOPLE, RATES, LACKING, st.tuples(SHARES, SHARES))
def test_single_cycles_in_place_teach_long_travelling_gaits(game_cycles, kind, person, fps, lacking, trimmed):
    assert game_cycles.classify(recorded(action(kind, person), fps, lacking, trimmed))[0].label == kind


@settings(max_examples=20)
@given(GAITS, NEW_PEOPLE, SHARES)
def test_annotation_ignores_travel(trained_file, kind, person, share):
    motion = recorded(action(kind, person), trimmed=(share, 0))
    with mwes.open(trained_file) as collection:
        travelling, treadmill = collection.annotate(motion), collection.annotate(in_place(motion))
    assert [span.label for span in treadmill] == [span.label for span in travelling] == [kind]


def random_recordings(kinds, lacking):
    random = np.random.default_rng(0)
    for kind in kinds:
        for person in range(100, 110):
            yield (
                kind,
                recorded(action(kind, person), random.choice([15, 24, 30, 120]), lacking, random.random(2)),
            )


@pytest.mark.parametrize("lacking", [[], ["head"], ["left_elbow", "left_wrist"], UPPER_BODY])
def test_unknown_actions_are_seldom_named_and_known_ones_mostly_with_confidence(known, lacking):
    unknown = [
        known.classify(motion)[0].probability > 0.5 for _, motion in random_recordings(UNKNOWN, lacking)
    ]
    assert np.mean(unknown) < 0.05
    best = [(kind, known.classify(motion)[0]) for kind, motion in random_recordings(KNOWN, lacking)]
    assert np.mean([guess.label == kind and guess.probability > 0.5 for kind, guess in best]) > 0.85


@given(NEW_PEOPLE, RATES, st.tuples(SHARES, SHARES))
def test_jumping_jacks_are_no_wave(known, person, fps, trimmed):
    guesses = known.classify(recorded(action("jumping-jack", person), fps, (), trimmed))
    assert sum(guess.probability for guess in guesses) < 0.5


@given(st.sampled_from(["wave", "clap"]), NEW_PEOPLE, RATES)
def test_absent_arms_are_unknown_and_not_at_rest(known, kind, person, fps):
    """Legs alone show somebody standing, which is a wave as much as a clap."""
    guesses = dict(known.classify(recorded(action(kind, person), fps, LEGS_ONLY)))
    assert guesses["wave"] + guesses["clap"] > 10 * sum(
        guesses[other] for other in set(KNOWN) - {"wave", "clap"}
    )
    assert max(guesses.values()) < 0.9


def test_a_class_recorded_by_its_legs_alone_is_found_in_a_whole_body(tmp_path):
    def change(kind, motion):
        return recorded(motion, lacking=LEGS_ONLY) if kind == "run" else motion

    with trained_on(tmp_path, change) as collection:
        for kind in KNOWN:
            guesses = collection.classify(action(kind, 100))
            assert guesses[0].label == kind
            assert 0.5 < guesses[0].probability <= sum(guess.probability for guess in guesses) <= 1 + 1e-6
        assert dict(collection.classify(recorded(action("run", 100), lacking=UPPER_BODY)))["run"] == 0


def test_copies_among_the_examples_leave_new_people_known(tmp_path):
    with trained_on(tmp_path) as collection:
        copies = [dataclasses.replace(collection.recording(name), name=f"copy/{name}") for name in collection]
        collection.add(copies)
        collection.label({copy.name: copy.name[5:].rpartition("-")[0] for copy in copies})
        collection.train(jobs=["classify"])
        assert min(collection.classify(action(kind, 100))[0].probability for kind in KNOWN) > 0.8


def test_a_single_class_still_tells_itself_from_the_rest(tmp_path):
    with trained_on(tmp_path, kinds=["wave"]) as collection:
        wave, kick = (collection.classify(action(kind, 100))[0].probability for kind in ("wave", "kick"))
    assert wave > 0.5 > kick


@given(st.integers(12, 60), st.floats(1, 6), st.floats(0, 6.3))
def test_a_loops_period_is_a_whole_number_of_cycles(period, count, phase):
    pose, angles = action("walk").positions[0], 2 * np.pi * np.arange(int(count * period)) / period + phase
    poses = pose[None].repeat(len(angles), axis=0)
    poses[:, JOINTS.index("left_wrist"), 1:] += 0.3 * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    found = loop_period(poses, 128)
    assert found
    assert found % period == 0
    assert loop_period(Motion(poses[: period // 2]).positions, 128) == 0

"""The worked examples of the tutorial's sections 5.3 and 5.4, and the parts of its methods."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes.baselines import neighbours
from mwes.baselines.neighbours import Neighbours
from mwes.motion import seconds_of
from mwes.recognition.series import Series

JUMP, KICK, PUNCH = range(3)
FOUR = Neighbours(np.array([8.7, 10.9, 13.2, 14.3], np.float32), np.array([JUMP, KICK, KICK, KICK]))
SIZES = np.array([1, 10])


def shares(relevance):
    return relevance / relevance.sum()


def test_one_neighbour_decides_alone():
    assert shares(neighbours.majority(Neighbours(FOUR.distances[:1], FOUR.targets[:1]), SIZES)).tolist() == [
        1,
        0,
    ]


def test_majority():
    assert shares(neighbours.majority(FOUR, SIZES)) == pytest.approx([0.25, 0.75], abs=1e-3)


@pytest.mark.parametrize("targets", [[KICK, JUMP, JUMP, KICK], [JUMP, KICK, KICK, JUMP]])
def test_a_tied_majority_goes_to_the_nearest(targets):
    assert neighbours.majority(Neighbours(FOUR.distances, np.array(targets)), SIZES).argmax() == targets[0]


def test_weighted_distance():
    each = neighbours.weighted_distance(Neighbours(FOUR.distances, np.arange(4)), np.ones(4, int))
    assert each == pytest.approx([0.45, 0.31, 0.16, 0.09], abs=0.005)
    relevance = neighbours.weighted_distance(FOUR, SIZES)
    assert relevance == pytest.approx([0.45, 0.56], abs=0.005)
    assert shares(relevance) == pytest.approx([0.45, 0.55], abs=0.006)


def test_training_class_sizes():
    relevance = neighbours.training_class_sizes(FOUR, SIZES)
    assert relevance == pytest.approx([0.45, 0.31], abs=0.005)
    assert shares(relevance) == pytest.approx([0.59, 0.41], abs=0.005)


def test_only_the_least_confused_extra_function_counts():
    distances = np.array([[4, 8], [100, 0], [6, 3]], np.float32)
    again = neighbours.reranked(distances, np.array([0.5, 0.3, 0.2]), np.array([8, 100, 6]))
    extra = 0.8**3
    assert again == pytest.approx([(1 - extra) * 0.5 + extra, (1 - extra) + extra * 0.5])


def test_reranking_turns_the_tutorials_kick_into_a_jump():
    found = Neighbours(
        np.array([8.7, 10.9, 13.2, 14.3, 14.4, 14.8, 16.2], np.float32),
        np.array([KICK, JUMP, KICK, KICK, JUMP, JUMP, PUNCH]),
    )
    assert np.argsort(-neighbours.training_class_sizes(found, np.full(3, 10))).tolist() == [KICK, JUMP, PUNCH]
    # The slides give the second function's confusion, 0, but not its distances.
    extras = [np.arange(7), [8.9, 2.7, 9.2, 9.6, 4.4, 4.8, 10.2]]
    again = neighbours.reranked(
        np.vstack([found.distances, *extras]), np.array([0.4, 0.3, 0]), np.array([17, 7, 1])
    )
    assert found.targets[np.argsort(again)].tolist() == [JUMP] * 3 + [KICK] * 3 + [PUNCH]


def test_the_three_simple_features():
    clip = Series(np.float32([[0, 5], [2, 4], [1, 4]]), np.zeros((3, 1)), np.ones(3, bool), seconds_of(3))
    travelled, speed, greatest = neighbours.simple_features(clip)
    assert (travelled.tolist(), greatest.tolist()) == ([3, 1], [2, 5])
    assert speed == pytest.approx(travelled / clip.duration)


@given(st.integers(0, 1000), st.lists(st.integers(1, 5), min_size=2, max_size=4))
def test_class_matrices_match_their_definition(seed, sizes):
    random = np.random.default_rng(seed)
    targets = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = random.normal(size=len(targets))
    distances = abs(points[:, None] - points)
    confused, widest = neighbours.class_matrices(lambda rows: distances[rows].copy(), targets)
    for one, other in itertools.permutations(range(len(sizes)), 2):
        members = [place for place, target in enumerate(targets) if target in (one, other)]
        nearest = [min(set(members) - {place}, key=distances[place].__getitem__) for place in members]
        assert confused[one, other] == pytest.approx(np.mean(targets[members] != targets[nearest]))
        assert widest[one, other] == pytest.approx(distances[targets == one][:, targets == other].max())


def test_a_class_threshold_gives_the_best_f1():
    distances = np.array([5, 1, 2, 3, 4, 9, 8], np.float32)
    assert neighbours.best_threshold(distances, np.array([0, 1, 1, 0, 1, 0, 0], np.float32)) == 4.5
    assert np.isnan(neighbours.best_threshold(distances, np.zeros(7, np.float32)))

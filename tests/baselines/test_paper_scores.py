import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes.baselines.bags import OverlayWords, bag, bag_scores
from mwes.baselines.dtw import warp_poses, warp_words

sizes = st.sampled_from([1, 2, 7, 300])


def words(segments, seed):
    return np.random.default_rng(seed).integers(5, size=(segments, 3)).astype(np.uint16)


def slow_warp(costs):
    table = np.full((len(costs) + 1, costs.shape[1] + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        table[i + 1, j + 1] = costs[i, j] + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return table[-1, -1]


@given(sizes, st.integers(1, 9), st.integers(1, 3))
def test_word_warping_agrees_with_its_twin(n, m, agreeing):
    a, b = words(n, n), words(m, 10 + m)
    assert warp_words(a, b, agreeing) == slow_warp((a[:, None] == b).sum(axis=2) < agreeing)


@given(sizes, st.integers(1, 9))
def test_pose_warping_agrees_with_its_twin(n, m):
    a, b = (np.random.default_rng(size).normal(size=(size, 4, 3)).astype(np.float32) for size in (n, m + 10))
    expected = slow_warp(np.linalg.norm(a[:, None] - b, axis=3).sum(axis=2))
    assert warp_poses(a, b) == pytest.approx(expected, rel=1e-4)


def test_bags_weigh_and_reduce_words():
    idf, hard = np.float32([1, 2, 4, 8]), np.uint16([0, 0, 0, 1, 2, 2])
    bags = {weights: bag(hard, idf, weights).tolist() for weights in ("none", "tf", "idf", "tf-idf")}
    assert bags == {"none": [1, 1, 1, 0], "tf": [3, 1, 2, 0], "idf": [1, 2, 4, 0], "tf-idf": [3, 2, 8, 0]}
    assert bag(hard, idf, "idf", 0.67).tolist() == [0, 2, 4, 0]
    query, other = np.float32([1, 2, 4, 0]), np.float32([[0, 0, 4, 8]])
    assert bag_scores(query, other, "dice")[0] == pytest.approx(2 * 4 / (7 + 12))
    assert bag_scores(query, other, "cosine")[0] == pytest.approx(16 / math.sqrt(21 * 80))


@given(st.integers(1, 3), st.integers(0, 20))
def test_the_overlay_score_counts_matches_on_both_sides(agreeing, seed):
    documents = [words(1 + number % 4, seed + number) for number in range(70)]

    def matches(word, document):
        return ((document == word).sum(axis=1) >= agreeing).any()

    def idf(word):
        return math.log(len(documents) / sum(matches(word, document) for document in documents))

    a, b = (np.unique(documents[number], axis=0) for number in (3, 66))
    matched = sum(idf(word) for side, other in ((a, b), (b, a)) for word in side if matches(word, other))
    overlay = OverlayWords(documents, agreeing)
    score = overlay.score(overlay.weigh(documents[3], 1), overlay.weigh(documents[66], 1))
    assert score == pytest.approx(matched / sum(map(idf, [*a, *b])), abs=1e-5)

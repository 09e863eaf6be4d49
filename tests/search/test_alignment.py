import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes.encoding.track import UNIT, SegmentRanges, Track, Tracks
from mwes.search import diffusion
from mwes.search.alignment import IN_ORDER, MAX_STEPS, REPEAT_SHARE, Bank, compare, numbers_of, trace
from mwes.search.explaining import matched_runs
from mwes.search.ranking import Grading
from mwes.search.steps import directions, edges, pool

lengths = st.lists(st.integers(1, 9), min_size=1, max_size=20)
penalties = st.sampled_from([0.0, 0.7, 2.5, IN_ORDER])


def track(segments, seed):
    random = np.random.default_rng(seed)
    vectors = np.pad(random.normal(size=(segments, 4)), ((0, 0), (14, 14)))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    words, weights = np.zeros((segments, 1), np.uint16), random.uniform(0.1, 1, segments).astype(np.float32)
    return Track("", words, np.rint(vectors * UNIT).astype(np.int8), weights)


def steps_of(tracks, stride=1.0, most=MAX_STEPS, leniency=0.0):
    return pool(SegmentRanges.of(Tracks.of(tracks)), stride, most, leniency)


def singly(steps):
    return [steps.only([at]) for at in range(len(steps.tracks))]


def rows_of(steps):
    return list(map(numbers_of, singly(steps)))


def slow_follow(gains, penalty):
    """Try every choice at every leading step. `reached` following steps are behind the follower."""

    @functools.cache
    def rest(i, reached):
        if i == len(gains):
            return 0.0
        options = [rest(i + 1, reached)]
        for j, gain in enumerate(gains[i]):
            options.append(gain - (0 if j >= reached else penalty) + rest(i + 1, j + 1))
            if j + 1 == reached:
                options.append(REPEAT_SHARE * gain + rest(i + 1, reached))
        return max(options)

    return rest(0, 0)


@given(lengths, st.floats(1, 10), st.integers(1, 6), st.floats(0, 0.5))
def test_pooling_takes_weighted_means(sizes, stride, most, leniency):
    tracks = [track(size * 3, seed) for seed, size in enumerate(sizes)]
    for each, rows in zip(tracks, rows_of(steps_of(tracks, stride, most, leniency)), strict=True):
        segments, weights = len(each.weights), each.weights.copy()
        assert len(rows) == max(1, min(most, int(segments / stride + 0.5)))
        if max(stride, segments / most) >= 8:
            weights[1::2] = 0
        weights /= weights.sum()
        for row, (first, stop) in zip(rows, itertools.pairwise(edges(segments, stride, most)), strict=True):
            mean, weight = weights[first:stop] @ each.vectors[first:stop], weights[first:stop].sum()
            in_pairs = mean.reshape(2, -1).T.ravel() / np.linalg.norm(mean)
            expected = [*(in_pairs * (1 - leniency) ** 0.5), leniency**0.5, 0]
            np.testing.assert_allclose(row, np.array(expected) * weight**0.5, atol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 10)), max_size=5))
def test_a_stretchs_direction_is_its_unit_mean(runs):
    _, _, vectors, weights, _ = track(50, 0)
    bounds = np.array([(first, first + count) for first, count in runs], np.int64).reshape(-1, 2)
    for found, (first, stop) in zip(directions(SegmentRanges(vectors, weights, bounds)), bounds, strict=True):
        mean = weights[first:stop] @ vectors[first:stop]
        np.testing.assert_allclose(found, mean / (np.linalg.norm(mean) or 1), atol=1e-5)


@given(lengths, penalties, st.booleans())
def test_scores_agree_with_trying_every_alignment(sizes, penalty, against_itself):
    second = steps_of([track(size, seed) for seed, size in enumerate(sizes)])
    first = second if against_itself and len(sizes) < 19 else steps_of([track(5, 100), track(2, 101)])
    scores = compare(first, second, penalty)
    for (i, a), (j, b) in itertools.product(enumerate(rows_of(first)[:4]), enumerate(rows_of(second))):
        toll = penalty / (len(a) * len(b)) ** 0.5
        expected = min(1, slow_follow(a @ b.T, toll) * slow_follow(b @ a.T, toll))
        assert scores[i, j] == pytest.approx(expected, abs=1e-4)


def test_a_set_against_itself_gives_what_two_equal_sets_give():
    tracks = [track(1 + seed % 13, seed) for seed in range(50)]
    steps = steps_of(tracks)
    np.testing.assert_allclose(compare(steps, steps, 1.0), compare(steps, steps_of(tracks), 1.0), atol=1e-5)


@given(st.integers(1, 12), st.integers(1, 12), penalties)
def test_the_traced_path_gains_the_score(n, m, penalty):
    leader, follower = singly(steps_of([track(n, n), track(m, 50 + m)]))
    gains, gained, last, toll = numbers_of(leader) @ numbers_of(follower).T, 0.0, -1, penalty / (n * m) ** 0.5
    for i, j in trace(leader, follower, penalty):
        again = REPEAT_SHARE * gains[i, j] if j == last else -np.inf
        gained, last = gained + max(again, gains[i, j] - (0 if j > last else toll)), j
    assert gained == pytest.approx(slow_follow(gains, toll), abs=1e-4)


def halves_swapped():
    whole = track(60, 0)
    return whole, whole._replace(vectors=np.roll(whole.vectors, 30, 0), weights=np.roll(whole.weights, 30))


def test_only_the_order_free_score_forgives_swapped_halves():
    steps = steps_of(halves_swapped())
    assert compare(steps, steps, 2.5)[0, 1] > 0.93**2 > 0.7**2 > compare(steps, steps, IN_ORDER)[0, 1]


def test_the_explanation_names_the_swapped_halves():
    grading = Grading.suiting(60, False, True)._replace(stride=2.0)
    first, second = (
        run.stretch for run in matched_runs(grading, *singly(steps_of(halves_swapped(), 2.0)), (9, 9))
    )
    np.testing.assert_allclose(
        [first[:5], second[:5]], [[0, 4.27, 4.27, 8.53, 1], [4.27, 8.53, 0, 4.27, 1]], atol=0.01
    )


def test_the_longest_tracks_fit():
    steps = steps_of([track(5000, 0), track(5000, 0), track(3, 1)])
    assert compare(steps, steps, 2.5)[0, 1] == pytest.approx(1, abs=1e-3)


def test_a_bank_in_shares_gives_the_same(monkeypatch):
    query, steps = steps_of([track(9, 99)]), steps_of([track(1 + seed % 13, seed) for seed in range(90)])
    monkeypatch.setattr("mwes.search.alignment._CELLS_A_THREAD", 1)
    monkeypatch.setattr("mwes.search.alignment.CORES", 3)
    np.testing.assert_array_equal(compare(query, Bank.of(steps), 1.0), compare(query, steps, 1.0))


def slow_diffusion(scores, links):
    n, own = len(scores), diffusion.DIFFUSION
    links, count = links * (1 - np.eye(n)), min(own.neighbours, n - 1)
    pull = own.pull * np.minimum(1, (1 - scores) / (1 - links.max(axis=1)))
    crowding = np.sqrt(np.sort(links)[:, -count:].mean(axis=1))
    links = links / np.outer(crowding, crowding)
    near = links >= np.sort(links)[:, [-count]]
    links = links**6 * np.where(near & near.T, 1, own.one_way * near)
    values = scores
    for _ in range(own.rounds):
        values = (1 - pull) * scores + pull * (links @ values) / links.sum(axis=1)
    return values


def scored(n, seed):
    random = np.random.default_rng(seed)
    scores, links = np.sort(random.uniform(0.2, 0.9, n))[::-1], random.uniform(0.1, 0.45, (n, n))
    return scores.astype(np.float32), (links + links.T).astype(np.float32)


@given(st.integers(3, diffusion.POOL), st.integers(0, 5))
def test_reranking_hands_out_the_same_scores_in_the_order_of_diffusion(n, seed):
    scores, links = scored(n, seed)
    result = diffusion.rerank(scores, links)
    np.testing.assert_array_equal(np.sort(result)[::-1], scores)
    assert result[0] == scores[0]
    assert (np.diff(slow_diffusion(scores, links)[np.argsort(-result)[1:]]) < 1e-5).all()


@given(st.integers(3, diffusion.POOL - 1), st.integers(0, 5), st.data())
def test_a_near_twin_changes_nothing_and_stays_beside_its_twin(n, seed, data):
    (scores, links), twin = scored(n, seed), data.draw(st.integers(0, n - 1))
    both = np.insert(np.arange(n), twin, twin)
    more_scores, more_links = scores[both], links[np.ix_(both, both)]
    more_scores[twin + 1] -= 1e-5
    more_links[twin, twin + 1] = more_links[twin + 1, twin] = 0.999
    np.testing.assert_allclose(
        diffusion.rerank(more_scores, more_links), diffusion.rerank(scores, links)[both], atol=2e-5
    )


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_reranking_copes_with_nothing_alike_and_all_alike(value):
    result = diffusion.rerank(np.full(20, value, np.float32), np.full((20, 20), value, np.float32))
    np.testing.assert_allclose(result, value, atol=1e-3)

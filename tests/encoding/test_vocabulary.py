import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes import Settings
from mwes.body.parts import parts_named
from mwes.encoding.encoder import encoder_for, train
from mwes.encoding.features import describe
from mwes.encoding.imported import embed, learn_word_vectors, novelty
from mwes.encoding.kmeans import Assigner, centres_of
from mwes.encoding.poses import PARAMETERS
from mwes.encoding.track import UNIT, offsets_of
from mwes.encoding.vocabulary import Vocabulary
from mwes.errors import StoreError, UsageError
from tests.samples import document, library, moved, routine


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)).astype(np.float32)


def trained(recordings, **settings):
    return train(recordings, Settings(**settings), len(recordings), sum(each.duration for each in recordings))


@given(st.integers(1, 3), st.integers(1, 100), st.integers(1, 30))
def test_each_segment_gets_the_word_of_greatest_cosine(overlays, words, segments):
    random = np.random.default_rng(words)
    centres, vectors = (
        unit(random.normal(size=(overlays, words, 32))),
        unit(random.normal(size=(segments, 32))),
    )
    cosines = centres @ vectors.T
    chosen = np.take_along_axis(cosines, Assigner(centres)(vectors).T[:, None], axis=1)[:, 0]
    np.testing.assert_allclose(chosen, cosines.max(axis=1), atol=1e-4)


@given(st.integers(1, 6), st.integers(0, 9))
def test_centres_are_the_means_of_their_points(count, seed):
    random = np.random.default_rng(seed)
    points = unit(np.tile(random.normal(size=(count, 32)), (20, 1)) + random.normal(0, 0.2, (20 * count, 32)))
    expected = unit(points.reshape(20, count, 32).sum(axis=0))
    np.testing.assert_allclose(centres_of(points, count), expected, atol=1e-4)


@given(st.integers(1, 30))
def test_embedding_sums_word_vectors_and_passes_over_unknown_words(segments):
    random = np.random.default_rng(segments)
    table, centre = unit(random.normal(size=(2, 5, 32))), unit(random.normal(size=32)) / 3
    words = random.integers(7, size=(segments, 2)).astype(np.uint16)
    sums = np.array([sum((table[o, w] for o, w in enumerate(row) if w < 5), np.zeros(32)) for row in words])
    expected = unit(unit(sums) - centre) * sums.any(axis=1, keepdims=True)
    np.testing.assert_allclose(embed(words, table, centre), UNIT * expected, atol=0.501)


@given(st.lists(st.sampled_from([1, 3, 4, 5, 130, 1025, 1500]), min_size=1, max_size=3))
def test_novelty_falls_with_recurrence(lengths):
    vectors = (UNIT * unit(np.random.default_rng(0).normal(size=(sum(lengths), 32)) + 0.5)).astype(np.int8)
    expected = []
    for track in np.split(vectors / UNIT, np.cumsum(lengths)[:-1]):
        stride = max(4, -(-len(track) // 256))
        expected += list((1 + stride * ((track @ track[::stride].T).clip(min=0) ** 4).sum(axis=1)) ** -0.5)
    np.testing.assert_allclose(novelty(vectors, offsets_of(lengths)), expected, rtol=1e-4)


def test_imported_words_that_keep_company_get_like_vectors():
    vectors = learn_word_vectors([document("", seed, 300, words=200).words for seed in range(60)], 0)[0]
    assert (vectors * np.roll(vectors, 1, axis=0)).sum(axis=1).mean() > 0.8
    assert abs((vectors * np.roll(vectors, 100, axis=0)).sum(axis=1)).mean() < 0.2


def test_training_repeats_and_follows_its_settings():
    first, again, other = (trained(library(1), seed=seed, words=20, overlays=3) for seed in (1, 1, 2))
    assert first.word_vectors.shape == (3, 20, 32)
    assert first.digest == again.digest != other.digest
    assert not np.allclose(first.word_vectors[0], first.word_vectors[1])
    back = Vocabulary.from_bytes(first.to_bytes())
    assert (back.digest, back.settings, back.kind) == (first.digest, first.settings, first.kind)


def test_a_vocabulary_keeps_its_encoder_and_that_ones_parameters(monkeypatch):
    vocabulary = Vocabulary.from_bytes(trained(library(1)).to_bytes())
    before = encoder_for(vocabulary).encode([routine("boxing", 2)])
    monkeypatch.setattr("mwes.encoding.poses.PARAMETERS", dataclasses.replace(PARAMETERS, noise_speed=2.0))
    assert encoder_for(vocabulary).encode([routine("boxing", 2)]) == before
    assert trained(library(1)).parameters == {**vocabulary.parameters, "noise_speed": 2.0}
    with pytest.raises(StoreError, match="'of the future', which this mwes lacks"):
        encoder_for(dataclasses.replace(vocabulary, encoder="of the future"))


def test_stored_poses_give_the_projected_features_and_the_speed():
    vocabulary, rarity = trained(library(1)), np.linspace(1, 0, 1 << 16, dtype=np.float32) ** 10
    encoder, described = encoder_for(vocabulary), describe(library(1), Settings(), PARAMETERS)
    documents, centred = encoder.encode(library(1)), described.features - vocabulary.centre
    whole, speeds = encoder.decode(documents, rarity), described.speeds + PARAMETERS.resting_speed
    np.testing.assert_array_equal(whole.offsets, described.offsets)
    np.testing.assert_allclose(whole.vectors, UNIT * unit(centred @ vocabulary.projection), atol=0.51)
    np.testing.assert_allclose(whole.weights / rarity[whole.words[:, 0]], speeds[:, 0], rtol=0.07, atol=0.02)
    # The axes of two parts are a rotation of their coordinates, which keeps every cosine.
    arms, expected = (
        encoder.decode(documents, None, parts_named("arms")),
        unit(centred @ vocabulary.part_projection[:, :32]),
    )
    np.testing.assert_allclose(arms.vectors / UNIT @ arms.vectors.T / UNIT, expected @ expected.T, atol=0.04)
    np.testing.assert_allclose(arms.weights, np.linalg.norm(speeds[:, 1:3], axis=1), rtol=0.07, atol=0.03)


def test_stored_words_give_their_vectors_and_their_novelty():
    given = [document("a", 0), document("b", 1, segments=1)]
    encoder = encoder_for(vocabulary := trained(given))
    tracks = encoder.decode(encoder.encode(given))
    np.testing.assert_array_equal(tracks.words, np.concatenate([each.words for each in given]))
    np.testing.assert_array_equal(
        tracks.vectors, embed(tracks.words, vocabulary.word_vectors, vocabulary.centre)
    )
    np.testing.assert_allclose(tracks.weights, novelty(tracks.vectors, offsets_of([40, 1])), atol=0.02)


def test_a_long_gap_adds_no_word():
    positions = routine("workout", 0).positions.copy()
    positions[90:240] = np.nan
    encoder = encoder_for(trained(library(1)))
    track = encoder.decode(encoder.encode([moved(routine("workout", 0), positions)]))
    gap = track.weights == 0
    assert gap.sum() > 25 and not track.vectors[gap].any()
    assert set(track.words[gap, 0]) <= set(track.words[~gap, 0])


@pytest.mark.parametrize("wrong", [{"features": "x"}, {"overlays": 0}, {"words": 10**6}, {"seed": -1}])
def test_settings_out_of_range_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        Settings(**wrong)

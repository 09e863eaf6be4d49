"""The learned models through a collection's own verbs."""

import itertools

import numpy as np
import pytest
import safetensors.numpy

import mwes
from mwes.demo import perform
from mwes.errors import NotFoundError, UsageError
from mwes.formats.labels import read_labels
from mwes.stores.copying import copy
from mwes.stores.protocol import Filter
from tests.samples import action, flat, moved, turned

METHODS = ("lstm", "motion-image")
ROUTINE = ["walk", "kick", "wave", "squat"]


def longest(spans, count):
    """The labels of the longest spans, in the order of time."""
    kept = sorted(spans, key=lambda span: span.start - span.end)[:count]
    return [span.label for span in sorted(kept, key=lambda span: span.start)]


@pytest.mark.parametrize("method", METHODS)
def test_classes_do_not_depend_on_place_facing_or_size(learned, method):
    squat = action("squat", 77)
    guesses = learned.classify(squat, method=method)
    assert guesses[0].label == "squat"
    assert sum(guess.probability for guess in guesses) == pytest.approx(1, abs=1e-4)
    elsewhere = moved(squat, turned(squat, 2.0).positions * 0.7 + [3, 0, -5])
    assert dict(learned.classify(elsewhere, method=method)) == pytest.approx(dict(guesses), abs=0.01)


@pytest.mark.parametrize(("method", "least"), [("lstm", 4), ("motion-image", 3)])
def test_a_new_routine_is_annotated(learned, method, least):
    found = longest(learned.annotate(perform(ROUTINE, seed=77), method=method), 4)
    assert len(found) >= least
    assert found == [label for label in ROUTINE if label in found]


def test_a_stream_is_watched_through_gaps_and_wild_values(learned):
    frames = list(perform(ROUTINE, seed=77).positions)
    stream = [None] * 10 + [frames[0] * 1e37] * 8 + frames
    ended = [event for event in learned.watch(stream, method="lstm") if event.end is not None]
    assert longest(ended, 4) == ROUTINE


@pytest.mark.parametrize("method", METHODS)
def test_one_frame_is_a_query_too(learned, method):
    kick = action("kick")
    still = moved(kick, kick.positions[:1])
    assert np.isfinite([guess.probability for guess in learned.classify(still, method=method)]).all()
    assert all(span.end <= still.duration for span in learned.annotate(still, method=method))


def test_search_by_lstm_features(learned):
    hits = learned.search("boxing_01", 20, method="lstm")
    assert hits[0].name == "boxing_02"
    assert {hit.name for hit in hits} == set(learned) - {"boxing_01"}
    assert 1 > hits[0].score > hits[-1].score > 0
    assert learned.search(learned.recording("boxing_01"), 1, method="lstm") == [
        ("boxing_01", pytest.approx(1, abs=0.002))
    ]
    only = learned.search("boxing_01", method="lstm", where=Filter(name_contains="warmup"))
    assert only == [hit for hit in hits if "warmup" in hit.name]


def test_search_sees_new_recordings_and_mirror_images(learned):
    from mwes.index.queries import mirror_image

    kick = action("kick", 5)
    learned.search(kick, method="lstm")
    learned.add(mirror_image(kick))
    plain, mirrored = (dict(learned.search(kick, 20, method="lstm", mirror=flag)) for flag in (False, True))
    assert mirrored[kick.name] > 0.98 > plain[kick.name]


@pytest.mark.parametrize("features", METHODS)
def test_multi_level_find_on_learned_features(learned, demo_library, features):
    squats = [row for row in read_labels(demo_library / "actions.csv") if row.label == "squat"]
    query = next(row for row in squats if row.name in learned)
    matches = learned.find(query.name, query.start, query.end, 3, method=f"multi-level:features={features}")
    assert len(matches) == 3
    for name, start, end, _ in matches:
        [row] = [row for row in squats if row.name == name and row.start < (start + end) / 2 < row.end]
        assert row != query
    for one, other in itertools.pairwise(sorted(matches)):
        assert one.name != other.name or one.end <= other.start


def test_find_refuses_more_segments_than_it_can_hold(learned, monkeypatch):
    monkeypatch.setattr("mwes.neural.retrieval.MAX_SEGMENTS", 100)
    method = "multi-level:features=lstm"
    with pytest.raises(UsageError, match="narrow it"):
        learned.find("boxing_01", 1, 3, method=method)
    found = learned.find("boxing_01", 1, 3, method=method, where=Filter(name_contains="boxing_02"))
    assert {match.name for match in found} == {"boxing_02"}


@pytest.mark.parametrize(
    "method", ["knn-tcs:features=lstm,steps=30", "confusion:features=motion-image,steps=6"]
)
def test_the_tutorial_s_classifiers_take_learned_features(learned, method):
    learned.train(method)
    assert learned.classify(action("jumping-jack", 77))[0].label == "jumping-jack"


def test_copy_carries_the_weights_as_safetensors(learned, location):
    with mwes.open(location) as target:
        copy(learned._index.store, target._index.store)
        for method in METHODS:
            wave = action("wave", 77)
            assert target.classify(wave, method=method) == learned.classify(wave, method=method)
            content = target._index.read(lambda view, method=method: view.store.asset(f"model/{method}"))
            assert sum(array.size for array in safetensors.numpy.load(content).values()) > 100_000


def test_search_needs_a_model_of_features_even_one_that_is_behind(learned, caplog):
    learned.train("lstm", jobs=["classify"], steps=1)
    with pytest.raises(NotFoundError, match="train --method lstm"):
        learned.search("boxing_01", method="lstm")
    learned.train("lstm", jobs=["describe"], steps=1)
    hits = learned.search("boxing_01", method="lstm")
    learned.label({"boxing_01": "boxing"})
    assert learned.search("boxing_01", method="lstm") == hits
    assert "lstm model is behind" in caplog.text
    learned.train("lstm", jobs=["describe"], steps=1, seed=1)
    assert learned.search("boxing_01", method="lstm") != hits


@pytest.mark.parametrize("method", METHODS)
def test_image_poses_with_one_example_a_class(torch, tmp_path, method):
    kinds = ("squat", "wave", "jumping-jack")
    with mwes.open(tmp_path / "flat.mwes") as collection:
        collection.add([flat(action(kind)) for kind in kinds])
        collection.label({action(kind).name: kind for kind in kinds})
        collection.train(method, steps=20, mirror=True)
        assert tuple(collection.classify(flat(action(kind)))[0].label for kind in kinds) == kinds


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("lstm:steps=0", "steps must be"),
        ("lstm:seed=-1", "seed must be"),
        ("lstm:steps=many", "steps takes"),
        ("lstm:network=x", "no parameter 'network'"),
        ("motion-image:stages=5", "stages must be"),
    ],
)
def test_bad_options_leave_the_old_model(learned, method, cause):
    with pytest.raises(UsageError, match=cause):
        learned.train(method)
    assert learned.classify(action("squat", 77), method=method.partition(":")[0])[0].label == "squat"

"""Collections of synthetic recordings as each release wrote them. Never write these files anew."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

import mwes
from mwes.stores import open_store
from mwes.stores.copying import copy
from tests.samples import action, document


@pytest.fixture
def kept(tmp_path):
    return lambda name: mwes.open(shutil.copy(Path(__file__).with_name(name), tmp_path), create=False)


def assert_whole(collection):
    """Encoding a stored recording today must give what was stored then."""
    assert collection.check() == []
    for name in collection:
        assert collection.search(collection.recording(name), 1) == [(name, pytest.approx(1, abs=0.005))]


def test_poses_of_format_1_keep_their_answers_and_their_model(kept, location):
    with kept("format-1-poses.mwes") as original, closing(open_store(location, create=True)) as target:
        assert_whole(original)
        copy(original._index.store, target)
    with mwes.open(location) as collection:
        assert collection.names() == ["bow-0", "bow-1", "kick-0", "kick-1", "wave-0", "wave-1"]
        for name in collection:
            kind = name.split("-")[0]
            assert collection.search(name, 1)[0].name.startswith(kind)
            assert collection.classify(name)[0].label == kind
        collection.add(action("run"))
        collection.rebuild()
        assert_whole(collection)


def test_words_of_format_1_keep_their_answers_and_their_labels(kept):
    with kept("format-1-words.mwes") as collection:
        assert_whole(collection)
        labels = [[tuple(label) for label in entry.labels] for entry in collection.entries(limit=3)]
        assert labels == [[("first", 0.5, 2.0)], [("second", None, None)], []]
        collection.add(document("new", 99))
        assert len(collection) == 9
        assert_whole(collection)

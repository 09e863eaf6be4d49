"""The floors that search must hold on real recordings: about a point below docs/benchmarks.md."""

import numpy as np
import pytest

import mwes
from mwes.demo import perform


@pytest.mark.parametrize(
    ("source", "table", "order", "floor", "published"),
    [
        ("hdm05-words/original.data", "hdm05-words/original.csv", "free", 98.4, None),
        ("hdm05-words/mixed.data", "hdm05-words/mixed-order-free.csv", "free", 97.8, 87.53),
        ("hdm05-words/mixed.data", "hdm05-words/mixed-order-sensitive.csv", "sensitive", 96.9, 75.74),
        ("msrc12/recordings", "msrc12/labels.csv", "free", 85, None),
        ("precog/recordings", "precog/labels.csv", "sensitive", 89.4, None),
    ],
)
def test_the_default_holds_its_floor(data, empty, source, table, order, floor, published):
    empty.add(data / source)
    ours, paper = empty.evaluate(data / table, "search", ["default", "paper"], k=1, order=order)
    assert ours["precision"] >= floor
    assert ours["precision_at"][0] >= paper["precision_at"][0] - 1
    if published:
        assert paper["precision"] == pytest.approx(published, abs=1.3)


def test_the_papers_bag_score_is_reproduced(data, empty):
    empty.add(data / "hdm05-words/original.data")
    (row,) = empty.evaluate(data / "hdm05-words/original.csv", methods="bag", k=3)
    assert row["precision"] == pytest.approx(77.54, abs=0.005)
    assert row["queries"] == 240 and len(row["precision_at"]) == 3


def test_adding_ten_files_at_a_time_is_as_good_as_all_at_once(data, empty, tmp_path):
    paths, labels = sorted((data / "msrc12/recordings").iterdir()), data / "msrc12/labels.csv"
    empty.add(paths)
    with mwes.open(tmp_path / "grown.mwes") as grown:
        for start in range(0, len(paths), 10):
            grown.add(paths[start : start + 10])
        at_once, by_tens = (each.evaluate(labels, "search")[0]["precision"] for each in (empty, grown))
    assert by_tens == pytest.approx(at_once, abs=2)


def test_a_query_unlike_everything_stored_scores_low(data, empty):
    paths = sorted((data / "msrc12/recordings").iterdir())
    empty.add(paths[::3])
    noise = mwes.Motion(np.random.default_rng(0).normal(size=(300, 15, 3)).astype(np.float32))
    assert all(empty.search(query, 1)[0].score < 0.5 for query in (noise, perform(["walk"] * 4)))
    assert np.median([empty.search(path, 1)[0].score for path in paths[1::30]]) > 0.6

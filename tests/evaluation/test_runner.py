from types import SimpleNamespace

import pytest

import mwes
from mwes.errors import UsageError
from mwes.evaluation.metrics import is_right
from mwes.evaluation.runner import measure_find, measure_search
from mwes.formats.labels import LabelRow, read_labels


@pytest.mark.parametrize(
    ("stretches", "right"),
    [([(0, 3)], True), ([(0, 2.9)], False), ([(2, 2.5), (3.5, 9)], True), ([(2, 2.6), (2.1, 2.7)], False)],
)
def test_a_match_is_right_if_half_of_it_is_covered(stretches, right):
    assert is_right(mwes.Match("take", 2, 4, 1), stretches) is right


def whole(text):
    return [LabelRow(name, name[0], None, None, {}) for name in text.split()]


def test_the_figures_of_search_are_those_worked_out_by_hand():
    ranked = {"a1": "a2 b1 a3", "a2": "b1 a1 a3", "a3": "a1 a2 b1"}

    def search(name, k, order, method, where):
        return [mwes.Hit(other, 1.0) for other in ranked[name].split()[:k]]

    row = measure_search(SimpleNamespace(search=search), whole("a1 a2 a3 b1"), 4, "free", mwes.Method())
    assert row["queries"] == 3
    assert row["precision"] == pytest.approx(100 * (1 / 2 + 1 / 2 + 1) / 3)
    assert row["mean_average_precision"] == pytest.approx(
        100 * ((1 + 2 / 3) / 2 + (1 / 2 + 2 / 3) / 2 + 1) / 3
    )
    assert row["precision_at"] == pytest.approx([200 / 3, 200 / 3, 200 / 3, 50])


def test_labels_that_nobody_shares_are_refused():
    with pytest.raises(UsageError, match="share a label"):
        measure_search(None, whole("a1 b1"), 1, "free", mwes.Method())


def test_find_is_judged_by_its_matches_in_the_other_labelled_recordings():
    places = [*[("unlabelled", 0)] * 20, ("a", 0), ("b", 5), ("b", 0)]

    def find(name, start, end, k, method, where):
        return [mwes.Match(other, at, at + 1, 1) for other, at in places if other in where.names][:k]

    rows = [LabelRow(name, "kick", 0, 1, {}) for name in "ab"]
    # Of two places each, a's query gets a wrong and a right one, and b's a right one and none.
    assert measure_find(SimpleNamespace(find=find), rows, 2, mwes.Method())["precision"] == 50


def test_the_default_beats_the_multi_level_method_on_real_actions(data, tmp_path):
    rows = read_labels(data / "hdm05-words" / "actions-15.csv")
    with mwes.open(tmp_path / "words.mwes") as collection:
        collection.add(data / "hdm05-words" / "original.data")

        def measure(rows, *methods):
            return collection.evaluate([row[:4] for row in rows], "find", methods)

        default, levels = measure(rows, "default", "multi-level:cf=0.5")
        assert default["queries"] == 1297
        assert default["precision"] >= 80 > levels["precision"] > 68.7
        late = rows[0]._replace(start=900.0, end=901.0)
        assert measure([late, *rows[-40:]], "default")[0]["queries"] == 40
        with pytest.raises(UsageError, match="in two recordings"):
            measure(rows[:1], "default")
        with pytest.raises(UsageError, match="has seen the labels"):
            measure(rows, "multi-level:features=lstm")

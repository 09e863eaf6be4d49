import pytest

from mwes import Hit
from mwes.errors import UsageError
from mwes.evaluation.search import evaluate
from mwes.formats.labels import LabelRow


def rows(text):
    return [LabelRow(name, name[0], None, None, {}) for name in text.split()]


def test_the_figures_are_those_worked_out_by_hand():
    ranked = {"a1": "a2 b1 a3", "a2": "b1 a1 a3", "a3": "a1 a2 b1"}

    def search(name, k, method):
        return [Hit(other, 1.0) for other in ranked[name].split()[:k]]

    (row,) = evaluate(search, rows("a1 a2 a3 b1"), ["any"], 4)
    assert row["queries"] == 3
    assert row["precision"] == pytest.approx(100 * (1 / 2 + 1 / 2 + 1) / 3)
    assert row["mean_average_precision"] == pytest.approx(
        100 * ((1 + 2 / 3) / 2 + (1 / 2 + 2 / 3) / 2 + 1) / 3
    )
    assert row["precision_at"] == pytest.approx([200 / 3, 200 / 3, 200 / 3, 50])


def test_labels_that_nobody_shares_are_refused():
    with pytest.raises(UsageError, match="share a label"):
        evaluate(None, rows("a1 b1"), ["any"], 1)

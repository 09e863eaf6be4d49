import pytest

import mwes
from mwes.errors import UsageError
from mwes.evaluation.find import evaluate, is_right
from mwes.formats.labels import read_labels


@pytest.mark.parametrize(
    ("stretches", "right"),
    [([(0, 3)], True), ([(0, 2.9)], False), ([(2, 2.5), (3.5, 9)], True), ([(2, 2.6), (2.1, 2.7)], False)],
)
def test_a_match_is_right_if_half_of_it_is_covered(stretches, right):
    assert is_right(mwes.Match("take", 2, 4, 1), stretches) is right


def test_the_default_beats_the_multi_level_method_on_real_actions(data, tmp_path):
    rows = read_labels(data / "hdm05-words" / "actions-15.csv")
    with mwes.open(tmp_path / "words.mwes") as collection:
        collection.add(data / "hdm05-words" / "original.data")

        def measure(rows, *methods):
            return collection._index.read(lambda snapshot: evaluate(snapshot, rows, methods))

        default, levels = measure(rows, "default", "multi-level:cf=0.5")
        assert default["queries"] == 1297
        assert default["precision"] >= 80 > levels["precision"] > 68.7
        late = rows[0]._replace(start=900.0, end=901.0)
        assert measure([late, *rows[-40:]], "default")[0]["queries"] == 40
        with pytest.raises(UsageError, match="in two recordings"):
            measure(rows[:1], "default")
        with pytest.raises(UsageError, match="has seen the labels"):
            measure(rows, "multi-level:features=lstm")

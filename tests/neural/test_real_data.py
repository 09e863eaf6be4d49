"""Brief training on real recordings, tested on unseen ones.

Each floor is about 1.5 points below its figure, which is two queries of the smaller tests.
"""

import numpy as np
import pytest

import mwes
from mwes.formats.labels import read_labels

pytestmark = pytest.mark.usefixtures("torch")


@pytest.fixture(scope="module")
def episodes(data, tmp_path_factory):
    with mwes.open(tmp_path_factory.mktemp("episodes") / "motions.mwes") as collection:
        collection.add(data / "hdm05-words" / "original.data")
        yield collection


def test_both_models_name_actions_seen_by_another_camera(data, tmp_path):
    """Chance is 10%. Trained so briefly, the image network gives 79 to 83%, by seed and rounding."""
    rows = read_labels(data / "nw-ucla" / "labels.csv")
    training, testing = (
        [row for row in rows if row.other["split"] == part][::3] for part in ("train", "test")
    )
    files = {row.name: data / "nw-ucla" / "recordings" / f"{row.name}.npz" for row in rows}
    with mwes.open(tmp_path / "motions.mwes") as collection:
        collection.add([files[row.name] for row in training])
        collection.label({row.name: row.label for row in training})
        for method, floor in ("lstm", 0.70), ("motion-image", 0.78):
            collection.train(method, jobs=["classify"], steps=60)
            right = [collection.classify(files[row.name])[0].label == row.label for row in testing]
            assert np.mean(right) > floor, method


@pytest.mark.parametrize(("job", "floor"), [("annotate", 78.9), ("watch", 72.4)])
def test_the_lstm_annotates_unseen_episodes_of_words(episodes, data, tmp_path, job, floor):
    """Calling every class under way at all times scores about 10."""
    rows = read_labels(data / "hdm05-words" / "actions-15.csv")
    split = {"0": "train", "1": "test"}
    table = [
        f"{row.name},{row.label},{row.start},{row.end},{split[row.other['fold']]}"
        for row in rows
        if row.other["fold"] in split
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["name,label,start,end,split", *table]))
    [result] = episodes.evaluate(tmp_path / "labels.csv", job, ["lstm:steps=150"])
    assert result["f1"] > floor


def test_the_lstm_feature_finds_unseen_episodes_of_one_scenario(episodes, data):
    """There are 15 scenarios."""
    rows = sorted(read_labels(data / "hdm05-words" / "original.csv"), key=lambda row: (row.label, row.name))
    episodes.label({row.name: row.label for row in rows[::2]})
    episodes.train("lstm", jobs=["describe"], steps=45)
    unseen = {row.name: row.label for row in rows[1::2]}
    right = []
    for query, label in unseen.items():
        hits = episodes.search(query, len(episodes), method="lstm")
        right.append(next(unseen[hit.name] for hit in hits if hit.name in unseen) == label)
    assert np.mean(right) > 0.926
    with pytest.raises(mwes.Error, match="needs poses"):
        episodes.train("motion-image")

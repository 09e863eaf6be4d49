import dataclasses
import json
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import mwes
from mwes._util.sampling import sample
from mwes.cli.main import main
from mwes.demo import ROUTINES, perform
from mwes.errors import UsageError
from mwes.formats.labels import read_labels
from mwes.mining import clusters, graph, motifs, pairs
from tests.samples import action, document, library, moved, routine


def copies():
    trimmed, faster, noisy = (routine(kind, 0) for kind in ("boxing", "greeting", "workout"))
    noise = np.random.default_rng(0).normal(0, 0.002, noisy.positions.shape)
    return [
        moved(trimmed, trimmed.positions[61:-70], name="copy/boxing/0"),
        moved(faster, faster.positions[::2], fps=faster.fps / 2, name="copy/greeting/0"),
        moved(noisy, noisy.positions + noise, name="copy/workout/0"),
    ]


@pytest.fixture(scope="module")
def routines(tmp_path_factory):
    with mwes.open(tmp_path_factory.mktemp("mining") / "routines.mwes") as collection:
        collection.add(library())
        yield collection


@pytest.fixture(params=["all pairs", "index"])
def either_way(request, monkeypatch):
    if request.param == "index":
        monkeypatch.setattr(graph, "GRAPH", graph.GraphParameters(all_pairs=0, candidates=8))


def kind(name):
    return name.partition("/")[0]


def test_neighbours_are_the_same_routine_closest_first(routines, either_way):
    asked = [*routines.names(), "absent"]
    names, nearest, scores = routines._index.read(lambda snapshot: graph.neighbours(snapshot, asked, 4))
    assert names == asked[:-1]
    assert nearest.shape == scores.shape == (18, 4)
    assert (nearest != np.arange(18)[:, None]).all()
    assert (np.diff(scores) <= 0).all()
    assert [kind(names[other]) for other in nearest[:, 0]] == list(map(kind, names))


def test_a_recording_that_shares_no_word_still_has_neighbours(tmp_path, either_way):
    loner = mwes.WordDocument(np.full((40, 3), 99, np.uint16), "loner")
    with mwes.open(tmp_path / "words.mwes") as collection:
        collection.add([loner, *(document(str(number), number) for number in range(30))])
        assert collection.outliers(1)[0].name == "loner"


def test_copies_are_the_closest_pairs_on_each_store(location, either_way):
    with mwes.open(location) as collection:
        collection.add(library(2) + copies())
        found = collection.pairs(4)
        assert {frozenset(pair[:2]) for pair in found[:3]} == {
            frozenset([c.name, c.name[5:]]) for c in copies()
        }
        assert collection.pairs(None, min_score=(found[2].score + found[3].score) / 2) == found[:3]
        assert not any("copy" in a + b for a, b, _ in collection.pairs(where=mwes.Filter(outside="copy")))


def test_pairs_that_cannot_be_listed_are_spared_the_second_look(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "_LINKS_AT_ONCE", 1)
    monkeypatch.setattr(pairs, "_fit", fit := Mock(wraps=pairs._fit))
    with mwes.open(tmp_path / "poses.mwes") as collection:
        collection.add(library(2) + copies())
        everything = collection.pairs(None)
        assert fit.call_count == len(everything)
        for k in (1, 3, 8):
            assert collection.pairs(k) == everything[:k]
        fit.reset_mock()
        collection.pairs(2)
        assert fit.call_count < len(everything) / 2


def test_every_pair_of_a_large_group_of_copies_is_listed(tmp_path, monkeypatch, either_way):
    monkeypatch.setattr(pairs, "PAIRS", pairs.PairParameters(first_pairs=1))
    same = [dataclasses.replace(document("", 0, words=200), name=f"same/{number}") for number in range(12)]
    with mwes.open(tmp_path / "words.mwes") as collection:
        collection.add(same + [document(str(number), number, words=200) for number in range(1, 30)])
        found = collection.pairs(None, min_score=0.99)
        assert len({pair[:2] for pair in found}) == len(found) == 66
        assert len(collection.pairs(None)) == 41 * 40 // 2
        monkeypatch.setattr(pairs, "MAX_PAIRS", 50)
        for least in (0, 0.99):
            with pytest.raises(UsageError, match="ask for a higher score"):
                collection.pairs(None, min_score=least)
        assert len(collection.pairs(5)) == 5


@pytest.mark.parametrize("order", ["free", "sensitive"])
def test_clusters_are_the_routines(routines, order):
    found = routines.clusters(order=order)
    assert sorted(sorted(map(kind, each.members)) for each in found) == sorted(
        [name] * 3 for name in ROUTINES
    )
    assert all(each.representative == each.members[0] for each in found)


@pytest.mark.parametrize("count", [1, 4, 18])
def test_a_count_of_clusters_is_kept(routines, count):
    found = routines.clusters(count)
    assert len(found) == count
    assert sorted(name for each in found for name in each.members) == routines.names()


def test_recordings_outside_the_sample_join_their_like(routines, monkeypatch):
    monkeypatch.setattr(clusters, "GRAPH", graph.GraphParameters(all_pairs=14))
    found = routines.clusters(len({kind(name) for name in sample(routines.names(), 14)}))
    assert sorted(name for each in found for name in each.members) == routines.names()
    assert all(len(set(map(kind, each.members))) == 1 for each in found)


def test_identical_recordings_are_one_cluster():
    assert len(set(clusters.partition(np.ones((30, 30), np.float32), None))) == 1


def test_real_episodes_cluster_by_class_without_a_count(data, tmp_path):
    labels = {row.name: row.label for row in read_labels(data / "hdm05-words" / "original.csv")}
    with mwes.open(tmp_path / "words.mwes") as collection:
        collection.add(data / "hdm05-words" / "original.data")
        pairs = [
            (labels[name], each.representative) for each in collection.clusters() for name in each.members
        ]
    assert adjusted_rand_score(*zip(*pairs, strict=True)) >= 0.98


def test_recordings_of_another_set_are_the_outliers(data, tmp_path):
    strays = sorted((data / "msr-action3d" / "recordings").glob("*.npz"))[::120]
    with mwes.open(tmp_path / "mixed.mwes") as collection:
        collection.add([data / "precog" / "recordings", *strays])
        assert {each.name for each in collection.outliers(len(strays))} == {path.stem for path in strays}


def test_a_pattern_is_the_move_that_recurs(tmp_path):
    takes = [perform([other, "kick"], seed) for seed, other in enumerate(["wave", "squat", "bow", "walk"])]
    with mwes.open(tmp_path / "kicks.mwes") as collection:
        collection.add([dataclasses.replace(take, name=str(number)) for number, take in enumerate(takes)])
        found = collection.patterns(seconds=1.5)
    assert [pattern.score for pattern in found] == sorted((pattern.score for pattern in found), reverse=True)
    assert 0 < sum(pattern.score for pattern in found) <= 1
    assert {match.name for match in found[0].occurrences} == set("0123")
    assert all(match.start > takes[int(match.name)].duration - 4.5 for match in found[0].occurrences)


def test_patterns_of_a_large_collection_come_from_a_sample_and_say_so(routines, monkeypatch, caplog):
    monkeypatch.setattr(motifs, "MOTIFS", motifs.MotifParameters(sample_seconds=60))
    with caplog.at_level("INFO", "mwes"):
        names = {match.name for pattern in routines.patterns() for match in pattern.occurrences}
    assert 1 < len(names) <= 5
    assert "in a sample of" in caplog.text


def test_tiny_collections_get_sensible_answers(location):
    with mwes.open(location) as collection:
        assert (
            collection.pairs()
            == collection.clusters()
            == collection.outliers()
            == collection.patterns()
            == []
        )
        collection.add(action("jumping-jack"))
        assert collection.pairs() == collection.outliers() == []
        assert collection.clusters() == [("jumping-jack-0", ["jumping-jack-0"])]
        assert collection.patterns(seconds=30) == []
        collection.add(action("bow"))
        assert [pair[:2] for pair in collection.pairs()] == [("bow-0", "jumping-jack-0")]
        assert len(collection.clusters()) == len(collection.outliers()) == 2
        collection.add([action("jumping-jack", 1), action("bow", 1), action("kick")])
        assert len(collection.pairs()) == 10
        assert collection.outliers(1)[0].name == "kick-0"
        groups = [sorted(each.members) for each in collection.clusters()]
        assert groups == [["bow-0", "bow-1"], ["jumping-jack-0", "jumping-jack-1"], ["kick-0"]]
        for pattern in collection.patterns(seconds=1):
            assert len({match.name[:-2] for match in pattern.occurrences}) == 1


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        ("clusters", {"count": 0}, "count must be"),
        ("clusters", {"count": 19}, "but there are 18"),
        ("patterns", {"seconds": 0}, "seconds must be"),
        ("patterns", {"seconds": float("nan")}, "seconds must be"),
        ("pairs", {"min_score": 2}, "min_score must be"),
        ("outliers", {"k": -1}, "k must be"),
    ],
)
def test_bad_arguments_are_named(routines, job, options, message):
    with pytest.raises(UsageError, match=message):
        getattr(routines, job)(**options)


@pytest.mark.parametrize(
    ("verb", "fields"),
    [
        ("pairs", ["first", "second", "score"]),
        ("clusters", ["representative", "members"]),
        ("outliers", ["name", "score", "nearest"]),
        ("patterns", ["score", "occurrences"]),
    ],
)
def test_each_verb_prints_a_table_or_json(routines, verb, fields):
    words = [verb, "-c", routines.location, "--outside", "boxing"]
    table, lines = (CliRunner().invoke(main, words + more).stdout for more in ([], ["--json"]))
    rows = list(map(json.loads, lines.splitlines()))
    assert len(rows) == len(getattr(routines, verb)(where=mwes.Filter(outside="boxing"))) > 0
    assert [key for key in rows[0] if "path" not in key] == fields
    assert fields[0] in table.splitlines()[0]
    assert "boxing" not in table + lines

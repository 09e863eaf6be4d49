import dataclasses
import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import mwes
from mwes.cli.main import main
from mwes.demo import perform
from mwes.errors import NotFoundError, UsageError
from mwes.find import candidates, matching
from tests.samples import action, document, library, moved, routine

METHODS = ["default", "multi-level"]
SOURCE = "boxing/1"


@pytest.fixture(scope="module")
def routines(tmp_path_factory):
    with mwes.open(tmp_path_factory.mktemp("find") / "routines.mwes") as collection:
        collection.add(library(2))
        yield collection


def cut(motion, start, end, speed=1.0):
    frames = motion.positions[round(start * motion.fps) : round(end * motion.fps)]
    return moved(motion, frames, fps=motion.fps * speed, name="cut")


def assert_sound(matches, collection, own=None):
    """Best first, inside their recordings, and clear of each other and of the queried stretch."""
    lasting = {entry.name: entry.duration for entry in collection.entries()}
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)
    assert all(0 <= m.start < m.end <= lasting[m.name] and 0 <= m.score <= 1 for m in matches)
    stretches = sorted([match[:3] for match in matches] + ([own] if own else []))
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in itertools.pairwise(stretches))


def is_at(match, name, start, end, within=0.3):
    return match.name == name and abs(match.start - start) <= within and abs(match.end - end) <= within


@pytest.mark.parametrize("method", METHODS)
def test_a_stretch_of_a_file_is_found_where_it_came_from(routines, method):
    matches = routines.find(routine("boxing", 1), 4, 7, method=method)
    assert len(matches) == 10
    assert_sound(matches, routines)
    assert is_at(matches[0], SOURCE, 4, 7, within=0.2 if method == "default" else 0.7)


@pytest.mark.parametrize("speed", [0.5, 0.75, 1.5, 2])
def test_a_move_is_found_at_half_to_twice_its_speed(routines, speed):
    matches = routines.find(cut(routine("boxing", 1), 3, 9, speed), k=3)
    # The routine has these punches twice, and another person does them too: all are right, and nearly tie.
    assert all(match.name.startswith("boxing/") for match in matches)
    assert any(is_at(match, SOURCE, 3, 9, within=0.8) for match in matches)


def test_a_stored_name_leaves_out_only_the_queried_stretch(tmp_path):
    kick = action("kick")
    twice = moved(
        kick, np.concatenate([each.positions for each in (kick, action("wave"), kick)]), name="twice"
    )
    with mwes.open(tmp_path / "one.mwes") as collection:
        collection.add(twice)
        matches = collection.find("twice", 0, kick.duration)
        assert is_at(matches[0], "twice", twice.duration - kick.duration, twice.duration)
        assert_sound(matches, collection, ("twice", 0, kick.duration))
        assert collection.find("twice") == []


@given(st.floats(0, 10), st.floats(0.01, 5), st.sampled_from(METHODS), st.booleans())
def test_any_stretch_gives_sound_matches(routines, start, length, method, mirror):
    matches = routines.find(SOURCE, start, start + length, method=method, mirror=mirror)
    assert len(matches) == 10
    assert_sound(matches, routines, (SOURCE, start, min(start + length, routine("boxing", 1).duration)))


def test_a_single_frame_is_a_query_and_a_recording(tmp_path):
    frame = cut(action("squat"), 1, 1.04)
    with mwes.open(tmp_path / "frames.mwes") as collection:
        collection.add([frame, action("wave")])
        matches = collection.find(frame, k=3)
        assert_sound(matches, collection)
        assert matches[0].name == "cut"


def test_scores_tell_a_copy_from_a_likeness_from_a_stranger(routines):
    stored, kick = routine("boxing", 1), action("kick", 77)
    garbled = moved(kick, kick.positions[::-1] * [1, 0.4, 2.5] + np.sin(kick.positions * 9) / 3)
    copy, like, strange = (routines.find(query, k=1)[0].score for query in (stored, kick, garbled))
    assert copy > 0.97
    assert copy > like > 0.7
    assert strange < like - 0.25
    # The garbled kick keeps a kick's limbs and rhythm, and scores about 0.6. Noise stays below a half.
    noise = moved(kick, np.random.default_rng(0).normal(size=kick.positions.shape))
    assert routines.find(noise, k=1)[0].score < 0.5


def test_a_least_score_gives_all_that_reach_it(routines):
    many = routines.find(SOURCE, 4, 4.4, k=1000)
    least = many[120].score
    assert routines.find(SOURCE, 4, 4.4, k=None, min_score=least) == [m for m in many if m.score >= least]


def test_a_filter_chooses_the_recordings(routines):
    matches = routines.find(SOURCE, 4, 6, where=mwes.Filter(within="greeting"))
    assert {match.name.partition("/")[0] for match in matches} == {"greeting"}
    assert routines.find(SOURCE, 4, 6, where=mwes.Filter(within="nowhere")) == []


def test_the_mirror_image_is_matched_only_when_asked(routines):
    from mwes.index.queries import mirror_image

    query = mirror_image(routine("greeting", 1))
    plain, mirrored = (routines.find(query, k=1, mirror=mirror)[0] for mirror in (False, True))
    assert mirrored.name == "greeting/1"
    assert mirrored.score > 0.97 > plain.score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 500}, r"boxing/1 lasts \d+\.\d\d s, so nothing starts at 500 s"),
        ({"start": 3, "end": 2}, "must come after the start"),
        ({"start": -1}, "start must be a number of seconds"),
        ({"end": float("nan")}, "end must be a number of seconds"),
        ({"start": "2"}, "start must be a number of seconds"),
        ({"k": 0}, "k must be"),
        ({"k": 10**6}, "at most 10,000"),
        ({"method": "best"}, "one of default, .*multi-level"),
        ({"method": "multi-level:cf=2"}, "between 0.05 and 0.9"),
        ({"method": "multi-level:cf=wide"}, "takes a value like 0.2"),
        ({"method": "multi-level:depth=2"}, "no parameter 'depth'"),
    ],
)
def test_bad_arguments_are_named(routines, options, message):
    with pytest.raises(UsageError, match=message):
        routines.find(SOURCE, **options)


def test_an_end_past_the_recording_is_its_end_with_a_warning(routines, caplog):
    assert routines.find(SOURCE, 10, 999) == routines.find(SOURCE, 10)
    assert caplog.text.count("boxing/1 ends at") == 1


def test_nobody_tracked_is_neither_a_query_nor_a_match(tmp_path):
    motion = perform(["walk", "wave", "kick", "squat"], seed=3)
    positions = motion.positions.copy()
    positions[round(3 * motion.fps) : round(7 * motion.fps)] = np.nan
    with mwes.open(tmp_path / "gaps.mwes") as collection:
        collection.add([moved(motion, positions, name="gap"), action("wave")])
        with pytest.raises(UsageError, match="nobody is tracked in gap"):
            collection.find("gap", 4, 6)
        matches = collection.find(action("walk"), 0.5, 1.5, k=100)
        assert all(m.score < 0.05 for m in matches if m.name == "gap" and m.start > 3.3 and m.end < 6.7)


def test_each_store_answers_alike_and_follows_changes(location, routines):
    with mwes.open(location) as collection:
        with pytest.raises(NotFoundError, match="is empty"):
            collection.find(action("kick"))
        collection.add(library(2))
        assert collection.find(SOURCE, 4, 6) == routines.find(SOURCE, 4, 6)
        collection.add(dataclasses.replace(routine("boxing", 1), name="copy"))
        assert is_at(collection.find(SOURCE, 4, 6)[0], "copy", 4, 6)
        with pytest.raises(NotFoundError, match="no recording named 'absent'"):
            collection.find("absent")
        collection.remove(collection.names())
        assert collection.find(action("kick")) == []


@pytest.fixture
def as_if_large(monkeypatch):
    """Few candidates and leads, so that most of a small collection goes unread."""
    monkeypatch.setattr(matching, "CACHED_SECONDS", 0)
    monkeypatch.setattr(candidates, "SUGGESTING", candidates.Suggesting(passages=10, places=4))


def test_a_large_collection_yields_a_move_from_short_and_long_recordings(location, as_if_large):
    move = np.random.default_rng(0).integers(400, size=(10, 3)).repeat(2, axis=0).astype(np.uint16)
    documents = [document(f"short/{number}", number, 100, words=400) for number in range(200)]
    documents += [document(f"long/{number}", number, 5000, words=400) for number in range(4)]
    planted = {"short/7": [30], "long/1": [0, 3001], "long/3": [4980]}
    for each in documents:
        for segment in planted.get(each.name, ()):
            each.words[segment : segment + 20] = move
    places = [(name, at * 2 / 15, at * 2 / 15 + 3.2) for name, each in planted.items() for at in each]

    def found(matches):
        return sorted(place for place in places for match in matches if is_at(match, *place))

    with mwes.open(location) as collection:
        collection.add(documents)
        query = mwes.WordDocument(move)
        matches = collection.find(query, k=6)
        assert_sound(matches, collection)
        assert found(matches[:4]) == sorted(places)
        assert found(collection.find(*places[2], k=3)) == sorted(places[:2] + places[3:])
        assert found(collection.find(query, k=None, min_score=matches[3].score)) == sorted(places)
        for folder, wanted in (("short", places[:1]), ("long", places[1:]), ("nowhere", [])):
            matches = collection.find(query, where=mwes.Filter(within=folder))
            assert found(matches) == wanted
            assert all(match.name.startswith(folder) for match in matches)


def test_the_index_agrees_with_a_scan_on_poses(routines, request):
    scanned = [routines.find(SOURCE, start, end, k=3) for start, end in ((1, 3), (4, 4.2), (2, 12))]
    request.getfixturevalue("as_if_large")
    with mwes.open(routines.location) as collection:
        indexed = [collection.find(SOURCE, start, end, k=3) for start, end in ((1, 3), (4, 4.2), (2, 12))]
    for ours, theirs in zip(indexed, scanned, strict=True):
        assert ours[0].score == pytest.approx(theirs[0].score, abs=0.01)


def test_the_verb_prints_matches(routines):
    words = [
        "find",
        SOURCE,
        "-c",
        routines.location,
        "--start",
        "0:04",
        "--end",
        "6,5",
        "--json",
    ]
    result = CliRunner().invoke(main, [*words, "-k", "3"])
    expected = [{**match._asdict(), "path": None} for match in routines.find(SOURCE, 4, 6.5, k=3)]
    assert list(map(json.loads, result.stdout.splitlines())) == expected
    assert len(CliRunner().invoke(main, [*words, "--min-score", "0.00001"]).stdout.splitlines()) > 10
    assert CliRunner().invoke(main, [*words, "--start", "99"]).exit_code == 2

import dataclasses
import json
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

import mwes
from mwes.cli.main import main
from mwes.demo import ROUTINES
from mwes.errors import MismatchError, NotFoundError, UsageError
from mwes.index.queries import mirror_image
from mwes.mining import duplicates
from mwes.motion import PARENTS
from tests.mining.disturbing import ABSENT, noisy, played, standing, without
from tests.samples import action, document, flat, library, moved, routine, turned


def renamed(motion, name):
    return dataclasses.replace(motion, name=name)


def on_another_rig(motion, random):
    gains, positions = random.uniform(0.85, 1.15, 15), motion.positions.copy()
    gains[6:9], gains[12:] = gains[3:6], gains[9:12]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        positions[:, joint] = positions[:, parent] + gains[joint] * (
            motion.positions[:, joint] - motion.positions[:, parent]
        )
    return moved(motion, positions)


def planted(original, random):
    """A copy with a random choice of changes, and the row that is expected of it."""
    trimmed, retimed, mirrored, is_noisy = random.random(4) < 0.4
    start, end = (
        original.duration * random.uniform([0.1, 0.6], [0.3, 0.9]) if trimmed else (0, original.duration)
    )
    # The synthetic people all move their legs alike, so legs alone are tried on real ones.
    absent = ABSENT[random.choice([0, 1, 3, 4])]
    speed = random.choice([0.6, 0.8, 1.2, 1.5]) if retimed else 1
    copy = on_another_rig(played(original, start, end, speed, random.choice([20, 24, 30, 60])), random)
    copy = without(noisy(copy, 0.01 * is_noisy, random), absent)
    copy = turned(mirror_image(copy) if mirrored else copy, random.uniform(0, 7))
    copy = moved(copy, (1.1 * copy.positions + random.normal(0, 5, 3)).round(3), name=f"copy/{original.name}")
    kinds = {"trimmed": trimmed, "retimed": retimed, "mirrored": mirrored, "noisy": is_noisy}
    kind = ", ".join(word for word, holds in kinds.items() if holds) or "re-encoded"
    return copy, mwes.Duplicate(original.name, copy.name, kind, start, end, 0, copy.duration, speed)


def assert_close(found, expected):
    assert [each[:3] for each in found] == [each[:3] for each in expected]
    np.testing.assert_allclose([each[3:7] for each in found], [each[3:7] for each in expected], atol=0.15)
    np.testing.assert_allclose([each.speed for each in found], [each.speed for each in expected], atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_every_mix_of_changes_is_found_with_its_kind_and_stretch(empty, seed):
    random = np.random.default_rng(seed)
    takes = [routine(kind, 3 * number + take) for number, kind in enumerate(ROUTINES) for take in range(3)]
    copies, expected = zip(*(planted(each, random) for each in takes), strict=True)
    empty.add([*takes, *copies])
    assert_close(empty.duplicates(), sorted(expected))


def test_other_performances_and_standing_about_are_no_copies(demo_library, empty):
    random = np.random.default_rng(0)
    idle = [standing(f"idle/{n}", random, noise) for n, noise in enumerate([0, 0.001, 0.005, 0.02] * 15)]
    moves = [action(kind, number) for kind in ("walk", "run", "stretch", "wave") for number in range(5)]
    empty.add([demo_library, *idle, *moves])
    assert empty.duplicates() == []
    empty.add([renamed(idle[0], "idle/0 again"), renamed(turned(idle[2], 1), "idle/2 turned")])
    assert [each[:3] for each in empty.duplicates()] == [
        ("idle/0", "idle/0 again", "identical"),
        ("idle/2", "idle/2 turned", "re-encoded"),
    ]


def test_overlapping_takes_share_their_middle(empty):
    take, other = routine("boxing", 0), routine("greeting", 1)
    spliced = np.concatenate([take.positions[210:], other.positions[::-1]])
    empty.add(
        [moved(take, take.positions[:360], name="a"), moved(take, spliced, name="b"), routine("boxing", 1)]
    )
    assert_close(empty.duplicates(), [mwes.Duplicate("b", "a", "overlapping", 0, 5, 7, 12, 1)])


def test_excerpts_of_a_long_take_are_found_where_they_were_cut(empty):
    takes = library()
    long = moved(takes[0], np.concatenate([each.positions for each in takes]), name="long")
    empty.add([long, played(long, 31, 34, name="short"), played(long, 50, 240, 1.1, 25, name="most")])
    expected = [
        ("most", "trimmed, retimed", 50, 240, 0, 190 / 1.1, 1.1),
        ("short", "trimmed", 31, 34, 0, 3, 1),
    ]
    assert_close(empty.duplicates(), [mwes.Duplicate("long", *row) for row in expected])


def test_a_copy_in_another_format_or_with_frames_dropped(empty, tmp_path):
    run, kick = action("run"), action("kick")
    mwes.write(run, tmp_path / "exported.bvh")
    frames = np.arange(0, len(kick.positions), 1.1).astype(int)
    empty.add([run, kick, tmp_path / "exported.bvh", moved(kick, kick.positions[frames], name="hurried")])
    assert [each[:3] for each in empty.duplicates()] == [
        ("kick-0", "hurried", "retimed"),
        ("run-0", "exported", "re-encoded"),
    ]


def test_many_copies_are_one_group_and_cost_few_comparisons(empty, monkeypatch):
    random, kick = np.random.default_rng(0), action("kick")
    bases = [kick, noisy(kick, 0.005, random), mirror_image(kick)]
    copies = [renamed(turned(bases[n % 3], 0.01 * n), f"copies/{n}") for n in range(150)]
    empty.add([kick, action("kick", 1), *copies, *(renamed(kick, f"exactly/{n}") for n in range(150))])
    monkeypatch.setattr(duplicates, "compare", compare := Mock(wraps=duplicates.compare))
    found = empty.duplicates()
    assert {each.first for each in found} == {"kick-0"}
    assert sorted(each.second for each in found) == [name for name in empty if "/" in name]
    assert compare.call_count < 3 * len(copies)


@pytest.fixture(scope="module")
def split():
    """Two test clips have copies in training, and each side has a copy within itself."""
    random, (a, b, c, d, e, _) = np.random.default_rng(0), library(1)
    train = {"a": a, "b": b, "c": c, "c2": turned(c, 1), "a2": a}
    test = {"a": a, "b": noisy(played(b, 2, 9), 0.005, random), "d": d, "d2": turned(d, 1), "e": e}
    return [
        [renamed(each, f"{folder}/{name}") for name, each in side.items()]
        for folder, side in (("train", train), ("test", test))
    ]


LEAKS = [
    ("test/a", "train/a", "identical"),
    ("test/a", "train/a2", "identical"),
    ("test/b", "train/b", "trimmed, noisy"),
]


def test_between_two_folders_only_copies_across_count(location, split):
    train, test = mwes.Filter(within="train"), mwes.Filter(within="test")
    with mwes.open(location) as collection:
        assert collection.duplicates() == collection.duplicates(train) == []
        collection.add(split[0] + split[1])
        assert [each[:3] for each in collection.duplicates(train, where=test)] == LEAKS
        assert collection.duplicates(train) == collection.duplicates(mwes.Filter(), where=test)
        assert sorted((b, a, kind) for a, b, kind, *_ in collection.duplicates(test)) == LEAKS
        assert [each[:2] for each in collection.duplicates(where=test)] == [("test/d", "test/d2")]
        assert len(collection.duplicates()) == 5


def test_against_another_collection_with_another_vocabulary(location, split, empty, tmp_path):
    empty.add(split[1])
    with mwes.open(location) as other:
        assert empty.duplicates(other) == []
        other.add(split[0], settings=mwes.Settings(words=7, overlays=2, seed=3))
        assert [each[:3] for each in empty.duplicates(other)] == LEAKS
        assert len(other.duplicates(empty)) == 3
    assert [each[:3] for each in empty.duplicates(location)] == LEAKS
    with pytest.raises(NotFoundError):
        empty.duplicates(tmp_path / "mistyped.mwes")
    with mwes.open(tmp_path / "words.mwes") as words:
        words.add(document("words", 0))
        with pytest.raises(MismatchError, match="the other collection holds motion words"):
            empty.duplicates(words)
        with pytest.raises(MismatchError, match="no body parts"):
            words.duplicates(parts="legs")


def test_parts_find_the_legs_under_other_arms(empty):
    run, punch = routine("ballgame", 0), routine("boxing", 0)
    layered = run.positions[:300].copy()
    for joints in ([4, 5], [7, 8]):
        arm = punch.positions[:300, joints] - punch.positions[:300, [joints[0] - 1]]
        layered[:, joints] = layered[:, [joints[0] - 1]] + arm
    empty.add([run, moved(run, layered, name="layered")])
    assert empty.duplicates() == empty.duplicates(parts="arms") == []
    for parts in ("legs", "left_leg", "trunk", ["legs", "path"]):
        assert [each[:3] for each in empty.duplicates(parts=parts)] == [("ballgame/0", "layered", "trimmed")]
    with pytest.raises(UsageError, match="other parts than the path"):
        empty.duplicates(parts="path")


def test_image_poses(empty):
    random, takes = np.random.default_rng(0), [flat(each) for each in library(2)]
    copy = noisy(mirror_image(played(takes[0], 2, 10, 1.2)), 2.0, random)
    empty.add([*takes, moved(copy, 0.5 * copy.positions + 100, name="filmed again")])
    expected = mwes.Duplicate(
        "workout/0", "filmed again", "trimmed, retimed, mirrored, noisy", 2, 10, 0, 8 / 1.2, 1.2
    )
    assert_close(empty.duplicates(), [expected])


def test_imported_words(empty):
    documents = [document(str(seed), seed, segments=150, words=200) for seed in range(30)]
    cut, hurried = documents[3].words[30:120], documents[4].words[np.arange(0, 150, 1.2).astype(int)]
    empty.add([*documents, mwes.WordDocument(cut, "cut"), mwes.WordDocument(hurried, "hurried")])
    found = empty.duplicates()
    assert [each[:3] for each in found] == [("3", "cut", "trimmed"), ("4", "hurried", "retimed")]
    assert (found[0].first_start, found[0].second_start) == (4, 0)


def test_single_frames_and_gaps_do_no_harm(empty):
    kick = action("kick")
    gapped = kick.positions.copy()
    gapped[30:50] = np.nan
    poses = [moved(kick, kick.positions[n // 2 :][:1], name=f"pose{n}") for n in range(3)]
    empty.add([kick, moved(kick, gapped, name="with a gap"), *poses])
    assert [each[:3] for each in empty.duplicates()] == [
        ("kick-0", "with a gap", "re-encoded"),
        ("pose0", "pose1", "identical"),
    ]


def test_real_near_takes_are_told_from_copies(data, empty):
    """Two pairs of these takes were cut from one capture."""
    takes = [mwes.read(path) for path in sorted((data / "game-clips" / "recordings").glob("*_normal_*.npz"))]
    random = np.random.default_rng(0)
    copies = [renamed(noisy(each, 0.01, random), f"copy/{each.name}") for each in takes[::9]]
    copies += [
        renamed(without(each, ABSENT[2]), f"copy/{each.name}") for each in takes[4::9] if "walk" in each.name
    ]
    empty.add(takes + copies)
    found = empty.duplicates()
    assert {each.second for each in found if each.second == f"copy/{each.first}"} == {
        each.name for each in copies
    }
    assert [each.kind for each in found if each.second != f"copy/{each.first}"] == ["overlapping"] * 2


def test_the_verb(split, tmp_path):
    def run(*words):
        return CliRunner().invoke(main, ["duplicates", "-c", str(tmp_path / "all.mwes"), *map(str, words)])

    for name, motions in (("all", split[0] + split[1]), ("train", split[0])):
        with mwes.open(tmp_path / f"{name}.mwes") as collection:
            collection.add(motions)
    assert run().stdout.split()[:3] == ["first", "second", "kind"]
    for against in (["--against-folder", "train"], ["--against", tmp_path / "train.mwes"]):
        rows = list(map(json.loads, run("--within", "test", "--json", *against).stdout.splitlines()))
        assert [(row["first"], row["second"], row["kind"]) for row in rows] == LEAKS
        assert list(rows[0])[:8] == list(mwes.Duplicate._fields)
    assert "No duplicates" in run("--name-contains", "/e").stderr
    assert "no name starts with trian/" in run("--against-folder", "trian").stderr
    assert run("--against", tmp_path / "absent.mwes").exit_code != 0

"""The laws of search and find, on the demo's motions with random cuts, rates and absent limbs."""

import dataclasses
import functools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import pdist

import mwes
from mwes import Filter
from mwes.body.loops import repeated
from mwes.body.resampling import resample
from mwes.cli.main import main
from mwes.demo import ACTIONS, perform
from mwes.errors import MismatchError, UsageError
from mwes.index.queries import mirror_image
from tests.samples import action, document, flat, moved, turned

TAKES = 6
GAITS = ["walk", "run"]
ABSENT = {
    "none": [],
    "legs only": list(range(1, 9)),
    "upper body": [0, *range(9, 15)],
    "no left arm": [4, 5],
    "no right leg": [13, 14],
}
takes, rates = st.integers(0, TAKES - 1), st.sampled_from([30, 30, 24, 25, 60, 120])
absences, angles = st.sampled_from(list(ABSENT)), st.floats(-3, 3)
kinds = st.sampled_from(list(ACTIONS))


@functools.cache
def take(kind, number):
    """Gaits go on for longer, so that there is much to cut and much that is nearly the same."""
    motion = perform([kind] * (2 if kind in GAITS else 1), seed=number)
    return dataclasses.replace(motion, name=f"{kind}/{number}")


def all_takes():
    return [take(kind, number) for kind in ACTIONS for number in range(TAKES)]


def cut(motion, first, stop=None):
    return moved(motion, motion.positions[first:stop], name="")


def changed(motion, rate=30, absent="none", angle=0.0):
    positions = resample(turned(motion, angle), rate).copy()
    positions[:, ABSENT[absent]] = np.nan
    return moved(motion, positions, fps=rate)


def kind_of(hit):
    return hit.name.partition("/")[0]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    collections = []

    def opened(recordings):
        collections.append(mwes.open(tmp_path_factory.mktemp("laws") / "laws.mwes"))
        collections[-1].add(recordings)
        return collections[-1]

    yield opened
    for collection in collections:
        collection.close()


@pytest.fixture(scope="module")
def whole(opened):
    return opened(all_takes())


def partial_takes():
    return [changed(motion, absent=list(ABSENT)[at % len(ABSENT)]) for at, motion in enumerate(all_takes())]


@pytest.fixture(scope="module")
def mixed(opened):
    return opened(partial_takes())


# Copies and excerpts


@given(st.sampled_from(GAITS), takes, st.integers(0, 90), st.sampled_from([30, 60, 120]), absences, angles)
def test_an_excerpt_finds_its_own_place_to_the_frame(whole, kind, number, first, rate, absent, angle):
    motion = take(kind, number)
    query = changed(cut(motion, first, first + 60), rate, absent, angle)
    best = whole.find(query)[0]
    assert best.name == motion.name and best.score > 0.97
    assert (best.start, best.end) == pytest.approx((first / 30, first / 30 + whole.resolve(query).duration))


@functools.cache
def at_its_own_rate(kind, number):
    return changed(take(kind, number), (12, 15, 20, 24, 25, 29.97)[number])


@pytest.fixture(scope="module")
def slower(opened):
    return opened([at_its_own_rate(kind, number) for kind in (*GAITS, "kick") for number in range(TAKES)])


@given(st.sampled_from(GAITS), takes, st.integers(0, 40), angles)
def test_an_excerpt_is_exact_at_any_stored_rate(slower, kind, number, first, angle):
    motion = at_its_own_rate(kind, number)
    best = slower.find(turned(cut(motion, first, first + round(2 * motion.fps)), angle))[0]
    assert best[:2] == (motion.name, pytest.approx(first / motion.fps))


@given(kinds, takes, st.integers(1, 6), st.integers(1, 4), rates, absences)
def test_a_trimmed_take_finds_itself_first(whole, kind, number, head, tail, rate, absent):
    best = whole.search(changed(cut(take(kind, number), head, -tail), rate, absent))[0]
    assert best.name == take(kind, number).name and best.score > 0.9


@pytest.fixture(scope="module")
def doubled(opened):
    copies = [moved(motion, motion.positions, name=f"copy/{motion.name}") for motion in all_takes()[::2]]
    many = [moved(take("run", 1), take("run", 1).positions, name=f"many/{number}") for number in range(150)]
    return opened([*all_takes(), *copies, *many])


@given(kinds, takes, rates, absences, st.sampled_from(["free", "sensitive"]))
def test_equal_recordings_score_equally_and_copies_score_one(doubled, kind, number, rate, absent, order):
    motion = take(kind, number)
    scores = dict(doubled.search(changed(motion, rate, absent), None, order))
    assert all(scores[name[5:]] == score for name, score in scores.items() if name.startswith("copy/"))
    assert {score for name, score in scores.items() if name.startswith("many/")} == {scores["run/1"]}
    assert scores[motion.name] >= (0.99 if rate % 30 == 0 else 0.97)


def test_find_gives_every_stored_copy_the_same_score(doubled):
    matches = doubled.find(cut(take("run", 1), 43, 103), k=151)
    assert {(match.start, match.score) for match in matches} == {
        (pytest.approx(43 / 30).expected, matches[0].score)
    }
    assert matches[0].score > 0.99 and len({match.name for match in matches}) == 151


# Scores


@given(kinds, takes, st.integers(1, 70), st.sampled_from(["free", "sensitive"]))
def test_no_option_changes_a_score(whole, kind, number, count, order):
    name = f"{kind}/{number}"
    everything = whole.search(name, None, order)
    assert len({hit.score for hit in everything[:20]}) == 20
    assert (
        whole.search(name, count, order)
        == whole.search(name, count, order, method="scan")
        == everything[:count]
    )
    least = everything[count].score
    assert whole.search(name, None, order, min_score=least) == [
        hit for hit in everything if hit.score >= least
    ]
    assert whole.search(name, None, order, where=Filter(within="run")) == [
        h for h in everything if kind_of(h) == "run"
    ]


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("mwes.search.ranking.CACHED_SECONDS", 0)
    monkeypatch.setattr("mwes.find.matching.CACHED_SECONDS", 0)
    monkeypatch.setattr("mwes.index.batches._RECORDINGS_AT_ONCE", 10)


def test_a_scan_of_a_large_collection_gives_what_a_small_one_gives(whole, request):
    def answers(**options):
        return whole.search("kick/0", **options), whole.find("kick/0", 0.5, 2, k=3, **options)

    expected, reaching = answers(), whole.search("kick/0", None, min_score=0.05)
    request.getfixturevalue("as_if_large")
    assert answers(method="scan") == expected
    assert whole.search("kick/0", None, min_score=0.05, method="default:candidates=1") == reaching


# Body parts


@given(kinds, takes, st.sampled_from(list(ABSENT)[1:]), rates)
def test_a_copy_with_absent_limbs_finds_its_whole_original(whole, kind, number, absent, rate):
    assert whole.search(changed(take(kind, number), rate, absent))[0].name == f"{kind}/{number}"


@given(kinds, takes, rates)
def test_a_whole_take_finds_its_copy_with_absent_limbs(mixed, kind, number, rate):
    assert mixed.search(changed(take(kind, number), rate))[0].name == f"{kind}/{number}"


def test_an_absent_limb_is_unknown_and_not_at_rest(opened):
    standing = moved(take("wave", 0), take("wave", 0).positions[:1].repeat(90, axis=0), name="standing")
    collection = opened([*all_takes()[::3], standing, changed(take("run", 1), absent="legs only")])
    no_arms = collection.search(changed(take("jumping-jack", 1), absent="legs only"))
    assert kind_of(no_arms[0]) == "jumping-jack" and "standing" not in dict(no_arms[:3])
    # Nothing is known of both a pair of legs and a pair of arms.
    assert "run/1" not in dict(collection.search(changed(take("wave", 1), absent="upper body"), None))
    assert "run/1" not in dict(collection.search("wave/0", None, parts="arms"))


def two_handed(motion):
    """The left arm does what the right arm does."""
    positions, shoulders = motion.positions.copy(), motion.positions[:, 3] - motion.positions[:, 6]
    across = (shoulders / np.linalg.norm(shoulders, axis=1, keepdims=True))[:, None]
    arm = positions[:, 7:9] - positions[:, [6]]
    positions[:, 4:6] = positions[:, [3]] + arm - 2 * across * (arm * across).sum(axis=2, keepdims=True)
    return moved(motion, positions, name=f"both/{motion.name}")


def test_the_right_arm_of_a_wave_finds_two_handed_waves_on_both_stores(location, request, monkeypatch):
    waves = [two_handed(take("wave", number)) for number in (7, 8, 9)]
    legs = dataclasses.replace(changed(take("kick", 9), absent="legs only"), name="legs")
    with mwes.open(location) as collection:
        collection.add([*(each for each in all_takes() if kind_of(each) != "wave"), *waves, legs])

        def check():
            for ask in (collection.search, collection.find):
                found = ask(take("wave", 0), k=3, parts=["right_arm"], method="default")
                assert {kind_of(each) for each in found} == {"both"}
                assert found[0].score > ask(take("wave", 0), k=1)[0].score
                assert ask(take("kick", 9), k=1)[0].name == "legs"

        check()
        request.getfixturevalue("as_if_large")
        monkeypatch.setattr(
            "mwes.search.ranking.POSES", dataclasses.replace(mwes.search.ranking.POSES, fewest_candidates=0)
        )
        monkeypatch.setattr(
            "mwes.find.candidates.SUGGESTING", mwes.find.candidates.Suggesting(passages=9, places=9)
        )
        check()
        few = collection.search(take("wave", 0), 3, parts="right arm", method="default:candidates=9")
        assert {kind_of(hit) for hit in few} == {"both"}
        assert collection.check() == []


def test_the_mirror_image_is_asked_about_its_other_side(whole):
    left_handed = mirror_image(take("wave", 0))
    assert whole.search(left_handed, 1, parts="left_arm", mirror=True) == [
        ("wave/0", pytest.approx(1, abs=0.01))
    ]
    assert all(each.mirrored for each in whole.explain(left_handed, "wave/0", parts="left_arm", mirror=True))


def curved(motion, angle, name):
    """The same steps along a path that bends by `angle` in its middle third."""
    across = motion.positions[:, 9] - motion.positions[:, 12]
    heading = np.unwrap(np.arctan2(across[:, 2], across[:, 0]))  # The demo's own walks bend too.
    turn = angle * np.clip(np.linspace(-1, 2, len(heading)), 0, 1) - uniform_filter1d(heading, 31)
    cos, sin, zero = np.cos(turn), np.sin(turn), 0 * turn
    turns = np.array([[cos, zero, sin], [zero, zero + 1, zero], [-sin, zero, cos]]).transpose(2, 0, 1)
    ground = motion.positions[:, :1] * [1, 0, 1]
    path = (np.diff(ground, axis=0, prepend=ground[:1]) @ turns).cumsum(axis=0)
    return moved(motion, (motion.positions - ground) @ turns + path, name=name)


@pytest.fixture(scope="module")
def turns(opened):
    bends = {"straight": 0, "left": -1.6, "right": 1.6}
    walks = [
        curved(take("walk", n), bend, f"{name}/{n}") for name, bend in bends.items() for n in range(TAKES)
    ]
    return opened([*walks, *(each for each in all_takes()[::3] if kind_of(each) not in GAITS)]), bends


@given(st.sampled_from(["straight", "left", "right"]), st.integers(10, 14), rates, angles, st.integers(0, 15))
def test_a_turn_finds_turns_to_the_same_side(turns, name, number, rate, angle, first):
    collection, bends = turns
    query = changed(cut(curved(take("walk", number), bends[name], ""), first), rate, angle=angle)
    assert kind_of(collection.search(query)[0]) == name
    assert kind_of(collection.search(changed(query, rate, "legs only"), parts="path")[0]) == name


# Poses and loops


@given(st.sampled_from(GAITS), takes, st.integers(30, 120), absences, angles)
def test_one_frame_finds_its_take_and_its_time(whole, kind, number, frame, absent, angle):
    pose = changed(cut(take(kind, number), frame, frame + 1), absent=absent, angle=angle)

    def tied(found):
        """The legs of two made-up takes can agree in a frame more closely than directions are kept."""
        best = [each for each in found if each.score > found[0].score - 2e-4]
        return {each.name: each for each in best[::-1]}

    assert tied(whole.search(pose, 100))[f"{kind}/{number}"].score == pytest.approx(1, abs=0.005)
    best = tied(whole.find(pose, k=300))[f"{kind}/{number}"]
    assert best.end - best.start == pytest.approx(1 / 30)
    # The demo's gaits repeat exactly, so the same pose in another cycle is as right.
    asked, found = (take(kind, number).positions[at] for at in (frame, round(best.start * 30)))
    seen = np.isfinite(pose.positions[0, :, 0])
    np.testing.assert_allclose(pdist(found[seen]), pdist(asked[seen]), atol=0.005)


def test_one_frame_of_image_poses_is_not_its_mirror_image(opened):
    collection = opened([flat(take(kind, 0)) for kind in ACTIONS])
    pose = cut(flat(take("wave", 0)), 45, 46)
    assert collection.search(pose)[0] == ("wave/0", pytest.approx(1, abs=0.005))
    assert collection.search(mirror_image(pose))[0].score < 0.7


def test_starts_in_and_ends_in(opened):
    squat = take("squat", 0)
    low = int(squat.positions[:, 0, 1].argmin())
    halves = {"down": cut(squat, 0, low + 1), "up": cut(squat, low)}
    collection = opened(
        [*all_takes()[::5], *(dataclasses.replace(m, name=name) for name, m in halves.items())]
    )
    for at, name in (("start", "up"), ("end", "down")):
        first, second = collection.search(cut(squat, low, low + 1), 2, at=at)
        assert first == (name, pytest.approx(1, abs=0.005)) and second.score < 0.5
    words = [
        "search",
        "up",
        "--pose",
        "0",
        "--ends-in",
        "--parts",
        "legs",
        "-k1",
        "--json",
        "-c",
        collection.location,
    ]
    assert json.loads(CliRunner().invoke(main, words).stdout)["name"] == "down"


def cycle_of(kind, number, first, extra=0):
    motion = take(kind, number)
    poses = np.array([pdist(pose) for pose in motion.positions[: first + 60]])
    usual = {"walk": 33, "run": 21}[kind]
    periods = range(round(0.7 * usual), round(1.4 * usual))
    period = min(
        periods, key=lambda n: np.square(poses[first : first + 9] - poses[first + n : first + n + 9]).sum()
    )
    return cut(motion, first, first + period + extra)


@given(
    st.sampled_from(GAITS), st.integers(10, 14), st.integers(32, 45), st.integers(-1, 2), rates, st.booleans()
)
def test_one_cycle_is_like_a_long_take(whole, kind, number, first, extra, rate, legs_only):
    cycle = changed(cycle_of(kind, number, first, extra), rate, "legs only" if legs_only else "none")
    hits = whole.search(cycle, 2)
    assert {kind_of(each) for each in (*hits, *whole.find(cycle))} == {kind}
    assert hits[0].score > 0.55


def test_a_stored_cycle_is_found_by_a_long_take_and_ends_where_it_does(opened):
    cycle = dataclasses.replace(cycle_of("run", 0, 30), name="cycle")
    collection = opened([cycle, *(each for each in all_takes()[::2] if kind_of(each) not in GAITS)])
    best = collection.search(cut(take("run", 3), 25, 100))[0]
    assert best.name == "cycle" and best.score > 0.55
    assert collection.find(take("run", 1), 1, 3)[0][:3] == ("cycle", 0, pytest.approx(cycle.duration))
    assert max(each.end for each in collection.explain(take("run", 1), "cycle")) <= cycle.duration + 1e-3
    assert collection.check() == []


@pytest.mark.parametrize("kind", ["kick", "bow", "squat"])
def test_a_move_from_rest_to_rest_is_no_loop(kind):
    quick = moved(action(kind), action(kind).positions, fps=len(action(kind).positions) / 1.5)
    assert repeated(quick) is quick


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda c: c.search("run/0", parts=["tail"]), "one of left_arm.*not 'tail'"),
        (lambda c: c.search("run/0", parts="legs", method="paper"), "whole bodies"),
        (
            lambda c: c.find(changed(take("run", 0), absent="legs only"), parts="arms"),
            "has no left_arm or right_arm",
        ),
        (lambda c: c.search("run/0", at="middle"), "'start' or 'end'"),
        (lambda c: c.search(cut(take("run", 0), 0, 1), parts="path"), "no path"),
    ],
)
def test_a_wrong_question_names_its_fault(whole, ask, cause):
    with pytest.raises(UsageError, match=cause):
        ask(whole)


@pytest.mark.parametrize("options", [{"parts": "legs"}, {"at": "start"}])
def test_words_alone_have_neither_parts_nor_poses(empty, options):
    empty.add(document("words", 0))
    with pytest.raises(MismatchError, match="motion words alone"):
        empty.search("words", **options)

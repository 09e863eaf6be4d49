import dataclasses

import numpy as np
import pytest

import mwes
from mwes import Filter, Motion, WordDocument
from mwes.body.resampling import resample
from mwes.demo import ACTIONS, ROUTINES, perform
from mwes.errors import MismatchError, NotFoundError, ReadError, UsageError
from mwes.index import cache
from mwes.index.queries import mirror_image
from tests.samples import action, document, flat, library, moved, routine, turned

METHODS = [
    "default",
    "paper",
    "bag",
    "bag:weights=tf-idf,score=cosine",
    "hard-dtw",
    "overlay-dtw",
    "pose-dtw",
]


def names(hits):
    return [hit.name for hit in hits]


@pytest.mark.parametrize("order", ["free", "sensitive"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_copy_and_then_a_classmate(routines, method, order):
    hits = routines.search(routine("workout", 1), 4, order, method=method)
    assert hits[0].score == pytest.approx(dict(hits)["workout/1"], abs=1e-5) and hits[0].score > 0.97
    assert all(hit.name.startswith("workout/") for hit in hits[:2])
    scores = [hit.score for hit in hits]
    assert scores == sorted(scores, reverse=True) and scores[0] <= 1 and scores[-1] >= 0
    assert "workout/1" not in names(routines.search("workout/1", 100, order, method=method))


@pytest.mark.parametrize(
    "change",
    [
        lambda motion: turned(motion, 2.0),
        lambda motion: moved(motion, motion.positions * 0.6 + [40, 1, -7]),
        lambda motion: moved(motion, resample(motion, 120), fps=120),
        lambda motion: moved(motion, motion.positions[::3], fps=motion.fps / 3),
    ],
)
def test_a_changed_copy_ranks_its_original_first(routines, change):
    for motion in library():
        best = routines.search(change(motion), 1)[0]
        assert best.name == motion.name and best.score > 0.85


def test_order_counts_only_when_asked(empty):
    moves = ROUTINES["sparring"]
    empty.add(library(1)[:4])
    empty.add([dataclasses.replace(perform(moves[::-1], 5), name="reversed"), routine("sparring", 6)])
    free, ordered = (dict(empty.search(routine("sparring", 5), 10, order)) for order in ("free", "sensitive"))
    assert set(list(free)[:2]) == {"reversed", "sparring/6"}
    assert next(iter(ordered)) == "sparring/6" and ordered["reversed"] < ordered["sparring/6"] - 0.1


@pytest.mark.parametrize("order", ["free", "sensitive"])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_tiny_collections_answer_sensibly(empty, size, order):
    kinds = ["kick", "wave", "squat", "run", "clap"][:size]
    empty.add([action(kind) for kind in kinds])
    for kind in kinds:
        copy, alike = empty.search(action(kind), order=order), empty.search(action(kind, 1), order=order)
        assert len(copy) == size and copy[0] == (f"{kind}-0", pytest.approx(1, abs=0.01))
        assert alike[0].name == f"{kind}-0"
    unlike = empty.search(action("jumping-jack"), order=order)[0].score
    assert unlike < min(0.6, empty.search(action("kick", 1), order=order)[0].score - 0.1)
    assert len(empty.search("kick-0")) == size - 1


@pytest.mark.parametrize("method", ["default", "paper"])
def test_one_word_document_finds_itself(empty, method):
    empty.add(document("only", 0))
    assert empty.search(document("", 0), method=method) == [("only", pytest.approx(1, abs=0.01))]
    unknown = WordDocument(np.full((5, 3), 999, np.uint16))
    assert empty.search(unknown, method=method) == [("only", pytest.approx(0, abs=0.12))]


def test_scores_do_not_depend_on_k(routines):
    assert routines.search("boxing/0", 3) == routines.search("boxing/0", 17)[:3]


def test_mirror_matches_the_other_hand(routines):
    other_hand = mirror_image(routine("sparring", 0))
    plain, mirrored = (routines.search(other_hand, 1, mirror=mirror)[0] for mirror in (False, True))
    assert mirrored.name == "sparring/0" and mirrored.score > 0.99 > 0.9 > plain.score
    assert all(each.mirrored for each in routines.explain(other_hand, "sparring/0", mirror=True))
    assert routines.search(other_hand, 1, mirror=True, method="paper")[0].score > 0.97


def test_explain_pairs_a_stretch_with_where_it_came_from(routines):
    motion = routine("ballgame", 0)
    stretch = max(
        routines.explain(moved(motion, motion.positions[120:300]), "ballgame/0"),
        key=lambda s: s.end - s.start,
    )
    np.testing.assert_allclose(stretch[:4], [0, 6, 4, 10], atol=1.2)
    assert stretch.start - stretch.query_start == pytest.approx(4, abs=0.3)


def test_filters_and_least_scores_hold_on_both_stores(location):
    documents = [document(f"{'ab'[n % 2]}/{n}", n, segments=20 + n % 50) for n in range(400)]
    with mwes.open(location) as collection:
        collection.add(documents)
        collection.label({each.name: "third" for each in documents[::3]})
        for where, holds in [
            (Filter(within="a/"), lambda n: n % 2 == 0),
            (Filter(outside=["a"], labels="third"), lambda n: n % 2 == 1 and n % 3 == 0),
            (Filter(without_labels="third", min_duration=8), lambda n: n % 3 and documents[n].duration >= 8),
        ]:
            for method in ("default", "paper", "bag"):
                hits = collection.search("a/0", 20, where=where, method=method)
                assert len(hits) == 20 and all(holds(int(name[2:])) for name in names(hits))
        assert collection.search("a/0", where=Filter(within="nowhere")) == []
        everything = collection.search("a/0", 399)
        least = everything[150].score
        assert set(names(collection.search("a/0", None, min_score=least))) == set(names(everything[:151]))


def test_both_stores_rank_alike(data, opensearch_location, empty):
    with mwes.open(opensearch_location) as remote:
        for collection in (remote, empty):
            collection.add(data / "hdm05-words" / "original.data")
        queries = empty.names()[::12]
        for method in ("default", "paper"):
            assert remote.search_many(queries, method=method) == empty.search_many(queries, method=method)


def test_many_queries_give_what_each_gives(routines):
    queries = [*routines.names(), action("kick")]
    assert routines.search_many(queries, 3) == [routines.search(query, 3) for query in queries]


def test_a_full_cache_changes_no_answer(empty, monkeypatch):
    empty.add([document(str(n), n) for n in range(300)])
    expected = empty.search_many(empty.names()[:40])
    monkeypatch.setattr(cache, "BUDGET", 500_000)
    with mwes.open(empty.info().location) as again:
        assert again.search_many(again.names()[:40]) == expected


def test_image_poses_are_searched_as_others_are(empty):
    empty.add([flat(action(kind, number)) for kind in ACTIONS for number in (0, 1)])
    assert empty.search(flat(action("jumping-jack", 2)), 1)[0].name.startswith("jumping-jack")
    assert empty.search(action("wave", 2), 1)[0].name.startswith("wave")


def test_a_query_that_shares_no_word_still_gets_k_results(empty):
    empty.add([document(str(n), n) for n in range(200)])
    assert len(empty.search(WordDocument(np.full((5, 3), 999)), 5)) == 5


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (lambda c: c.search("boxing/1.bvh"), NotFoundError, "boxing/1.bvh"),
        (lambda c: c.search("boxing/0", 0), UsageError, "k must"),
        (lambda c: c.search("boxing/0", 2.5), UsageError, "k must"),
        (lambda c: c.search("boxing/0", order="any"), UsageError, "order must"),
        (lambda c: c.search("boxing/0", min_score=2), UsageError, "min_score"),
        (lambda c: c.search("boxing/0", method="overlay-dtw:agreeing=6"), UsageError, "at most 5"),
        (lambda c: c.search(7), UsageError, "not int"),
        (lambda c: c.search(document("words", 0)), MismatchError, "motion words"),
        (lambda c: c.search(Motion(np.full((9, 15, 3), np.nan, np.float32))), ReadError, "tracked"),
        (lambda c: c.search(Motion(np.ones((9000, 15, 3), np.float32), fps=0.1)), ReadError, "24 hours"),
    ],
)
def test_a_wrong_question_names_its_fault(routines, ask, error, cause):
    with pytest.raises(error, match=cause):
        ask(routines)


@pytest.mark.parametrize("frames", [339, 340, 343])
def test_a_fast_query_is_kept_no_longer_than_it_is(routines, frames):
    fast = Motion(routine("workout", 0).positions[:60].repeat(6, axis=0)[:frames], fps=200)
    assert fast.duration - 1 / 30 < routines.resolve(fast).duration <= fast.duration


def test_an_empty_collection_has_no_results(empty):
    assert empty.search(action("bow")) == []
    with pytest.raises(NotFoundError):
        empty.search("bow")

"""Image poses and 3D recordings in one collection."""

import dataclasses

import numpy as np
import pytest

import mwes
from mwes.demo import film
from mwes.encoding import poses
from mwes.errors import MismatchError, OutdatedError, ReadError
from mwes.index import retraining
from tests.samples import action, moved, routine

KINDS = ("walk", "jump", "squat", "punch", "kick", "wave", "bow", "throw")


def video(kind, number):
    return dataclasses.replace(film(action(kind, number), number), name=f"{kind}-video{number}")


def kind_of(hit):
    return hit.name.split("-")[0]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    with mwes.open(tmp_path_factory.mktemp("mixed") / "mixed.mwes") as collection:
        collection.add([each for kind in KINDS for each in (action(kind), video(kind, 1))])
        collection.label({name: name.split("-")[0] for name in collection})
        yield collection


def test_each_kind_finds_the_other(mixed):
    for kind in KINDS:
        assert mixed.search(f"{kind}-0", 1)[0].name == f"{kind}-video1"
        assert mixed.search(f"{kind}-video1", 1)[0].name == f"{kind}-0"
    assert {kind_of(match) for match in mixed.find(video("kick", 5), 0.6, 1.8, k=2)} == {"kick"}
    assert all(first.split("-")[0] == second.split("-")[0] for first, second, *_ in mixed.pairs(k=6))
    assert mixed.search("bow-video1", 1, method="pose-dtw")[0].name == "bow-0"


def test_a_collection_says_what_it_holds_and_keeps_image_poses_as_they_came(location):
    with mwes.open(location) as collection:
        collection.add(image := video("wave", 1))
        assert (collection.coordinates, collection.info().holds) == (2, "2D image poses")
        collection.add(action("wave"))
        assert (collection.coordinates, collection.info().holds) == (3, "3D poses and 2D image poses")
        np.testing.assert_allclose(collection.recording(image.name).positions, image.positions, atol=0.5)
        assert collection.check() == []
        collection.remove([image.name])
        assert collection.info().holds == "3D poses"


def test_an_excerpt_or_a_frame_of_a_video_is_found_exactly(empty):
    videos = [film(routine(kind, 0), seed) for seed, kind in enumerate(("workout", "ballgame", "sparring"))]
    empty.add([*videos, routine("ballgame", 1)])
    for whole in videos:
        for first in range(11, 300, 37):
            for frames in (1, 24, 60):
                best = empty.find(moved(whole, whole.positions[first : first + frames]), k=1)[0]
                assert (best.name, round(best.start * 30)) == (whole.name, first) and best.score > 0.99


def test_a_videos_copy_is_a_duplicate_and_the_motion_that_it_shows_is_none(empty):
    whole = dataclasses.replace(film(routine("workout", 0)), name="video")
    empty.add([routine("workout", 0), whole, moved(whole, whole.positions[40:250] / 2, name="cut")])
    assert [{*pair[:2]} for pair in empty.duplicates()] == [{"video", "cut"}]
    assert empty.search("cut", 1)[0].name == "video"


def test_a_photograph_finds_the_3d_pose_and_the_reverse(mixed):
    for query, suffix in ((video("bow", 4), "0"), (action("bow", 4), "video1")):
        deepest = len(query.positions) // 2
        hits = mixed.search(moved(query, query.positions[deepest : deepest + 1]), 2)
        assert f"bow-{suffix}" in [hit.name for hit in hits]


def test_a_video_without_legs_is_compared_on_what_it_shows(mixed):
    positions = video("wave", 3).positions.copy()
    positions[:, [10, 11, 13, 14]] = np.nan
    assert set(map(kind_of, mixed.search(mwes.Motion(positions), 2))) == {"wave"}
    with pytest.raises(mwes.Error, match="has no left_leg"):
        mixed.search(mwes.Motion(positions), parts=["legs"])


def test_other_weights_arrive_by_a_rebuild_and_never_mix(empty, monkeypatch):
    def ship(digest):
        for module in (poses, retraining):
            monkeypatch.setattr(module, "weights_digest", lambda: digest)

    def recorded():
        return empty._index.read(lambda snapshot: snapshot.vocabulary.lifting)

    empty.add([*(routine("boxing", number) for number in range(5)), video("wave", 1)])
    first = recorded()
    ship("later")
    empty.add(action("wave"))
    assert empty.search("wave-video1", 1)[0].name == "wave-0" and recorded() == first != ""
    with pytest.raises(OutdatedError, match="mwes rebuild"):
        empty.search(video("wave", 2))
    empty.rebuild()
    assert kind_of(empty.search(video("wave", 2))[0]) == "wave"
    ship("latest")
    assert empty.add(video("bow", 1)).added == 1 and recorded() == "latest"


def test_a_model_of_a_mixed_collection_knows_both_kinds(mixed):
    mixed.train()
    for kind in KINDS:
        assert [mixed.classify(query)[0].label for query in (video(kind, 6), action(kind, 6))] == [kind, kind]
    assert "squat" in [span.label for span in mixed.annotate(film(routine("workout", 3)))]
    with pytest.raises(ReadError, match="live image poses"):
        list(mixed.watch(video("wave", 2).positions))


def test_a_model_of_image_poses_alone_says_so_and_outlasts_a_3d_recording(empty):
    empty.add([video(kind, 1) for kind in KINDS[:3]])
    empty.label({name: name.split("-")[0] for name in empty})
    empty.train(jobs=["classify"])
    before = empty.classify("jump-video1")
    empty.add(action("jump"))
    assert empty.classify("jump-video1") == before
    with pytest.raises(MismatchError, match="image poses alone"):
        empty.classify("jump-0")
    empty.train(jobs=["classify"])
    assert empty.classify("jump-0")[0].label == "jump"

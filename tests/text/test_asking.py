"""Search, find and classify by a text, through the public calls."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner

import mwes
from mwes import Filter, Text, demo
from mwes.cli.main import main
from mwes.errors import MismatchError, ReadError, UsageError
from mwes.index.queries import mirror_image
from mwes.text import asking
from tests.samples import action, document, moved

KINDS = ("walk", "run", "jump", "squat", "kick", "wave", "clap", "bow", "throw")


def named(motion, name):
    return dataclasses.replace(motion, name=name)


def clips():
    """Each is named after its kind's place in KINDS, which tells the model nothing."""
    return [
        named(action(kind, take), f"{at:02}/0{take}") for at, kind in enumerate(KINDS) for take in range(3)
    ]


def kinds_of(hits):
    return [KINDS[int(hit.name[:2])] for hit in hits]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with mwes.open(tmp_path_factory.mktemp("text") / "clips.mwes") as collection:
        collection.add(clips())
        yield collection


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *zip(KINDS, KINDS, strict=True),
        ("Someone KICKS!", "kick"),
        ("a person is applauding", "clap"),
        ("she threw a ball", "throw"),
        ("jogging", "run"),
        ("walkforward", "walk"),
        ("squuat", "squat"),
    ],
)
def test_a_text_finds_what_it_describes(library, text, kind):
    hits = library.search(Text(text), k=None)
    assert kinds_of(hits[:3]) == [kind] * 3
    assert len(hits) == len(library) and 1 >= hits[0].score > 0.4 > hits[-1].score >= 0


@pytest.mark.parametrize(("kind", "text"), [("wave", "wave the {} hand"), ("kick", "kick with the {} leg")])
def test_sides_matter(empty, kind, text):
    empty.add([named(action(kind), "00"), named(mirror_image(action(kind)), "01"), action("bow")])
    assert [empty.search(Text(text.format(side)))[0].name for side in ("right", "left")] == ["00", "01"]


@pytest.mark.parametrize("text", ["xqzzv", "quarterly inflation statistics", "ходьба", "the", "?"])
def test_an_unknown_text_says_so_and_scores_low(library, caplog, text):
    scores = [each.score for each in library.search(Text(text)) + library.find(Text(text))]
    assert max(scores) < 0.3 and "nothing is known" in caplog.text


def test_a_known_text_gets_no_warning(library, caplog):
    library.search(Text("a person walks forward"))
    assert not caplog.text


def test_names_labels_and_fields_count_and_follow_changes(location, caplog):
    with mwes.open(location) as collection:
        collection.add([*clips()[:9], named(action("bow"), "takes/Zorblat_02")])
        assert collection.search(Text("zorblat"))[0].name == "takes/Zorblat_02"
        collection.label([("00/01", "Поклон"), ("01/01", "quux", 0.5, 1.5), ("02/02", "jogging")])
        collection.describe({"00/02": {"mood": "Mélancolique"}})
        for text, name in (
            ("поклон", "00/01"),
            ("quux", "01/01"),
            ("melancolique", "00/02"),
            ("jog", "02/02"),
        ):
            best = collection.search(Text(text))[0]
            assert best.name == name and best.score > 0.9
        assert collection.find(Text("quux"))[0][:3] == ("01/01", 0.5, 1.5)
        assert "nothing is known" not in caplog.text
        collection.unlabel("01/01")
        assert collection.search(Text("quux"))[0].score == 0


def test_find_gives_the_stretch(empty, demo_library):
    empty.add(sorted(demo_library.glob("*_01.bvh")))
    for kind in ("kick", "wave", "squat", "clap"):
        matches = empty.find(Text(kind), k=None)
        for name, start, end, _ in matches[:2]:
            stretches = demo.library.labels_of(demo_library / f"{name}.bvh")[1:]
            shared = [min(end, float(b)) - max(start, float(a)) for own, a, b in stretches if own == kind]
            assert max(shared, default=0) > max(0.7, 0.6 * (end - start))  # It may be one kick of several.
        ordered = sorted(matches)
        assert all(0 <= each.start < each.end <= empty.entry(each.name).duration for each in matches)
        assert all(a.name != b.name or a.end <= b.start for a, b in itertools.pairwise(ordered))


def test_image_poses_are_found_too(empty):
    empty.add([named(demo.film(action(kind), 1), f"{at:02}") for at, kind in enumerate(KINDS)])
    for kind in ("wave", "squat", "jump"):
        assert kinds_of(empty.search(Text(kind), 1)) == [kind]


def test_a_large_collection_is_asked_through_its_words(location, monkeypatch):
    with mwes.open(location) as collection:
        collection.add([*clips(), named(action("walk", 9), "zorblat")])
        whole = {kind: collection.search(Text(kind), 2) for kind in ("kick", "wave", "jump", "zorblat")}
        monkeypatch.setattr(asking, "CACHED_SECONDS", 0)
        monkeypatch.setattr(asking, "ASKING", asking.Asking(candidates=8, telling_steps=15))
        method, read, original = mwes.Method.parse("default:candidates=8"), [], asking._steps
        monkeypatch.setattr(asking, "_steps", lambda view, names: read.append(names) or original(view, names))
        for kind, hits in whole.items():
            read.clear()
            assert collection.search(Text(kind), 2, method=method)[0] == pytest.approx(hits[0], abs=0.01)
            assert sum(map(len, read)) <= 9
            assert collection.search(Text(kind), 2, method="scan")[0] == pytest.approx(hits[0], abs=0.01)
        assert kinds_of(collection.find(Text("kick"), k=2)) == ["kick"] * 2
        assert kinds_of(collection.search(Text("kick"), where=Filter(within="05"))) == ["wave"] * 3


def test_filters_and_least_scores_hold(library):
    hits = library.search(Text("kick"), k=None)
    assert library.search(Text("kick"), None, where=Filter(outside="04")) == hits[3:]
    assert library.search(Text("kick"), None, min_score=hits[2].score) == hits[:3]
    assert set(kinds_of(library.find(Text("kick"), where=Filter(within="00")))) == {"walk"}
    assert library.find(Text("kick"), where=Filter(within="none")) == []
    assert library.search_many([Text("kick")]) == [hits[:10]]


def test_collections_without_poses_or_recordings(empty, caplog):
    assert empty.search(Text("kick")) == empty.find(Text("kick")) == []
    empty.add([document("kick_1", 1), document("other", 2)])
    assert [hit.score > 0.9 for hit in empty.search(Text("kick"))] == [True, False]
    assert empty.find(Text("kick"))[0][:2] == ("kick_1", 0) and "no poses" in caplog.text
    with pytest.raises(MismatchError):
        empty.classify("other", among="walk, run")


def test_one_frame_and_gaps(empty):
    lost = action("kick").positions.copy()
    lost[20:] = np.nan
    empty.add(
        [moved(action("bow"), action("bow").positions[:1]), moved(action("kick"), lost), action("wave")]
    )
    assert empty.search(Text("wave"))[0].name == "wave-0"
    assert all(
        0 <= each.start < each.end and 0 <= each.score <= 1 for each in empty.find(Text("kick"), k=None)
    )
    with pytest.raises(ReadError):
        empty.classify(moved(action("kick"), lost[20:]), among="walk, run")


def test_among_names_a_clip_with_no_examples(empty, caplog):
    for kind in KINDS:
        assert empty.classify(action(kind, 7), among=KINDS)[0].label == kind
    guesses = empty.classify(action("run"), among=" Walk; run,xqzzv, run,")
    assert [guess.label for guess in guesses] == ["run", "Walk", "xqzzv"] and "xqzzv" in caplog.text
    assert guesses[2].probability == 0 and sum(guess.probability for guess in guesses) <= 1
    assert sum(guess.probability for guess in empty.classify(action("clap"), among="swim, run")) < 0.5


@pytest.mark.parametrize(
    "wrong",
    [
        lambda _: Text(" "),
        lambda _: Text(3),
        lambda _: Text("kick " * 1000),
        lambda own: own.search(Text("kick"), method="paper"),
        lambda own: own.search(Text("kick"), mirror=True),
        lambda own: own.search(Text("kick"), order="sensitive"),
        lambda own: own.find(Text("kick"), start=0),
        lambda own: own.explain(Text("kick"), "00/00"),
        lambda own: own.classify("00/00", among=" , "),
        lambda own: own.classify("00/00", among="walk", method="default"),
    ],
)
def test_wrong_questions_are_refused(library, wrong):
    with pytest.raises(UsageError):
        wrong(library)


def test_the_commands(library):
    def run(*words, status=0):
        result = CliRunner().invoke(main, [*words, "-c", library.location, "--json"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    assert run("search", "--text", "someone kicks")[0]["name"].startswith("04/")
    assert run("find", "--text", "someone kicks", "-k", "1")[0].keys() >= {"name", "start", "end", "score"}
    assert run("classify", "05/00", "--among", "walk, run, wave")[0]["label"] == "wave"
    for wrong in (
        ["search"],
        ["find", "00/00", "--text", "kick"],
        ["search", "--text", "kick", "--pose", "0"],
    ):
        run(*wrong, status=2)

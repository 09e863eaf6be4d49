"""Stillness, copies and absent limbs do not change what mining says of the rest."""

import dataclasses
import json

import numpy as np
import pytest
from click.testing import CliRunner

import mwes
from mwes.cli.main import main
from mwes.demo import ROUTINES
from mwes.errors import MismatchError, UsageError
from mwes.mining import clusters, graph
from tests.mining.disturbing import ABSENT, noisy, played, standing, without
from tests.samples import action, document, library, moved, routine, turned

LEGS_ONLY = ABSENT[2]


def folder(name):
    return name.partition("/")[0]


def takes(random, each=4):
    """The routines, cut a little and at any rate."""
    return [
        played(
            take,
            random.uniform(0, 0.5),
            take.duration - random.uniform(0, 0.5),
            1,
            random.choice([20, 30, 60]),
        )
        for take in library(each)
    ]


def folders_by_cluster(found):
    return sorted(sorted(set(map(folder, cluster.members))) for cluster in found)


@pytest.mark.parametrize(("seed", "noise"), [(0, 0.0), (1, 0.005), (2, 0.015), (3, None)])
def test_standing_clips_change_nothing(empty, seed, noise):
    random = np.random.default_rng(seed)
    idle = [standing(f"idle/{number}", random, noise or 0) for number in range(150)]
    if noise is None:
        idle = [dataclasses.replace(idle[0], name=each.name) for each in idle]
    idle[::10] = [without(each, LEGS_ONLY) for each in idle[::10]]
    stray = moved(action("wave"), action("wave").positions[:, :, [1, 0, 2]] * [-1, 1, 1], name="lying/0")
    empty.add([*takes(random), *idle, stray])
    found = empty.clusters(where=mwes.Filter(outside="lying"))
    assert folders_by_cluster(found) == sorted([name] for name in ("idle", *ROUTINES))
    patterns = empty.patterns()
    assert len(patterns) == 10
    assert "idle" not in {folder(each.name) for pattern in patterns for each in pattern.occurrences}
    assert all(folder(a) == folder(b) != "idle" for a, b, _ in empty.pairs())
    ranked = [each.name for each in empty.outliers(None)]
    assert ranked[0] == "lying/0"
    assert sorted(ranked[-len(idle) :]) == sorted(each.name for each in idle)


def test_standing_about_in_a_long_take_is_no_pattern(empty):
    random = np.random.default_rng(0)
    for number in range(4):
        kick = action("kick", number)
        waiting = np.concatenate([kick.positions[:1].repeat(1800, axis=0), kick.positions])
        empty.add(noisy(moved(kick, waiting), 0.01, random))
    assert all(each.end > 60 for pattern in empty.patterns() for each in pattern.occurrences)
    assert len(empty.patterns()[0].occurrences) >= 4


def test_a_few_still_clips_are_outliers_and_only_still_ones_are_mined_as_they_are(empty):
    random = np.random.default_rng(0)
    empty.add([*library(), standing("idle/0", random, 0.002)])
    assert empty.outliers(1)[0].name == "idle/0"
    empty.add(standing(f"idle/{number}", random, 0.002) for number in range(1, 5))
    assert len(empty.pairs(None, where=mwes.Filter(within="idle"))) == 10
    for count in (1, 2, 19, 23):
        found = empty.clusters(count)
        assert (len(found), sorted(name for each in found for name in each.members)) == (count, empty.names())


@pytest.mark.parametrize("noise", [0, 0.005])
def test_copies_count_once(empty, noise):
    random, originals = np.random.default_rng(0), library()
    stray = moved(action("wave"), action("wave").positions[:, :, [1, 0, 2]] * [-1, 1, 1], name="lying/0")
    copies = [
        dataclasses.replace(turned(noisy(each, noise, random), 100 * noise * n), name=f"{each.name} ({n})")
        for each in (*originals[::2], stray)
        for n in range(1, 13)
    ]
    empty.add([*originals, stray, *copies])
    found = empty.clusters(where=mwes.Filter(outside="lying"))
    assert folders_by_cluster(found) == sorted([name] for name in ROUTINES)
    assert sum(len(each.members) for each in found) == len(empty) - 13
    assert [folder(each.name) for each in empty.outliers(2)].count("lying") == 1
    assert empty.outliers(1)[0].name == "lying/0"
    assert not any("(" in each.name for pattern in empty.patterns() for each in pattern.occurrences)


@pytest.fixture(params=[1500, 12], ids=["all pairs", "index"])
def either_way(request, monkeypatch):
    for module in (graph, clusters):
        monkeypatch.setattr(module, "GRAPH", graph.GraphParameters(all_pairs=request.param, candidates=10))


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    """Three actions of the legs under three of the arms, by three people; named legs/arms/person."""

    def combined(legs, arms, person):
        lower, upper = (action(kind, person).positions[10:85] for kind in (legs, arms))
        # Both bodies' arms are set on the shoulders in the same direction.
        headings = [np.arctan2(*(each[:, 9] - each[:, 12])[0, [2, 0]]) for each in (lower, upper)]
        upper = turned(mwes.Motion(upper), headings[0] - headings[1]).positions
        positions = lower.copy()
        positions[:, 3:9] = upper[:, 3:9] - upper[:, 1:2] + lower[:, 1:2]
        return mwes.Motion(positions, name=f"{legs}/{arms}/{person}")

    with mwes.open(tmp_path_factory.mktemp("layered") / "layered.mwes") as collection:
        legs, arms = ("squat", "kick", "jumping-jack"), ("wave", "clap", "punch")
        collection.add(combined(a, b, person) for a in legs for b in arms for person in range(3))
        yield collection


@pytest.mark.parametrize(("parts", "place"), [("legs", 0), ("arms", 1)])
def test_the_parts_decide_what_is_alike(layered, parts, place, either_way):
    def kinds(names):
        return {name.split("/")[place] for name in names}

    assert [len(kinds(each.members)) for each in layered.clusters(3, parts=parts)] == [1, 1, 1]
    assert all(len(kinds(pair[:2])) == 1 for pair in layered.pairs(30, parts=parts))
    assert all(len(kinds(each[::2])) == 1 for each in layered.outliers(None, parts=parts))
    best = layered.patterns(1, seconds=1, parts=parts)[0]
    names = {each.name for each in best.occurrences}
    assert len(kinds(names)) == 1
    assert len({name.split("/")[1 - place] for name in names}) == 3


@pytest.mark.parametrize("seed", range(3))
def test_recordings_are_compared_on_the_parts_that_both_have(location, seed):
    random = np.random.default_rng(seed)
    whole = takes(random)
    partial = [without(each, ABSENT[random.integers(2, len(ABSENT))]) for each in whole[::4]]
    with mwes.open(location) as collection:
        collection.add([*partial, *(each for number, each in enumerate(whole) if number % 4)])
        assert folders_by_cluster(collection.clusters()) == sorted([name] for name in ROUTINES)
        assert all(folder(each.name) == folder(each.nearest) for each in collection.outliers(None))
        lacking = {each.name: tuple(np.isnan(each.positions[0, :, 0])) for each in partial}
        places = [{each.name for each in pattern.occurrences} for pattern in collection.patterns(30)]
        mixed = [names for names in places if len(set(map(lacking.get, names))) > 1]
        assert set(lacking) <= set().union(*mixed)
        assert len(set(lacking) - set().union(*(names for names in mixed if names - set(lacking)))) <= 1


def test_a_copy_of_the_legs_is_the_closest_pair(empty, either_way):
    legs = dataclasses.replace(without(routine("ballgame", 1), LEGS_ONLY), name="legs")
    arms = dataclasses.replace(without(action("clap"), ABSENT[3]), name="arms")
    empty.add([*library(), legs, arms])
    assert empty.pairs(1)[0][:2] == ("ballgame/1", "legs")
    assert {pair[:2]: pair.score for pair in empty.pairs(None)}.get(("arms", "legs"), 0) == 0
    assert "legs" not in {name for each in empty.clusters(parts="arms") for name in each.members}


@pytest.mark.parametrize("verb", ["duplicates", "pairs", "clusters", "outliers", "patterns"])
def test_each_verb_takes_parts(layered, verb, empty):
    output = CliRunner().invoke(main, [verb, "-c", layered.location, "--parts", "Left arm", "--json"]).stdout
    expected = getattr(layered, verb)(parts="left_arm")
    assert [next(iter(json.loads(line).values())) for line in output.splitlines()] == [
        row[0] for row in expected
    ]
    with pytest.raises(UsageError, match="a part is one of"):
        getattr(layered, verb)(parts="tail")
    empty.add(document("words", 0))
    with pytest.raises(MismatchError, match="no body parts"):
        getattr(empty, verb)(parts="legs")

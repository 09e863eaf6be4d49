import json
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

import mwes
from mwes.cli.main import main
from mwes.errors import StoreError
from mwes.stores import copying, open_store
from mwes.stores.copying import copy
from mwes.stores.protocol import Label
from tests.stores.sqlite.samples import contents, filled, record, terms

RECORDS = [
    record(f"take/{number}", [1, number], poses=bytes([number]) * 50, labels=[Label("walk", 0.5, 1.0)])
    for number in range(7)
]


@pytest.fixture
def source(tmp_path):
    with closing(filled(tmp_path / "source.mwes", RECORDS)) as store:
        store.put_asset("model", b"weights")
        yield store


@pytest.fixture
def target(tmp_path):
    with closing(open_store(tmp_path / "target.mwes", create=True)) as store:
        yield store


def test_a_collection_survives_the_way_there_and_back(source, location, target):
    with closing(open_store(location, create=True)) as between:
        assert copy(source, between) == copy(between, target) == len(RECORDS)
    assert contents(target) == contents(source)
    assert target.candidates(terms([1, 3]), 5) == source.candidates(terms([1, 3]), 5)
    assert target.check() == []


@pytest.mark.parametrize(("step", "calls"), [("rebuild", 0), ("put", 0), ("put", 2), ("put_asset", 0)])
def test_a_copy_that_was_cut_short_finishes(source, target, monkeypatch, step, calls):
    monkeypatch.setattr(copying, "_ENTRIES_AT_ONCE", 2)
    real, allowed = getattr(target, step), iter(range(calls))

    def interrupted(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(target, step, interrupted)
        copy(source, target)
    missing = len(RECORDS) - target.count()
    assert copy(source, target) == missing
    assert contents(target) == contents(source)


def test_copying_again_brings_what_the_source_has_gained(source, target):
    copy(source, target)
    source.put([record("later", [4])])
    source.update([RECORDS[0].entry._replace(labels=(*RECORDS[0].entry.labels, Label("run")))])
    source.rebuild(b"next", lambda old: [record(each.entry.name, [9]).document for each in old])
    assert copy(source, target) == 1
    assert contents(target) == contents(source)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda store: store.put([record("other", [1])]), "recording .other"),
        (lambda store: store.put([record("take/1", [5])]), "recording .take/1"),
        (lambda store: store.update([RECORDS[2].entry._replace(labels=(Label("run"),))]), "label .on take/2"),
        (lambda store: store.put_asset("model", b"other weights"), "asset .model"),
    ],
)
def test_a_target_that_holds_something_else_is_left_alone(source, target, change, named):
    copy(source, target)
    change(target)
    source.put([record("later", [4])])
    before = contents(target)
    with pytest.raises(StoreError, match=named):
        copy(source, target)
    assert contents(target) == before


def test_a_backup_is_renewed_after_any_change(source, location):
    with closing(open_store(location, create=True)) as backup:
        copy(source, backup)
        source.update([RECORDS[0].entry._replace(labels=(Label("run"),), fields={"subject": "S1"})])
        source.rename({"take/1": RECORDS[1].entry._replace(name="renamed")})
        source.put([record("take/2", [6])])
        source.remove(["take/3"])
        source.put_asset("model", b"trained again")
        assert copy(source, backup) == 2
        assert contents(backup) == contents(source)
        assert backup.check() == []


def test_a_backup_is_renewed_only_from_its_own_collection(source, target, tmp_path):
    copy(source, target)
    with (
        closing(
            filled(
                tmp_path / "other.mwes",
                [each._replace(entry=each.entry._replace(labels=())) for each in RECORDS],
            )
        ) as other,
        pytest.raises(StoreError, match="label"),
    ):
        copy(other, target)
    source.put([record("later", [4])])
    with pytest.raises(StoreError, match="later"):
        copy(target, source)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_a_copy_is_no_more_open_than_its_source(source, tmp_path, opensearch_location, mode):
    def modes(name):
        return (tmp_path / name).stat().st_mode & 0o777

    with mwes.open(source.location) as collection:
        collection.copy(tmp_path / "earlier.mwes")
        (tmp_path / "source.mwes").chmod(mode)
        for name in "new.mwes", "earlier.mwes":
            collection.copy(tmp_path / name)
            assert modes(name) & ~mode == 0o200 & ~mode
        collection.copy(opensearch_location)
    with mwes.open(opensearch_location) as collection:
        collection.copy(tmp_path / "fetched.mwes")
    assert modes("fetched.mwes") == 0o600


def test_long_recordings_go_a_few_at_a_time(tmp_path, target, monkeypatch):
    monkeypatch.setattr(copying, "_BYTES_AT_ONCE", 100_000)
    long = [record(str(number), [1], poses=bytes(60_000), duration=6.0) for number in range(6)]
    batches = []
    monkeypatch.setattr(target, "put", batches.append)
    copy(filled(tmp_path / "long.mwes", long), target)
    assert batches == [long[:2], long[2:4], long[4:]]


def test_a_backup_can_be_refreshed_as_a_collection_grows(tmp_path, target):
    words = np.random.default_rng(0).integers(50, size=(22, 30, 2), dtype=np.uint16)
    documents = [mwes.WordDocument(each, str(number)) for number, each in enumerate(words)]
    with mwes.open(tmp_path / "growing.mwes") as collection, mwes.open(target.location) as backup:
        for count in 20, 21, 22:
            collection.add(documents[:count])
            copy(collection._index.store, target)
        assert contents(target) == contents(collection._index.store)
        assert backup.search("3") == collection.search("3")


def test_a_copy_onto_itself_changes_nothing(source):
    before = contents(source)
    with closing(open_store(source.location, create=True)) as itself:
        assert copy(source, itself) == 0
    assert contents(source) == before


def test_the_command_reports_what_it_copied(source, target):
    result = CliRunner().invoke(main, ["copy", source.location, target.location, "--json"])
    assert json.loads(result.stdout) == {"collection": target.location, "copied": 7, "recordings": 7}


def test_a_missing_source_creates_no_target(tmp_path):
    result = CliRunner().invoke(main, ["copy", str(tmp_path / "absent.mwes"), str(tmp_path / "new.mwes")])
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "no collection" in result.stderr

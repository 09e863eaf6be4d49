"""Each write to the disk fails in turn, or is the last before a crash."""

import errno
import itertools
import random
import shutil
from contextlib import closing, suppress

import pytest

from mwes.errors import NotFoundError, StoreError
from mwes.stores.protocol import Label
from mwes.stores.sqlite.store import SqliteStore
from tests.durability.faults import before_each_write
from tests.stores.sqlite.samples import contents, filled, record

STORED = [record(name, [1, ord(name)], poses=name.encode() * 9000, labels=[Label(name)]) for name in "abc"]
CHANGES = {
    "add": lambda store: store.put([record("b", [7], poses=b"new"), record("d", [1], poses=bytes(40_000))]),
    "label": lambda store: store.update([STORED[0].entry._replace(labels=(Label("run", 0.0, 1.0),))]),
    "rename": lambda store: store.rename({"a": STORED[1].entry._replace(name="d")}),
    "remove": lambda store: store.remove(["a", "c"]),
    "asset": lambda store: store.put_asset("model", bytes(40_000)),
    "rebuild": lambda store: store.rebuild(
        b"next", lambda old: [record(r.entry.name, [9]).document for r in old]
    ),
}
QUICK_SHARE = 8


def checked_contents(path):
    with closing(SqliteStore(path, create=False)) as store:
        assert store.check() == []
        return contents(store)


class Trial:
    """One change, what the collection holds before and after it, and which of its writes to try."""

    def __init__(self, folder, change, thorough):
        self.change, self.path = change, folder / "c.mwes"
        filled(self.path, STORED).close()
        self.original = self.path.read_bytes()
        self.before = checked_contents(self.path)
        writes = []
        with self.fresh_store() as store, before_each_write(lambda: writes.append(None)):
            change(store)
        self.after = checked_contents(self.path)
        assert self.after != self.before
        assert len(writes) > QUICK_SHARE
        share = [*random.Random(0).sample(range(len(writes)), QUICK_SHARE), len(writes) - 1]
        self.turns = range(len(writes)) if thorough else set(share)

    def fresh_store(self):
        self.path.write_bytes(self.original)
        return closing(SqliteStore(self.path, create=False))


@pytest.fixture(params=CHANGES)
def trial(request, tmp_path, thorough):
    return Trial(tmp_path, CHANGES[request.param], thorough)


def failing(turns, failure):
    counter = itertools.count()
    return before_each_write(lambda: next(counter) in turns and failure)


@pytest.mark.parametrize("lasts", [1, 10**9], ids=["once", "from then on"])
def test_a_failed_write_loses_nothing(trial, lasts):
    for turn in trial.turns:
        with trial.fresh_store() as store:
            acceptable = [trial.before, trial.after]
            with failing(range(turn, turn + lasts), errno.EIO), suppress(StoreError):
                trial.change(store)
                acceptable = [trial.after]
            assert checked_contents(trial.path) in acceptable
            trial.change(store)
        assert checked_contents(trial.path) == trial.after


def crash_images(folder, turns):
    """Copy the folder as it stands before these writes, which is what a kill would leave."""
    counter, images = itertools.count(), []

    def hook():
        if (turn := next(counter)) in turns:
            images.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{turn}")))

    return before_each_write(hook), images


def test_a_crash_at_any_write_loses_nothing(trial):
    copying, images = crash_images(trial.path.parent, trial.turns)
    with trial.fresh_store() as store, copying:
        trial.change(store)
    assert len(images) == len(trial.turns)
    for image in images:
        assert checked_contents(image / "c.mwes") in [trial.before, trial.after]
        with closing(SqliteStore(image / "c.mwes", create=False)) as store:
            trial.change(store)
        assert checked_contents(image / "c.mwes") == trial.after
        assert [path.name for path in image.iterdir()] == ["c.mwes"]
        shutil.rmtree(image)


def test_a_crash_during_creation_can_be_repeated(tmp_path, thorough):
    copying, images = crash_images(tmp_path, range(0, 999, 1 if thorough else 5))
    with copying:
        SqliteStore(tmp_path / "c.mwes", create=True).close()
    assert len(images) > 3
    for image in images:
        with pytest.raises(NotFoundError):
            SqliteStore(image / "c.mwes", create=False)
        filled(image / "c.mwes", STORED).close()
        assert checked_contents(image / "c.mwes")[1] == STORED


def test_a_full_disk_is_named_and_loses_nothing(trial):
    with trial.fresh_store() as store:
        with failing(range(10**9), errno.ENOSPC):
            with pytest.raises(StoreError, match="disk is full"):
                trial.change(store)
            assert contents(store) == trial.before
        trial.change(store)
        assert contents(store) == trial.after

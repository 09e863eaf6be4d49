"""Writers that die or stall."""

import itertools
import threading
from contextlib import closing, suppress

import pytest

from mwes.errors import BusyError, StoreError
from mwes.stores import open_store
from mwes.stores.opensearch import writer
from mwes.stores.opensearch.cluster import Cluster
from tests.stores.model import Model, assert_holds, record, shifted

# Each kind of write, with its arguments on the nth try.
WRITES = {
    "put": lambda n: [[record("a", [n, 9], b"%d" % n), record(f"new{n}", [n])]],
    "update": lambda n: [[record("a", [1], stamp=str(n)).entry]],
    "rename": lambda n: [{old: record(new, [1], stamp=str(n)).entry for old, new in ("ab", "ba")}],
    "remove": lambda n: [["b"]],
    "put_asset": lambda n: ["model", b"%d" % n],
    "rebuild": lambda n: [b"%d" % n, shifted],
}


def before_each_write(client, action):
    """Call `action` before each request that changes something. The client's heart does not beat."""
    cluster = client._indices.cluster

    def request(method, path, body=None, **parameters):
        if threading.current_thread().name == "mwes-lease":
            raise StoreError("no heartbeat")
        if method != "GET" and not path.endswith(("_search", "_mget")):
            action(path)
        return Cluster.request(cluster, method, path, body, **parameters)

    cluster.request = request


def take_over(store):
    """Become the writer, without the usual wait for a silent one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "LAPSE", 0.02)
        patch.setattr(writer, "_BEATS_IN_A_LAPSE", 0.01)
        assert store.check() == []


def contents(store):
    with store.reading():
        names = [entry.name for entry in store.catalogue()]
        return store.records(names), store.vocabulary(), store.asset("model")


@pytest.mark.parametrize("verb", WRITES)
def test_a_writer_that_dies_at_any_write_leaves_the_old_or_the_new(
    store, opensearch_location, name, ask, verb
):
    for fatal in itertools.count():
        with store.writing():
            store.put([record("b", [2, 3])] * (verb == "remove"))
        before = records, vocabulary, asset = contents(store)
        arguments, model = WRITES[verb](fatal), Model(records)
        if verb == "put_asset":
            asset = arguments[1]
        else:
            getattr(model, verb)(arguments[-1])
        after = sorted(model.records.values()), arguments[0] if verb == "rebuild" else vocabulary, asset

        writes, acknowledged = itertools.count(), False

        def die(path, writes=writes, fatal=fatal):
            if next(writes) >= fatal:
                raise StoreError("dead")

        with closing(open_store(opensearch_location, create=False)) as client, suppress(StoreError):
            before_each_write(client, die)
            with client.writing():
                getattr(client, verb)(*arguments)
                acknowledged = True

        for _ in "unrepaired", "repaired":
            found = contents(store)
            assert found in ([after] if acknowledged else [before, after])
            assert_holds(store, Model(found[0]))
            take_over(store)
        ask("POST", f"{name}.mwes-data/_refresh")
        documents = len(found[0]) + bool(found[2]) + 3  # poses, the asset; head, vocabulary, frequencies
        assert ask("GET", f"{name}.mwes-data/_count")["count"] == documents
        assert len(ask("GET", f"{name}.mwes-*")) == 2
        if acknowledged:
            break
    assert fatal >= 3


@pytest.mark.parametrize("verb", ["put", "remove", "rebuild"])
def test_a_stalled_writer_cannot_write_once_another_has_taken_over(store, model, opensearch_location, verb):
    stalls = []

    def stall(path):
        if path.endswith("_bulk") and ".mwes-data" not in path and not stalls:
            stalls.append(path)
            take_over(store)

    with closing(open_store(opensearch_location, create=False)) as client:
        before_each_write(client, stall)
        with pytest.raises(BusyError, match="took over"), client.writing():
            getattr(client, verb)(*WRITES[verb](0))
    assert store.check() == []
    assert_holds(store, model)


def test_the_heartbeat_keeps_the_lease_of_a_writer_that_is_busy_elsewhere(
    store, opensearch_location, monkeypatch
):
    monkeypatch.setattr(writer, "LAPSE", 1.5)
    monkeypatch.setattr(writer, "WRITER_WAIT", 2.0)
    with closing(open_store(opensearch_location, create=False)) as other, store.writing():
        with pytest.raises(BusyError, match="holds"), other.writing():
            pass
        store.remove(["a"])

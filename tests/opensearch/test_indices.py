"""What the store makes in the cluster, what it leaves alone, and what `check` finds."""

from contextlib import closing

import pytest

from mwes.errors import StoreError
from mwes.stores import open_store
from tests.stores.model import assert_holds, record, shifted, unchanged


def rebuilt(store):
    with store.writing():
        store.rebuild(b"words", unchanged)
        with store.reading() as state:
            return state.generation


@pytest.mark.parametrize("suffix", ["", ".mwes-data", ".mwes-head"])
def test_somebody_elses_index_is_refused_untouched(opensearch_location, name, ask, suffix):
    ask("PUT", f"{name}{suffix}/_doc/theirs", {"text": "theirs"})
    try:
        before = ask("GET", f"{name}*")
        for create in False, True:
            with pytest.raises(StoreError, match="is no mwes collection"):
                open_store(opensearch_location, create=create)
        assert ask("GET", f"{name}*") == before
    finally:
        ask("DELETE", name + suffix)


def test_a_rebuild_moves_the_alias_and_spares_a_copy_of_our_index(store, name, ask):
    (ours,) = ask("GET", f"{name}/_mapping").values()
    copy = f"{name}.mwes-backup"
    ask("PUT", copy, ours)
    try:
        current = f"{name}.mwes-{rebuilt(store)}"
        assert list(ask("GET", name)) == [current]
        assert ask("GET", f"{name}/_count")["count"] == 3
        assert set(ask("GET", f"{name}*")) == {current, f"{name}.mwes-data", copy}
        store.delete()
        assert list(ask("GET", f"{name}*")) == [copy]
    finally:
        ask("DELETE", copy)


def test_a_newer_format_is_refused(store, opensearch_location, name, ask):
    head = ask("GET", f"{name}.mwes-head/_source/head")
    ask("PUT", f"{name}.mwes-head/_doc/head", head | {"mwes": 99, "unheard_of": 1})
    try:
        with pytest.raises(StoreError, match="format 99, which needs a newer mwes"):
            open_store(opensearch_location, create=True)
    finally:
        store.delete(force=True)


def test_a_lost_head_is_not_replaced_by_an_empty_one(store, opensearch_location, name, ask):
    ask("DELETE", f"{name}.mwes-head/_doc/head")
    try:
        with pytest.raises(StoreError, match="left as it is"):
            open_store(opensearch_location, create=True)
    finally:
        store.delete(force=True)


def test_shards_and_replicas_come_from_the_url_and_last(store, model, opensearch_location, name, ask):
    with closing(open_store(f"{opensearch_location}?shards=3&replicas=2", create=False)) as client:
        rebuilt(client)
    rebuilt(store)
    (index,) = ask("GET", f"{name}/_settings").values()
    assert [index["settings"]["index"][key] for key in ("number_of_shards", "number_of_replicas")] == [
        "3",
        "2",
    ]
    assert_holds(store, model)


def test_a_blocked_index_fails_the_write_and_loses_nothing(store, model, name, ask):
    ask("PUT", f"{name}/_settings", {"index.blocks.write": True})
    with pytest.raises(StoreError, match="has blocked the index"), store.writing():
        store.put([record("a", [9])])
    assert_holds(store, model)


def test_check_names_what_was_changed_behind_the_stores_back(store, name, ask):
    a, b = (ask("GET", f"{name}/_source/{recording}") for recording in "ab")
    ask("DELETE", f"{name}.mwes-data/_doc/{a['poses']}:0")
    ask("PUT", f"{name}/_doc/b", b | {"words": [2, 9]})
    ask("DELETE", f"{name}/_doc/c?refresh=true")
    assert store.check() == [
        "The index holds 2 recordings instead of 3.",
        "The word frequencies differ from the index; `mwes rebuild` mends that.",
        "The poses of a are incomplete.",
        "b is indexed under other words than its own; `mwes rebuild` mends that.",
    ]
    with store.writing():
        with pytest.raises(StoreError, match="has lost part of its data"):
            store.records(["a"])
        store.remove(["a"])
        store.rebuild(b"second", shifted)
    assert store.check() == []

"""Small records and stores for the tests of the embedded store."""

import numpy as np

from mwes.stores.copying import COPY_ASSET
from mwes.stores.protocol import Document, Entry, Record, Terms
from mwes.stores.sqlite.store import SqliteStore


def record(name, hard_words, poses=b"", labels=(), duration=1.0):
    words = np.array(hard_words, "<u2").tobytes()
    entry = Entry(name, "bvh", duration, 0.0, digest=words.hex(), labels=tuple(labels))
    return Record(entry, Document(name, 1, words, b""), poses)


def terms(words, weights=None, offset=0):
    return Terms(np.array(words, np.uint16), np.array(weights or [1] * len(words), np.uint16), offset)


def unchanged(records):
    return [record.document for record in records]


def filled(path, records):
    store = SqliteStore(path, create=True)
    with store.writing():
        store.rebuild(b"vocabulary", unchanged)
        store.put(records)
    return store


def contents(store):
    """All that a store holds, in a form that compares."""
    with store.reading():
        records = store.records([entry.name for entry in store.catalogue()])
        return (
            store.vocabulary(),
            records,
            {key: store.asset(key) for key in store.asset_keys() if key != COPY_ASSET},
        )

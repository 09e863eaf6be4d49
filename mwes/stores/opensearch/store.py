"""The `Store` protocol on an OpenSearch cluster, and the search for damage in it."""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from mwes.stores.opensearch.cluster import Cluster, parse_address
from mwes.stores.opensearch.indices import (
    DATA,
    Head,
    Indices,
    MissingBlobError,
    follow_blobs,
    incomplete_blobs,
    open_head,
    read_blob,
    read_head,
)
from mwes.stores.opensearch.view import (
    ALL,
    PAGE,
    View,
    filter_query,
    with_poses,
)
from mwes.stores.opensearch.writer import Writer
from mwes.stores.protocol import EVERYTHING, Document, Entry, Filter, Record, State, Terms

Value = TypeVar("Value")

_QUICKLY_COUNTED = 20_000  # recordings whose words can be counted for a single search

_CHECKED_AT_ONCE = 500


class _Scope(threading.local):
    pinned: View | None = None  # what this thread's outermost `reading` saw
    writer: Writer | None = None


class OpenSearchStore:
    """See `mwes.stores.protocol.Store` for what each method promises."""

    def __init__(self, url: str, *, create: bool) -> None:
        address = parse_address(url)
        self.location = address.location
        self._indices = Indices(Cluster(address.endpoint), address)
        self._scope = _Scope()
        try:
            open_head(self._indices, create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[State]:
        outermost = self._scope.pinned is None
        view = self._scope.pinned = self._view()
        try:
            yield State(view.head.generation, view.head.revision, view.head.size)
        finally:
            if outermost:
                self._scope.pinned = None

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._writer():
            yield

    def frequencies(self) -> NDArray[np.int64]:
        view = self._view()
        if view.head.changing and view.head.size <= _QUICKLY_COUNTED:
            return view.counted_frequencies()
        # While a large collection changes, its counts may be one batch behind or ahead.
        return np.minimum(view.stored_frequencies(), view.head.size)

    def candidates(self, terms: Terms, count: int, where: Filter = EVERYTHING) -> list[str]:
        return self._view().candidates(terms, count, where)

    def documents(self, names: Sequence[str]) -> list[Document]:
        return _in_order(names, self._view().documents(names))

    def records(self, names: Sequence[str]) -> list[Record]:
        view = self._view()
        return follow_blobs(
            lambda: _in_order(names, view.rows(names)), lambda rows: with_poses(self._indices, rows)
        )

    def entries(self, names: Sequence[str]) -> list[Entry]:
        return _in_order(names, self._view().entries(names))

    def entries_from(self, origins: Sequence[str]) -> list[Entry]:
        view, pages = self._view(), chunked(dict.fromkeys(origins), PAGE)
        return [entry for page in pages for entry in view.catalogue({"terms": {"origin": page}})]

    def catalogue(
        self, where: Filter = EVERYTHING, skip: int = 0, limit: int | None = None
    ) -> Iterator[Entry]:
        return self._view().catalogue(filter_query(where), skip, limit)

    def count(self, where: Filter = EVERYTHING) -> int:
        return self._view().count(filter_query(where))

    def vocabulary(self) -> bytes:
        view = self._view()
        try:
            return read_blob(self._indices, view.head.vocabulary)
        except MissingBlobError:
            view.require_current()
            raise

    def asset(self, key: str) -> bytes | None:
        return follow_blobs(
            lambda: self._head().assets.get(key),
            lambda blob: None if blob is None else read_blob(self._indices, blob),
        )

    def asset_keys(self) -> list[str]:
        return sorted(self._head().assets)

    def put(self, records: Sequence[Record]) -> None:
        if records:
            with self._writer() as writer:
                writer.put(records)

    def update(self, entries: Sequence[Entry]) -> None:
        with self._writer() as writer:
            if entries and writer.view.head.size:
                writer.update(entries)

    def remove(self, names: Sequence[str]) -> None:
        with self._writer() as writer:
            writer.remove(names)

    def put_asset(self, key: str, content: bytes) -> None:
        with self._writer() as writer:
            writer.put_asset(key, content)

    def rebuild(self, vocabulary: bytes, rewrite: Callable[[list[Record]], list[Document]]) -> None:
        with self._writer() as writer:
            writer.rebuild(vocabulary, rewrite)

    def check(self) -> list[str]:
        with self._writer() as writer:
            return list(_find_damage(writer.view))

    def size_on_disk(self) -> int:
        return self._indices.size_on_disk()

    def delete(self) -> None:
        """Delete the collection's indices: what deleting the file is to an embedded collection."""
        for part in sorted(self._indices.ours(), key=lambda part: part == DATA):
            self._indices.delete(part)

    def close(self) -> None:
        self._indices.cluster.close()

    def _head(self) -> Head:
        return read_head(self._indices)[0]

    def _view(self) -> View:
        if self._scope.writer:
            return self._scope.writer.view
        if self._scope.pinned:
            return self._scope.pinned
        view = View(self._indices, self._head())
        if view.head.changing:  # By a writer at work, or one that was killed: nothing cached can be trusted.
            view.head = view.head._replace(size=view.count(ALL), revision=secrets.token_hex(8))
        return view

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        if self._scope.writer:
            yield self._scope.writer
            return
        writer = self._scope.writer = Writer(self._indices)
        try:
            writer.repair()
            yield writer
        finally:
            self._scope.writer = None
            writer.end()
            if self._scope.pinned:
                self._scope.pinned = writer.view


def _in_order(names: Sequence[str], found: Mapping[str, Value]) -> list[Value]:
    return [found[name] for name in names if name in found]


def _find_damage(view: View) -> Iterator[str]:
    indices, head = view.indices, view.head
    aliases = indices.ours().get(head.generation or DATA)
    if aliases is None:
        yield f"The index {indices.index(head.generation)} is gone."
        return
    if indices.name not in aliases:
        yield f"The alias {indices.name} does not point at the recordings; `mwes rebuild` mends that."
    owners = {head.vocabulary: "The vocabulary"} | {
        blob: f"The asset {key}" for key, blob in head.assets.items()
    }
    for blob in sorted(incomplete_blobs(indices, list(owners))):
        yield f"{owners[blob]} is incomplete."
    if (size := view.count(ALL)) != head.size:
        yield f"The index holds {size} recordings instead of {head.size}."
    if not np.array_equal(view.stored_frequencies(), view.counted_frequencies()):
        yield "The word frequencies differ from the index; `mwes rebuild` mends that."
    for names in chunked(view.names(ALL), _CHECKED_AT_ONCE):
        yield from _damaged_recordings(view, names)


def _damaged_recordings(view: View, names: list[str]) -> Iterator[str]:
    rows = view.rows(names)
    lost = incomplete_blobs(view.indices, [row.poses for row in rows.values()])
    for fields in view.fields(names, ["name", "words", "word_count"]):
        name = fields["name"][0]
        if name not in rows:
            yield f"{name} has lost its words."
            continue
        words = rows[name].document.hard_words().tolist()
        if sorted(map(int, fields.get("words", ()))) != words or fields.get("word_count") != [len(words)]:
            yield f"{name} is indexed under other words than its own; `mwes rebuild` mends that."
        if rows[name].poses in lost:
            yield f"The poses of {name} are incomplete."

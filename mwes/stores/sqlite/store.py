"""The `Store` protocol on one file. Every call is one short transaction, so nobody waits for long."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mwes.errors import StaleError, StoreError
from mwes.stores.protocol import EVERYTHING, Document, Entry, Filter, Record, State, Terms
from mwes.stores.sqlite import postings, rows, schema
from mwes.stores.sqlite.checking import find_damage
from mwes.stores.sqlite.database import Database, Session, View
from mwes.stores.sqlite.filters import condition

if TYPE_CHECKING:
    from mwes.stores.sqlite.searching import Searcher

_FIRST_PAGE, _LARGEST_PAGE = 1000, 32_000  # entries of the catalogue in one transaction
_ROWS_CLEARED_AT_ONCE = 4000


class _Pin(threading.local):
    generation: str | None = None  # what this thread's outermost `reading` saw


class SqliteStore:
    """See `mwes.stores.protocol.Store` for what each method promises."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self._database = Database(Path(path), create=create)
        self.location = self._database.location
        self._reader = self._database.reader
        self._pin = _Pin()
        self._searcher: Searcher | None = None

    @contextmanager
    def reading(self) -> Iterator[State]:
        with self._reader as view:
            self._expect_pinned(view)
        outermost = self._pin.generation is None
        self._pin.generation = view.generation
        try:
            yield State(view.generation, view.revision, view.size)
        finally:
            if outermost:
                self._pin.generation = None

    def writing(self) -> AbstractContextManager[None]:
        return self._database.only_writer()

    def frequencies(self) -> NDArray[np.int64]:
        with self._reader as view:
            self._expect_pinned(view)
            return postings.read_frequencies(view).astype(np.int64)

    def candidates(self, terms: Terms, count: int, where: Filter = EVERYTHING) -> list[str]:
        from mwes.stores.sqlite.searching import Searcher

        with self._reader as view:
            self._expect_pinned(view)
            if count < 1 or not view.size:
                return []
            if self._searcher is None or self._searcher.revision != view.revision:
                self._searcher = Searcher(view)
            return self._searcher.candidates(view, terms, count, where)

    def documents(self, names: Sequence[str]) -> list[Document]:
        with self._reader as view:
            self._expect_pinned(view)
            searcher = self._searcher
            known = searcher.slots if searcher and searcher.revision == view.revision else {}
            slots = list(map(known.get, names))
            if None in slots:
                found = rows.slots_of(view, [name for name in names if name not in known])
                slots = list(map(found.get, names, slots))
            return rows.documents_named(view, names, slots)

    def records(self, names: Sequence[str]) -> list[Record]:
        with self._reader as view:
            self._expect_pinned(view)
            slots = rows.slots_of(view, names)
            records = rows.records_at(view, list(slots.values()))
        return [records[slots[name]] for name in names if slots.get(name) in records]

    def entries(self, names: Sequence[str]) -> list[Entry]:
        by_name = self._entries_by("name", names)
        return [by_name[name] for name in names if name in by_name]

    def entries_from(self, origins: Sequence[str]) -> list[Entry]:
        return list(self._entries_by("origin", origins).values())

    def catalogue(
        self, where: Filter = EVERYTHING, skip: int = 0, limit: int | None = None
    ) -> Iterator[Entry]:
        test, values = condition(where)
        page_size, last = _FIRST_PAGE, list[str]()
        while wanted := page_size if limit is None else min(page_size, limit):
            # The inner query passes over skipped entries in an index alone.
            query = f"""
                SELECT {rows.ENTRY} FROM entries WHERE slot IN (
                    SELECT slot FROM entries WHERE {"name > ? AND" if last else ""} {test}
                    ORDER BY name LIMIT ? OFFSET ?)
                ORDER BY name"""
            with self._reader as view:
                page = view.sql.execute(query, [*last, *values, wanted, min(skip, view.size)]).fetchall()
            yield from map(rows.to_entry, page)
            if len(page) < wanted:
                return
            page_size, last, skip = min(2 * page_size, _LARGEST_PAGE), [page[-1][0]], 0
            limit = None if limit is None else limit - wanted

    def count(self, where: Filter = EVERYTHING) -> int:
        test, values = condition(where)
        with self._reader as view:
            if where == EVERYTHING:
                return view.size
            return view.sql.execute(f"SELECT count(*) FROM entries WHERE {test}", values).fetchone()[0]

    def vocabulary(self) -> bytes:
        with self._reader as view:
            self._expect_pinned(view)
            row = view.sql.execute(f"SELECT content FROM vocabulary_{view.side}").fetchone()
        return row[0] if row else b""

    def asset(self, key: str) -> bytes | None:
        with self._reader as view:
            found = view.matching_text("SELECT content FROM assets WHERE key IN ({})", [key])
        return found[0][0] if found else None

    def asset_keys(self) -> list[str]:
        with self._reader as view:
            return [key for (key,) in view.sql.execute("SELECT key FROM assets ORDER BY key")]

    def put(self, records: Sequence[Record]) -> None:
        if not records:
            return
        with self._database.change() as view:
            if not view.generation:
                raise StoreError(f"{self.location} has no vocabulary yet.")
            rows.write_records(view, records)

    def update(self, entries: Sequence[Entry]) -> None:
        with self._database.change() as view:
            slots = rows.slots_of(view, [entry.name for entry in entries])
            placed = {slots[entry.name]: entry for entry in entries if entry.name in slots}
            rows.write_entries(view, placed, replaced=list(placed))

    def remove(self, names: Sequence[str]) -> None:
        with self._database.change() as view:
            rows.delete_records(view, names)

    def put_asset(self, key: str, content: bytes) -> None:
        with self._database.change() as view:
            view.sql.execute("REPLACE INTO assets VALUES (?, ?, ?)", [key, rows.checksum(content), content])

    def rebuild(self, vocabulary: bytes, rewrite: Callable[[list[Record]], list[Document]]) -> None:
        with self.writing():
            self._clear_idle_side()  # of what a killed rebuild left
            try:
                self._fill_idle_side(rewrite)
                self._switch_sides(vocabulary)
            finally:
                self._clear_idle_side()

    def check(self) -> list[str]:
        # One long transaction on a connection of its own. A commit that waited for it would keep all
        # new readers waiting too, so writers stay out.
        writers_out = self.writing() if self._database.is_writable() else nullcontext()
        with writers_out, closing(Session(self._database, writes=False)) as session, session as view:
            return find_damage(view)

    def size_on_disk(self) -> int:
        return self._database.path.stat().st_size

    def close(self) -> None:
        self._database.close()
        self._searcher = None

    def _expect_pinned(self, view: View) -> None:
        if self._pin.generation not in (None, view.generation):
            raise StaleError(f"{self.location} was rebuilt during this read.")

    def _entries_by(self, column: str, values: Sequence[str]) -> dict[str, Entry]:
        with self._reader as view:
            found = view.matching_text(f"SELECT {rows.ENTRY} FROM entries WHERE {column} IN ({{}})", values)
        return {row[0]: rows.to_entry(row) for row in found}

    def _fill_idle_side(self, rewrite: Callable[[list[Record]], list[Document]]) -> None:
        last = -1
        while True:
            with self._reader as view:
                records = rows.records_at(view, rows.next_batch(view, after=last))
            if not records:
                return
            documents = dict(zip(records, rewrite(list(records.values())), strict=True))
            with self._database.writer as view:
                rows.write_documents(view._replace(side=1 - view.side), documents, replaced=[])
            last = max(records)

    def _switch_sides(self, vocabulary: bytes) -> None:
        generation = secrets.token_hex(8)
        with self._database.change() as view:
            side, row = 1 - view.side, [rows.checksum(vocabulary), vocabulary]
            view.sql.execute(f"INSERT INTO vocabulary_{side} VALUES (?, ?)", row)
            view.sql.execute("UPDATE state SET generation = ?, side = ?", [generation, side])
        if self._pin.generation is not None:
            self._pin.generation = generation

    def _clear_idle_side(self) -> None:
        deleted = 1
        while deleted:
            with self._database.writer as view:
                deleted = sum(
                    view.sql.execute(
                        f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} LIMIT ?)",
                        [_ROWS_CLEARED_AT_ONCE],
                    ).rowcount
                    for table in (f"{name}_{1 - view.side}" for name in schema.SIDED)
                )

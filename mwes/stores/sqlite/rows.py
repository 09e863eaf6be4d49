"""Entries, documents and poses to and from their rows."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from more_itertools import chunked

from mwes.stores.protocol import Document, Entry, Label, Record
from mwes.stores.sqlite import postings
from mwes.stores.sqlite.database import View

ENTRY = ", ".join(Entry._fields)
DOCUMENT = "name, overlays, words, vectors"

_BATCH_RECORDS = 2000
_BATCH_BYTES = 16 << 20


def checksum(*parts: bytes) -> int:
    value = 0
    for part in parts:
        value = zlib.crc32(part, value)
    return value


def to_entry(row: Sequence[Any]) -> Entry:
    """From a row that starts with the columns of ENTRY."""
    labels = tuple(Label(*label) for label in json.loads(row[8])) if row[8] else ()
    return Entry._make((*row[:8], labels))


def slots_of(view: View, names: Sequence[str]) -> dict[str, int]:
    return dict(view.matching_text("SELECT name, slot FROM entries WHERE name IN ({})", names))


def documents_query(view: View, columns: str, test: str) -> str:
    return f"SELECT {columns} FROM entries JOIN documents_{view.side} USING (slot) WHERE {test}"


def documents_at(view: View, slots: Sequence[int]) -> dict[int, Document]:
    found = view.matching(documents_query(view, f"slot, {DOCUMENT}", "slot IN ({})"), slots)
    return {row[0]: Document._make(row[1:]) for row in found}


def documents_named(view: View, names: Sequence[str], slots: Sequence[int | None]) -> list[Document]:
    """Those of `names` that have `slots`. It is on the path of every search, so it touches no other table."""
    query = f"SELECT slot, overlays, words, vectors FROM documents_{view.side} WHERE slot IN ({{}})"
    found = {row[0]: row for row in view.matching(query, slots)}
    rows = zip(names, map(found.get, slots), strict=True)
    return [Document(name, row[1], row[2], row[3]) for name, row in rows if row]


def records_at(view: View, slots: Sequence[int]) -> dict[int, Record]:
    documents = documents_at(view, slots)
    poses = dict(view.matching("SELECT slot, content FROM poses WHERE slot IN ({})", slots))
    entries = view.matching(f"SELECT {ENTRY}, slot FROM entries WHERE slot IN ({{}})", slots)
    return {
        slot: Record(to_entry(row), documents[slot], poses.get(slot, b""))
        for *row, slot in entries
        if slot in documents
    }


def next_batch(view: View, after: int) -> list[int]:
    """The next slots in use, as many as are comfortable to hold in memory."""
    query = f"""
        SELECT slot, length(words) + length(vectors) + ifnull(length(content), 0)
        FROM documents_{view.side} LEFT JOIN poses USING (slot) WHERE slot > ? ORDER BY slot LIMIT ?"""
    slots, total = [], 0
    for slot, size in view.sql.execute(query, [after, _BATCH_RECORDS]).fetchall():
        slots.append(slot)
        total += size
        if total > _BATCH_BYTES:
            break
    return slots


def write_entries(view: View, entries: Mapping[int, Entry], replaced: Sequence[int]) -> None:
    view.matching("DELETE FROM labels WHERE slot IN ({})", replaced)
    view.sql.executemany(
        f"REPLACE INTO entries (slot, {ENTRY}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (slot, entry.name, entry.format, float(entry.duration), *entry[3:8], _labels_text(entry))
            for slot, entry in entries.items()
        ),
    )
    labels = {(slot, label.label) for slot, entry in entries.items() for label in entry.labels}
    view.sql.executemany("INSERT INTO labels VALUES (?, ?)", sorted(labels))


def _labels_text(entry: Entry) -> str | None:
    return json.dumps(entry.labels, default=float) if entry.labels else None


def write_documents(view: View, documents: Mapping[int, Document], replaced: Sequence[int]) -> None:
    postings.reindex(view, documents_at(view, replaced), documents)
    view.sql.executemany(
        f"REPLACE INTO documents_{view.side} VALUES (?, ?, ?, ?, ?)",
        (
            (slot, checksum(words, vectors), int(overlays), words, vectors)
            for slot, (_, overlays, words, vectors) in documents.items()
        ),
    )


def write_records(view: View, records: Sequence[Record]) -> None:
    """A name keeps its slot. A new one takes a vacant slot, or else the next."""
    by_name = {record.entry.name: record for record in records}
    slots = slots_of(view, list(by_name))
    replaced = list(slots.values())
    new_names = [name for name in by_name if name not in slots]
    vacant = [slot for (slot,) in view.sql.execute("SELECT slot FROM vacancies LIMIT ?", [len(new_names)])]
    view.matching("DELETE FROM vacancies WHERE slot IN ({})", vacant)
    end = view.slots + len(new_names) - len(vacant)
    slots.update(zip(new_names, [*vacant, *range(view.slots, end)], strict=True))
    placed = {slot: by_name[name] for name, slot in slots.items()}

    write_documents(view, {slot: record.document for slot, record in placed.items()}, replaced)
    write_entries(view, {slot: record.entry for slot, record in placed.items()}, replaced)
    view.matching("DELETE FROM poses WHERE slot IN ({})", replaced)
    view.sql.executemany(
        "INSERT INTO poses VALUES (?, ?, ?)",
        ((slot, checksum(record.poses), record.poses) for slot, record in placed.items() if record.poses),
    )
    view.sql.execute("UPDATE state SET size = size + ?, slots = ?", [len(new_names), end])


def delete_records(view: View, names: Sequence[str]) -> None:
    slots = sorted(slots_of(view, names).values())
    for some in chunked(slots, _BATCH_RECORDS):
        postings.reindex(view, documents_at(view, some), {})
    for table in "entries", "labels", "poses", f"documents_{view.side}":
        view.matching(f"DELETE FROM {table} WHERE slot IN ({{}})", slots)
    view.sql.executemany("INSERT INTO vacancies VALUES (?)", ([slot] for slot in slots))
    view.sql.execute("UPDATE state SET size = size - ?", [len(slots)])

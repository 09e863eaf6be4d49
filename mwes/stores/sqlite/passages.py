"""Passages as the file keeps them: postings of their own, and of large documents their bytes once more.

SQLite reads a long blob from its start, so a passage is not cut from it unless body parts are asked for.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence

from more_itertools import map_reduce

from mwes.encoding.track import PASSAGE, PASSAGE_SHIFT, Document
from mwes.stores.protocol import Passage
from mwes.stores.sqlite.database import View

LARGE_BYTES = 16 << 10  # of a document


def is_large(document: Document) -> bool:
    return len(document.word_bytes) + len(document.vector_bytes) > LARGE_BYTES


def key_of(slot: int, number: int) -> int:
    return slot << 24 | number


def rows_of(documents: Mapping[int, Document]) -> Iterator[tuple[int, int, bytes, bytes]]:
    for slot, document in documents.items():
        whole_body = Document(*document[:4])
        for number in range(document.passages if is_large(document) else 0):
            yield key_of(slot, number), int(document.overlays), *whole_body.passage(number)[2:4]


def read(view: View, wanted: Sequence[tuple[str, int, int]], parts: bool) -> list[Passage]:
    """From each one's name, its recording's slot, and its number: -1 for all of a short recording.

    Those that do not exist are left out.
    """
    keys = [slot << 24 | number for _, slot, number in wanted]  # -1 for the short
    query = f"SELECT * FROM passages_{view.side} WHERE key IN ({{}})"
    rows = {row[0]: row for row in view.matching(query, [key for key in keys if key >= 0])}
    slots = list({place[1] for key, place in zip(keys, wanted, strict=True) if key not in rows})
    query = f"SELECT slot, overlays, words, vectors FROM documents_{view.side} WHERE slot IN ({{}})"
    # A number past the end must not read a large document. A blob's length is known without that.
    query += f" AND length(words) + length(vectors) <= {LARGE_BYTES}"
    small, found, owners = {row[0]: row for row in view.matching(query, slots)}, [], []
    new = tuple.__new__  # It is on the path of every find, and this halves the time.
    for key, (name, slot, number) in zip(keys, wanted, strict=True):
        if row := rows.get(key) or small.get(slot):
            document = new(Document, (name, row[1], row[2], row[3], b"", b"", b""))
            if number >= 0 and key not in rows:
                if number >= document.passages:
                    continue
                document = document.passage(number)
            found.append(new(Passage, (document, number, False) if number >= 0 else (document, 0, True)))
            owners.append(slot)
    return _with_parts(view, found, owners) if parts else found


def _with_parts(view: View, found: list[Passage], owners: list[int]) -> list[Passage]:
    query = f"""SELECT slot, length(parts.vectors) / (length(whole.words) / 2 / overlays)
        FROM parts_{view.side} AS parts JOIN documents_{view.side} AS whole USING (slot)
        WHERE slot IN ({{}})"""
    places = map_reduce(range(len(found)), owners.__getitem__)
    for slot, row_bytes in view.matching(query, list(places)):
        with view.sql.blobopen(f"parts_{view.side}", "vectors", slot, readonly=True) as blob:
            for at in places[slot]:
                document, number, is_whole = found[at]
                first = 0 if is_whole else number * PASSAGE_SHIFT * row_bytes
                if first > len(blob):
                    raise sqlite3.DatabaseError("a document's parts are cut short")
                blob.seek(first)
                own = blob.read(-1 if is_whole else PASSAGE * row_bytes)
                found[at] = Passage(document._replace(part_bytes=own), number, is_whole)
    return found

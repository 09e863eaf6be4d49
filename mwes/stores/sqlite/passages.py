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
    """From each one's name, its recording's slot and its number. Those past the end are left out."""
    query = f"SELECT * FROM passages_{view.side} WHERE key IN ({{}})"
    stored = {
        row[0]: row for row in view.matching(query, [slot << 24 | number for _, slot, number in wanted])
    }
    # The length of a blob is known without reading it.
    query = f"""SELECT slot, overlays, words, vectors FROM documents_{view.side}
        WHERE slot IN ({{}}) AND length(words) + length(vectors) <= {LARGE_BYTES}"""
    slots = {slot for _, slot, number in wanted if slot << 24 | number not in stored}
    small = {row[0]: row for row in view.matching(query, list(slots))}
    found, owners = [], []
    for name, slot, number in wanted:
        if row := small.get(slot):
            document = Document(name, row[1], row[2], row[3])
            if number < (count := document.passages):
                found.append(Passage(document.passage(number), number, False))
            elif number == count == 0:
                found.append(Passage(document, 0, True))
            else:
                continue
        elif row := stored.get(key_of(slot, number)):
            found.append(Passage(Document(name, row[1], row[2], row[3]), number, False))
        else:
            continue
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
                own = blob[first : None if is_whole else first + PASSAGE * row_bytes]
                found[at] = Passage(Document(*document[:5], own), number, is_whole)
    return found

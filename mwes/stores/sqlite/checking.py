"""Finds damage: in SQLite's own structures, in stored bytes, and between the tables."""

import sqlite3
from collections.abc import Iterator
from itertools import islice

import numpy as np

from mwes.stores.protocol import Document, tiebreak
from mwes.stores.sqlite import postings, rows
from mwes.stores.sqlite.database import View

_LINES_OF_A_KIND = 20


def find_damage(view: View) -> list[str]:
    """A line for each finding, and at most a few of one kind."""
    lines: list[str] = []
    for search in _pages, _checksums, _catalogue, _labels, _inverted_index:
        try:
            lines += islice(search(view), _LINES_OF_A_KIND)
        except (sqlite3.Error, ValueError, TypeError, IndexError) as error:
            lines.append(f"Part of the file cannot be read: {error}.")
    return list(dict.fromkeys(lines))


def _pages(view: View) -> Iterator[str]:
    for (finding,) in view.sql.execute("PRAGMA integrity_check").fetchall():
        if finding != "ok":
            yield f"SQLite reports: {' '.join(finding.split())}"


def _checksums(view: View) -> Iterator[str]:
    queries = (
        rows.documents_query(view, "'the words of ' || name, checksum, words, vectors", "1"),
        "SELECT 'the poses of ' || name, checksum, content FROM poses JOIN entries USING (slot)",
        "SELECT 'the asset ' || key, checksum, content FROM assets",
        f"SELECT 'the vocabulary', checksum, content FROM vocabulary_{view.side}",
    )
    for query in queries:
        for what, expected, *parts in view.sql.execute(query):
            if rows.checksum(*parts) != expected:
                yield f"Wrong checksum on {what}."


def _catalogue(view: View) -> Iterator[str]:
    def count(table: str) -> int:
        return view.sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    documents = f"documents_{view.side}"
    if (size := count("entries")) != view.size:
        yield f"The catalogue lists {size} recordings, where {view.size} were stored."
    if view.generation and not count(f"vocabulary_{view.side}"):
        yield "The vocabulary is missing."
    if size + count("vacancies") != view.slots or count("vacancies JOIN entries USING (slot)"):
        yield "The list of vacant slots is wrong."
    for table in documents, "poses":
        if strays := count(f"{table} WHERE slot NOT IN (SELECT slot FROM entries)"):
            yield f"{strays} rows of {table} belong to no recording."
    for (name,) in view.sql.execute(
        f"SELECT name FROM entries WHERE slot NOT IN (SELECT slot FROM {documents})"
    ):
        yield f"The words of {name} are missing."


def _labels(view: View) -> Iterator[str]:
    labelled = view.sql.execute(f"SELECT {rows.ENTRY}, slot FROM entries WHERE labels IS NOT NULL")
    expected = {(row[-1], label.label) for row in labelled for label in rows.to_entry(row).labels}
    if expected != set(view.sql.execute("SELECT slot, label FROM labels")):
        yield "The index of labels disagrees with the catalogue."


def _inverted_index(view: View) -> Iterator[str]:
    """Derive the index from the documents again, a block at a time, and compare."""
    norms = postings.read_norms(view)
    expected_norms = np.zeros_like(norms)
    frequencies = np.zeros(1 << 16, np.int64)
    documents = rows.documents_query(view, f"slot, {rows.DOCUMENT}", "slot >= ? AND slot < ?")
    for block, first in enumerate(range(0, view.slots, postings.BLOCK)):
        listed = {}
        for slot, *columns in view.sql.execute(documents, [first, first + postings.BLOCK]):
            document = Document._make(columns)
            listed[slot] = document.hard_words()
            expected_norms[slot] = len(listed[slot]), tiebreak(document.name)
        keys = [postings.posting_key(block, 0), postings.posting_key(block + 1, 0)]
        stored = dict(
            view.sql.execute(f"SELECT * FROM postings_{view.side} WHERE key >= ? AND key < ?", keys)
        )
        wrong = 0
        for key, places in postings.grouped(listed):
            frequencies[key & 0xFFFF] += len(places)
            wrong += not np.array_equal(postings.decode(stored.pop(key, b"")).nonzero()[0], places)
        if wrong := wrong + len(stored):
            yield f"The postings of {wrong} words disagree with the documents. Run `mwes rebuild`."
    if not np.array_equal(norms, expected_norms):
        yield "The stored document sizes disagree with the documents. Run `mwes rebuild`."
    if not np.array_equal(postings.read_frequencies(view), np.trim_zeros(frequencies, "b")):
        yield "The word frequencies disagree with the documents. Run `mwes rebuild`."

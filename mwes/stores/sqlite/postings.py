"""The inverted index as it lies in the file: postings, each document's norm, and word frequencies."""

import sqlite3
from collections.abc import Iterator, Mapping

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray

from mwes.motion import Words
from mwes.stores.protocol import Document, tiebreak
from mwes.stores.sqlite.database import View

BLOCK = 1 << 16  # slots in one row of postings
BITMAP_BYTES = BLOCK // 8
PAGE = 2048  # slots in one row of norms
NORM = np.dtype([("size", "<u4"), ("tiebreak", "<u4")])  # `size` counts distinct hard words

Bits = NDArray[np.bool_]


def posting_key(block: int, word: int) -> int:
    """Block first, so that an add touches pages that lie together."""
    return block << 16 | word


def encode(members: Bits) -> bytes:
    """(BLOCK,) as ascending uint16 places, or as a bitmap where that is no longer."""
    if 2 * np.count_nonzero(members) < BITMAP_BYTES:
        return members.nonzero()[0].astype("<u2").tobytes()
    return np.packbits(members, bitorder="little").tobytes()


def decode(content: bytes) -> Bits:
    """(BLOCK,): which slots of a block hold the word."""
    if len(content) == BITMAP_BYTES:
        return np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little").view(np.bool_)
    if len(content) % 2:
        raise sqlite3.DatabaseError("a posting list is cut short")
    members = np.zeros(BLOCK, np.bool_)
    members[np.frombuffer(content, "<u2")] = True
    return members


def read_bitmap(view: View, word: int, into: NDArray[np.uint8]) -> None:
    """Set a bit in `into`, which is zeroed, for each slot that holds the word."""
    keys = [posting_key(block, word) for block in range(-(-view.slots // BLOCK))]
    for key, content in view.matching(f"SELECT * FROM postings_{view.side} WHERE key IN ({{}})", keys):
        if len(content) == BITMAP_BYTES:
            bitmap = np.frombuffer(content, np.uint8)
        else:
            bitmap = np.packbits(decode(content), bitorder="little")
        part = into[(key >> 16) * BITMAP_BYTES :][:BITMAP_BYTES]
        part[:] = bitmap[: len(part)]


def read_norms(view: View) -> NDArray[np.void]:
    """NORM (slots, rounded up to whole pages); zero where a slot is vacant."""
    norms = np.zeros((-(-view.slots // PAGE), PAGE), NORM)
    for page, content in view.sql.execute(f"SELECT * FROM norms_{view.side} WHERE page < ?", [len(norms)]):
        if len(content) != PAGE * NORM.itemsize:
            raise sqlite3.DatabaseError("a page of document sizes is cut short")
        norms[page].view(np.uint8)[:] = np.frombuffer(content, np.uint8)
    return norms.ravel()


def read_frequencies(view: View) -> NDArray[np.int64]:
    row = view.sql.execute(f"SELECT content FROM frequencies_{view.side}").fetchone()
    return np.frombuffer(row[0] if row else b"", "<i8")


def reindex(view: View, old: Mapping[int, Document], new: Mapping[int, Document]) -> None:
    """List the `new` documents in place of the `old`. Both are keyed by slot."""
    listed = {slot: document.hard_words() for slot, document in new.items()}
    leaving = dict(grouped({slot: document.hard_words() for slot, document in old.items()}))
    joining = dict(grouped(listed))
    _write_postings(view, leaving, joining)
    _write_frequencies(view, leaving, joining)
    norms = {slot: (len(listed[slot]), tiebreak(document.name)) for slot, document in new.items()}
    _write_norms(view, dict.fromkeys(old, (0, 0)) | norms)


def grouped(listed: Mapping[int, Words]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Turn the words of slots into each posting's key, with places in its block."""
    for block, slots in map_reduce(listed, lambda slot: slot // BLOCK).items():
        words = np.concatenate([listed[slot] for slot in slots])
        places = np.repeat(np.array(slots) % BLOCK, [len(listed[slot]) for slot in slots])
        places = places[np.argsort(words, kind="stable")]
        counts = np.bincount(words)
        ends = counts.cumsum()
        for word in counts.nonzero()[0].tolist():
            yield posting_key(block, word), places[ends[word] - counts[word] : ends[word]]


Places = Mapping[int, NDArray[np.intp]]


def _write_postings(view: View, leaving: Places, joining: Places) -> None:
    table = f"postings_{view.side}"
    for key in sorted(leaving.keys() | joining.keys()):
        (before,) = view.sql.execute(f"SELECT content FROM {table} WHERE key = ?", [key]).fetchone() or [b""]
        members = decode(before)
        if key in leaving:
            members[leaving[key]] = False
        if key in joining:
            members[joining[key]] = True
        after = encode(members)
        if not after:
            view.sql.execute(f"DELETE FROM {table} WHERE key = ?", [key])
        elif after != before:
            view.sql.execute(f"REPLACE INTO {table} VALUES (?, ?)", [key, after])


def _write_frequencies(view: View, leaving: Places, joining: Places) -> None:
    frequencies = np.zeros(1 << 16, "<i8")
    before = read_frequencies(view)
    frequencies[: len(before)] = before
    for sign, postings in (-1, leaving), (1, joining):
        for key, places in postings.items():
            frequencies[key & 0xFFFF] += sign * len(places)
    content = frequencies[: frequencies.nonzero()[0].max(initial=-1) + 1].tobytes()
    view.sql.execute(f"REPLACE INTO frequencies_{view.side} (rowid, content) VALUES (0, ?)", [content])


def _write_norms(view: View, norms: Mapping[int, tuple[int, int]]) -> None:
    table = f"norms_{view.side}"
    for page, slots in map_reduce(norms, lambda slot: slot // PAGE).items():
        row = view.sql.execute(f"SELECT content FROM {table} WHERE page = ?", [page]).fetchone()
        content = np.frombuffer(row[0], NORM).copy() if row else np.zeros(PAGE, NORM)
        content[np.array(slots) % PAGE] = np.array([norms[slot] for slot in slots], NORM)
        view.sql.execute(f"REPLACE INTO {table} VALUES (?, ?)", [page, content.tobytes()])

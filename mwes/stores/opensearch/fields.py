"""A recording to and from the fields of mappings/recordings.json."""

import struct
from binascii import a2b_base64, b2a_base64
from typing import NamedTuple

import orjson

from mwes.stores.opensearch.cluster import Json, to_json
from mwes.stores.protocol import Document, Entry, Label, tiebreak

_LENGTHS = struct.Struct("<HHI")  # overlays, bytes of the name, bytes of the words


class Row(NamedTuple):
    """A record whose poses stay where they are."""

    entry: Entry
    document: Document
    poses: str  # a blob


def to_source(row: Row) -> Json:
    entry, document, poses = row
    parts = entry.name.split("/")
    words = document.hard_words()
    name = entry.name.encode()
    lengths = _LENGTHS.pack(document.overlays, len(name), len(document.word_bytes))
    packed = b"".join((lengths, name, document.word_bytes, document.vector_bytes))
    return {
        "name": entry.name,
        "folder": "/".join(parts[:-1]),
        "label": sorted({label.label for label in entry.labels}),
        "format": entry.format,
        "duration": float(entry.duration),
        "added": round(entry.added * 1000),
        "words": words,
        "word_count": len(words),
        "tiebreak": tiebreak(entry.name),
        "folders": ["/".join(parts[:depth]) for depth in range(1, len(parts))],
        "lower_name": lower_ascii(entry.name),
        "origin": entry.origin,
        "entry": to_base64(to_json([*entry[:-1], [tuple(label) for label in entry.labels]])),
        "document": to_base64(packed),
        "document_bytes": len(packed),
        "poses": poses or None,
    }


def to_entry(fields: Json) -> Entry:
    *values, labels = orjson.loads(from_base64(fields["entry"][0]))
    return Entry._make((*values, tuple(map(Label._make, labels))))


def to_document(fields: Json) -> Document:
    packed = from_base64(fields["document"][0])
    overlays, name_length, words_length = _LENGTHS.unpack_from(packed)
    words = _LENGTHS.size + name_length
    vectors = words + words_length
    return Document(packed[_LENGTHS.size : words].decode(), overlays, packed[words:vectors], packed[vectors:])


def to_row(fields: Json) -> Row:
    return Row(to_entry(fields), to_document(fields), fields.get("poses", [""])[0])


def lower_ascii(text: str) -> str:
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def to_base64(content: bytes) -> str:
    return b2a_base64(content, newline=False).decode()


def from_base64(text: str) -> bytes:
    return a2b_base64(text + "=" * (-len(text) % 4))  # Doc values come without padding.

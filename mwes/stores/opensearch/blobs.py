"""Bytes of any length, in chunks that never change. A blob's name is `token:length`, or empty if it is."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from mwes.errors import StoreError
from mwes.stores.opensearch.cluster import Action, Json, batches
from mwes.stores.opensearch.fields import Row, from_base64, to_base64
from mwes.stores.opensearch.indices import DATA, Indices
from mwes.stores.protocol import Record

Pointer = TypeVar("Pointer")
Value = TypeVar("Value")

CHUNK_BYTES = 1 << 20
_READ_BYTES = 8 << 20
_LEAST_CHUNK_BYTES = 2000  # what a chunk counts for at least, which bounds the ids in a request


class MissingBlobError(StoreError):
    """A blob was replaced during the read, or is lost."""


def new_blob(content: bytes) -> str:
    return f"{secrets.token_urlsafe(12)}:{len(content)}" if content else ""


def blob_length(blob: str) -> int:
    return int(blob.partition(":")[2] or 0)


def writes(blob: str, content: bytes) -> Iterator[Action]:
    for number, (id, _) in enumerate(_chunks(blob)):
        piece = content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]
        yield id, {"blob": blob, "content": to_base64(piece)}


def deletions(blobs: Iterable[str]) -> Iterator[Action]:
    return ((id, None) for blob in blobs for id, _ in _chunks(blob))


def read_blob(indices: Indices, blob: str) -> bytes:
    return _read(indices, [blob])[0]


def with_poses(indices: Indices, rows: list[Row]) -> list[Record]:
    contents = _read(indices, [row.poses for row in rows])
    return [Record(row.entry, row.document, poses) for row, poses in zip(rows, contents, strict=True)]


def follow(look_up: Callable[[], Pointer], read: Callable[[Pointer], Value]) -> Value:
    """Read the blobs that `look_up` names, and start over if a writer has replaced one meanwhile."""
    pointer = look_up()
    while True:
        try:
            return read(pointer)
        except MissingBlobError:
            before, pointer = pointer, look_up()
            if pointer == before:
                raise


def _read(indices: Indices, blobs: list[str]) -> list[bytes]:
    chunks = _fetch(indices, blobs, with_content=True)
    contents = []
    for blob in blobs:
        pieces = []
        for chunk in islice(chunks, len(_chunks(blob))):
            if not chunk["found"]:
                raise MissingBlobError(f"{indices.location} has lost part of its data: run `mwes check`.")
            pieces.append(from_base64(chunk["_source"]["content"]))
        contents.append(b"".join(pieces))
    return contents


def incomplete(indices: Indices, blobs: list[str]) -> set[str]:
    chunks = _fetch(indices, blobs, with_content=False)
    return {chunk["_id"].rpartition(":")[0] for chunk in chunks if not chunk["found"]}


def _chunks(blob: str) -> list[tuple[str, int]]:
    """The id and length of each."""
    length = blob_length(blob)
    return [(f"{blob}:{start}", min(CHUNK_BYTES, length - start)) for start in range(0, length, CHUNK_BYTES)]


def _fetch(indices: Indices, blobs: list[str], with_content: bool) -> Iterator[Json]:
    chunks = (chunk for blob in blobs for chunk in _chunks(blob))
    for batch in batches(chunks, lambda chunk: max(chunk[1], _LEAST_CHUNK_BYTES), _READ_BYTES):
        body = {"ids": [id for id, _ in batch]}
        path = f"/{indices.index(DATA)}/_mget"
        for chunk in indices.cluster.request("POST", path, body, _source=str(with_content).lower())["docs"]:
            if "error" in chunk:
                raise indices.cluster.refusal(503, chunk["error"])
            yield chunk

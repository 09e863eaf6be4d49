"""The one small document that says what a collection is now. Swapping it is the commit point."""

from typing import NamedTuple

from mwes.errors import NotFoundError, StoreError
from mwes.stores.opensearch.cluster import Json, RefusedError
from mwes.stores.opensearch.indices import Indices
from mwes.stores.protocol import FORMAT

Version = tuple[int, int]  # OpenSearch's sequence number and primary term


class Head(NamedTuple):
    generation: str = ""
    revision: str = ""
    size: int = 0
    changing: bool = False  # Recordings are being written, so `size` and the frequencies may be behind.
    vocabulary: str = ""  # a blob
    assets: dict[str, str] = {}  # key -> blob; replaced, never changed in place  # noqa: RUF012
    writer: str = ""  # who holds the lease
    epoch: int = 0  # rises whenever a writer has failed


def open_head(indices: Indices, create: bool) -> None:
    if _find(indices):
        return
    try:
        indices.require_name_free()
    except StoreError:
        if _find(indices):  # Another client has created and filled it meanwhile.
            return
        raise
    if create:
        indices.create_data()
        _write(indices, Head(), {"op_type": "create"})
    read_head(indices)


def read_head(indices: Indices) -> tuple[Head, Version]:
    found = _find(indices)
    if found is None:
        raise NotFoundError(f"There is no collection at {indices.location}. `mwes index` creates one.")
    return found


def swap_head(indices: Indices, head: Head, expected: Version) -> Version | None:
    """None if the head has changed since it had the `expected` version."""
    return _write(indices, head, {"if_seq_no": expected[0], "if_primary_term": expected[1]})


def _find(indices: Indices) -> tuple[Head, Version] | None:
    found = indices.cluster.get(indices.head_alias, "head")
    if found is None:
        return None
    source = found.get("_source", {})
    format = source.pop("mwes", None)
    if not isinstance(format, int):
        raise StoreError(f"{indices.location} is no mwes collection. It is left as it is.")
    if format != FORMAT:
        raise StoreError(f"{indices.location} has format {format}, which needs a newer mwes.")
    return Head(**source), (found["_seq_no"], found["_primary_term"])


def _write(indices: Indices, head: Head, condition: Json) -> Version | None:
    source = {"mwes": FORMAT} | head._asdict()
    try:
        answer = indices.cluster.request(
            "PUT", f"/{indices.head_alias}/_doc/head", source, require_alias="true", **condition
        )
    except RefusedError as error:
        if error.status == 409:
            return None
        raise
    return answer["_seq_no"], answer["_primary_term"]

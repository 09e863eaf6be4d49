"""Reads of one generation: a recording's fields in mappings/recordings.json, and the queries on them.

Reads use doc values alone, which spares the server all stored fields. Users' text is only ever a value.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson
from more_itertools import chunked, nth
from numpy.typing import NDArray

from mwes.errors import StaleError, StoreError
from mwes.stores.field_keys import keys_of
from mwes.stores.opensearch.cluster import Json, RefusedError, batches, from_base64, to_base64, to_json
from mwes.stores.opensearch.indices import (
    DATA,
    Head,
    Indices,
    read_blobs,
    read_head,
)
from mwes.stores.protocol import EVERYTHING, Document, Entry, Filter, Record, Terms, tiebreak

PAGE = 10_000  # hits; OpenSearch's default limit
_ANSWER_BYTES = 32 << 20  # of documents in one answer, which the server builds in its heap
_USUAL_BYTES = 64 << 10  # Documents up to this size are fetched without first asking for their sizes.
_BY_NAME = ["name"]
_BY_SCORE = ["_score", "tiebreak", "name"]

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.+Z-]+)?")
_LENGTHS = struct.Struct("<HHI")  # overlays, bytes of the name, bytes of the words

WORD_FIELDS = ("words", "part_words")
ALL: Json = {"match_all": {}}

# With the similarity "boolean" a term scores its boost, so `_score` is the sum of the shared words' weights.
_SCORE = "_score / (params.offset + doc['word_count'].value)"
# A wildcard query would refuse long text as too complex.
_CONTAINS = "doc['lower_name'].value.contains(params.text)"


def frequencies_id(generation: str) -> str:
    return f"frequencies-{generation}"


class Row(NamedTuple):
    """A record whose poses stay where they are."""

    entry: Entry
    document: Document
    poses: str  # a blob


class View:
    def __init__(self, indices: Indices, head: Head) -> None:
        self.indices, self.head = indices, head
        self._index = indices.index(head.generation)

    def require_current(self) -> None:
        """What is missing because of a rebuild is no damage."""
        if read_head(self.indices)[0].generation != self.head.generation:
            raise StaleError(f"{self.indices.location} was rebuilt during this read.")

    def count(self, query: Json) -> int:
        answer = self._search({"size": 0, "query": query, "track_total_hits": True}, "hits.total.value")
        return answer["hits"]["total"]["value"] if answer else 0

    def candidates(self, terms: Terms, count: int, where: Filter) -> list[str]:
        if not len(terms.words):
            return []
        return [hit["sort"][-1] for hit in self._scan(ranking_query(terms, where), _BY_SCORE, [], count)]

    def names(self, query: Json) -> Iterator[str]:
        return (hit["sort"][0] for hit in self._scan(query, _BY_NAME, []))

    def catalogue(self, query: Json, skip: int = 0, limit: int | None = None) -> Iterator[Entry]:
        after = None
        if skip:
            last = nth(self._scan(query, _BY_NAME, [], skip), skip - 1)
            if last is None:
                return
            after = last["sort"]
        for hit in self._scan(query, _BY_NAME, ["entry"], limit, after):
            yield to_entry(hit["fields"])

    def entries(self, names: Sequence[str]) -> dict[str, Entry]:
        return {entry.name: entry for entry in map(to_entry, self.fields(names, ["entry"]))}

    def documents(self, names: Sequence[str], parts: bool) -> dict[str, Document]:
        found = self._with_documents(names, ["parts"] if parts else [])
        return {document.name: document for document in map(to_document, found)}

    def pose_blobs(self, names: Sequence[str]) -> dict[str, str]:
        found = self.fields(list(dict.fromkeys(names)), ["name", "poses"])
        return {fields["name"][0]: fields.get("poses", [""])[0] for fields in found}

    def rows(self, names: Sequence[str]) -> dict[str, Row]:
        return {
            row.entry.name: row
            for row in map(to_row, self._with_documents(names, ["entry", "poses", "parts"]))
        }

    def fields(
        self, names: Sequence[str], fields: list[str], page: int = PAGE, also: Json = ALL
    ) -> Iterator[Json]:
        """The doc values of those of the named recordings that match `also`, in no order."""
        for some in chunked(names, page):
            query = {"bool": {"filter": [{"terms": {"name": some}}, also]}}
            body = {"size": len(some), "query": query, "docvalue_fields": fields}
            yield from (hit["fields"] for hit in self._hits(body, "hits.hits.fields"))

    def stored_frequencies(self) -> NDArray[np.int64]:
        """(words,), as of the last finished write."""
        if not self.head.generation:
            return np.zeros(0, np.int64)
        found = self.indices.cluster.get(self.indices.index(DATA), frequencies_id(self.head.generation))
        if found is None:
            self.require_current()
            return self.counted_frequencies()
        return np.frombuffer(from_base64(found["_source"]["counts"]), "<u4").astype(np.int64)

    def counted_frequencies(self) -> NDArray[np.int64]:
        """(words,), from a pass over the whole index."""
        counts = {int(word): count for field in WORD_FIELDS for word, count in self.tally(field, ALL).items()}
        frequencies = np.zeros(max(counts, default=-1) + 1, np.int64)
        frequencies[list(counts)] = list(counts.values())
        return frequencies

    def tally(self, field: str, query: Json) -> dict[str, int]:
        if not self.head.generation:
            return {}
        try:
            pages = self.indices.cluster.tally(self._index, field, query, self.head.replicas_lag)
            return dict(chain.from_iterable(page.items() for page in pages))
        except RefusedError as error:
            raise self._explained(error) from None

    def _with_documents(self, names: Sequence[str], others: list[str]) -> list[Json]:
        names, fields = list(dict.fromkeys(names)), ["document", *others]
        usual = {"range": {"document_bytes": {"lte": _USUAL_BYTES}}}
        found = list(self.fields(names, fields, _ANSWER_BYTES // _USUAL_BYTES, usual))
        if len(found) < len(names):
            seen = {to_document(values).name for values in found}
            sizes = self.fields([name for name in names if name not in seen], ["name", "document_bytes"])
            for batch in batches(sizes, lambda values: values["document_bytes"][0], _ANSWER_BYTES):
                found += self.fields([values["name"][0] for values in batch], fields)
        return found

    def _scan(
        self,
        query: Json,
        order: list[str],
        fields: list[str],
        limit: int | None = None,
        after: list | None = None,
    ) -> Iterator[Json]:
        while (size := PAGE if limit is None else min(PAGE, limit)) > 0:
            body = {"size": size, "query": query, "sort": order, "docvalue_fields": fields}
            hits = self._hits(
                body | {"search_after": after} if after else body, "hits.hits.sort,hits.hits.fields"
            )
            yield from hits
            if len(hits) < size:
                return
            after, limit = hits[-1]["sort"], None if limit is None else limit - size

    def _hits(self, body: Json, wanted: str) -> list[Json]:
        return self._search(body, wanted).get("hits", {}).get("hits", [])

    def _search(self, body: Json, wanted: str) -> Json:
        if not self.head.generation:
            return {}
        try:
            return self.indices.cluster.search(self._index, body, wanted, self.head.replicas_lag)
        except RefusedError as error:
            raise self._explained(error) from None

    def _explained(self, error: RefusedError) -> StoreError:
        self.require_current()
        if error.kind == "index_not_found_exception":
            return StoreError(f"{self.indices.location} is damaged: its index {self._index} is gone.")
        return error


def to_source(row: Row) -> Json:
    entry, document, poses = row
    parts = entry.name.split("/")
    words = document.hard_words()
    name = entry.name.encode()
    lengths = _LENGTHS.pack(document.overlays, len(name), len(document.word_bytes))
    packed = b"".join((lengths, name, document.word_bytes, document.vector_bytes))
    of_parts = len(document.part_words).to_bytes(4, "little") + document.part_words + document.part_bytes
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
        "file": entry.file,
        "file_digest": entry.file_digest,
        "field_keys": keys_of(entry.fields),
        "entry": to_base64(to_json([*entry[:8], [tuple(label) for label in entry.labels], *entry[9:]])),
        "document": to_base64(packed),
        "part_words": np.frombuffer(document.part_words, "<u2"),
        "parts": to_base64(of_parts) if len(of_parts) > 4 else None,
        "document_bytes": len(packed) + len(of_parts),
        "poses": poses or None,
    } | _charted(entry.fields)


def _charted_name(field: str) -> str:
    """In a mapping, dots and some other signs have a meaning of their own."""
    return re.sub(r"\W", "_", field)[:100] or "_"


def _charted(fields: Mapping[str, str | float]) -> Json:
    """Each field under its own name and type, for Dashboards. mwes itself never reads these."""
    charted: Json = {}
    for field, value in fields.items():
        name = _charted_name(field)
        charted.setdefault("fields", {})[name] = str(value)
        if not isinstance(value, str):
            charted.setdefault("numbers", {})[name] = value
        elif _DATE.fullmatch(value):
            charted.setdefault("dates", {})[name] = value
    return charted


def to_entry(fields: Json) -> Entry:
    return Entry.from_json(orjson.loads(from_base64(fields["entry"][0])))


def to_document(fields: Json) -> Document:
    packed = from_base64(fields["document"][0])
    overlays, name_length, words_length = _LENGTHS.unpack_from(packed)
    words = _LENGTHS.size + name_length
    vectors = words + words_length
    document = Document(
        packed[_LENGTHS.size : words].decode(), overlays, packed[words:vectors], packed[vectors:]
    )
    if "parts" not in fields:
        return document
    parts = from_base64(fields["parts"][0])
    end = 4 + int.from_bytes(parts[:4], "little")
    return document._replace(part_words=parts[4:end], part_bytes=parts[end:])


def to_row(fields: Json) -> Row:
    return Row(to_entry(fields), to_document(fields), fields.get("poses", [""])[0])


def with_poses(indices: Indices, rows: list[Row]) -> list[Record]:
    contents = read_blobs(indices, [row.poses for row in rows])
    return [Record(row.entry, row.document, poses) for row, poses in zip(rows, contents, strict=True)]


def lower_ascii(text: str) -> str:
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def filter_query(where: Filter) -> Json:
    if where == EVERYTHING:
        return ALL
    required: list[Json] = [ALL]
    required += _any_of("folders", where.within) + _any_of("label", where.labels)
    for comparison, seconds in ("gte", where.min_duration), ("lte", where.max_duration):
        if seconds is not None:
            finite = max(-1e300, min(float(seconds), 1e300))  # JSON has no infinity.
            required.append({"range": {"duration": {comparison: finite}}})
    required += _any_of("name", where.names)
    if where.name_contains:
        script = {"source": _CONTAINS, "params": {"text": lower_ascii(where.name_contains)}}
        required.append({"script": {"script": script}})
    if where.labelled:
        required.append({"exists": {"field": "label"}})
    excluded = _any_of("folders", where.outside) + _any_of("label", where.without_labels)
    for condition in where.conditions:
        exact, ranges = condition.keys()
        alternatives: list[Json] = [
            {"range": {"field_keys": {"gte": low, "lt": high}}} for low, high in ranges
        ]
        alternatives.append({"terms": {"field_keys": exact}})
        (excluded if condition.comparison == "!=" else required).append({"bool": {"should": alternatives}})
    return {"bool": {"filter": required, "must_not": excluded}}


def ranking_query(terms: Terms, where: Filter) -> Json:
    """`terms` must hold a word: an empty `should` matches everything."""
    sharing: Json = {
        "should": [
            {"term": {"part_words" if terms.of_parts else "words": {"value": str(word), "boost": weight}}}
            for word, weight in zip(terms.words.tolist(), terms.weights.tolist(), strict=True)
        ]
    }
    if where != EVERYTHING:
        sharing |= {"filter": filter_query(where), "minimum_should_match": 1}
    script = {"source": _SCORE, "params": {"offset": int(terms.offset)}}
    return {"script_score": {"query": {"bool": sharing}, "script": script}}


def _any_of(field: str, values: tuple[str, ...]) -> list[Json]:
    return [{"terms": {field: list(values)}}] if values else []

"""Filters and reduced queries in OpenSearch's query language. Users' text is only ever a value."""

from mwes.stores.opensearch.cluster import Json
from mwes.stores.opensearch.fields import lower_ascii
from mwes.stores.protocol import EVERYTHING, Filter, Terms

ALL: Json = {"match_all": {}}

# With the similarity "boolean" a term scores its boost, so `_score` is the sum of the shared words' weights.
_SCORE = "_score / (params.offset + doc['word_count'].value)"
# A wildcard query would refuse long text as too complex.
_CONTAINS = "doc['lower_name'].value.contains(params.text)"


def matching(where: Filter) -> Json:
    if where == EVERYTHING:
        return ALL
    required: list[Json] = [ALL]
    required += _any_of("folders", where.within) + _any_of("label", where.labels)
    for comparison, seconds in ("gte", where.min_duration), ("lte", where.max_duration):
        if seconds is not None:
            finite = max(-1e300, min(float(seconds), 1e300))  # JSON has no infinity.
            required.append({"range": {"duration": {comparison: finite}}})
    if where.name_contains:
        script = {"source": _CONTAINS, "params": {"text": lower_ascii(where.name_contains)}}
        required.append({"script": {"script": script}})
    if where.labelled:
        required.append({"exists": {"field": "label"}})
    excluded = _any_of("folders", where.outside) + _any_of("label", where.without_labels)
    return {"bool": {"filter": required, "must_not": excluded}}


def ranking(terms: Terms, where: Filter) -> Json:
    """`terms` must hold a word: an empty `should` matches everything."""
    sharing: Json = {
        "should": [
            {"term": {"words": {"value": str(word), "boost": weight}}}
            for word, weight in zip(terms.words.tolist(), terms.weights.tolist(), strict=True)
        ]
    }
    if where != EVERYTHING:
        sharing |= {"filter": matching(where), "minimum_should_match": 1}
    script = {"source": _SCORE, "params": {"offset": int(terms.offset)}}
    return {"script_score": {"query": {"bool": sharing}, "script": script}}


def _any_of(field: str, values: tuple[str, ...]) -> list[Json]:
    return [{"terms": {field: list(values)}}] if values else []

"""Requests to the cluster: whole answers or one clear error, with passing failures retried."""

import base64
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import opensearchpy
import orjson
import urllib3
from more_itertools import constrained_batches

from mwes.errors import StoreError
from mwes.stores.opensearch.address import Endpoint

Json = dict[str, Any]
Item = TypeVar("Item")
Action = tuple[str, Json | None]  # a document's id and its source; no source deletes it

RETRY_SECONDS = 5.0  # for a request that the cluster cannot serve just now
BULK_RETRY_SECONDS = 60.0
_BULK_BYTES = 2 << 20
_BULKS_IN_FLIGHT = 3
_TIMEOUT = urllib3.Timeout(connect=5, read=90)


class RefusedError(StoreError):
    """The cluster answered with an error. `kind` is its name for it."""

    def __init__(self, message: str, status: int = 0, kind: str = "") -> None:
        super().__init__(message)
        self.status, self.kind = status, kind

    @property
    def may_pass(self) -> bool:
        return (self.status == 429 and self.kind != "cluster_block_exception") or self.status >= 500


def to_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise StoreError(f"OpenSearch cannot take this text or number: {error}.") from None


class _Serializer(opensearchpy.JSONSerializer):
    def loads(self, s: str) -> Any:
        try:
            return orjson.loads(s)
        except orjson.JSONDecodeError as error:
            raise opensearchpy.SerializationError(error) from None

    def dumps(self, data: Any) -> bytes:
        return data if isinstance(data, bytes) else to_json(data)


def batches(items: Iterable[Item], size: Callable[[Item], int], limit: int) -> Iterator[Sequence[Item]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item goes alone."""
    return constrained_batches(items, limit, get_len=size, strict=False)


def sign_in_header(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.sign_in is None:
        return {}
    return {"authorization": "Basic " + base64.b64encode(endpoint.sign_in.encode(errors="replace")).decode()}


class Cluster:
    """Takes turns among the hosts, and passes over those that do not answer. Threads may share it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.origin = endpoint.origin
        self._transport = opensearchpy.Transport(
            [{"host": host, "port": port} for host, port in endpoint.hosts],
            url_prefix=endpoint.path.rpartition("/")[0],
            use_ssl=endpoint.scheme == "https",
            ca_certs=endpoint.certificates,
            headers=sign_in_header(endpoint),
            serializer=_Serializer(),
            timeout=_TIMEOUT,
            pool_maxsize=16,
            max_retries=len(endpoint.hosts),
            retry_on_timeout=len(endpoint.hosts) > 1,
            retry_on_status=(),
        )

    def request(self, method: str, path: str, body: Json | bytes | None = None, **parameters: Any) -> Json:
        pauses = _pauses(BULK_RETRY_SECONDS if path.endswith("/_bulk") else RETRY_SECONDS)
        while True:
            try:
                return self._request_once(method, path, body, parameters)
            except RefusedError as error:
                if not error.may_pass or not next(pauses, False):
                    raise

    def get(self, index: str, id: str) -> Json | None:
        """A document as it is now, refreshed or not. None if it or its index is missing."""
        answer = self.request("GET", f"/{index}/_doc/{id}", ignore=404)
        if "found" not in answer and "index_not_found_exception" not in str(answer.get("error")):
            raise self._stranger()
        return answer if answer.get("found") else None

    def search(self, index: str, body: Json, wanted: str) -> Json:
        """The `wanted` parts of an answer from every shard."""
        return self.request(
            "POST",
            f"/{index}/_search",
            {"track_total_hits": False, "stored_fields": "_none_"} | body,
            allow_partial_search_results="false",
            filter_path=f"timed_out,_shards.failed,{wanted}",
        )

    def tally(self, index: str, field: str, query: Json) -> Iterator[dict[str, int]]:
        """How many matching documents hold each value of a field, exactly, a page at a time."""
        composite: Json = {"size": 10_000, "sources": [{"value": {"terms": {"field": field}}}]}
        while True:
            body = {"size": 0, "query": query, "aggs": {"values": {"composite": composite}}}
            page = self.search(index, body, "aggregations")["aggregations"]["values"]
            yield {bucket["key"]["value"]: bucket["doc_count"] for bucket in page["buckets"]}
            if len(page["buckets"]) < composite["size"]:
                return
            composite["after"] = page["after_key"]

    def refresh(self, index: str) -> None:
        self.request("POST", f"/{index}/_refresh")

    def bulk(self, alias: str, actions: Iterable[Action]) -> None:
        """Apply every action or raise. The ids must differ, as several requests are under way at once."""
        with ThreadPoolExecutor(_BULKS_IN_FLIGHT) as senders:
            under_way: deque[Future[None]] = deque()
            for lines in batches(map(_bulk_lines, actions), len, _BULK_BYTES):
                if len(under_way) == _BULKS_IN_FLIGHT:
                    under_way.popleft().result()
                under_way.append(senders.submit(self._send, alias, lines))
            for sending in under_way:
                sending.result()

    def close(self) -> None:
        self._transport.close()

    def refusal(self, status: int, error: Any) -> RefusedError:
        """From the `error` member of an answer."""
        details = error if isinstance(error, dict) else {"reason": error}
        cause = (details.get("root_cause") or [details])[0]
        kind = cause.get("type", "")
        reason = " ".join(str(cause.get("reason") or details.get("reason")).split())[:400]
        if status == 401:
            message = "wants a valid sign-in: set MWES_OPENSEARCH_USER and MWES_OPENSEARCH_PASSWORD."
        elif kind == "security_exception":  # Its reason names the user.
            message = f"refused: {reason.partition(' and User')[0]}."
        elif "block" in kind:
            message = f"has blocked the index, as it does when its disk is nearly full: {reason}"
        elif status == 503:
            message = f"cannot reach all of the collection just now: {reason}"
        else:
            message = f"refused the request ({kind or status}): {reason}"
        return RefusedError(f"OpenSearch at {self.origin} {message}", status, kind)

    def _request_once(self, method: str, path: str, body: Json | bytes | None, parameters: Mapping) -> Json:
        try:
            answer = self._transport.perform_request(method, path, dict(parameters), body)
        except opensearchpy.SSLError as error:
            cause = cause_of(error)
            hint = (
                "If a private authority signed its certificate, name its file in MWES_OPENSEARCH_CA."
                if "certificate" in cause
                else "Is it an http:// server?"
            )
            raise StoreError(f"No verified TLS connection to {self.origin} ({cause}). {hint}") from None
        except opensearchpy.ConnectionError as error:
            raise StoreError(f"Cannot reach OpenSearch at {self.origin}: {cause_of(error)}.") from None
        except opensearchpy.TransportError as error:
            raise self._refusal_of(error) from None
        except opensearchpy.SerializationError:
            answer = None
        if not isinstance(answer, dict):
            raise self._stranger()
        # A write has a `result`, and stands although a replica missed it: the cluster retires that replica.
        if "result" not in answer and (answer.get("timed_out") or answer.get("_shards", {}).get("failed")):
            raise self.refusal(503, "some shards failed")
        return answer

    def _refusal_of(self, error: opensearchpy.TransportError) -> RefusedError:
        status, answer = int(error.status_code), error.info if isinstance(error.info, dict) else {}
        if "error" in answer or status == 401:
            return self.refusal(status, answer.get("error"))
        return RefusedError(f"{self.origin} refused the request with HTTP status {status}.", status)

    def _stranger(self) -> StoreError:
        return StoreError(f"{self.origin} does not answer like OpenSearch.")

    def _send(self, alias: str, lines: Sequence[bytes]) -> None:
        pauses = _pauses(BULK_RETRY_SECONDS)
        while True:
            answer = self.request(
                "POST",
                f"/{alias}/_bulk",
                b"".join(lines),
                require_alias="true",  # Else a write to a name that is gone would create an index.
                filter_path="items.*.status,items.*.error",
            )
            results = [result for item in answer["items"] for result in item.values()]
            failed = [
                (line, self.refusal(result["status"], result["error"]))
                for line, result in zip(lines, results, strict=True)
                if "error" in result
            ]
            if not failed:
                return
            lasting = [error for _, error in failed if not error.may_pass]
            if lasting or not next(pauses, False):
                raise lasting[0] if lasting else failed[0][1]
            lines = [line for line, _ in failed]


def cause_of(error: BaseException) -> str:
    """The system's words for a failed connection, from the bottom of the chain of exceptions."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return (getattr(error, "strerror", None) or " ".join(str(error).split())[:200]).lower()


def _bulk_lines(action: Action) -> bytes:
    id, source = action
    if source is None:
        return b'{"delete":{"_id":%b}}\n' % to_json(id)
    return b'{"index":{"_id":%b}}\n%b\n' % (to_json(id), to_json(source))


def _pauses(seconds: float) -> Iterator[bool]:
    """Each step sleeps for longer. The steps end `seconds` after the first."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, 5.0)
        yield True

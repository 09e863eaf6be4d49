"""The JSON API: each route turns a request's parameters into public calls on the collection."""

import collections
import contextlib
import importlib.metadata
import inspect
import mimetypes
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any, TypeVar, get_type_hints

import cachetools
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import QueryParams
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

import mwes
from mwes.errors import Error, NotFoundError, StoreError, UsageError
from mwes.motion import Recording
from mwes.viewer import STATIC, playback, schemas
from mwes.viewer.playback import Json
from mwes.viewer.uploads import MAX_BODY_BYTES, Uploads, read_drop

Model = TypeVar("Model")
Handler = TypeVar("Handler", bound=Callable[..., Any])
Given = Annotated[Model, Query()]

_MAX_FILES = 20_000  # Some pose estimators write a file for each frame.
_MAX_BATCH = 200
_CACHED = 32  # recordings, since the player asks for one piece after another; and as many slow answers
_FILE = {"type": "string", "format": "binary"}
_FAILURES = (
    "400: a parameter or a file is wrong. 401: the token is. 403: the Host or the Origin is refused. "
    "404: no such recording, upload or model. 411, 413: the body has no stated length, or is too large. "
    "503: the store failed, or another writer holds it."
)
_ROUTES: list[tuple[str, str, str, dict[str, Any]]] = []


def _route(method: str, path: str, answer: Any, **options: Any) -> Callable[[Handler], Handler]:
    """Makes a method of `Api` a route. Its docstring and `answer` describe it in OpenAPI."""

    def register(handler: Handler) -> Handler:
        _ROUTES.append((method, path, handler.__name__, {"response_model": answer, **options}))
        return handler

    return register


def _body(kind: str, schema: Json) -> Json:
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


class Api:
    def __init__(self, collection: mwes.Collection) -> None:
        self._collection = collection
        self._uploads = Uploads()
        self._unpacked = _cached(lambda name, digest: collection.recording(name))
        self._lifted = _cached(mwes.lift)
        self._answered = _cached(lambda revision, work, *arguments: work(collection, *arguments))

    # What it holds

    @_route("GET", "info", schemas.Info)
    def info(self) -> Json:
        """The collection in a few figures."""
        info = self._collection.info()
        about = {**info._asdict(), "behind": info.behind}
        return {
            "name": PurePath(about.pop("location")).name,
            **about,
            "coordinates": self._collection.coordinates,
            "max_upload_bytes": MAX_BODY_BYTES,
        }

    @_route("GET", "recordings", schemas.Listing)
    def recordings(self, given: Given[schemas.ListParameters]) -> Json:
        """A page of the catalogue."""
        where = given.filter()
        entries = self._collection.entries(where, given.skip, given.limit)
        return {"total": self._collection.count(where), "recordings": list(map(playback.summary, entries))}

    @_route("GET", "recording", schemas.Details)
    def recording(self, given: Given[schemas.Subject]) -> Json:
        """A recording's summary and timeline."""
        return playback.details(self._collection, self._query(given))

    @_route("GET", "poses", schemas.Poses)
    def poses(self, given: Given[schemas.PoseParameters]) -> Json:
        """The frames of up to 120 seconds."""
        recording, start = self._recording(given), given.start or 0.0
        end = recording.duration if given.end is None else given.end
        if not 0 <= end - start <= schemas.MAX_POSE_SECONDS:
            raise UsageError(f"end must be from 0 to {schemas.MAX_POSE_SECONDS:g} seconds after start")
        return playback.poses(recording, start, end)

    @_route(
        "POST",
        "batch",
        list[schemas.Poses | schemas.Details | schemas.Failure],
        openapi_extra=_body("text/plain", {"type": "string"}),
    )
    async def batch(self, request: Request) -> Response:
        """The answers or failures of up to 200 lines like `poses?name=a&end=5` or `recording?name=a`."""
        lines = (await request.body()).decode(errors="replace").split(maxsplit=_MAX_BATCH)
        if len(lines) > _MAX_BATCH:
            raise UsageError(f"a batch holds at most {_MAX_BATCH} requests")
        return _json(await run_in_threadpool(lambda: list(map(self._answer_line, lines))))

    @_route(
        "GET",
        "clip",
        None,
        response_class=Response,
        responses={200: {"content": {"application/octet-stream": {"schema": _FILE}}}},
    )
    def clip(self, given: Given[schemas.ClipParameters]) -> Response:
        """A stretch as a file."""
        motion = self._collection.clip(
            self._recording(given) if given.lifted else self._query(given), given.start, given.end
        )
        with tempfile.TemporaryDirectory(prefix="mwes-") as folder:
            path = Path(folder, f"clip.{given.format}")
            mwes.write(motion, path)
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)

    @_route(
        "POST",
        "uploads",
        schemas.Upload,
        openapi_extra=_body(
            "multipart/form-data", {"properties": {"files": {"type": "array", "items": _FILE}}}
        ),
    )
    async def upload(self, request: Request) -> Response:
        """Read the files of one recording, to ask about it. It does not enter the collection."""

        def hold(parts: Iterable[UploadFile]) -> Json:
            recording, warnings = read_drop((part.filename or "", part.file) for part in parts)
            recording = self._collection.resolve(recording)  # type: ignore[assignment]
            entry = self._collection.entry(recording)
            self._uploads.hold(entry.digest, recording)
            return {
                "upload": entry.digest,
                "name": entry.name,
                "duration": entry.duration,
                "warnings": warnings,
            }

        async with request.form(max_files=_MAX_FILES) as form:  # FastAPI's own `File` stops at 1,000.
            parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            return _json(await run_in_threadpool(hold, parts))

    # Questions about one recording

    @_route("GET", "search", list[schemas.Hit])
    def search(self, given: Given[schemas.SearchParameters]) -> list[Json]:
        """The most similar recordings, best first."""
        query, order, mirror = self._query(given), given.order, given.mirror
        hits = self._collection.search(query, given.k, order, where=given.filter(), mirror=mirror)
        rows = playback.results(self._collection, hits)
        return playback.explained(self._collection, query, rows, order, mirror) if given.explain else rows

    @_route("GET", "explain", list[schemas.Stretch])
    def explain(self, given: Given[schemas.ExplainParameters]) -> list[Json]:
        """The stretches of a query and a hit that match."""
        stretches = self._collection.explain(self._query(given), given.hit, given.order, mirror=given.mirror)
        return [stretch._asdict() for stretch in stretches]

    @_route("GET", "find", list[schemas.Match])
    def find(self, given: Given[schemas.FindParameters]) -> list[Json]:
        """Where the query's stretch occurs, best first."""
        matches = self._collection.find(
            self._query(given), given.start, given.end, given.k, where=given.filter(), mirror=given.mirror
        )
        return playback.results(self._collection, matches)

    @_route("GET", "classify", list[schemas.Guess])
    def classify(self, given: Given[schemas.Subject]) -> list[Json]:
        """Each class of the model trained last, the likeliest first."""
        return [guess._asdict() for guess in self._collection.classify(self._query(given))]

    @_route("GET", "annotate", list[schemas.Span])
    def annotate(self, given: Given[schemas.Subject]) -> list[Json]:
        """Which labelled action is where."""
        return [span._asdict() for span in self._collection.annotate(self._query(given))]

    # Labels

    @_route("GET", "labels", list[schemas.LabelCount])
    def labels(self) -> list[Json]:
        """Each label, with how many recordings have it."""
        return [{"label": text, "recordings": count} for text, count in self._once(_label_counts)]

    @_route("POST", "labels", schemas.Summary)
    def label(self, given: Given[schemas.LabelParameters]) -> Json:
        """Add a label to a recording or, with `start` and `end`, to a stretch."""
        name = mwes.Name(given.name)
        self._collection.entry(name)  # `label` would also take a name that only resembles a stored one.
        self._collection.label([(given.name, given.label, given.start, given.end)], append=True)
        return playback.summary(self._collection.entry(name))

    @_route("DELETE", "labels", schemas.Summary)
    def unlabel(self, given: Given[schemas.UnlabelParameters]) -> Json:
        """Remove a label; with `start`, from that stretch only."""
        self._collection.unlabel(given.name, given.label, given.start)
        return playback.summary(self._collection.entry(mwes.Name(given.name)))

    # Questions about the whole collection

    @_route("GET", "map", list[schemas.Point])
    def map(self) -> list[Json]:
        """Up to 1,500 recordings on a plane, like ones close together."""
        return playback.results(self._collection, self._once(mwes.Collection.map))

    @_route("GET", "clusters", list[schemas.Cluster])
    def clusters(self) -> list[Json]:
        """Groups of like recordings, the largest first."""
        return self._summarised(self._once(mwes.Collection.clusters), "representative")

    @_route("GET", "outliers", list[schemas.Outlier])
    def outliers(self, given: Given[schemas.Best]) -> list[Json]:
        """The recordings least like any others, strangest first."""
        return self._summarised(self._once(mwes.Collection.outliers, given.k), "name")

    @_route("GET", "pairs", list[schemas.Pair])
    def pairs(self, given: Given[schemas.Best]) -> list[Json]:
        """The closest pairs of recordings, copies first."""
        return self._summarised(self._once(mwes.Collection.pairs, given.k), "first", "second")

    def warm_up(self) -> None:
        """Do what opening a recording and dragging over it do, which compiles it or loads it."""
        for entry in self._collection.entries(limit=1):
            query = QueryParams(name=entry.name, explain="true", end=min(2.0, entry.duration))
            for question in (self.search, self.recording, self.find, self.annotate):
                with contextlib.suppress(Error):  # Asked in earnest, the page will say what is wrong.
                    question(get_type_hints(question)["given"].of(query))

    def _recording(self, given: schemas.PoseParameters) -> Recording:
        recording = self._query(given)
        if isinstance(recording, str):
            recording = self._unpacked(recording, self._collection.entry(recording).digest)
        return self._lifted(recording) if given.lifted else recording

    def _query(self, given: schemas.Subject) -> mwes.Name | Recording:
        if not given.upload and not given.name:
            raise UsageError("name is missing")
        return self._uploads[given.upload] if given.upload else mwes.Name(given.name)

    def _answer_line(self, line: str) -> Json:
        """A request costs a browser more than its answer costs the server, so a grid asks for all at once."""
        route, _, query = line.partition("?")
        try:
            if route not in ("poses", "recording"):
                raise UsageError("a batch takes only `poses` and `recording`")
            return getattr(self, route)(schemas.PoseParameters.of(QueryParams(query)))
        except Error as error:
            return _described(error)

    def _once(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Slow work on the collection, done once until that changes."""
        return self._answered(self._collection.revision, work, *arguments)

    def _summarised(self, found: Iterable[Any], *fields: str) -> list[Json]:
        """Each row gets `recordings`: the summaries of the names in these fields."""
        rows = [each._asdict() for each in found]
        known = playback.summaries(self._collection, [row[field] for row in rows for field in fields])
        return [
            {**row, "recordings": [known[row[field]] for field in fields]}
            for row in rows
            if all(row[field] in known for field in fields)
        ]


def application(api: Api) -> FastAPI:
    """The API under /api/, and the page's files. FastAPI's own pages would load from another host."""
    app = FastAPI(
        title="mwes",
        version=importlib.metadata.version("mwes"),
        description="Times are seconds. Scores lie in 0..1. An empty parameter counts as none.",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        responses={"default": {"model": schemas.Failure, "description": _FAILURES}},
        exception_handlers=dict.fromkeys((Error, HTTPException), _failure),
    )
    app.router.route_class = _DirectRoute
    for method, path, name, options in _ROUTES:
        app.add_api_route(f"/api/{path}", getattr(api, name), methods=[method], operation_id=name, **options)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no browser runs.
    app.router.default = StaticFiles(directory=STATIC, html=True)
    return app


class _DirectRoute(APIRoute):
    """FastAPI's own handler would slow each request, and check each number of a pose."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if inspect.iscoroutinefunction(self.endpoint):
            return self.endpoint
        model = get_type_hints(self.endpoint).get("given")

        def answer(request: Request) -> Response:
            value = self.endpoint(model.of(request.query_params)) if model else self.endpoint()
            return value if isinstance(value, Response) else _json(value)

        async def on_a_thread(request: Request) -> Response:
            return await run_in_threadpool(answer, request)

        return on_a_thread


def _cached(function: Callable[..., Any]) -> Callable[..., Any]:
    """Of several who ask for the same at once, one works and the others wait."""
    return cachetools.cached(cachetools.LRUCache(_CACHED), condition=threading.Condition())(function)


def _label_counts(collection: mwes.Collection) -> list[tuple[str, int]]:
    entries = collection.iter_entries(mwes.Filter(labelled=True))
    counts = collections.Counter(text for entry in entries for text in {each.label for each in entry.labels})
    return sorted(counts.items())


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(playback.to_json(value), status, headers, media_type="application/json")


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    status = 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError) else 400
    return _json(_described(error), status)


def _described(error: Exception) -> Json:
    return {"error": str(error).encode(errors="backslashreplace").decode()}

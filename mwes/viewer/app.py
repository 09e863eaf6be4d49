"""The web application: routes to the API, the page's files, and failures as JSON."""

import mimetypes
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from mwes.errors import Error, NotFoundError, StoreError, UsageError
from mwes.viewer import STATIC
from mwes.viewer.api import Api, Download
from mwes.viewer.guard import Guard
from mwes.viewer.parameters import Parameters
from mwes.viewer.playback import to_json

_MAX_FILES = 20_000  # Some pose estimators write a file for each frame.
_MAX_BATCH = 200


def application(api: Api, token: str | None = None) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no browser runs.

    async def upload(request: Request) -> Response:
        async with request.form(max_files=_MAX_FILES) as form:
            parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            files = [(part.filename or "", part.file) for part in parts]
            return _json(await run_in_threadpool(api.upload, files))

    async def batch(request: Request) -> Response:
        lines = (await request.body()).decode(errors="replace").split(maxsplit=_MAX_BATCH)
        if len(lines) > _MAX_BATCH:
            raise UsageError(f"a batch holds at most {_MAX_BATCH} requests")
        return _json(await run_in_threadpool(lambda: [_answer_line(api, line) for line in lines]))

    questions = (
        api.info, api.labels, api.recordings, api.recording, api.poses, api.search, api.explain, api.find,
        api.clip, api.classify, api.annotate, api.map, api.clusters, api.outliers, api.pairs,
    )  # fmt: skip
    routes = [
        *(_route("GET", question.__name__, question) for question in questions),
        _route("POST", "labels", api.label),
        _route("DELETE", "labels", api.unlabel),
        Route("/batch", batch, methods=["POST"]),
        Route("/uploads", upload, methods=["POST"]),
    ]
    app = Starlette(
        routes=[Mount("/api", routes=routes), Mount("/", StaticFiles(directory=STATIC, html=True))],
        exception_handlers={Error: _failure, HTTPException: _failure},
    )
    return Guard(app, token)


def _route(method: str, name: str, answer: Callable[[Parameters], Any]) -> Route:
    def endpoint(request: Request) -> Response:  # Not a coroutine, so it runs on a thread of the pool.
        value = answer(Parameters(request.query_params))
        if isinstance(value, Download):
            headers = {"Content-Disposition": f'attachment; filename="clip{value.suffix}"'}
            return Response(value.content, media_type="application/octet-stream", headers=headers)
        return _json(value)

    return Route(f"/{name}", endpoint, methods=[method])


def _answer_line(api: Api, line: str) -> Any:
    """A request costs a browser more than its answer costs the server, so a grid asks for all at once."""
    route, _, query = line.partition("?")
    try:
        if route not in ("poses", "recording"):
            raise UsageError("a batch takes only `poses` and `recording`")
        return getattr(api, route)(Parameters(QueryParams(query)))
    except Error as error:
        return _described(error)


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    status = 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError) else 400
    return _json(_described(error), status)


def _described(error: Exception) -> dict[str, str]:
    return {"error": str(error).encode(errors="backslashreplace").decode()}

"""Which requests the server answers. It is the only defence against other sites in the user's browser."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mwes._util.hosts import is_loopback

MAX_BODY_BYTES = 512 * 2**20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Without a token, only requests addressed to this machine pass. With one, the API needs it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Browsers ask for the icon again at each change of view.
                caching = "max-age=86400" if scope["path"] == "/icon.svg" else "no-cache"
                MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"].startswith("/api/"))
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, is_api: bool) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            return 403, "this server answers only to localhost; another name needs `mwes serve --token`"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "other sites may not use this server"
        # Browsers send no Origin when a page merely embeds an address.
        if is_api and headers.get("sec-fetch-site") not in (None, "same-origin", "none"):
            return 403, "other sites may not use this server"
        if is_api and self._token:
            given = headers.get("authorization", "")
            if not hmac.compare_digest(given.encode(), f"Bearer {self._token}".encode()):
                return 401, "this server needs its token: open the address that `mwes serve` printed"
        if "transfer-encoding" in headers:
            return 411, "a request with a body needs a Content-Length"
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"an upload may be {MAX_BODY_BYTES >> 20} MB at most: use `mwes search` for this one"
        return None

"""Running the viewer: the socket, the warm-up and the server."""

import errno
import os
import re
import socket
import threading
import time
from urllib.parse import quote

import uvicorn

from mwes._util.hosts import is_loopback
from mwes.collection import Collection
from mwes.errors import Error, UsageError
from mwes.viewer.api import Api
from mwes.viewer.app import application

USUAL_PORT = 8765
_EXIT_SECONDS = 2
_LEAST_TOKEN_CHARACTERS = 16


class Viewer:
    """A server that is listening. Port 0 is any free one; None is the usual one, if that is free."""

    def __init__(
        self,
        collection: Collection,
        host: str = "127.0.0.1",
        port: int | None = None,
        token: str | None = None,
    ) -> None:
        if not token and not is_loopback(host):
            raise UsageError(f"others can reach {host or 'every address'}: give --token, or set MWES_TOKEN")
        if token and not re.fullmatch(f"[!-~]{{{_LEAST_TOKEN_CHARACTERS},}}", token):
            raise UsageError(f"a token is {_LEAST_TOKEN_CHARACTERS} or more ASCII characters, without spaces")
        self._api = Api(collection)
        self._listener = _listen(host.strip("[]"), port)
        self.url = _url(self._listener) + (f"#token={quote(token, safe='')}" if token else "")
        config = uvicorn.Config(
            application(self._api, token),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_keep_alive=60,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[self._listener]], daemon=True)

    def warm_up(self) -> None:
        """Ask once what the first click will ask, which compiles it or loads it."""
        self._api.rehearse()

    def start(self) -> None:
        """Answer requests, on a thread of its own."""
        self._thread.start()

    def stop(self) -> None:
        """Returns when the requests under way are answered."""
        self._server.should_exit = True
        self._thread.join()

    def run_until_interrupted(self) -> None:
        """On Ctrl+C the process ends soon: mining may have minutes to go, and a write is never left torn."""
        self.start()
        try:
            while self._thread.is_alive():
                time.sleep(0.5)
        except KeyboardInterrupt:
            deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
            deadline.daemon = True
            deadline.start()
            self.stop()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise Error(f"cannot listen on {host}: {error.strerror}") from error
        if port is None:
            return _listen(host, 0)
        raise Error(f"port {port} is in use: choose another with --port") from error
    # Accepted sockets inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

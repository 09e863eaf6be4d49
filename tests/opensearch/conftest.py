"""A filled collection, direct access to its server, and web servers that answer as a test says."""

import json
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from mwes.stores import open_store
from tests.stores.model import Model, record, unchanged


@pytest.fixture
def model():
    return Model([record("a", [1, 2]), record("b", [2, 3]), record("c", [3])])


@pytest.fixture
def store(opensearch_location, model):
    with closing(open_store(opensearch_location, create=True)) as store:
        with store.writing():
            store.rebuild(b"first", unchanged)
            store.put(list(model.records.values()))
        yield store


@pytest.fixture
def name(opensearch_location):
    return opensearch_location.rpartition("/")[2]


@pytest.fixture
def ask(opensearch_url):
    """A request to the server that must succeed."""

    def ask(method, path, body=None):
        response = urllib3.request(method, f"{opensearch_url}/{path}", json=body, timeout=60)
        assert response.status < 300, response.data
        return response.json()

    return ask


@pytest.fixture
def serve():
    """Serve `answer(request) -> (status, JSON or text)` on loopback, and give the URL."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, answer = self.server.answer(self)
            self.send_response(status)
            self.send_header("content-type", "text/html" if isinstance(answer, str) else "application/json")
            self.end_headers()
            self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

        do_GET = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *arguments):
            pass

    def serve(answer, tls=None):
        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.answer = answer
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.callback(server.shutdown)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    with ExitStack() as servers:
        yield serve


@pytest.fixture
def forward(opensearch_url):
    """An answer for `serve` that passes the request on to the real server."""

    def forward(request):
        url, headers = opensearch_url + request.path, {"content-type": "application/json"}
        response = urllib3.request(request.command, url, body=request.body, headers=headers, timeout=60)
        return response.status, response.json()

    return forward

import socket

import pytest

import mwes
from mwes.viewer.serving import Viewer
from tests.samples import routine
from tests.viewer.harness import serving

TOKEN = "correct-horse-battery"


def test_only_this_machines_names_are_answered(client):
    for host in ("localhost:8765", "LOCALHOST", "127.0.0.1:1", "[::1]:8765"):
        assert client.send("GET", "api/info", headers={"Host": host}).status == 200
    for host in ("other.test", "localhost.other.test:8765", "127.0.0.1.other.test", ""):
        for path in ("api/info", ""):
            assert client.send("GET", path, headers={"Host": host}).status == 403


def test_other_sites_can_neither_read_nor_label(client, collection):
    label = {"name": "boxing/0", "label": "planted"}
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.send("GET", "api/recordings", headers=headers).status == 403
        assert client.send("POST", "api/labels", label, headers=headers).status == 403
    assert not collection.count(mwes.Filter(labels=("planted",)))
    assert client.send("POST", "api/labels", label, headers={"Origin": client.url.rstrip("/")}).status == 200


def test_the_page_may_load_nothing_from_elsewhere(client):
    assert "default-src 'self'" in client.send("GET", "").headers["Content-Security-Policy"]


def test_no_request_opens_the_file_that_it_names(client, collection, tmp_path, monkeypatch):
    mwes.write(routine("ballgame", 0), tmp_path / "private.npz")
    for route in ("recording", "poses", "search", "explain", "find", "clip", "classify", "annotate"):
        answer = client.send("GET", f"api/{route}", {"name": tmp_path / "private.npz", "hit": "boxing/0"})
        assert (answer.status, "no recording named" in answer.json["error"]) == (404, True), route
    assert client.send("GET", "%2e%2e/api.py").status == 404

    expected = collection.search("gappy")[0].name
    (tmp_path / "private.npz").rename(tmp_path / "gappy")
    monkeypatch.chdir(tmp_path)
    assert client.get("search", name="gappy")[0]["name"] == expected


def test_uploads_are_limited(client, monkeypatch):
    monkeypatch.setattr("mwes.viewer.serving.MAX_BODY_BYTES", 1000)
    assert client.upload({"take.bvh": b"0" * 1001}).status == 413
    assert client.send("POST", "api/uploads", body=iter([b"0"]), chunked=True).status == 411


def test_with_a_token_the_api_needs_it_under_any_name(collection):
    with serving(collection, TOKEN) as client:
        for given in ("", "Bearer ", f"Bearer {TOKEN}x", "Bearer é"):
            assert client.send("GET", "api/info", headers={"Authorization": given}).status == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "studio.test"}
        assert client.send("GET", "api/info", headers=headers).status == 200


@pytest.mark.parametrize(
    ("host", "token", "cause"),
    [
        ("0.0.0.0", None, "--token"),
        ("", "", "--token"),
        ("::", None, "--token"),
        ("::", "short", "16 or more"),
    ],
)
def test_listening_elsewhere_needs_a_token(collection, monkeypatch, host, token, cause):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(mwes.Error, match=cause):
        Viewer(collection, host, 0, token)

"""Tests that start and kill servers of their own. They run only by name:

pytest tests/opensearch/slow_servers.py
"""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import numpy as np
import pytest
import urllib3
from click.testing import CliRunner

from mwes.cli.main import main
from mwes.errors import StoreError
from mwes.stores import open_store
from mwes.stores.copying import copy
from mwes.stores.opensearch.launcher import Server
from tests.opensearch_fixtures import VERSION, discard_server, free_port, server_folder
from tests.stores.model import Model, assert_holds, record, shifted, terms, unchanged


@pytest.fixture
def new_folder(request):
    def new_folder():
        folder = server_folder()
        request.addfinalizer(lambda: discard_server(folder))
        return folder

    return new_folder


def test_the_command_starts_finds_and_stops_a_server_whose_collections_survive_a_kill(new_folder):
    folder, port = new_folder(), str(free_port())

    def run(*arguments):
        return CliRunner().invoke(main, ["server", *arguments, "--folder", str(folder)])

    start = "start", "--port", port, "--version", VERSION, "--heap", "512"
    assert run(*start).exit_code == 0
    status = json.loads(run("status", "--json").stdout)
    assert (status["url"], status["state"]) == (f"http://127.0.0.1:{port}", "ready")
    assert status["version"].startswith(VERSION)
    assert "Already running" in run(*start).output
    process = Server(folder).process()
    assert process.pid == status["pid"]
    assert {each.laddr.ip.removeprefix("::ffff:") for each in process.net_connections()} == {"127.0.0.1"}

    with closing(filled(f"{status['url']}/motions", [record("a", [1])])) as store:
        process.kill()
        process.wait()
        assert run("status").exit_code == 1
        assert run(*start).exit_code == 0
        assert_holds(store, Model([record("a", [1])]))
    assert run("stop").output == "Stopped.\n"
    assert run("status").exit_code == 1


def filled(url, records):
    store = open_store(url, create=True)
    with store.writing():
        store.rebuild(b"words", unchanged)
        store.put(records)
    return store


def ask(url, path):
    response = urllib3.request("GET", f"{url}/{path}", timeout=200)
    assert response.status == 200, response.data
    return response.json()


def three_nodes(new_folder, heap_mb=768, settings=()):
    servers = {f"node{number}": Server(new_folder()) for number in range(3)}
    ports = {name: str(free_port()) for name in servers}
    for name, server in servers.items():
        discovery = {
            "node.name": name,
            "transport.port": ports[name],
            "discovery.seed_hosts": ",".join(f"127.0.0.1:{port}" for port in ports.values()),
            "cluster.initial_cluster_manager_nodes": ",".join(servers),
            "node.attr.zone": name,
            **dict(settings),
        }
        server.launch(free_port(), VERSION, heap_mb, discovery)
    return servers, [server.wait() for server in servers.values()]


def test_a_killed_node_gives_no_wrong_answer_with_a_replica_and_an_error_without(new_folder):
    servers, urls = three_nodes(new_folder)
    ask(urls[0], "_cluster/health?wait_for_nodes=3&timeout=180s")
    random = np.random.default_rng(0)
    records = [record(str(number), random.integers(0, 100, 10).tolist()) for number in range(2000)]
    model = Model(records)
    queries = [terms({word: 1 + word for word in random.permutation(100)[:12].tolist()}) for _ in range(10)]
    expected = [model.candidates(query, 50) for query in queries]
    safe = filled(f"{','.join(urls)}/safe?shards=3&replicas=1", records)
    unsafe = filled(f"{','.join(urls)}/unsafe?shards=3&replicas=0", records)
    ask(urls[0], "_cluster/health?wait_for_status=green&wait_for_no_relocating_shards&timeout=180s")
    finished, right = threading.Event(), {safe: 0, unsafe: 0}

    def search(store, number):
        with store.reading():
            names = store.candidates(queries[number % 10], 50)
            assert names == expected[number % 10]
            assert store.records(names) == [model.records[name] for name in names]
        right[store] += 1

    def keep_searching(store):
        while not finished.wait(0.01):
            try:
                search(store, right[store])
            except StoreError:
                if store is safe:
                    raise

    def keep_writing():
        """Recordings that no query finds."""
        with safe.writing():
            while not finished.wait(0.05):
                added = [record(f"added/{len(model.records)}", [500])]
                safe.put(added)
                model.put(added)

    def wait_for_work(*stores):
        """Until there have been 50 more right answers from each of the stores, and 5 more writes."""
        answers, size = {store: right[store] + 50 for store in stores}, len(model.records) + 5
        deadline = time.monotonic() + 240
        while len(model.records) < size or any(right[store] < answers[store] for store in stores):
            assert time.monotonic() < deadline
            for finished_early in wait(load, timeout=0.2).done:
                finished_early.result()

    with closing(safe), closing(unsafe), ThreadPoolExecutor(3) as pool:
        load = [
            pool.submit(keep_searching, safe),
            pool.submit(keep_searching, unsafe),
            pool.submit(keep_writing),
        ]
        try:
            wait_for_work(safe, unsafe)
            (manager,) = ask(urls[0], "_cat/cluster_manager?format=json")
            servers[manager["node"]].process().kill()  # The worst loss: the others must also elect anew.
            wait_for_work(safe)
        finally:
            finished.set()
        for each in load:
            each.result()
        assert_holds(safe, model)
        assert safe.check() == []
        with pytest.raises(StoreError, match="cannot reach all"):
            search(unsafe, 0)


MANAGED = {
    "cluster.indices.replication.strategy": "SEGMENT",
    "cluster.index.restrict.replication.type": "true",
    "cluster.routing.allocation.awareness.attributes": "zone",
    "cluster.routing.allocation.awareness.force.zone.values": "node0,node1,node2",
    "cluster.routing.allocation.awareness.balance": "true",
    "cluster.default.index.refresh_interval": "10s",
    "cluster.minimum.index.refresh_interval": "5s",
}


def test_nothing_is_lost_where_replicas_copy_segments_and_lag(new_folder, tmp_path):
    _, urls = three_nodes(new_folder, 300, MANAGED)
    ask(urls[0], "_cluster/health?wait_for_nodes=3&timeout=180s")

    def configure(settings):
        response = urllib3.request(
            "PUT", f"{urls[0]}/_cluster/settings", json={"persistent": settings}, timeout=60
        )
        assert response.status == 200, response.data

    def throttle(rate):
        configure({f"indices.{kind}.max_bytes_per_sec": rate for kind in ("recovery", "replication")})

    configure({"cluster.default_number_of_replicas": 2})  # It has no effect in a node's own settings.
    random = np.random.default_rng(0)
    records = [record(str(number), random.integers(0, 100, 500).tolist()) for number in range(120)]
    model = Model(records[:10])
    store = filled(f"{','.join(urls)}/motions", records[:10])
    with closing(store), closing(open_store(tmp_path / "backup.mwes", create=True)) as backup:
        ask(urls[0], "_cluster/health?wait_for_status=green&timeout=180s")
        throttle("2kb")
        for target in store, model:
            target.put(records[10:])
            target.remove(["0", "11"])
        assert_holds(store, model)
        copy(store, backup)
        assert_holds(backup, model)
        assert store.check() == []
        assert ask(urls[0], "motions/_count?preference=_replica")["count"] < len(model.records)

        def rewrite(old):
            throttle("40mb")  # The listing has been made; new replicas must be able to start.
            return shifted(old)

        store.rebuild(b"second", rewrite)
        model.rebuild(shifted)
        assert_holds(store, model)
        assert store.check() == []

"""Many clients at once, while another process indexes. MWES_THOROUGH=1 makes it last a minute."""

import dataclasses
import itertools
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import mwes
from tests.samples import library
from tests.viewer.harness import Client, serve_command

CLIENTS, QUERIES = 20, 4
SECONDS = 60 if os.environ.get("MWES_THOROUGH") == "1" else 2


def index_without_end(location, motions, ready):
    """Played backwards and a little noisy, so that none rivals a query's exact copy."""
    random, numbers = np.random.default_rng(0), itertools.count()
    with mwes.open(location) as collection:
        while True:
            batch = [motions[index] for index in random.integers(len(motions), size=4)]
            noisy = [each.positions[::-1] + random.normal(0, 0.01, each.positions.shape) for each in batch]
            collection.add(
                dataclasses.replace(each, positions=positions, name=f"new/{next(numbers)}")
                for each, positions in zip(batch, noisy, strict=True)
            )
            ready.set()


def questions(collection, name, content):
    """What a client asks about a recording that has an exact copy. Each tells whether the answer is right."""
    copy, copies = f"copy/{name}", collection.names(mwes.Filter(within=("copy",)))
    poses = collection.recording(name).positions[:1]

    def lists(client):
        return [row["name"] for row in client.get("recordings", within="copy")["recordings"]] == copies

    def plays(client):
        served = np.array(client.get("poses", name=name, end=10)["positions"][:1], np.float32)
        return np.allclose(served, poses, atol=6e-4, equal_nan=True)

    def searches(client):
        rows = client.get("search", name=name, explain=True)
        names, scores = [row["name"] for row in rows], [row["score"] for row in rows]
        return names[0] == copy and len(set(names) - {name}) == 10 and scores == sorted(scores, reverse=True)

    def finds(client):
        rows = client.get("find", name=name, start=4, end=7, k=3)
        return any(row["name"] == copy and abs(row["start"] - 4) < 0.7 for row in rows)

    def uploads(client):
        key = client.upload({"take.npz": content}).json["upload"]
        return {row["name"] for row in client.get("search", upload=key, k=2)} == {name, copy}

    return [lists, plays, searches, finds, uploads]


def test_twenty_clients_get_right_answers_while_another_process_indexes(empty, tmp_path):
    motions = library(2)
    queries = motions[:: len(motions) // QUERIES][:QUERIES]
    empty.add([*motions, *(dataclasses.replace(each, name=f"copy/{each.name}") for each in queries)])
    asked = []
    for query in queries:
        mwes.write(query, tmp_path / "take.npz")
        asked += questions(empty, query.name, (tmp_path / "take.npz").read_bytes())

    def visit(number):
        client = Client(url)
        for turn in itertools.count():
            # However slow the machine, each client asks every kind of question, and sees the indexing.
            is_late = time.perf_counter() > deadline and turn >= len(asked) // QUERIES
            if is_late and (len(empty) > before or not indexer.is_alive()):
                break
            question = asked[(number + turn) % len(asked)]
            assert question(client), question.__name__
        return turn

    processes = multiprocessing.get_context("spawn")
    ready = processes.Event()
    indexer = processes.Process(target=index_without_end, args=(empty.location, motions, ready))
    with serve_command(empty.location) as (_, url):
        indexer.start()
        try:
            assert ready.wait(120)
            before, deadline = len(empty), time.perf_counter() + SECONDS
            with ThreadPoolExecutor(CLIENTS) as pool:
                assert sum(pool.map(visit, range(CLIENTS))) >= 100
            assert indexer.is_alive() and len(empty) > before
        finally:
            indexer.terminate()
            indexer.join()

"""The viewer: from a click to playing results, paging at scale, and a crowd of clients during indexing."""

import argparse
import dataclasses
import itertools
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table
from benchmarks.splicing import Splices
from tests.viewer.harness import NO_BROWSER, Client, chromium, find_chromium

_CLICKS = 9
_QUERIES = 4  # that the crowd asks about
# Milliseconds until the frame after the query and every result in sight have been drawn.
_CLICK = """card => new Promise((done) => {
    const started = performance.now();
    const isDrawn = (stage) => stage.dataset.shows || stage.getBoundingClientRect().top > innerHeight;
    const check = () => {
        const stages = [...document.querySelectorAll(".explore .stage")];
        if (!document.querySelector(".card.result") || !stages.every(isDrawn)) requestAnimationFrame(check);
        else requestAnimationFrame(() => done(performance.now() - started));
    };
    card.click();
    requestAnimationFrame(check);
})"""


@contextmanager
def server(collection: mwes.Collection) -> Iterator[Client]:
    """`mwes serve`, in a process of its own."""
    location = collection.index.store.location
    command = [sys.executable, "-m", "mwes", "serve", "--port", "0", "--json", "-c", location]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield Client(json.loads(process.stdout.readline())["url"])
        finally:
            process.terminate()


def click_times(browser: Any, client: Client) -> list[float]:
    """Each click is on another recording, in a newly loaded page whose grid is playing."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    times = []
    for number in range(_CLICKS):
        page.goto(client.url)
        page.wait_for_selector(".stage[data-shows]")
        page.wait_for_load_state("networkidle")
        times.append(page.locator(".card").nth(number).evaluate(_CLICK))
    page.close()
    return times


def responsiveness(browser: Any, title: str, items: Any) -> list[object]:
    with collection_of(items) as collection, server(collection) as client:
        size, times = len(collection), click_times(browser, client)
        pages = np.linspace(0, size - 1, 15, dtype=int).tolist()
        paging = median_ms(lambda skip: client.get("recordings", skip=skip, limit=24), pages)
        filtering = median_ms(lambda n: client.get("recordings", contains=f"{n:03}", limit=24), range(15))
    return [title, f"{size:,}", round(statistics.median(times)), round(max(times)), paging, filtering]


class Tally(NamedTuple):
    waits: list[float]  # seconds, a request each
    faults: list[str]
    indexed: int  # recordings that the other process added meanwhile


def index_without_end(location: str, motions: Sequence[mwes.Motion], ready: Any) -> None:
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


def questions(collection: mwes.Collection, name: str, content: bytes) -> list[Callable[[Client], bool]]:
    """What a client asks about a recording that has an exact copy. Each tells whether the answer is right."""
    copy, copies = f"copy/{name}", collection.names(mwes.Filter(within=("copy",)))
    poses = collection.recording(name).positions[:1]

    def lists(client: Client) -> bool:
        return [row["name"] for row in client.get("recordings", within="copy")["recordings"]] == copies

    def plays(client: Client) -> bool:
        served = np.array(client.get("poses", name=name, end=10)["positions"][:1], np.float32)
        return np.allclose(served, poses, atol=6e-4, equal_nan=True)

    def searches(client: Client) -> bool:
        rows = client.get("search", name=name, explain=True)
        names, scores = [row["name"] for row in rows], [row["score"] for row in rows]
        return names[0] == copy and len(set(names) - {name}) == 10 and scores == sorted(scores, reverse=True)

    def finds(client: Client) -> bool:
        rows = client.get("find", name=name, start=4, end=7, k=3)
        return any(row["name"] == copy and abs(row["start"] - 4) < 0.7 for row in rows)

    def uploads(client: Client) -> bool:
        key = client.upload({"take.npz": content}).json["upload"]
        return {row["name"] for row in client.get("search", upload=key, k=2)} == {name, copy}

    return [lists, plays, searches, finds, uploads]


def crowd(motions: Sequence[mwes.Motion], clients: int, seconds: float) -> Tally:
    """Clients ask without pause, and check each answer, while another process indexes."""
    queries = motions[:: len(motions) // _QUERIES][:_QUERIES]
    copies = [dataclasses.replace(each, name=f"copy/{each.name}") for each in queries]
    waits, faults = [], []

    def visit(number: int) -> None:
        own = Client(client.url)
        for turn in itertools.count():
            question, started = asked[(number + turn) % len(asked)], time.perf_counter()
            # However slow the machine, each client asks every kind of question, and sees the indexing.
            is_late = started > deadline and turn >= len(asked) // _QUERIES
            if is_late and (len(collection) > before or not indexer.is_alive()):
                return
            try:
                if not question(own):
                    faults.append(f"{question.__name__}: a wrong answer")
            except Exception as error:
                faults.append(f"{question.__name__}: {error!r}")
            waits.append(time.perf_counter() - started)

    with collection_of([*motions, *copies]) as collection, server(collection) as client:
        asked = [each for query in queries for each in questions(collection, query.name, _npz(query))]
        processes = multiprocessing.get_context("spawn")
        ready = processes.Event()
        indexer = processes.Process(
            target=index_without_end, args=(collection.index.store.location, motions, ready)
        )
        indexer.start()
        try:
            ready.wait(120)
            before, deadline = len(collection), time.perf_counter() + seconds
            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(visit, range(clients)))
            if not indexer.is_alive():
                faults.append("the indexing process failed")
            return Tally(waits, faults, len(collection) - before)
        finally:
            indexer.terminate()
            indexer.join()


def _npz(motion: mwes.Motion) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        mwes.write(motion, path := Path(folder, "take.npz"))
        return path.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long the crowd asks; 0 leaves it out")
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument(
        "--size", type=int, default=100_000, help="of the spliced collection; 0 leaves it out"
    )
    arguments = parser.parse_args()
    if not find_chromium():
        parser.error(NO_BROWSER)
    msrc12, words = (
        mwes.read_all(DATA / "msrc12/recordings"),
        mwes.read_all(DATA / "hdm05-words/original.data"),
    )
    sets = {"msrc12": msrc12, "hdm05-cuts": DATA / "hdm05-cuts/recordings", "hdm05-words": words}
    if arguments.size:
        sets["spliced words"] = itertools.chain(words, Splices(words, arguments.size - len(words)))
    with chromium() as browser:
        print_table(
            [
                "Collection",
                "Recordings",
                "Click to playing, median ms",
                "Slowest",
                "A page, ms",
                "A filter, ms",
            ],
            (responsiveness(browser, title, items) for title, items in sets.items()),
        )
    if arguments.seconds:
        waits, faults, indexed = crowd(msrc12, arguments.clients, arguments.seconds)
        median, slow = np.percentile(waits, [50, 99]) * 1000
        print_table(
            ["Clients", "Seconds", "Answers", "Failed or wrong", "Median ms", "99th percentile", "Indexed"],
            [[arguments.clients, round(arguments.seconds), len(waits), len(faults), median, slow, indexed]],
        )
        print(*sorted(set(faults)), sep="\n")


if __name__ == "__main__":
    main()

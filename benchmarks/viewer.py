"""The viewer: from a click to playing results, paging at scale, and many clients during indexing."""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import urllib3
from playwright.sync_api import sync_playwright

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table
from benchmarks.splicing import Splices

_CLICKS = 9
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


class Client:
    def __init__(self, url: str) -> None:
        self.url = url
        self._base, _, token = url.partition("#token=")
        self._pool = urllib3.PoolManager(
            headers={"Authorization": f"Bearer {token}"}, retries=False, timeout=600
        )

    def send(self, method: str, route: str, fields: Any = None, **parameters: object) -> Any:
        """The answer's bytes. A failure ends the benchmark."""
        answer = self._pool.request(method, f"{self._base}api/{route}?{urlencode(parameters)}", fields=fields)
        assert answer.status == 200, answer.data
        return answer.data

    def get(self, route: str, **parameters: object) -> Any:
        content = self.send("GET", route, **parameters)
        return content if route == "clip" else json.loads(content)

    def upload(self, path: Path) -> str:
        return json.loads(self.send("POST", "uploads", {"files": (path.name, path.read_bytes())}))["upload"]


@contextmanager
def server(collection: mwes.Collection) -> Iterator[Client]:
    """`mwes serve`, in a process of its own."""
    command = [sys.executable, "-m", "mwes", "serve", "--port", "0", "--json", "-c", collection.location]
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


def under_load(clients: int) -> list[object]:
    """Clients ask about msrc12 without pause, for as long as `mwes index` takes to add cmu."""
    paths, waits = sorted((DATA / "msrc12/recordings").iterdir()), []

    def visit(number: int) -> None:
        own, path = Client(client.url), paths[number % len(paths)]
        questions = [
            lambda: own.get("recordings", limit=24),
            lambda: own.get("poses", name=path.stem, end=10),
            lambda: own.get("search", name=path.stem, explain=True),
            lambda: own.get("find", name=path.stem, start=4, end=7),
            lambda: own.get("search", upload=own.upload(path)),
        ]
        while indexer.poll() is None:
            waits.extend(median_ms(lambda ask: ask(), [question]) for question in questions)

    with collection_of(paths) as collection, server(collection) as client:
        command = [sys.executable, "-m", "mwes", "index", DATA / "cmu/recordings", "-c", collection.location]
        started = time.perf_counter()
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as indexer,
            ThreadPoolExecutor(clients) as pool,
        ):
            list(pool.map(visit, range(clients)))
        seconds, indexed = round(time.perf_counter() - started), len(collection) - len(paths)
    return [clients, seconds, len(waits), *np.percentile(waits, [50, 99]), indexed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20, help="that ask during indexing; 0 leaves it out")
    parser.add_argument(
        "--size", type=int, default=100_000, help="of the spliced collection; 0 leaves it out"
    )
    arguments = parser.parse_args()
    if not (executable := shutil.which(os.environ.get("MWES_BROWSER", "chromium"))):
        parser.error("no Chromium on PATH: install it, or set MWES_BROWSER to its executable")
    msrc12, words = (
        mwes.read_all(DATA / "msrc12/recordings"),
        mwes.read_all(DATA / "hdm05-words/original.data"),
    )
    sets = {"msrc12": msrc12, "hdm05-cuts": DATA / "hdm05-cuts/recordings", "hdm05-words": words}
    if arguments.size:
        sets["spliced words"] = itertools.chain(words, Splices(words, arguments.size - len(words)))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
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
    if arguments.clients:
        headings = ["Clients", "Seconds", "Answers", "Median ms", "99th percentile", "Indexed"]
        print_table(headings, [under_load(arguments.clients)])


if __name__ == "__main__":
    main()

"""Indexing and search at 1,000 to 1,000,000 episodes, on both stores, beside bm25s.

A collection holds the 241 real episodes of hdm05-words; the rest are spliced from them. Each real episode is
a query once, after a warm-up on other queries. The file goes into TMPDIR, and takes 3.5 GB at a million.
"""

import argparse
import itertools
import multiprocessing
import resource
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table
from benchmarks.precision import labels_in, precision
from benchmarks.splicing import Splices, bm25s_index, check_bm25s_index

WORDS = DATA / "hdm05-words"
CANDIDATES = mwes.Method().candidates
_WARM_UP_QUERIES = 200

Row = dict[str, str]


def real_episodes() -> list[Any]:
    return mwes.read_all(WORDS / "original.data")


def measure_indexing(location: str, size: int) -> Row:
    real = real_episodes()
    splices = Splices(real, size - len(real))
    with collection_of(real[:20]):
        pass  # loads the libraries and the compiled code
    with mwes.open(location) as collection:
        start = time.perf_counter()
        collection.add(itertools.chain(real, splices))
        seconds = time.perf_counter() - start
        assert len(collection) == size
        megabytes = collection._index.store.size_on_disk() / 1e6
    return {
        "Indexing, s": f"{seconds:.1f}",
        "Episodes a second": f"{size / seconds:,.0f}",
        "Size, MB": f"{megabytes:,.0f}",
        "Peak memory indexing, MB": peak_memory(),
    }


def measure_search(location: str, size: int) -> Row:
    from mwes.search.candidates import terms_of

    real = real_episodes()
    names = [episode.name for episode in real]
    if "://" not in location:
        with Path(location).open("rb", buffering=0) as file:  # The system's cache may have let it go.
            while file.read(1 << 20):
                pass
    with warmed(location, real) as collection:
        whole = milliseconds(collection.search, names)
        at_k_star, _ = precision(collection, labels_in(WORDS / "original.csv"), "free", "default")
    memory = peak_memory()
    with warmed(location, real) as collection, collection._index.store.reading():
        queries = collection._index.read(
            lambda view: [terms_of(view, track) for track in view.tracks(names).split()]
        )
        candidates = median_ms(lambda terms: collection._index.store.candidates(terms, CANDIDATES), queries)

    check_bm25s_index()
    retriever = bm25s_index(real, Splices(real, size - len(real)))

    def retrieve(words: Any) -> None:
        retriever.retrieve([words.tolist()], k=CANDIDATES, show_progress=False)

    retrieve(queries[0].words)  # compiles
    same_words = median_ms(retrieve, [terms.words for terms in queries])
    all_words = median_ms(retrieve, [np.unique(episode.words[:, 0]) for episode in real])
    return {
        "Search, median ms": f"{np.median(whole):.2f}",
        "Search, p95 ms": f"{np.percentile(whole, 95):.2f}",
        "Candidates, median ms": f"{candidates:.2f}",
        "bm25s on the same reduced query / candidates": f"{same_words / candidates:.3g}",
        "bm25s on all the query's hard words, ms": f"{all_words:.2f}",
        "That / whole search": f"{all_words / np.median(whole):.3g}",
        "`mwes search`, s": f"{one_off_seconds(location, names[0]):.2f}",
        "Peak memory searching, MB": memory,
        "Precision at k*, %": f"{at_k_star:.1f}",
    }


def warmed(location: str, real: list[Any]) -> mwes.Collection:
    """Newly opened, so that no cache has met the queries that are timed."""
    collection = mwes.open(location, create=False)
    for query in Splices(real, _WARM_UP_QUERIES, seed=1):
        collection.search(query)
    return collection


def one_off_seconds(location: str, name: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "mwes", "search", "-c", location, name], check=True, capture_output=True
    )
    return time.perf_counter() - start


def milliseconds(work: Callable[[Any], object], queries: Iterable[Any]) -> list[float]:
    times = []
    for query in queries:
        start = time.perf_counter()
        work(query)
        times.append(1000 * (time.perf_counter() - start))
    return times


def peak_memory() -> str:
    """Megabytes, of this process alone: a server's memory is not counted."""
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:,.0f}"


def in_new_process(measure: Callable[[str, int], Row], location: str, size: int) -> Row:
    """So that each measurement has its own peak memory."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, location, size).result()


@contextmanager
def local_server(heap_mb: int) -> Iterator[str]:
    from mwes.stores.opensearch.launcher import Server

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # Root's server runs as another user.
        server = Server(Path(folder))
        try:
            yield server.start(port, heap_mb=heap_mb)
        finally:
            server.stop()


@contextmanager
def scratch_collection(server_url: str | None) -> Iterator[str]:
    """The location of a new collection, which is deleted afterwards."""
    if server_url is None:
        with tempfile.TemporaryDirectory() as folder:
            yield str(Path(folder, "scale.mwes"))
        return
    from mwes.stores.opensearch.store import OpenSearchStore

    location = f"{server_url.rstrip('/')}/scale-{secrets.token_hex(4)}"
    with closing(OpenSearchStore(location, create=True)) as store:
        try:
            yield location
        finally:
            store.delete()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 200_000, 1_000_000])
    parser.add_argument("--stores", nargs="+", choices=["embedded", "opensearch"], default=["embedded"])
    parser.add_argument("--url", help="an OpenSearch server to use; without it, a local one is started")
    parser.add_argument("--heap-mb", type=int, default=2048, help="of the local server")
    arguments = parser.parse_args()
    if min(arguments.sizes) <= 241:
        parser.error("a size includes the 241 real episodes")
    for store in arguments.stores:
        columns = {}
        with ExitStack() as stack:
            url = None
            if store == "opensearch":
                url = arguments.url or stack.enter_context(local_server(arguments.heap_mb))
            for size in arguments.sizes:
                with scratch_collection(url) as location:
                    columns[size] = in_new_process(measure_indexing, location, size)
                    columns[size] |= in_new_process(measure_search, location, size)
                print(f"Measured {size:,} on {store}: {columns[size]}", file=sys.stderr)
        headings = [f"{store}: episodes, all but 241 spliced", *(f"{size:,}" for size in columns)]
        figures = columns[arguments.sizes[0]]
        print_table(headings, ([figure, *(row[figure] for row in columns.values())] for figure in figures))


if __name__ == "__main__":
    main()

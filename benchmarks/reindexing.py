"""Indexing a library in which nothing has changed, in turns on the released commit and the working tree."""

import argparse
import functools
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

import mwes
from benchmarks.common import RELEASED, Version, in_turns, print_table
from mwes.demo import perform
from mwes.stores import open_store


def write_library(folder: Path, files: int) -> None:
    """Different clips of a second, a hundred to a folder."""
    take, random = perform(["walk", "kick", "wave", "squat"], seed=0), np.random.default_rng(0)
    for number in range(files):
        first = random.integers(len(take.positions) - 30)
        positions = take.positions[first : first + 30] * np.float32(random.uniform(0.9, 1.1))
        path = folder / str(number // 100) / f"{number}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        mwes.write(mwes.Motion(positions, fps=take.fps), path)


def index_ms(location: str, folder: str, added: int, cpu: bool) -> float:
    clock = time.process_time if cpu else time.perf_counter
    started = clock()
    with mwes.open(location) as collection:
        done = collection.add(folder)
        assert (done.added, done.replaced, done.failed) == (added, 0, [])
    return 1000 * (clock() - started)


def rows(files: int, server: str | None, rounds: int, cpu: bool) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as scratch, Version(RELEASED) as old, Version() as new:
        folder = Path(scratch, "library")
        write_library(folder, files)
        places = {each: f"{server or scratch}/test-{secrets.token_hex(6)}" for each in (old, new)}

        def row(title: str, count: int, added: int = 0) -> list[object]:
            arguments = str(folder), added, cpu
            calls = [functools.partial(each.call, index_ms, places[each], *arguments) for each in (old, new)]
            before, after = in_turns(*calls, rounds=count)
            return [title, round(before), round(after), before / after]

        try:
            row("Into a new collection, which may compile", 1, added=files)
            yield row("Unchanged", rounds)
            folder = folder.rename(folder.with_name("moved"))
            yield row("The first run after a move", 1)
            yield row("Later runs after a move", rounds)
        finally:
            for place in places.values() if server else ():
                with closing(open_store(place, create=True)) as store:
                    store.delete()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--server", help="an OpenSearch URL without a collection; else a file is used")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="this process's CPU time, for a busy machine")
    asked = parser.parse_args()
    headings = [f"Indexing {asked.files:,} files", "Released, ms", "Now, ms", "Times as fast"]
    print_table(headings, rows(asked.files, asked.server, asked.rounds, asked.cpu))


if __name__ == "__main__":
    main()

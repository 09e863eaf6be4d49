"""Search, find, indexing and start-up, in turns on the released commit and on the working tree."""

import argparse
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mwes
from benchmarks.common import DATA, RELEASED, ROOT, Version, in_turns, median_ms, print_table

SETS = {
    "hdm05-words": "hdm05-words/original.data",
    **{name: f"{name}/recordings" for name in ("msrc12", "game-clips", "nw-ucla", "cmu")},
}
COMMANDS = (
    "--help",
    "list",
    "search mwes-demo/boxing_01.bvh",
    "find boxing_01 --start 1 --end 3",
    "index mwes-demo",
)
_QUERIES = 40
_JOBS = ("start-up", "index", "search", "find")


def index_ms(name: str) -> float:
    """Into a new file, which the questions then use."""
    Path(f"{name}.mwes").unlink(missing_ok=True)
    started = time.perf_counter()
    with mwes.open(f"{name}.mwes") as collection:
        collection.add(DATA / SETS[name])
    return 1000 * (time.perf_counter() - started)


@functools.cache
def _opened(name: str) -> tuple[mwes.Collection, list[mwes.Motion | mwes.WordDocument]]:
    collection = mwes.open(f"{name}.mwes", create=False)
    names = collection.names()
    return collection, [collection.recording(each) for each in names[:: len(names) // _QUERIES][:_QUERIES]]


def question_ms(name: str, job: str, by_name: bool) -> float:
    """The median query. `find` asks for the middle two seconds."""
    collection, queries = _opened(name)

    def ask(recording: mwes.Motion | mwes.WordDocument) -> object:
        query, middle = recording.name if by_name else recording, recording.duration / 2
        if job == "search":
            return collection.search(query)
        return collection.find(query, max(0.0, middle - 1), min(recording.duration, middle + 1))

    return median_ms(ask, queries)


def rows(versions: list[Version], sets: list[str], jobs: list[str], rounds: int) -> Iterator[list[object]]:
    def row(title: str, count: int, measure: Callable[..., float], *arguments: object) -> list[object]:
        measures = [functools.partial(measure, each, *arguments) for each in versions]
        with ThreadPoolExecutor() as pool:  # Untimed, since it may compile.
            list(pool.map(lambda each: each(), measures))
        if not count:
            return []
        old, new = in_turns(*measures, rounds=count)
        return [title, f"{old:,.3f}", f"{new:,.3f}", new / old]

    if "start-up" in jobs:
        row("", 0, Version.command_ms, "demo")
        for command in COMMANDS:
            yield row(f"`mwes {command}`", rounds, Version.command_ms, *command.split())
    for name in sets if {"index", "search", "find"} & {*jobs} else ():
        if indexing := row(
            f"{name}: index", -(-rounds // 3) * ("index" in jobs), Version.call, index_ms, name
        ):
            yield indexing
        for job, by_name in ("search", True), ("search", False), ("find", True), ("find", False):
            if job in jobs:
                title = f"{name}: {job}, by {'stored name' if by_name else 'recording in memory'}"
                yield row(title, rounds, Version.call, question_ms, name, job, by_name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old", default=RELEASED, help="a commit or a checkout; the released commit")
    parser.add_argument("--new", default=ROOT, help="the same; the working tree")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=_JOBS)
    parser.add_argument("--rounds", type=int, default=7, help="indexing takes a third as many")
    given = parser.parse_args()
    with Version(given.old) as old, Version(given.new) as new:
        measured = rows([old, new], given.sets, given.jobs, given.rounds)
        print_table(["Job", "Old, ms", "New, ms", "New / old"], measured)


if __name__ == "__main__":
    main()

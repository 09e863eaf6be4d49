"""What the benchmarks share: the recordings, scratch collections, timing and tables."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mwes

DATA = Path(os.environ.get("MWES_DATA", Path(__file__).parents[2] / "shared" / "data"))


@contextmanager
def collection_of(items: Any, **options: Any) -> Iterator[mwes.Collection]:
    """An embedded collection that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder, mwes.open(Path(folder, "scratch.mwes")) as collection:
        collection.add(items, **options)
        yield collection


def median_ms(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    times = []
    for item in items:
        started = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def in_turns(*measures: Callable[[], float]) -> list[float]:
    """The median of each over nine rounds, so that a slow spell of the machine falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(9)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, a row at a time, so that a long run shows its progress."""
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        cells = (
            "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
            for value in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)

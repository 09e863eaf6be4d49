"""The learned models beside the default: `python -m benchmarks.learning [nw-ucla episodes ...]`.

It needs the extra `learn`, and runs on one thread.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import mwes
from benchmarks.common import DATA, collection_of, print_table
from mwes.evaluation.metrics import is_right
from mwes.evaluation.splits import rounds_of
from mwes.formats.labels import LabelRow, read_labels
from mwes.stores.protocol import Filter

EPISODES = "hdm05-words/original.data"
LSTM = ("default", "lstm", "1nn:features=lstm")
IMAGES = ("motion-image", "confusion:features=motion-image", "motion-image:fine_tune=false")
COSTS = ("Training, CPU s", "Training, wall s")
TIMED_QUERIES = 50


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float, float]:
    """The result, CPU seconds and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    return work(*arguments, **keywords), time.process_time() - cpu, time.perf_counter() - wall


def cpu_ms(ask: Callable[[Any], object], queries: Sequence[Any]) -> float:
    """The median, one query at a time."""
    return 1000 * np.median([timed(ask, query)[1] for query in queries[:TIMED_QUERIES]])


def compared(recordings: str, table: str, job: str, methods: Sequence[str]) -> Iterator[list[object]]:
    with collection_of(DATA / recordings) as collection:
        for method in methods:
            (row,) = collection.evaluate(DATA / table, job, method)
            if job == "classify":
                quality, milliseconds = row["accuracy"], row["query_ms"]
            else:
                quality, milliseconds = row["f1"], 60_000 / row["times_real_time"]
            yield [job, f"`{method}`", quality, row["training_seconds"], milliseconds]


def classifying(name: str) -> Iterator[list[object]]:
    return compared(f"{name}/recordings", f"{name}/labels.csv", "classify", LSTM + IMAGES)


def annotating(recordings: str, table: str, *more: str) -> Iterator[list[object]]:
    yield from compared(recordings, table, "annotate", [*LSTM[:2], *more])
    yield from compared(recordings, table, "watch", LSTM[:2])


def learn_from(collection: mwes.Collection, rows: Sequence[LabelRow], method: str) -> list[float]:
    """Train features on these labels alone. Returns the CPU and wall seconds."""
    for name in collection.names(Filter(labelled=True)):
        collection.unlabel(name)
    collection.label([row[:4] for row in rows])
    return list(timed(collection.train, method, jobs=["describe"])[1:])


def searching() -> Iterator[list[object]]:
    """Two folds. The episodes of the fold that did not train are the queries, and all that is searched."""
    figures: dict[str, list[list[float]]] = {"default": [], "lstm": []}
    with collection_of(DATA / EPISODES) as collection:
        for training, testing in rounds_of(read_labels(DATA / "hdm05-words/original.csv")):
            costs = {"default": [0.0, 0.0], "lstm": learn_from(collection, training, "lstm")}
            for method, own in figures.items():
                own.append([*fold_precision(collection, testing, method), *costs[method]])
    for method, own in figures.items():
        precision, milliseconds, *spent = np.mean(own, axis=0).tolist()
        yield [f"`{method}`", precision, *spent, milliseconds]
    yield ["The paper's Bi-LSTM, from poses", 76.96, None, None, None]


def fold_precision(collection: mwes.Collection, rows: Sequence[LabelRow], method: str) -> tuple[float, float]:
    labels = {row.name: row.label for row in rows}
    shares = []
    for query, label in labels.items():
        if classmates := list(labels.values()).count(label) - 1:
            hits = collection.search(query, len(collection), method=method)
            best = [labels[hit.name] for hit in hits if hit.name in labels][:classmates]
            shares.append(best.count(label) / classmates)
    queries = list(labels)
    return 100 * np.mean(shares), cpu_ms(lambda query: collection.search(query, method=method), queries)


def finding() -> Iterator[list[object]]:
    """One fold of precog trains. Each stretch of the other is sought in that fold's other routines."""
    training, testing = rounds_of(read_labels(DATA / "precog/actions.csv"))[0]
    marked: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for row in testing:
        marked.setdefault((row.name, row.label), []).append((row.start, row.end))
    tested = {row.name for row in testing}

    def precision(row: LabelRow, method: str) -> float:
        matches = collection.find(row.name, row.start, row.end, 150, method=method)
        others = [match for match in matches if match.name in tested - {row.name}][:10]
        return 10.0 * sum(is_right(match, marked.get((match.name, row.label), ())) for match in others)

    with collection_of(DATA / "precog/recordings") as collection:
        costs = learn_from(collection, training, "motion-image")
        for method in ("default", "multi-level", "multi-level:features=motion-image"):
            share = np.mean([precision(row, method) for row in testing])
            milliseconds = cpu_ms(
                lambda row, method=method: collection.find(row.name, row.start, row.end, method=method),
                testing,
            )
            yield [f"`{method}`", share, *(costs if "features" in method else [None, None]), milliseconds]


ACCURACY = ["Job", "Method", "Accuracy", "Training, s", "ms a query"]
F1 = ["Job", "Method", "F1", "Training, s", "ms a minute of motion"]
TABLES = {
    **{name: (ACCURACY, classifying(name)) for name in ("nw-ucla", "msr-action3d", "jhmdb-2d")},
    "actions-130": (ACCURACY, compared(EPISODES, "hdm05-words/actions-130.csv", "classify", LSTM)),
    "actions-15": (F1, annotating(EPISODES, "hdm05-words/actions-15.csv")),
    "precog": (F1, annotating("precog/recordings", "precog/actions.csv", "motion-image")),
    "episodes": (["Search", "Precision at k*", *COSTS, "CPU ms a query"], searching()),
    "precog-find": (["Find", "Precision at 10", *COSTS, "CPU ms a query"], finding()),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in sys.argv[1:] or TABLES:
            print(f"\n### {name}")
            print_table(*TABLES[name])

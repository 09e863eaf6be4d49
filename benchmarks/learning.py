"""The learned models beside the default: `python -m benchmarks.learning [nw-ucla episodes ...]`.

It needs the extra `learn`, and runs on one thread. A method that takes its features from a network
above it reuses that network, so its training time is what it adds.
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
from mwes.evaluation import annotate
from mwes.evaluation.find import is_right
from mwes.evaluation.folds import prepared, rounds_of, takes_of
from mwes.formats.labels import LabelRow, read_labels
from mwes.recognition.answers import spans_in
from mwes.recognition.examples import Examples
from mwes.recognition.methods import choose
from mwes.recognition.models import Trained
from mwes.stores.protocol import Filter

EPISODES = "hdm05-words/original.data"
LSTM = ("default", "lstm", "1nn:features=lstm")
IMAGES = ("motion-image", "confusion:features=motion-image", "motion-image:fine_tune=false")
COSTS = ("Training, CPU s", "Training, wall s")
TIMED_QUERIES = 50

Measure = Callable[[Trained, Examples], tuple[float, float]]  # a percentage and milliseconds


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float, float]:
    """The result, CPU seconds and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    return work(*arguments, **keywords), time.process_time() - cpu, time.perf_counter() - wall


def cpu_ms(ask: Callable[[Any], object], queries: Sequence[Any]) -> float:
    """The median, one query at a time."""
    return 1000 * np.median([timed(ask, query)[1] for query in queries[:TIMED_QUERIES]])


def compared(
    recordings: str, table: str, job: str, methods: Sequence[str], measure: Measure
) -> Iterator[list[object]]:
    """A row a method, each figure the mean of the table's rounds."""
    with collection_of(DATA / recordings) as collection:
        series, rounds = collection._index.read(lambda view: prepared(view, read_labels(DATA / table)))
    parts = [[Examples(takes_of(rows, series)) for rows in one] for one in rounds]
    for method in methods:
        figures = []
        for training, testing in parts:
            model, *costs = timed(choose(method).fit, job, training)
            quality, milliseconds = measure(Trained(training.classes, model), testing)
            figures.append([quality, *costs, milliseconds])
        yield [job, f"`{method}`", *np.mean(figures, axis=0).tolist()]


def accuracy(trained: Trained, testing: Examples) -> tuple[float, float]:
    guessed = np.take(trained.classes, trained.model.probabilities(testing.clips).argmax(axis=1))
    right = guessed == np.take(testing.classes, testing.targets)
    one_query = cpu_ms(lambda clip: trained.model.probabilities([clip]), testing.clips)
    return 100 * right.mean(), one_query


def f1_of(answer: Callable[..., Any]) -> Measure:
    def measure(trained: Trained, testing: Examples) -> tuple[float, float]:
        takes = testing.timelines
        found, seconds, _ = timed(lambda: [answer(take.series, trained) for take in takes])
        minutes = sum(take.series.duration for take in takes) / 60
        return annotate.agreement(found, takes)[0], 1000 * seconds / minutes

    return measure


def classifying(name: str) -> Iterator[list[object]]:
    return compared(f"{name}/recordings", f"{name}/labels.csv", "classify", LSTM + IMAGES, accuracy)


def annotating(recordings: str, table: str, *more: str) -> Iterator[list[object]]:
    yield from compared(recordings, table, "annotate", [*LSTM[:2], *more], f1_of(spans_in))
    yield from compared(recordings, table, "watch", LSTM[:2], f1_of(annotate.spans_watched))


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


ACCURACY = ["Job", "Method", "Accuracy", *COSTS, "CPU ms a query"]
F1 = ["Job", "Method", "F1", *COSTS, "CPU ms a minute of motion"]
TABLES = {
    **{name: (ACCURACY, classifying(name)) for name in ("nw-ucla", "msr-action3d", "jhmdb-2d")},
    "actions-130": (ACCURACY, compared(EPISODES, "hdm05-words/actions-130.csv", "classify", LSTM, accuracy)),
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

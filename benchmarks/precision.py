"""Precision of episode search: the default beside the paper's method, and the paper's Tables 2 to 5."""

import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mwes
from benchmarks.common import DATA, collection_of, print_table
from mwes.formats.labels import read_labels

# name, recordings, labels, order, the paper's figure (or a trial of its method, for raw poses)
SETS = [
    ("hdm05-words original", "hdm05-words/original.data", "hdm05-words/original.csv", "free", 86.91),
    (
        "hdm05-words mixed, order-free",
        "hdm05-words/mixed.data",
        "hdm05-words/mixed-order-free.csv",
        "free",
        87.53,
    ),
    (
        "hdm05-words mixed, order-sensitive",
        "hdm05-words/mixed.data",
        "hdm05-words/mixed-order-sensitive.csv",
        "sensitive",
        75.74,
    ),
    ("msrc12, order-free", "msrc12/recordings", "msrc12/labels.csv", "free", None),
    ("precog, order-sensitive", "precog/recordings", "precog/labels.csv", "sensitive", None),
    ("hdm05-cuts, order-free", "hdm05-cuts/recordings", "hdm05-cuts/labels.csv", "free", None),
]
THINNINGS = 10

SHARES = (1.0, 0.8, 0.6, 0.5, 0.4, 0.2)
TWO_PHASE = "paper:factor=2"
PUBLISHED = [
    ("2", "hard-dtw", 58.61),
    ("2", "overlay-dtw", 77.36),
    ("2", "bag", 77.54),
    ("2", f"{TWO_PHASE},refine=dtw", 81.06),
    ("2", f"{TWO_PHASE},refine=cosine", 86.45),
    *(
        (table, f"{TWO_PHASE},{parameters.format(share)}", figure)
        for table, parameters, figures in (
            ("3", "refine=dtw,hard_share={}", (81.06, 81.26, 81.31, 81.53, 80.91, 77.97)),
            ("3", "refine=cosine,hard_share={}", (86.45, 86.57, 86.54, 86.45, 85.33, 82.30)),
            ("4", "overlay_share={}", (86.45, 86.42, 86.39, 86.29, 86.07, 83.91)),
            ("4", "overlay_share={},reduce=both", (86.45, 86.44, 86.74, 86.84, 86.91, 85.00)),
        )
        for share, figure in zip(SHARES[1:], figures[1:], strict=True)
    ),
    *(
        ("5", f"{TWO_PHASE},refine=dtw,downsample={step}", figure)
        for step, figure in enumerate((79.93, 79.17, 77.19, 76.08), 2)
    ),
]


def precision(
    collection: mwes.Collection, labels: dict[str, str], order: str, method: str, **options: Any
) -> tuple[float, float]:
    """At k* and at 1, in percent, from one search for k* results."""
    sizes = Counter(labels.values())
    at_k, at_1 = [], []
    for name, label in labels.items():
        if classmates := sizes[label] - 1:
            right = [
                labels.get(hit.name) == label
                for hit in collection.search(name, classmates, order, method=method, **options)
            ]
            at_k.append(sum(right) / classmates)
            at_1.append(right[0])
    return 100 * statistics.fmean(at_k), 100 * statistics.fmean(at_1)


def thinned(labels: dict[str, str], seed: int) -> dict[str, str]:
    """Two random recordings of each class."""
    kept: dict[str, list[str]] = {}
    for name in np.random.default_rng(seed).permutation(list(labels)).tolist():
        kept.setdefault(labels[name], []).append(name)
    return {name: label for label, names in kept.items() for name in names[:2]}


def labels_in(table: Path) -> dict[str, str]:
    return {row.name: row.label for row in read_labels(table)}


def headline() -> Iterator[list[Any]]:
    for title, source, table, order, published in SETS:
        recordings, labels = (
            {each.name: each for each in mwes.read_all(DATA / source)},
            labels_in(DATA / table),
        )
        with collection_of(recordings.values()) as collection:
            paper, ours = (precision(collection, labels, order, method) for method in ("paper", "default"))
        thin = []
        for seed in range(THINNINGS):
            few = thinned(labels, seed)
            with collection_of([recordings[name] for name in few]) as collection:
                thin.append([precision(collection, few, order, method)[1] for method in ("paper", "default")])
        yield [title, published, paper[0], ours[0], paper[1], ours[1], *np.mean(thin, axis=0).tolist()]


def tables() -> Iterator[list[Any]]:
    labels = labels_in(DATA / "hdm05-words/original.csv")
    with collection_of(DATA / "hdm05-words/original.data") as collection:
        for table, method, published in PUBLISHED:
            yield [f"`{method}`", table, published, precision(collection, labels, "free", method)[0]]


def main() -> None:
    at_1 = ["At 1: `paper`", "At 1: default", "Thinned: `paper`", "Thinned: default"]
    print_table(["Set", "Published", "`paper`", "Default", *at_1], headline())
    print_table(["Method", "Table", "Published", "Ours"], tables())


if __name__ == "__main__":
    main()

"""Mining: clusters and patterns against labels, planted outliers, and planted copies.

The large collection holds the 241 real episodes of hdm05-words, episodes spliced from their quarters, and the
copies. Splices share stretches word for word with each other and with the real ones.
"""

import argparse
import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import mwes
from benchmarks.common import DATA, collection_of, print_table
from benchmarks.splicing import Splices
from mwes.evaluation.metrics import is_right
from mwes.formats.labels import read_labels

WORDS = DATA / "hdm05-words"
_PLANTED = 5  # outliers
_COPIES = 10  # of each sort


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def motions(name: str) -> list[Any]:
    return [mwes.read(path) for path in sorted((DATA / name / "recordings").glob("*.npz"))]


def cluster_rows() -> Iterator[list[object]]:
    sets = [("hdm05-words", WORDS / "original.data", WORDS / "original.csv", "free")]
    for name, order in (("msrc12", "free"), ("msr-action3d", "free"), ("precog", "sensitive")):
        sets.append((name, DATA / name / "recordings", DATA / name / "labels.csv", order))
    for name, items, table, order in sets:
        labels = {row.name: row.label for row in read_labels(table)}
        with collection_of(items) as collection:
            collection.clusters()  # loads the libraries
            found, seconds = timed(lambda order=order: collection.clusters(order=order))
        pairs = [(labels[member], each.representative) for each in found for member in each.members]
        index = adjusted_rand_score(*zip(*pairs, strict=True))
        yield [f"{name}, order {order}", len(set(labels.values())), len(found), index, seconds]


def outlier_rows() -> Iterator[list[object]]:
    for home, other in itertools.permutations(["msrc12", "precog", "msr-action3d"], 2):
        strays = motions(other)
        strays = strays[:: len(strays) // _PLANTED][:_PLANTED]
        planted = [dataclasses.replace(each, name=f"planted/{each.name}") for each in strays]
        with collection_of(motions(home) + planted) as collection:
            ranked = collection.outliers(None)
        ranks = [rank for rank, each in enumerate(ranked, 1) if each.name.startswith("planted/")]
        yield [f"{other} in {home}", len(ranked), ", ".join(map(str, ranks))]


def pattern_rows() -> Iterator[list[object]]:
    """An occurrence is pure if half of it lies in stretches with its pattern's commonest label."""
    for name, items, table, length in (
        ("hdm05-words", WORDS / "original.data", WORDS / "actions-15.csv", 2.0),
        ("precog", DATA / "precog" / "recordings", DATA / "precog" / "actions.csv", 1.0),
    ):
        marked: dict[str, dict[str, list[Any]]] = {}
        for row in read_labels(table):
            marked.setdefault(row.label, {}).setdefault(row.name, []).append((row.start, row.end))
        labelled = {name for each in marked.values() for name in each}
        with collection_of(items) as collection:
            collection.remove(set(collection.names()) - labelled)
            collection.patterns(1, seconds=60)  # compiles
            found, seconds = timed(lambda length=length: collection.patterns(seconds=length))
        commonest = [
            max(
                (sum(is_right(match, where.get(match.name, ())) for match in pattern.occurrences), label)
                for label, where in marked.items()
            )
            for pattern in found
        ]
        total = sum(len(pattern.occurrences) for pattern in found)
        purity = 100 * sum(count for count, _ in commonest) / total
        yield [name, len(found), total, purity, len({label for _, label in commonest}), seconds]


def copies_of(originals: Sequence[Any]) -> list[Any]:
    """Cut by 15% at each end; played a fifth faster; or noisy. Each is named `sort/original`.

    Noise is 1 cm on poses. Of words, a fifth are swapped for the word up to half a second away.
    """
    random, copies = np.random.default_rng(0), []
    chosen = originals[:: len(originals) // (3 * _COPIES)][: 3 * _COPIES]
    for original, sort in zip(chosen, itertools.cycle(["trimmed", "resampled", "noisy"])):
        field = "positions" if isinstance(original, mwes.Motion) else "words"
        rows = getattr(original, field)
        if sort == "trimmed":
            rows = rows[int(0.15 * len(rows)) : int(0.85 * len(rows))]
        elif sort == "resampled":
            rows = rows[np.arange(0, len(rows), 1.2).astype(int)]
        elif field == "positions":
            rows = rows + random.normal(0, 0.01, rows.shape).astype(np.float32)
        else:
            shifts = random.integers(-4, 5, rows.shape) * (random.random(rows.shape) < 0.2)
            rows = np.take_along_axis(
                rows, (np.arange(len(rows))[:, None] + shifts).clip(0, len(rows) - 1), 0
            )
        copies.append(dataclasses.replace(original, **{field: rows}, name=f"{sort}/{original.name}"))
    return copies


def pair_row(title: str, originals: Sequence[Any], others: Any = ()) -> list[object]:
    copies = copies_of(originals)
    planted = {frozenset([copy.name, copy.name.partition("/")[2]]) for copy in copies}
    with collection_of(itertools.chain(originals, copies, others)) as collection:
        collection.pairs(where=mwes.Filter(within="noisy"))  # compiles
        found, seconds = timed(lambda: collection.pairs(2 * len(copies)))
        size = len(collection)
    hits = [frozenset(pair[:2]) in planted for pair in found]
    lowest = min((pair.score for pair, hit in zip(found, hits, strict=True) if hit), default=None)
    highest = found[hits.index(False)].score
    return [title, f"{size:,}", f"{sum(hits[: len(copies)])} of {len(copies)}", lowest, highest, seconds]


def pair_rows(size: int) -> Iterator[list[object]]:
    yield pair_row("msrc12", motions("msrc12"))
    yield pair_row("precog", motions("precog"))
    real = mwes.read_all(WORDS / "original.data")
    yield pair_row("hdm05-words and splices", real, Splices(real, max(0, size - len(real) - 3 * _COPIES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["clusters", "outliers", "patterns", "pairs"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--size", type=int, default=100_000, help="of the large collection")
    arguments = parser.parse_args()
    if "clusters" in arguments.parts:
        print_table(["Set", "Classes", "Clusters", "Adjusted Rand index", "s"], cluster_rows())
    if "outliers" in arguments.parts:
        print_table([f"{_PLANTED} planted", "Recordings", "Their ranks"], outlier_rows())
    if "patterns" in arguments.parts:
        print_table(["Set", "Patterns", "Occurrences", "Pure, %", "Labels found", "s"], pattern_rows())
    if "pairs" in arguments.parts:
        headings = [
            "Set",
            "Recordings",
            "Copies ranked first",
            "Lowest listed copy",
            "Highest other pair",
            "s",
        ]
        print_table(headings, pair_rows(arguments.size))


if __name__ == "__main__":
    main()

"""Mining: clusters and patterns against labels, planted outliers, planted copies, and standing about.

The large collection holds the 241 real episodes of hdm05-words, episodes spliced from their quarters, and the
copies. Splices share stretches word for word with each other and with the real ones.
"""

import argparse
import contextlib
import dataclasses
import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.metrics import adjusted_rand_score

import mwes
from benchmarks.common import DATA, collection_of, print_table
from benchmarks.disturbing import changed, noisy, planted, standing
from benchmarks.splicing import Splices
from mwes.demo import ACTIONS, perform, write_library
from mwes.evaluation.metrics import is_right
from mwes.formats.labels import read_labels

WORDS = DATA / "hdm05-words"
_PLANTED = 5  # outliers
_COPIES = 10  # of each sort


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def motions(name: str) -> list[Any]:
    """Less the few that cannot be read."""
    found = []
    for path in sorted((DATA / name / "recordings").glob("*.npz")):
        with contextlib.suppress(mwes.Error):
            found.append(mwes.read(path))
    return found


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
        strays = [dataclasses.replace(each, name=f"planted/{each.name}") for each in strays]
        with collection_of(motions(home) + strays) as collection:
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
    """Cut by 15% at each end; played a fifth faster; or noisy. Each is named `sort/original`."""
    random, copies = np.random.default_rng(0), []
    chosen = originals[:: len(originals) // (3 * _COPIES)][: 3 * _COPIES]
    for original, sort in zip(chosen, itertools.cycle(["trimmed", "resampled", "noisy"])):
        field = "positions" if isinstance(original, mwes.Motion) else "words"
        rows = getattr(original, field)
        if sort == "trimmed":
            rows = rows[int(0.15 * len(rows)) : int(0.85 * len(rows))]
        elif sort == "resampled":
            rows = rows[np.arange(0, len(rows), 1.2).astype(int)]
        else:
            rows = noisy(rows, random)
        copies.append(
            dataclasses.replace(
                original,
                **{field: rows.astype(getattr(original, field).dtype)},
                name=f"{sort}/{original.name}",
            )
        )
    return copies


def pair_row(title: str, originals: Sequence[Any], others: Any = ()) -> list[object]:
    copies = copies_of(originals)
    wanted = {frozenset([copy.name, copy.name.partition("/")[2]]) for copy in copies}
    with collection_of(itertools.chain(originals, copies, others)) as collection:
        collection.pairs(where=mwes.Filter(within="noisy"))  # compiles
        found, seconds = timed(lambda: collection.pairs(2 * len(copies)))
        size = len(collection)
    hits = [frozenset(pair[:2]) in wanted for pair in found]
    lowest = min((pair.score for pair, hit in zip(found, hits, strict=True) if hit), default=None)
    highest = found[hits.index(False)].score
    return [title, f"{size:,}", f"{sum(hits[: len(copies)])} of {len(copies)}", lowest, highest, seconds]


def pair_rows(size: int) -> Iterator[list[object]]:
    yield pair_row("msrc12", motions("msrc12"))
    yield pair_row("precog", motions("precog"))
    real = mwes.read_all(WORDS / "original.data")
    yield pair_row("hdm05-words and splices", real, Splices(real, max(0, size - len(real) - 3 * _COPIES)))


def duplicate_rows() -> Iterator[list[object]]:
    """Several sets hold true copies. Those that share frames exactly are counted apart from other pairs."""
    for name in ("game-clips", "cmu", "msrc12", "nw-ucla", "penn-action", "hdm05-words"):
        originals = mwes.read_all(WORDS / "original.data") if name == WORDS.name else motions(name)
        copies = planted(originals, 60)
        with collection_of(originals + copies) as collection:
            collection.duplicates(where=mwes.Filter(name_contains=copies[1].name[-6:]))  # compiles
            found, seconds = timed(collection.duplicates)
            groups = DisjointSet(collection.names())
        for pair in found:
            groups.merge(pair.first, pair.second)
        hits = sum(groups.connected(copy.name, copy.name.partition("/")[2]) for copy in copies)
        others = [each.kind for each in found if each.first.split("/")[-1] != each.second.split("/")[-1]]
        inexact = sum("noisy" in kind or "retimed" in kind for kind in others)
        yield [name, len(originals), f"{hits} of {len(copies)}", len(others) - inexact, inexact, seconds]


def growth_rows(size: int) -> Iterator[list[object]]:
    random, kick = np.random.default_rng(0), perform(["kick"])

    def copies(changes: str) -> Iterator[Any]:
        return (changed(kick, changes, kick, random) for _ in range(size // 20))

    def takes(count: int, actions: int) -> Iterator[Any]:
        return (perform(random.choice(ACTIONS, actions).tolist(), seed) for seed in range(count))

    for title, recordings in (
        *((f"copies of one clip, {each}", copies(each)) for each in ("identical", "re-encoded", "noisy")),
        *(("synthetic clips", takes(count, 2)) for count in (size // 10, size)),
        *(("synthetic long takes", takes(10, actions)) for actions in (size // 1000, size // 100)),
    ):
        named = (dataclasses.replace(each, name=str(number)) for number, each in enumerate(recordings))
        with collection_of(named) as collection:
            hours = sum(entry.duration for entry in collection.entries()) / 3600
            found, seconds = timed(collection.duplicates)
            tracemalloc.start()
            collection.duplicates()
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            groups = len({each.first for each in found} - {each.second for each in found})
            yield [title, len(collection), hours, len(found), groups, seconds, megabytes]


def stillness_rows() -> Iterator[list[object]]:
    """The demo's 36 takes of six routines, with other recordings beside them or with parts chosen."""
    with tempfile.TemporaryDirectory() as folder:
        demo = list(map(mwes.read, write_library(folder)))
    random, lone = np.random.default_rng(0), next(standing(1, 0.005))
    legs = np.where(np.isin(np.arange(15), range(1, 9))[:, None], np.float32("nan"), np.float32(1))
    partial = [dataclasses.replace(each, positions=each.positions * legs) for each in demo[::6]]

    def thousand(make: Callable[[], Any]) -> list[Any]:
        return [dataclasses.replace(make(), name=f"copy/{number}") for number in range(1000)]

    for title, recordings, parts in (
        ("alone", demo, None),
        ("and 1,000 standing, 2 mm of noise", [*demo, *standing(1000, 0.002)], None),
        ("and 1,000 standing, 1 cm of noise", [*demo, *standing(1000, 0.01)], None),
        ("and 1,000 copies of one standing", demo + thousand(lambda: lone), None),
        (
            "and 1,000 noisy copies of one take",
            demo + thousand(lambda: changed(demo[0], "noisy", None, random)),
            None,
        ),
        ("one take in six has legs alone", partial + [each for at, each in enumerate(demo) if at % 6], None),
        ("arms", demo, "arms"),
        ("legs", demo, "legs"),
    ):
        with collection_of(recordings) as collection:
            clusters, seconds = timed(lambda parts=parts: collection.clusters(parts=parts))
            patterns, outliers = collection.patterns(parts=parts), collection.outliers(parts=parts)
            pairs = collection.pairs(parts=parts)
        homes = {name: each.representative for each in clusters for name in each.members if "/" not in name}
        index = adjusted_rand_score([name.split("_")[0] for name in homes], list(homes.values()))
        tops = (
            [each.occurrences[0].name for each in patterns],
            [each.name for each in outliers],
            [a + b for a, b, _ in pairs],
        )
        yield [
            title,
            len(set(homes.values())),
            index,
            *(sum("/" not in name for name in top) for top in tops),
            seconds,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["clusters", "outliers", "patterns", "pairs", "duplicates", "growth", "stillness"]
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
    if "duplicates" in arguments.parts:
        headings = ["Set", "Recordings", "Planted copies found", "Other exact pairs", "Other pairs", "s"]
        print_table(headings, duplicate_rows())
    if "growth" in arguments.parts:
        headings = ["Duplicates among", "Recordings", "Hours", "Pairs", "Groups", "s", "Peak MB"]
        print_table(headings, growth_rows(arguments.size))
    if "stillness" in arguments.parts:
        tops = [f"Of 10 {each}, the demo's" for each in ("patterns", "outliers", "pairs")]
        print_table(
            ["The demo", "Its clusters", "Adjusted Rand index", *tops, "Clusters, s"], stillness_rows()
        )


if __name__ == "__main__":
    main()

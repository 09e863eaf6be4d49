"""`find`: its precision, its time in an hour of motion beside two peers, and its time and recall at scale.

The large collections are synthetic, made from seven eighths of the 241 episodes of hdm05-words; the queries
are stretches of the other eighth. A recording is a random walk that follows a real episode and, about once a
second, jumps to another segment with the same hard word. So whole moves seldom repeat exactly, but 2.3 hours
of motion are reused a thousand times, and hundreds of places nearly tie with the best. The file goes into
TMPDIR, and takes 1 GB at 121 days.

The full scan scores its 96 best-aligned places, as `find` does in a small collection. The index leads to more
places than that, so its results can score higher than the scan's without being among them.
"""

import argparse
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from more_itertools import chunked

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table
from mwes.find.corpus import Move
from mwes.formats.labels import read_labels
from mwes.motion import SEGMENT_SHIFT

WORDS = DATA / "hdm05-words"
METHODS = ("default", "multi-level:cf=0.1", "multi-level", "multi-level:cf=0.5")
_CHUNK = 1 << 15  # segments at a time
_JUMP = 1 / 8  # the chance at each segment

Stretch = tuple[Any, float, float]


def precision_rows() -> Iterator[list[object]]:
    for title, items, table in (
        ("hdm05-words, actions-15", WORDS / "original.data", WORDS / "actions-15.csv"),
        ("precog, from poses", DATA / "precog" / "recordings", DATA / "precog" / "actions.csv"),
    ):
        with collection_of(items) as collection:
            for row in collection.evaluate(table, "find", METHODS):
                yield [title, row["method"], row["precision"], row["precision_by_label"], row["query_ms"]]


def hour_rows() -> Iterator[list[object]]:
    """The 91 labelled episodes last an hour. The peers get the same vectors, end to end."""
    import stumpy
    from dtaidistance.subsequence.dtw import subsequence_alignment

    rows = read_labels(WORDS / "actions-15.csv")
    names = sorted({row.name for row in rows})
    with collection_of(
        [each for each in mwes.read_all(WORDS / "original.data") if each.name in names]
    ) as held:
        series = held._index.read(lambda snapshot: snapshot.tracks(names)).vectors.astype(np.float64)
        columns = np.ascontiguousarray(series.T)

        def vectors(row: Any) -> Any:
            track = held._index.read(lambda snapshot: snapshot.tracks([row.name])).track(0)
            move = Move.of(track, row.start, row.end)
            return move.track.vectors[move.segments[0] : move.segments[-1] + 1].astype(np.float64)

        def warped(query: Any) -> None:
            list(subsequence_alignment(query, series, use_c=True).kbest_matches(10))

        def rigid(query: Any) -> None:
            stumpy.match(
                np.ascontiguousarray(query.T), columns, max_distance=np.inf, max_matches=10, normalize=False
            )

        rows = [row for row in rows[::40] if len(vectors(row)) > 2]
        queries, ours = list(map(vectors, rows)), 0.0
        for title, work, items in (
            ("mwes find, whole call", lambda row: held.find(row.name, row.start, row.end), rows),
            ("dtaidistance subsequence_alignment, in C", warped, queries),
            ("stumpy.match, no warping", rigid, queries),
        ):
            work(items[0])
            milliseconds = median_ms(work, items)
            ours = ours or milliseconds
            yield [title, milliseconds, milliseconds / ours]


def walks(real: Sequence[mwes.WordDocument], count: int, segments: int) -> Iterator[mwes.WordDocument]:
    words, random = np.concatenate([episode.words for episode in real]), np.random.default_rng(0)
    by_word = np.argsort(words[:, 0], kind="stable")
    first, stop = (np.searchsorted(words[by_word, 0], words[:, 0], side) for side in ("left", "right"))
    for numbers in chunked(range(count), max(1, 256 * _CHUNK // segments)):
        steps = np.empty((segments, len(numbers)), np.int32)
        at = random.integers(len(words), size=len(numbers))
        for step in steps:
            step[:] = at
            jumps = np.flatnonzero(random.random(len(at)) < _JUMP)
            at[jumps] = by_word[random.integers(first[at[jumps]], stop[at[jumps]])]
            at = (at + 1) % len(words)
        for number, walk in zip(numbers, steps.T, strict=True):
            yield mwes.WordDocument(words[walk], f"walks/{number:07}")


def scale_row(days: float, seconds: float) -> list[object]:
    episodes, random = mwes.read_all(WORDS / "original.data"), np.random.default_rng(1)
    real = [episode for number, episode in enumerate(episodes) if number % 8]
    queries = []
    for episode in episodes[::8]:
        length = random.uniform(1, 4)
        start = random.uniform(0, episode.duration - length)
        queries.append((episode, start, start + length))
    segments, count = round(seconds / SEGMENT_SHIFT), round(days * 86_400 / seconds)
    with collection_of(itertools.chain(real, walks(real, count, segments))) as collection:
        started = time.perf_counter()
        collection.find(real[0].name, 1, 3)
        first = time.perf_counter() - started
        found: list[list[mwes.Match]] = []
        started = time.process_time()
        milliseconds = median_ms(lambda query: found.append(collection.find(*query)), queries)
        busy = 1000 * (time.process_time() - started) / len(queries)
        scanned = [collection.find(*query, method="scan") for query in queries]
    pairs = [(match, best) for matches, best in zip(found, scanned, strict=True) for match in matches]
    as_good = sum(match.score >= best[-1].score - 1e-4 for match, best in pairs)
    same = sum(
        any(m.name == b.name and m.start < b.end and b.start < m.end for b in best) for m, best in pairs
    )
    ours, theirs = (sum(match.score for matches in side for match in matches) for side in (found, scanned))
    shares = [10 * as_good / len(queries), 10 * same / len(queries), 100 * ours / theirs]
    return [f"{days:g} days in {count:,} of {seconds:g} s", first, milliseconds, busy, *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["precision", "hour", "scale"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--days", type=float, default=121, help="of motion in the large collections")
    parser.add_argument("--seconds", type=float, nargs="+", default=[600, 40], help="of each recording")
    arguments = parser.parse_args()
    if "precision" in arguments.parts:
        print_table(["Set", "Method", "Precision at 10, %", "Mean of the labels, %", "ms"], precision_rows())
    if "hour" in arguments.parts:
        print_table(["Ten places in an hour of motion", "Median ms", "Times mwes's"], hour_rows())
    if "scale" in arguments.parts:
        recall = ["As good as a full scan's tenth, %", "Among its ten, %", "Of its mean score, %"]
        rows = (scale_row(arguments.days, seconds) for seconds in arguments.seconds)
        print_table(
            ["Synthetic collection", "First find, s", "Then, median ms", "Mean CPU ms", *recall], rows
        )


if __name__ == "__main__":
    main()

"""How many of the places that `find` gives show the queried action. Each labelled stretch is a query in turn.

The other recordings that have labelled stretches are searched. A match is right if at least half of it lies
in stretches with the query's label.
"""

import itertools
import logging
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mwes._util.progress import progress
from mwes.errors import UsageError
from mwes.find.candidates import durations
from mwes.find.corpus import Corpus, Move, stretch_of
from mwes.find.matching import scanned, settled
from mwes.find.methods import FindMethod
from mwes.formats.labels import LabelRow
from mwes.index.snapshot import Snapshot
from mwes.results import Match

Stretch = tuple[float, float]


def evaluate(
    snapshot: Snapshot, rows: Sequence[LabelRow], methods: Sequence[str], k: int = 10
) -> list[dict[str, Any]]:
    """A row a method: the precision at `k` in percent, over all queries and as the mean of the labels'."""
    chosen = list(map(FindMethod.parse, methods))
    if any(each.features for each in chosen):
        raise UsageError("find is not evaluated with learnt features: their network has seen the labels")
    scans = [each.scan for each in chosen]
    marked: dict[tuple[str, str], list[Stretch]] = {}
    for row in rows:
        if row.start is not None and row.end is not None:
            marked.setdefault((row.name, row.label), []).append((row.start, row.end))
    names = sorted({name for name, _ in marked})
    if len(names) < 2:
        raise UsageError("find is measured by labelled stretches, with a start and an end, in two recordings")
    corpus = Corpus(snapshot.tracks(names))
    queries = list(_queries(corpus, durations(snapshot, names), marked))
    if not queries:
        raise UsageError("none of the labelled stretches can be a query")
    results = []
    for method, scan in zip(methods, scans, strict=True):
        shares: dict[str, list[float]] = {}
        seconds = []
        for label, move in progress(queries, f"Evaluating {method}", "queries"):
            started = time.perf_counter()
            others = [other for other in names if other != move.track.name]
            matches = settled(snapshot, scanned([corpus], scan, [move], k, None, others), k, 0.0, None)
            seconds.append(time.perf_counter() - started)
            right = sum(is_right(match, marked.get((match.name, label), ())) for match in matches)
            shares.setdefault(label, []).append(100 * right / k)
        results.append(
            {
                "method": method,
                "precision": statistics.fmean(share for each in shares.values() for share in each),
                "precision_by_label": statistics.fmean(map(statistics.fmean, shares.values())),
                "k": k,
                "queries": len(queries),
                "query_ms": 1000 * statistics.median(seconds),
            }
        )
    return results


def _queries(
    corpus: Corpus, lasting: dict[str, float], marked: dict[tuple[str, str], list[Stretch]]
) -> Iterator[tuple[str, Move]]:
    for (name, label), stretches in marked.items():
        for number, stretch in itertools.product(corpus.numbers.get(name, ()), stretches):
            try:
                yield label, Move.of(corpus.track(number), *stretch_of(name, lasting[name], *stretch))
            except UsageError as error:
                logging.getLogger("mwes").warning("A stretch of %s is no query: %s.", label, error)


def is_right(match: Match, stretches: Iterable[Stretch]) -> bool:
    """Whether at least half of the match lies in `stretches`, which may overlap."""
    covered, reached = 0.0, match.start
    for start, end in sorted(stretches):
        start, end = max(start, reached), min(end, match.end)
        if start < end:
            covered, reached = covered + end - start, end
    return 2 * covered >= match.end - match.start

"""How many of a search's results are the query's classmates. Each labelled recording is a query in turn.

With k* classmates, `precision` is the share of classmates among k* results. Precision at 1..k and average
precision come from a second search for max(k, 3 k*) results; a classmate beyond those counts as not found.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mwes._util.progress import progress
from mwes.errors import UsageError
from mwes.formats.labels import LabelRow
from mwes.index.queries import MAX_RESULTS
from mwes.results import Hit

Search = Callable[[str, int, str], Sequence[Hit]]  # of a name, k and a method

_DEPTH = 3


def evaluate(
    search: Search, rows: Sequence[LabelRow], methods: Sequence[str], k: int
) -> list[dict[str, Any]]:
    """A row a method, in percent. Recordings that share any label are classmates."""
    members: dict[str, set[str]] = {}
    labels: dict[str, list[str]] = {}
    for row in rows:
        members.setdefault(row.label, set()).add(row.name)
        labels.setdefault(row.name, []).append(row.label)
    queries = [name for name, own in labels.items() if any(len(members[label]) > 1 for label in own)]
    if not queries:
        raise UsageError("no two recordings share a label, so there is nothing to find")
    results = []
    for method in methods:
        search(queries[0], 1, method)  # Loading and compiling are not timed.
        precisions, averages, curves, seconds = [], [], [], []
        for query in progress(queries, f"Evaluating {method}", "queries"):
            classmates = set().union(*(members[label] for label in labels[query])) - {query}
            wanted = min(len(classmates), MAX_RESULTS)
            started = time.perf_counter()
            hits = search(query, wanted, method)
            seconds.append(time.perf_counter() - started)
            precisions.append(sum(hit.name in classmates for hit in hits) / wanted)
            deep = search(query, min(max(k, _DEPTH * wanted), MAX_RESULTS), method)
            right = np.array([hit.name in classmates for hit in deep] + [False] * (k - len(deep)))
            so_far = right.cumsum() / np.arange(1, len(right) + 1)
            averages.append(so_far[right].sum() / wanted)
            curves.append(so_far[:k])
        results.append(
            {
                "method": method,
                "precision": 100 * statistics.fmean(precisions),
                "mean_average_precision": 100 * statistics.fmean(averages),
                "precision_at": (100 * np.mean(curves, axis=0)).tolist(),
                "queries": len(queries),
                "query_ms": 1000 * statistics.median(seconds),
            }
        )
    return results

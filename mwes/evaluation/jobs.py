"""Chooses the measurement for a job."""

import importlib
from collections.abc import Sequence
from typing import Any

from mwes.errors import UsageError
from mwes.evaluation import search
from mwes.index.labels import resolved, rows_of
from mwes.index.snapshot import Index

_JOBS = ("search", "find", "classify", "annotate", "watch")


def evaluate(
    index: Index, searching: search.Search, labels: Any, job: str | None, methods: Sequence[str], k: int
) -> list[dict[str, Any]]:
    if job not in (None, *_JOBS):
        raise UsageError(f"the job must be one of {', '.join(_JOBS)}, not {job!r}")
    given, methods = rows_of(labels), list(dict.fromkeys(methods))
    rows, _ = index.read(lambda snapshot: resolved(snapshot, given))
    whole = [row for row in rows if row.start is None]
    job = job or ("search" if whole else "find")
    if job == "search":
        if not whole:
            raise UsageError("these labels mark stretches; search is measured by labels on whole recordings")
        return search.evaluate(searching, whole, methods, k)
    options = {"k": k} if job == "find" else {"live": True} if job == "watch" else {}
    module = importlib.import_module(f"mwes.evaluation.{'annotate' if job == 'watch' else job}")
    return index.read(lambda snapshot: module.evaluate(snapshot, rows, methods, **options))

"""A filter as a condition on the `entries` table."""

from collections.abc import Sequence

from mwes.stores.protocol import Filter
from mwes.stores.sqlite.database import TEXT, as_bytes


def condition(where: Filter) -> tuple[str, list[bytes | float]]:
    """SQL, and the values to bind to it."""
    tests: list[str] = []
    values: list[bytes | float] = []
    for negation, folders in ("", where.within), ("NOT", where.outside):
        if folders:
            tests.append(f"{negation} {_any_of([f'(name >= {TEXT} AND name < {TEXT})'] * len(folders))}")
            values += [as_bytes(folder + end) for folder in folders for end in "/0"]  # "0" follows "/"
    for negation, labels in ("", where.labels), ("NOT", where.without_labels):
        if labels:
            marks = ",".join([TEXT] * len(labels))
            tests.append(f"slot {negation} IN (SELECT slot FROM labels WHERE label IN ({marks}))")
            values += map(as_bytes, labels)
    for comparison, seconds in (">=", where.min_duration), ("<=", where.max_duration):
        if seconds is not None:
            tests.append(f"duration {comparison} ?")
            values.append(float(seconds))
    if where.name_contains:
        tests.append(f"instr(lower(name), lower({TEXT}))")
        values.append(as_bytes(where.name_contains))
    if where.labelled:
        tests.append("slot IN (SELECT slot FROM labels)")
    return " AND ".join(tests) or "1", values


def _any_of(tests: Sequence[str]) -> str:
    """A balanced tree, as SQLite limits the depth of an expression."""
    half = len(tests) // 2
    return f"({_any_of(tests[:half])} OR {_any_of(tests[half:])})" if half else tests[0]

"""Results on standard output: a table, or JSON Lines."""

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import click
from more_itertools import collapse

import mwes

_ROWS_MEASURED = 1000  # Column widths come from the first rows, so that long listings stream.
_PATH_KEYS = {"name": "path", "members": "member_paths"} | {
    key: f"{key}_path" for key in ("first", "second", "nearest", "representative")
}


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(rows: Iterable[Mapping[str, Any]], as_json: bool, empty: str = "Nothing found.") -> None:
    """Print rows that share their keys. With no row, say `empty` on standard error."""
    remaining = iter(rows)
    first = list(itertools.islice(remaining, _ROWS_MEASURED))
    if not first:
        click.echo(empty, err=True)
        return
    if as_json:
        for row in itertools.chain(first, remaining):
            click.echo(json.dumps(row))
        return
    columns = list(first[0])
    widths = [max(len(column), *(len(cell(row[column])) for row in first)) for column in columns]
    numeric = [any(isinstance(row[column], int | float) for row in first) for column in columns]
    for row in itertools.chain([{column: column for column in columns}], first, remaining):
        cells = (
            cell(row[column]).rjust(width) if right else cell(row[column]).ljust(width)
            for column, width, right in zip(columns, widths, numeric, strict=True)
        )
        click.echo("  ".join(cells).rstrip())


def with_paths(collection: "mwes.Collection", rows: Iterable[Mapping[str, Any]], as_json: bool) -> list[Any]:
    """For `--json`, the rows gain the file of each recording that they or their nested rows name."""
    if not as_json:
        return list(rows)
    copies = json.loads(json.dumps(list(rows)))
    nested = [each for row in copies for value in row.values() if isinstance(value, list) for each in value]
    places = [
        (row, key) for row in (*copies, *nested) if isinstance(row, dict) for key in _PATH_KEYS if key in row
    ]
    names = collapse(row[key] for row, key in places)
    paths = {entry.name: entry.path for entry in collection.entries_named(name for name in names if name)}
    for row, key in places:
        row[_PATH_KEYS[key]] = (
            list(map(paths.get, row[key])) if isinstance(row[key], list) else paths.get(row[key])
        )
    return copies


def report(sentence: str, fields: Mapping[str, Any], as_json: bool) -> None:
    """Say what a verb did."""
    click.echo(json.dumps(fields) if as_json else printable(sentence))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return printable(str(value))

"""Putting labels on stored recordings."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mwes.errors import NotFoundError, UsageError
from mwes.formats.labels import LabelRow, parse_seconds, read_labels, resolve_names
from mwes.index.snapshot import Snapshot
from mwes.results import Labelled
from mwes.stores.protocol import Entry, Label

_MAX_LABEL_CHARACTERS = 500


def rows_of(labels: str | os.PathLike[str] | Mapping[str, str] | Iterable[Sequence[Any]]) -> list[LabelRow]:
    if isinstance(labels, str | os.PathLike):
        return read_labels(labels)
    rows = []
    for row in labels.items() if isinstance(labels, Mapping) else labels:
        if isinstance(row, str) or len(row) not in (2, 4):
            raise UsageError(f"a label is (name, label) or (name, label, start, end), not {row!r}")
        start, end = (None if time is None else parse_seconds(str(time)) for time in row[2:] or (None, None))
        rows.append(LabelRow(str(row[0]), str(row[1]), start, end, {}))
    return rows


def resolved(snapshot: Snapshot, rows: Sequence[LabelRow]) -> tuple[list[LabelRow], list[str]]:
    """The rows under their stored names, and the names that mean no single stored recording."""
    given = list(dict.fromkeys(row.name for row in rows))
    stored = {entry.name: entry.name for entry in snapshot.store.entries(given)}
    if len(stored) < len(given):
        stored |= resolve_names([name for name in given if name not in stored], snapshot.names())
    unknown = [name for name in given if name not in stored]
    if unknown and not stored:
        raise NotFoundError(
            f"{snapshot.store.location} holds none of the labelled names, such as {unknown[0]!r}"
        )
    if unknown:
        logging.getLogger("mwes").warning(
            "%d of the labelled names match no single recording, such as %r", len(unknown), unknown[0]
        )
    return [row._replace(name=stored[row.name]) for row in rows if row.name in stored], unknown


def label(snapshot: Snapshot, rows: Sequence[LabelRow], append: bool) -> Labelled:
    """Rows replace a recording's labels of their own sort: on the whole, or on stretches."""
    rows, unknown = resolved(snapshot, rows)
    given: dict[str, list[Label]] = {}
    for row in rows:
        given.setdefault(row.name, []).append(Label(row.label, row.start, row.end))
    entries = snapshot.store.entries(list(given))
    snapshot.store.update([_relabelled(entry, given[entry.name], append) for entry in entries])
    return Labelled(len(rows), len(entries), unknown)


def unlabel(snapshot: Snapshot, name: str, text: str | None, start: float | None) -> None:
    entries = snapshot.store.entries([name])
    if not entries:
        raise snapshot.missing(name)
    kept = [
        each
        for each in entries[0].labels
        if text not in (None, each.label) or start not in (None, each.start)
    ]
    snapshot.store.update([entries[0]._replace(labels=tuple(kept))])


def _relabelled(entry: Entry, labels: list[Label], append: bool) -> Entry:
    labels = [_checked(entry, label) for label in labels]
    sorts = {label.start is None for label in labels}
    kept = [label for label in entry.labels if append or (label.start is None) not in sorts]
    return entry._replace(labels=tuple(dict.fromkeys([*kept, *labels])))


def _checked(entry: Entry, label: Label) -> Label:
    text = label.label.strip()
    if (
        not 0 < len(text) <= _MAX_LABEL_CHARACTERS
        or "\0" in text
        or text != text.encode(errors="ignore").decode()
    ):
        raise UsageError(f"a label of {entry.name} must be text of 1 to {_MAX_LABEL_CHARACTERS} characters")
    if label.start is None and label.end is None:
        return Label(text)
    start, end = float(label.start or 0.0), float(entry.duration if label.end is None else label.end)
    if not 0 <= start < end < math.inf:
        raise UsageError(f"{text!r} in {entry.name} must start at 0 or later and end after it starts")
    if start >= entry.duration + 1:  # Words alone give the duration only to a segment.
        raise UsageError(
            f"{text!r} starts at {start:g}, but {entry.name} lasts {entry.duration:.1f} s: times are seconds"
        )
    return Label(text, start, end)

"""Label tables: which recording, or which stretch of it, shows what."""

import contextlib
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mwes.errors import ReadError, UsageError
from mwes.formats import times
from mwes.formats.sheets import (
    NO_VALUE,
    Cell,
    Sheet,
    as_cell,
    as_columns,
    as_text,
    check_quotes,
    column_of,
    is_data_frame,
    naming,
    parse_number,
    read_sheets,
)
from mwes.formats.text import from_cell, plain
from mwes.formats.times import FRAMES, Heading, Time

_LABELS = (
    "label", "labels", "class", "classname", "action", "activity", "category", "annotation", "behavior",
    "behaviour",
)  # fmt: skip
_ELAN_START = re.compile(r"(?i)begin time( - .*)?")
_ELAN_FACTS = ("file", "filepath", "tier", "participant", "annotator")
_LISTED = re.compile(r"""\[(?:(?:'[^']*'|"[^"]*")(?:, ?|(?=\]$)))*\]""")  # as pandas saves a list


class LabelRow(NamedTuple):
    """`start` and `end` are seconds, or None for a whole recording. `other` is by lower-case heading."""

    name: str
    label: str
    start: float | None
    end: float | None
    other: dict[str, str]
    frames: tuple[float, float] = (0, 0)  # still to be added to the two, at the recording's own rate
    is_timecode: bool = False
    column: str = ""  # the heading of the end, for messages


def rows_of(labels: Any, encoding: str | None = None) -> list[LabelRow]:
    """From a table, a DataFrame, a mapping of names to labels, or rows (name, label[, start, end])."""
    if isinstance(labels, str | os.PathLike) or is_data_frame(labels):
        return read_labels(labels, encoding)
    if isinstance(labels, Mapping) and _is_header(
        [str(key) for key, own in labels.items() if isinstance(own, list)]
    ):
        return read_labels(labels)
    if not isinstance(labels, Iterable):
        raise UsageError(f"labels are a table, a mapping or rows, not {type(labels).__name__}")
    given = list(labels.items() if hasattr(labels, "items") else labels)
    if given and all(isinstance(row, Mapping) for row in given):
        return read_labels(as_columns(given))
    rows = []
    for row in given:
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) not in (2, 4):
            raise UsageError(f"a label is (name, label) or (name, label, start, end), not {row!r}")
        name, label, *stretch = row
        texts = map(as_text, map(as_cell, stretch or (None, None)))
        start, end = (times.parse_seconds(text) if text else None for text in texts)
        cell = [label] if isinstance(label, str) else as_cell(label)
        for text in cell if isinstance(cell, list) else filter(None, [as_text(cell)]):
            rows.append(
                LabelRow(name if isinstance(name, str) else as_text(as_cell(name)), text, start, end, {})
            )
    return rows


def read_labels(table: Any, encoding: str | None = None) -> list[LabelRow]:
    """The rows of a table with the columns name, label and, for stretches, start and end."""
    stem = Path(table).stem if isinstance(table, str | os.PathLike) else ""
    with naming(table):
        sheets = read_sheets(table, _is_header, encoding)
        if not sheets:
            raise ReadError(
                "it needs a header row with the columns name and label (and start and end, for stretches)"
            )
        rows = [row for sheet in sheets for row in _rows(_with_units(sheet), stem)]
        if not rows:
            raise ReadError("it has no labelled row")
    return _in_one_case(rows)


def _is_header(row: list[str]) -> bool:
    has_both = column_of(row) is not None and column_of(row, _LABELS) is not None
    return has_both or (len(row) > 2 and any(map(_ELAN_START.fullmatch, row)))


def _with_units(sheet: Sheet) -> Sheet:
    """A row of nothing but units, right below the header, belongs to it."""
    below = [as_text(cell) for cell in sheet.rows[0][1]] if sheet.rows else []
    units = [times.understand(cell) for cell in below if cell]
    if (
        not units
        or below[column_of(sheet.headings) or 0]
        or any(own.unit is None or not own.is_clear for own in units)
    ):
        return sheet
    headings = [f"{heading} {unit}".strip() for heading, unit in zip(sheet.headings, below, strict=True)]
    return sheet._replace(headings=headings, rows=sheet.rows[1:])


def _rows(sheet: Sheet, stem: str) -> Iterator[LabelRow]:
    """ELAN writes a column for each tier; and no names for a single file, whose table is named after it."""
    names, label = column_of(sheet.headings), column_of(sheet.headings, _LABELS)
    meanings = [times.understand(heading) for heading in sheet.headings]
    is_tier = label is not None and plain(sheet.headings[label]) not in ("label", "labels", "annotation")
    if is_tier and any(heading.startswith("Begin Time - ") for heading in sheet.headings):
        label = None
    labels = [label] if label is not None else [
        column
        for column, heading in enumerate(sheet.headings)
        if heading and column != names and plain(heading) not in _ELAN_FACTS
        and not (meanings[column].role and meanings[column].is_clear)
    ]  # fmt: skip
    sheet = sheet._replace(
        rows=[(line, row) for line, row in sheet.rows if any(row[own] != "" for own in labels)]
    )
    timed = _TimeColumns(sheet, meanings, names, labels)
    used = {names, *labels, *timed.columns}
    others = {
        column: title.casefold()
        for column, title in enumerate(sheet.headings)
        if title and column not in used
    }
    for line, row in sheet.rows:
        for column in (*labels, *timed.columns) if sheet.separator else ():
            check_quotes(row[column], line)
        name = stem if names is None else from_cell(as_text(row[names]))
        texts = [text for column in labels for text in _labels_in(row[column])]
        if texts and not name:
            raise ReadError(f"{sheet.where(line)}: the label {texts[0]!r} has no name beside it")
        other = {title: as_text(row[column]) for column, title in others.items()}
        whole = LabelRow(name, "", None, None, other)
        yield from (timed.add(whole, line, row)._replace(label=text) for text in texts)


def _labels_in(cell: Cell) -> list[str]:
    if isinstance(cell, str) and _LISTED.fullmatch(cell):
        cell = [text[1:-1] for text in re.findall(r"""'[^']*'|"[^"]*\"""", cell)]
    texts = cell if isinstance(cell, list) else [from_cell(as_text(cell))]
    return [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts if text.strip()]


class _TimeColumns:
    """The start's column and the end's or the duration's, if the sheet has them, and how to read them."""

    def __init__(self, sheet: Sheet, meanings: list[Heading], names: int | None, labels: list[int]) -> None:
        self._sheet = sheet
        filled = {
            column: cells
            for column in range(len(meanings))
            if column != names and column not in labels
            and (cells := [cell for cell in sheet.column(column) if as_text(cell).casefold() not in NO_VALUE])
        }  # fmt: skip
        best: dict[str, int] = {}
        ranked = sorted(filled, key=lambda column: _doubt(meanings[column], filled[column][0]))
        for column in [*ranked, *range(len(meanings))]:
            if meanings[column].is_clear:
                best.setdefault(meanings[column].role, column)
        ends = [best[role] for role in ("end", "duration") if role in best]
        last = min(ends, key=lambda column: column not in filled, default=None)
        self.columns = [best["start"], last] if best.get("start") in filled and last is not None else []
        if not self.columns:
            _refuse_unread_times(sheet, meanings, names, filled)
            return
        first, second = (meanings[column] for column in self.columns)
        self._headings = [  # "start (ms), end" gives the unit once.
            own._replace(unit=other.unit, rate=other.rate)
            if own.unit is None and other.role != "duration"
            else own
            for own, other in ((first, second), (second, first))
        ]
        cells = [cell for column in self.columns for cell in filled.get(column, ())]
        self._marks = [times.mark_of_times(cells, heading, sheet.separator) for heading in self._headings]
        self._units = column_of(sheet.headings, ("unit", "units", "timeunit"))
        self._rates = column_of(sheet.headings, ("fps", "framerate", "videofps"))

    def add(self, label: LabelRow, line: int, row: list[Cell]) -> LabelRow:
        """The label with its row's stretch."""
        if not self.columns:
            return label
        start, end = (self._time(side, line, row) for side in (0, 1))
        is_duration = self._headings[1].role == "duration"
        if start is None and (end is None or is_duration):
            return label
        where = self._sheet.where(line)
        if start is None or end is None:
            empty = self._sheet.headings[self.columns[end is None]]
            raise ReadError(f"{where}: a stretch needs both a start and an end, and {empty!r} is empty")
        if is_duration:
            end = Time(round(start.seconds + end.seconds, 9), start.frames + end.frames)
        if end.seconds <= start.seconds and end.frames <= start.frames:
            shown = [as_text(row[column]) for column in self.columns]
            raise ReadError(f"{where}: the end, {shown[1]}, is not after the start, {shown[0]}")
        return label._replace(
            start=start.seconds,
            end=end.seconds,
            frames=(start.frames, end.frames),
            is_timecode=any(times.is_timecode(row[column]) for column in self.columns),
            column=self._sheet.headings[self.columns[1]],
        )

    def _time(self, side: int, line: int, row: list[Cell]) -> Time | None:
        """Columns called unit and fps say what the heading does not."""
        heading, column = self._headings[side], self.columns[side]
        try:
            if heading.unit is None and self._units is not None:
                heading = heading._replace(unit=times.understand(as_text(row[self._units])).unit)
            if heading.rate is None and self._rates is not None:
                heading = heading._replace(
                    rate=abs(parse_number(as_text(row[self._rates]), ".") or 0) or None
                )
            return times.parse_time(row[column], heading, self._marks[side])
        except ReadError as error:
            raise ReadError(f"{self._sheet.where(line, column)}: {error}") from error


def _doubt(heading: Heading, cell: Cell) -> tuple[bool, ...]:
    """Of several columns for one role, those with a stated unit of time are best, and frames worst."""
    in_frames = heading.unit == FRAMES or times.is_timecode(cell)
    return not times.looks_like_time(cell), in_frames, heading.unit is None


def _refuse_unread_times(
    sheet: Sheet, meanings: list[Heading], names: int | None, filled: dict[int, list[Cell]]
) -> None:
    """Labels that were meant for stretches must not land on whole recordings, and replace those there."""
    numeric = [column for column, cells in filled.items() if any(map(times.looks_like_time, cells[:20]))]
    suspects = [column for column in numeric if meanings[column].is_time]
    for first, second in pairwise(numeric):
        share_a_unit = meanings[first].unit is not None and meanings[first].unit == meanings[second].unit
        is_odd = share_a_unit or ":" in as_text(filled[first][0]) or _varies(sheet, names, first)
        if is_odd and _rises(filled[first], filled[second]):
            suspects.append(first)
    if suspects:
        raise ReadError(
            f"its column {sheet.headings[suspects[0]]!r} seems to hold times, but no start and end were "
            "understood: name them like start and end, start_ms or start_frame; or else remove the column"
        )


def _varies(sheet: Sheet, names: int | None, column: int) -> bool:
    """Whether one recording has several values in the column, as it would not of its subject's age."""
    pairs = {(names is None or as_text(row[names]), as_text(row[column])) for _, row in sheet.rows}
    return len(pairs) > len({name for name, _ in pairs})


def _rises(firsts: Sequence[Cell], seconds: Sequence[Cell]) -> bool:
    with contextlib.suppress(ReadError, ValueError):
        pairs = zip(firsts, seconds, strict=True)
        parsed = ([times.parse_time(cell, Heading(""), ".") or Time(0) for cell in pair] for pair in pairs)
        return all(first < second for first, second in parsed)
    return False


def _in_one_case(rows: list[LabelRow]) -> list[LabelRow]:
    """Labels that differ only in letter case are one, spelled as most of their rows have it."""
    usual: dict[str, str] = {}
    for label, _ in Counter(row.label for row in rows).most_common():
        if (kept := usual.setdefault(label.casefold(), label)) != label:
            logging.getLogger("mwes").warning("the label %r is taken as %r", label, kept)
    return [row._replace(label=usual[row.label.casefold()]) for row in rows]

"""Tables about recordings, with a name in each row: from a text file, a workbook or a DataFrame.

It also reads the numbers in their columns, however the user's locale writes them.
"""

import contextlib
import datetime
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from mwes.errors import NotFoundError, ReadError, UsageError
from mwes.formats.capture import check_bytes
from mwes.formats.text import HEADER_ROWS, SEPARATORS, cells, decode, find_header, plain, sheets

Cell = str | float | list[str]  # Only text is in doubt. Dates come as ISO text, and nothing as "".
NO_VALUE = ("", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?")

# What the column of names may be called, likeliest first.
_NAMES = (
    "name", "recording", "recordingname", "filename", "file", "path", "filepath", "clip", "key", "id",
    "clipname", "take", "takename", "trial", "trialname", "video", "videoname",
)  # fmt: skip
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SWALLOWED_ROW = re.compile(rf"\n.*[{SEPARATORS}]")
# With a point as the decimal mark: 1234.5, 1,234.5, 1 234.5, 1'234.5, and India's 1,23,456.5.
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[,' \u2019]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)"
    r"(?:[eE][-+]?\d\d?)?",
    re.ASCII,
)
_SWAP_MARKS = str.maketrans(".,", ",.")


class Sheet(NamedTuple):
    """A header, and the filled rows below it: each with its line, and a cell for each heading."""

    title: str  # of a workbook's sheet
    headings: list[str]
    rows: list[tuple[int, list[Cell]]]
    separator: str = ""  # of a text file

    def where(self, line: int, column: int | None = None) -> str:
        """For a message."""
        sheet = f"sheet {self.title!r}, " if self.title else ""
        row = f"{'line' if self.separator else 'row'} {line}"
        return sheet + row + ("" if column is None else f", column {self.headings[column]!r}")

    def column(self, column: int) -> list[Cell]:
        return [row[column] for _, row in self.rows]


def read_sheets(table: Any, is_header: Callable[[list[str]], bool], encoding: str | None) -> list[Sheet]:
    """Every sheet that has a header. `table` is a path, a DataFrame, or a mapping of headings to columns."""
    if not isinstance(table, str | os.PathLike):
        found = [_sheet("", _rows_in_memory(table), is_header)]
    elif (path := Path(table).expanduser()).suffix.lower() == ".numbers":
        raise ReadError("it is a Numbers document; export it as CSV or for Excel")
    elif (content := path.read_bytes()).startswith(_WORKBOOK_STARTS):  # Many programs call their text .xls.
        found = [
            _sheet(title, ((line, list(map(as_cell, row))) for line, row in enumerate(rows, 1)), is_header)
            for title, rows in sheets(content)
        ]
    else:
        text = decode(content, encoding, path)
        header = find_header(text, lambda top: any(is_header(row) for _, row in top) or None)
        found = [_sheet("", cells(text, header[0]), is_header, header[0])] if header else []
    return [sheet for sheet in found if sheet]


@contextlib.contextmanager
def naming(table: Any) -> Iterator[None]:
    """Put a file's path before what goes wrong with it."""
    if not isinstance(table, str | os.PathLike):
        yield
        return
    path = Path(table).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 (false, not an error, for a name that is too long)
        raise NotFoundError(f"{path}: no such table")
    try:
        check_bytes(path.stat().st_size)
        yield
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror or error}") from error
    except ReadError as error:
        raise ReadError(f"{path}: {error}") from error


def column_of(headings: Sequence[str], spellings: Sequence[str] = _NAMES) -> int | None:
    """The column with the first of these headings that is there; by default, the column of names."""
    titles = [plain(heading) for heading in headings]
    return next((titles.index(spelling) for spelling in spellings if spelling in titles), None)


def is_data_frame(table: Any) -> bool:
    """As pandas and Polars make them."""
    return hasattr(table, "columns")


def as_columns(records: Iterable[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    rows = list(records)
    return {key: [row.get(key) for row in rows] for key in dict.fromkeys(key for row in rows for key in row)}


def _rows_in_memory(table: Any) -> Iterator[tuple[int, list[Cell]]]:
    if is_data_frame(table):
        columns = (
            list(table.items()) if hasattr(table, "items") else [(key, table[key]) for key in table.columns]
        )
        index = getattr(table, "index", None)
        if index is not None and index.name is not None:
            columns.append((index.name, index))
        if (
            index is not None
            and index.dtype.kind == "O"
            and column_of([str(key) for key, _ in columns]) is None
        ):
            columns.append(("name", index))
    else:
        columns = list(table.items())
    if len({len(values) for _, values in columns}) > 1:
        raise UsageError("the columns of the table differ in length")
    yield 0, [str(heading).strip() for heading, _ in columns]
    yield from enumerate(map(list, zip(*(map(as_cell, values) for _, values in columns), strict=True)), 1)


def _sheet(
    title: str, rows: Iterable[tuple[int, Any]], is_header: Callable[[list[str]], bool], separator: str = ""
) -> Sheet | None:
    filled = ((line, row) for line, row in rows if any(cell != "" for cell in row))
    tops = ([as_text(cell) for cell in row] for _, row in islice(filled, HEADER_ROWS))
    headings = next(filter(is_header, tops), None)
    if headings is None:
        return None
    sheet, names = Sheet(title, headings, [], separator), column_of(headings) or 0
    for line, row in filled:
        if row == headings or (as_text(row[0]).startswith(("#", "```")) and not any(row[1:])):
            continue
        if any(row[len(headings) :]):
            raise ReadError(
                f"line {line} has more cells than the header: put quotes around a cell with a comma"
            )
        row += [""] * (len(headings) - len(row))
        if separator:
            check_quotes(row[names], line)
        sheet.rows.append((line, row[: len(headings)]))
    return sheet


def check_quotes(cell: Cell, line: int) -> None:
    if isinstance(cell, str) and _SWALLOWED_ROW.search(cell):
        raise ReadError(f"a quote is opened and not closed, above line {line}")


def as_cell(value: Any) -> Cell:
    """From what a program or a workbook gives."""
    if isinstance(value, str):
        return value.strip()
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return ""
    if str(value) in ("True", "False"):
        return str(value).lower()
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f} s"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Real) and "timedelta" not in type(value).__name__:
        text = str(value)  # A float32 shows as 1.1, but converts to 1.10000002.
        return int(text) if text.lstrip("-").isdigit() else float(value if "/" in text else text)
    if isinstance(value, Iterable) and not isinstance(value, bytes | Mapping):
        members = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [text for member in members if (text := as_text(as_cell(member)))]
    return str(value)


def as_text(cell: Cell) -> str:
    """A workbook holds the name or label 7 as 7.0."""
    return (
        ", ".join(cell)
        if isinstance(cell, list)
        else cell
        if isinstance(cell, str)
        else repr(cell).removesuffix(".0")
    )


def readings(text: str) -> dict[str, float]:
    """What a number is with each decimal mark that fits it. 1,200 has two values, and 1,200.5 one."""
    if text.isascii() and text.isdigit():
        return dict.fromkeys(".,", float(text))
    text = unicodedata.normalize("NFKC", text[:100]).replace("\u2212", "-")
    text = re.sub(r"^\((.*)\)$|^([^-]*)-$", r"-\1\2", text)  # as accountants write a negative one
    spellings = {".": text, ",": text.translate(_SWAP_MARKS)}
    return {
        mark: float(re.sub(r"[,' \u2019]", "", own))
        for mark, own in spellings.items()
        if _NUMBER.fullmatch(own)
    }


def decimal_mark(texts: Iterable[Cell]) -> str | None:
    """The mark that these numbers show to be the decimal one, if they agree."""
    fitting = (readings(text) for text in texts if isinstance(text, str))
    marks = {mark for own in fitting if len(own) == 1 for mark in own}
    return marks.pop() if len(marks) == 1 else None


def parse_number(text: str, mark: str | None) -> float | None:
    """None if it is no number. `mark` is the decimal mark, which only numbers such as 1,200 need."""
    values = readings(text)
    if len(set(values.values())) < 2:
        return next(iter(values.values()), None)
    if mark is None:
        small, large = sorted(values.values(), key=abs)
        raise ReadError(f"{text} may be {small:g} or {large:g}: write it as one of these")
    return values[mark]

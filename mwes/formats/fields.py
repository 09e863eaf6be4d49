"""Field tables: a name in each row, and facts such as subject, date and condition in the other columns."""

import datetime
import functools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from mwes.errors import ReadError, UsageError
from mwes.formats.sheets import (
    NO_VALUE,
    Cell,
    Sheet,
    as_columns,
    as_text,
    column_of,
    decimal_mark,
    is_data_frame,
    naming,
    parse_number,
    read_sheets,
    readings,
)
from mwes.formats.text import from_cell

Value = str | float

_ID = re.compile(r"0\d+|[-+]?\d{16,}|\d+[eE]\d+|\+\d[\d ]*")  # A number would not give these back as typed.
_MEASURE = re.compile(
    r"([$€£]?)\s?(.+?)\s?(%|°|[$€£]|(?<=\s)(?:kg|g|lbs?|[mck]?m|in|m?s|sec|min|h|hz|fps|years|yrs|m/s|km/h)|kg|cm)?",
    re.IGNORECASE,
)
_TIME_OF_DAY = r"(?:(?:t|,? )(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?([ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?)?"
_DIGIT_DATE = re.compile(r"(\d{1,4})([-/.年년]) ?(\d\d?)(?:\2|[月월]) ?(\d{1,4})[.日일]?" + _TIME_OF_DAY)
_WORDED_DATE = re.compile(r"(?=.*[^\W\d_]{3})(?:\D*\d\d?\D+\d\d(?:\d\d)?|\d{4}\D+\d\d?)(?:\D.*)?")
_DATE_HEADING = re.compile(r"(?<![a-z])(?:date|datum|fecha|dob|birthdate|birthday|datetime)(?![a-z])")
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # such as #DIV/0!
_LANGUAGES = [
    "en",
    "de",
    "fr",
    "es",
    "it",
    "pt",
    "nl",
    "sv",
    "da",
    "nb",
    "fi",
    "pl",
    "cs",
    "hu",
    "ru",
    "uk",
    "tr",
]


class FieldRow(NamedTuple):
    """Dates are ISO text. An empty cell gives None."""

    name: str
    fields: dict[str, Value | None]


def read_fields(table: Any, encoding: str | None = None) -> list[FieldRow]:
    """From a file, a DataFrame, a mapping of names to mappings or of headings to columns, or such rows."""
    with naming(table):
        sheets = read_sheets(_as_table(table), _is_header, encoding)
        if not sheets:
            raise ReadError("it needs a header row with the column name, and a column for each field")
        rows = [row for sheet in sheets for row in _rows(sheet)]
        if not rows:
            raise ReadError("it has no row below its header")
    if isinstance(table, Mapping) and all(isinstance(own, Mapping) for own in table.values()):
        given = {str(name).strip(): set(map(_field_name, own)) for name, own in table.items()}
        for name, fields in rows:  # What only others were given is not emptied.
            for field in fields.keys() - given.get(name, set(fields)):
                del fields[field]
    return rows


def _as_table(table: Any) -> Any:
    if isinstance(table, str | os.PathLike) or is_data_frame(table):
        return table
    if isinstance(table, Mapping):
        if all(isinstance(own, Mapping) for own in table.values()):
            return as_columns({**own, "name": name} for name, own in table.items())
        if all(hasattr(own, "__len__") and not isinstance(own, str) for own in table.values()):
            return table
    elif isinstance(table, Iterable):
        rows = list(table)
        if all(isinstance(row, Mapping) for row in rows):
            return as_columns(rows)
    raise UsageError("fields are a table, or a mapping such as {'walk': {'subject': 'S1'}}")


def _is_header(row: list[str]) -> bool:
    return column_of(row) is not None and sum(map(bool, row)) > 1


def _field_name(heading: object) -> str:
    return unicodedata.normalize("NFC", " ".join(str(heading).lower().split()))


def _rows(sheet: Sheet) -> Iterator[FieldRow]:
    names = column_of(sheet.headings) or 0
    sheet = sheet._replace(rows=[(line, row) for line, row in sheet.rows if row[names] != ""])
    columns: dict[str, int] = {}
    for column, heading in enumerate(sheet.headings):
        if heading and column != names and columns.setdefault(_field_name(heading), column) != column:
            raise ReadError(f"it has two columns called {heading!r}")
    texts = {
        column: {cell for cell in sheet.column(column) if isinstance(cell, str)}
        for column in columns.values()
    }
    numbers = {column: _numbers_in(own) for column, own in texts.items()}
    shown = decimal_mark(number for own in numbers.values() for number in own.values())
    usual_order = _order_of(text for own in texts.values() for text in own)
    values = {}
    for field, column in columns.items():
        mark = (
            decimal_mark(numbers[column].values())
            or shown
            or _usual_mark(numbers[column].values(), sheet.separator)
        )
        order = _order_of(texts[column]) or usual_order
        values[field] = list(_values(sheet, column, numbers[column], mark, order))
        if _DATE_HEADING.search(field):
            values[field] = [_numbered_date(value) or value for value in values[field]]
    for place, (_, row) in enumerate(sheet.rows):
        yield FieldRow(from_cell(as_text(row[names])), {field: own[place] for field, own in values.items()})


def _numbers_in(texts: set[str]) -> dict[str, str]:
    """A column's cells that are numbers, each without its unit. Ids and mixed units give none."""
    if any(map(_ID.fullmatch, texts)):
        return {}
    parts = {
        text: found for text in texts if (found := _MEASURE.fullmatch(text[:100])) and readings(found[2])
    }
    units = {(found[1] + (found[3] or "")).casefold() for found in parts.values()} - {""}
    return {text: found[2] for text, found in parts.items()} if len(units) < 2 else {}


def _usual_mark(numbers: Iterable[str], separator: str) -> str | None:
    """Spreadsheets separate with semicolons where the comma is their decimal mark."""
    mark = "," if any("," in number for number in numbers) else "."
    return mark if (mark == ",") == (separator == ";") else None


def _values(
    sheet: Sheet, column: int, numbers: dict[str, str], mark: str | None, order: str | None
) -> Iterator[Value | None]:
    """N/A and its like mean nothing among numbers and dates, but may be a value among words."""
    values: dict[str, Value] = {}
    measured = False
    cells = sheet.column(column)
    for (line, _), cell in zip(sheet.rows, cells, strict=True):
        if isinstance(cell, str) and cell not in values:
            try:
                value = parse_number(numbers[cell], mark) if cell in numbers else _date(cell, order)
            except ReadError as error:
                raise ReadError(f"{sheet.where(line, column)}: {error}") from error
            values[cell] = _text(cell) if value is None else value
            measured |= value is not None
        measured |= isinstance(cell, int | float)
    for cell in cells:
        if isinstance(cell, str):
            is_empty = not cell or _SHEET_ERROR.fullmatch(cell) or (measured and cell.casefold() in NO_VALUE)
            yield None if is_empty else _tidy(values[cell])
        else:
            yield _tidy(cell)


def _text(cell: str) -> str:
    is_truth = cell.casefold() in ("true", "false")  # Spreadsheets save them in capitals.
    return cell.casefold() if is_truth else unicodedata.normalize("NFC", from_cell(cell))


def _tidy(value: Cell) -> Value:
    """Whole numbers are shown without a point. What JSON or a float cannot hold is text."""
    if isinstance(value, str | list) or not abs(value) < 2**53:
        return as_text(value)
    return int(value) if value == int(value) else value


def _order_of(texts: Iterable[str]) -> str | None:
    """Either "dm" or "md", if the dates that end in their year show which comes first, and agree."""
    dates = filter(None, (_DIGIT_DATE.fullmatch(text.casefold()) for text in texts))
    pairs = [(int(date[1]), int(date[3])) for date in dates if len(date[1]) < 3 and date[2] != "."]
    orders = {"dm" if first > 12 else "md" for first, second in pairs if (first > 12) != (second > 12)}
    return orders.pop() if len(orders) == 1 else None


def _date(text: str, order: str | None) -> str | None:
    """ISO text, or None if it is no date. The time of day stays as it was written, without its zone."""
    found = _DIGIT_DATE.fullmatch(text.casefold())
    moment = _digit_date(found, order) if found else _worded_date(text) if len(text) < 50 else None
    return moment.isoformat().removesuffix("T00:00:00") if moment else None


def _digit_date(found: re.Match[str], order: str | None) -> datetime.datetime | None:
    first, mark, second, third = found.groups()[:4]
    if len(first) == 4:
        year, month, day = int(first), int(second), int(third)
    elif len(third) == 4 or (len(third) == 2 and (mark == "/" or len(first) == len(second) == 2)):
        year = int(third) + (0 if len(third) == 4 else 2000 if int(third) < 69 else 1900)
        day, month = int(first), int(second)
        if mark == "-" and len(third) == 2:
            return None  # 24-03-05 may start or end with its year, or be a code.
        if mark != "." and order is None and day != month and min(day, month) > 0 and max(day, month) <= 12:
            raise ReadError(f"in {found[0]} the day or the month may come first: write dates like 2024-03-05")
        if month > 12 or (mark != "." and order == "md" and day <= 12):
            day, month = month, day
    else:
        return None  # such as the version 1.2.3
    hour, minute, second = (int(part or 0) for part in found.groups()[4:7])
    hour = hour % 12 + 12 * (found[9] == "pm") if found[9] else hour
    fraction = int((found[8] or ".")[1:7].ljust(6, "0"))
    try:
        return datetime.datetime(year, month, day, hour, minute, second, fraction)
    except ValueError:
        return None


def _numbered_date(value: Value | None) -> str | None:
    """From 20240305, or from a spreadsheet's count of days, which shows when a date loses its format."""
    if not isinstance(value, int | float):
        return None
    if 10_000 < value < 80_000:
        moment = datetime.datetime(1899, 12, 30) + datetime.timedelta(seconds=round(value * 86400))
        return _date(moment.isoformat(), None)
    digits = re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", str(value))
    return _date("-".join(digits.groups()), None) if digits else None


def _worded_date(text: str) -> datetime.datetime | None:
    """Such as 5-Mar-24, March 5, 2024 or 5. März 2024."""
    if not _WORDED_DATE.fullmatch(text) or "_" in text:
        return None
    moment = _date_parser().get_date_data(text).date_obj
    return moment and moment.replace(tzinfo=None)


@functools.cache
def _date_parser() -> Any:
    from dateparser.date import DateDataParser  # Most tables have no such dates.

    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    return DateDataParser(_LANGUAGES, try_previous_locales=False, settings=settings)

"""Tables as people and spreadsheets save them."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from mwes.errors import ReadError

SEPARATORS = ",;\t|"
_HEADER_ROWS = 40
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = tuple[int, list[str]]  # a line number, and the line's cells
Header = TypeVar("Header")


def decode(content: bytes) -> str:
    import charset_normalizer  # Most commands read no table.

    text = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if text is None:
        raise ReadError("it is not text; save it as CSV in UTF-8")
    return str(text)


def as_utf8(content: bytes) -> bytes:
    """Text ready for the number scanner, which knows only the ASCII minus sign."""
    return (
        content
        if content.isascii() and b"\0" not in content[:4]
        else decode(content).replace("\u2212", "-").encode()
    )


def cells(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold something, each with its line number and its cells without outer blanks."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            stripped = [cell.strip() for cell in row]
            if any(stripped):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise ReadError(f"line {reader.line_num}: {error}") from error


def find_header(
    text: str, recognise: Callable[[list[Row]], Header | None], separators: str = SEPARATORS
) -> tuple[str, Header] | None:
    """The first separator under which `recognise` finds a header among the top rows, and what it found."""
    for separator in (mark for mark in separators if mark in text):
        top: list[Row] = []
        with contextlib.suppress(ReadError):  # Under a wrong separator, a quote may never close.
            top.extend(islice(cells(text, separator), _HEADER_ROWS))
        if (header := recognise(top)) is not None:
            return separator, header
    return None


def to_cell(text: str) -> str:
    """What a spreadsheet would run as a formula gets an apostrophe first."""
    return "'" * text.startswith(_FORMULA_STARTS) + text


def from_cell(cell: str) -> str:
    return cell[1:] if cell == to_cell(cell[1:]) else cell


def plain(heading: str) -> str:
    """A heading without its letter case, separators, and a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading[:200].casefold())


def last_number(name: object) -> int | None:
    """12 from clip3/frame12.png."""
    digits = re.findall(r"\d{1,18}", re.sub(r"\.[A-Za-z]\w*$", "", str(name)))
    return int(digits[-1]) if digits else None

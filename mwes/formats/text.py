"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator

import charset_normalizer

from mwes.errors import ReadError

SEPARATORS = ",;\t|"


def decode(content: bytes) -> str:
    text = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if text is None:
        raise ReadError("it is not text; save it as CSV in UTF-8")
    return str(text)


def cells(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with its line number and its cells without outer blanks."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            stripped = [cell.strip() for cell in row]
            if any(stripped):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise ReadError(f"line {reader.line_num}: {error}") from error


def plain(heading: str) -> str:
    """A heading without its letter case, separators, and a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading.casefold())

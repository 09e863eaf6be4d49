"""Label tables: which recording, or which stretch of it, shows what."""

import logging
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mwes.errors import NotFoundError, ReadError
from mwes.formats.capture import check_bytes
from mwes.formats.text import SEPARATORS, Row, cells, decode, find_header, from_cell, plain

_HEADINGS = {
    "name": "name recording recordingname filename file path filepath clip key id",
    "label": "label labels class classname action activity category",
    "start": "start starttime begin from onset starts startsec startseconds",
    "end": "end endtime stop to offset ends endsec endseconds",
}
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+)\s*(ms|s|sec|secs|seconds)?")
_SWALLOWED_ROW = re.compile(rf"\n.*[{SEPARATORS}]")
_NO_TIME = ("", "-", "na", "n/a", "nan", "null", "none")


class LabelRow(NamedTuple):
    """`start` and `end` are seconds, or None for a whole recording. `other` is by lower-case heading."""

    name: str
    label: str
    start: float | None
    end: float | None
    other: dict[str, str]


def parse_seconds(text: str) -> float:
    """Seconds from `62.5`, `62,5`, `62.5 s`, `1:02.5` or `0:01:02.5`."""
    plainly = unicodedata.normalize("NFKC", text).strip().lower()
    clock = _CLOCK.fullmatch(plainly.replace(",", ".").removeprefix("+"))
    if clock:
        hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:3])
        total = (hours * 3600 + minutes * 60 + seconds) / (1000 if clock[4] == "ms" else 1)
        if math.isfinite(total) and not (clock[2] and seconds >= 60):
            return total
    raise ReadError(f"{text!r} is not a time: write seconds (62.5) or minutes and seconds (1:02.5)")


def read_labels(path: str | os.PathLike[str]) -> list[LabelRow]:
    """The rows of a table with the columns name, label and, for stretches, start and end."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise NotFoundError(f"{path}: no such label file")
    try:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise ReadError("it is a workbook; save the sheet as CSV")
        check_bytes(path.stat().st_size)
        rows = list(_rows(decode(path.read_bytes())))
        if not rows:
            raise ReadError("it has no labelled row")
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}") from error
    except ReadError as error:
        raise ReadError(f"{path}: {error}") from error
    return _in_one_case(rows, path)


def _in_one_case(rows: list[LabelRow], path: Path) -> list[LabelRow]:
    """Labels that differ only in letter case are one, spelled as most of their rows have it."""
    usual: dict[str, str] = {}
    for label, _ in Counter(row.label for row in rows).most_common():
        if (kept := usual.setdefault(label.casefold(), label)) != label:
            logging.getLogger("mwes").warning("%s: the label %r is taken as %r", path, label, kept)
    return [row._replace(label=usual[row.label.casefold()]) for row in rows]


def _rows(text: str) -> Iterator[LabelRow]:
    found = find_header(text, _header)
    if not found:
        raise ReadError(
            "it needs a header row with the columns name and label (and start and end, for stretches)"
        )
    separator, (place, headings, columns) = found
    others = {
        index: title.casefold() for index, title in enumerate(headings) if index not in columns.values()
    }
    for line, row in islice(cells(text, separator), place + 1, None):
        if row == headings or (row[0].startswith("#") and not any(row[1:])):
            continue
        if any(_SWALLOWED_ROW.search(row[index]) for index in columns.values() if index < len(row)):
            raise ReadError(f"a quote is opened and not closed, above line {line}")
        if any(row[len(headings) :]):
            raise ReadError(
                f"line {line} has more cells than the header: put quotes around a cell with a comma"
            )
        row += [""] * (len(headings) - len(row))
        name, label = (from_cell(row[columns[role]]) for role in ("name", "label"))
        label = " ".join(label.split())
        if not label:
            continue
        try:
            start, end = (_time(row, headings, columns.get(role)) for role in ("start", "end"))
            if not name:
                raise ReadError(f"the label {label!r} has no name beside it")
            if (start is None) != (end is None):
                raise ReadError("a stretch needs both a start and an end")
            if start is not None and end is not None and end <= start:
                raise ReadError(f"the end, {end:g} s, is not after the start, {start:g} s")
        except ReadError as error:
            raise ReadError(f"line {line}: {error}") from error
        other = {title: row[index] for index, title in others.items() if title}
        yield LabelRow(name, unicodedata.normalize("NFC", label), start, end, other)


def _header(top: list[Row]) -> tuple[int, list[str], dict[str, int]] | None:
    """The first row that names the two needed columns: its place, its headings, and each role's column."""
    for place, (_, row) in enumerate(top):
        titles = [plain(cell) for cell in row]
        columns = {
            role: titles.index(found)
            for role, spellings in _HEADINGS.items()
            if (found := next((spelling for spelling in spellings.split() if spelling in titles), None))
        }
        if "name" in columns and "label" in columns:
            in_frames = [cell for cell in row if re.search(r"(?i)frame", cell)]
            timed = [cell for cell in in_frames if re.search(r"(?i)start|begin|first|from", cell)]
            if timed and ("start" not in columns or row[columns["start"]] in timed):
                raise ReadError(f"its column {timed[0]!r} counts frames; give start and end in seconds")
            return place, row, columns
    return None


def _time(row: list[str], headings: list[str], column: int | None) -> float | None:
    if column is None or row[column].casefold() in _NO_TIME:
        return None
    return parse_seconds(row[column]) / (1000 if re.search(r"(?i)[(\[]ms[)\]]", headings[column]) else 1)


def resolve_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each of `names` that means exactly one `known` name, with that name. The rest are left out.

    A name may have its extension, backslashes, another letter case, or more or fewer leading folders.
    """
    stored = set(known)
    wanted = dict.fromkeys(names)
    resolved = {name: name for name in wanted if name in stored}
    if len(resolved) == len(wanted):
        return resolved
    whole: dict[str, list[str]] = {}
    endings: dict[str, list[str]] = {}
    for name in stored:
        first, *shorter = _endings(name)
        whole.setdefault(first, []).append(name)
        for ending in shorter:
            endings.setdefault(ending, []).append(name)
    for name in wanted.keys() - resolved.keys():
        bare = re.sub(r"\.[A-Za-z][A-Za-z0-9]{1,7}(?=$|#)", "", name)
        spellings = (_endings(name), _endings(bare))
        tries = [[bare] if bare in stored else None]
        tries += [whole.get(ending) for pair in zip(*spellings, strict=True) for ending in pair]
        matches = next(filter(None, tries + [endings.get(own[0]) for own in spellings]), [])
        if len(matches) == 1:
            resolved[name] = matches[0]
    return resolved


def _endings(name: str) -> list[str]:
    """a/b/c gives a/b/c, b/c and c."""
    folders = unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/").split("/")
    return ["/".join(folders[start:]) for start in range(len(folders))]

"""Track Row Column marker files, as Cortex, OpenSim, OpenCap and Pose2Sim write them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import METRES_IN, Capture, check_size
from mwes.formats.numbers import number_rows, parse_lines
from mwes.formats.text import as_utf8

_NAMES_LINE = re.compile(rb'(?im)(?:^|\r)[ \t"]*Frame ?#?"?([ \t,;])[^\r\n]*')


def read(path: Path, encoding: str | None) -> Iterator[Capture]:
    """The header's counts are often stale, so the names and the rows are counted."""
    text = as_utf8(archives.read_bytes(path), encoding)
    heading = _NAMES_LINE.search(text, 0, 2**20)
    if not heading:
        raise ReadError("it has no line of marker names that begins with Frame#")
    separator = "\t" if b"\t" in heading[0] else heading[1].decode().strip() or None
    names = [name for cell in heading[0].decode().split(separator) if (name := cell.strip('\r "'))][2:]
    check_size(0, len(names))
    width, body = 2 + 3 * len(names), text[heading.end() :]
    found = number_rows(body, separator, width, range(2, width))
    rows, body = found.values, found.text
    # A gap empties a marker's three cells. Any other empty cell comes from a doubled tab.
    empty = np.isnan(rows[:, 2:]).reshape(len(rows), len(names), 3)
    askew = (empty.any(axis=2) != empty.all(axis=2)).any(axis=1)
    if separator == "\t" and askew.any():
        packed = number_rows(body, None, width).values
        if len(packed) == len(rows):
            askew &= ~np.isnan(packed).any(axis=1)
            rows[askew] = packed[askew]
    if not len(rows):
        raise ReadError("it has no rows of numbers")
    facts = _facts(text[: heading.start()].decode())
    rate = parse_lines(facts.get("datarate", "").encode()).values
    yield Capture(
        rows[:, 2:].reshape(len(rows), len(names), 3).astype(np.float32),
        names=tuple(names),
        fps=float(rate[0]) if len(rate) else None,
        stamps=rows[:, 1].copy(),
        unit=METRES_IN.get(facts.get("units", "")),
        warnings=found.warnings,
    )


def _facts(header: str) -> dict[str, str]:
    """The line of keys that has DataRate, with the line of values below it."""
    lines = [
        re.findall(r'[^\s;"]+' if "\t" in line or ";" in line else r'[^\s,"]+', line)
        for line in header.lower().splitlines()
    ]
    filled = [line for line in lines if line]
    pairs = (zip(keys, values, strict=False) for keys, values in pairwise(filled) if "datarate" in keys)
    return dict(next(pairs, ()))

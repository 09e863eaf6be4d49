"""A stream of poses as JSON Lines."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson

from mwes.errors import ReadError

_LONGEST_LINE = 1 << 20  # bytes; a frame of 500 joints takes 30 kB


class FrameLines:
    """A line is a frame, or an object with the frame under `positions`.

    A first object may give `joints` and `fps`. A bad line gives an error in its frame's place,
    so that later times stay right.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self.header: dict[str, Any] = {}
        self._values = _parsed(stream)
        self._first = list(itertools.islice(self._values, 1))
        if self._first and isinstance(first := self._first[0][1], dict):
            self.header = {key: first[key] for key in ("joints", "fps") if key in first}
            if self.header and "positions" not in first:
                self._first = []
        if not isinstance(self.header.get("joints", []), list):
            raise ReadError('the first line\'s "joints" must be a list of names')
        if not isinstance(self.header.get("fps", 0), int | float):
            raise ReadError('the first line\'s "fps" must be a number')

    def __iter__(self) -> Iterator[Any]:
        for number, value in itertools.chain(self._first, self._values):
            if isinstance(value, dict):
                yield (
                    value["positions"]
                    if "positions" in value
                    else ReadError(f'line {number} has no "positions"')
                )
            else:
                yield value


def _parsed(stream: BinaryIO) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(lambda: stream.readline(_LONGEST_LINE), b""), 1):
        if len(line) == _LONGEST_LINE and not line.endswith(b"\n"):
            while (rest := stream.readline(_LONGEST_LINE)) and not rest.endswith(b"\n"):
                pass
            yield number, ReadError(f"line {number} is over 1 MB long")
        elif not line.isspace():
            yield number, _value(line, number)


def _value(line: bytes, number: int) -> Any:
    try:
        return orjson.loads(line)
    except ValueError:
        try:
            return json.loads(line)  # Slower, but it takes the NaN that Python programs write.
        except (ValueError, RecursionError):
            return ReadError(f"line {number} is not JSON in UTF-8")

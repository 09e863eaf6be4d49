"""A stream of poses as JSON Lines."""

import itertools
import json
import logging
from collections.abc import Iterator
from typing import Any, BinaryIO

import orjson

from mwes.errors import ReadError

_LONGEST_LINE = 1 << 20  # bytes; a frame of 500 joints takes 30 kB


class FrameLines:
    """A line is a frame, or an object with the frame under `positions`.

    A first object may give `joints` and `fps`.
    A bad line is reported and counts as a frame that shows nobody, so that later times stay right.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self.header: dict[str, Any] = {}
        self._values = self._parsed(stream)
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
            if not isinstance(value, dict):
                yield value
                continue
            if "positions" not in value:
                self._report(number, 'it has no "positions"')
            yield value.get("positions")

    def _parsed(self, stream: BinaryIO) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(iter(lambda: stream.readline(_LONGEST_LINE), b""), 1):
            if len(line) == _LONGEST_LINE and not line.endswith(b"\n"):
                while (rest := stream.readline(_LONGEST_LINE)) and not rest.endswith(b"\n"):
                    pass
                self._report(number, "it is over 1 MB long")
                yield number, None
            elif not line.isspace():
                yield number, self._value(line, number)

    def _value(self, line: bytes, number: int) -> Any:
        try:
            return orjson.loads(line)
        except ValueError:
            try:
                return json.loads(line)  # Slower, but it takes the NaN that Python programs write.
            except (ValueError, RecursionError):
                self._report(number, "it is not JSON")
                return None

    def _report(self, number: int, fault: str) -> None:
        logging.getLogger("mwes").warning("line %d is left out: %s", number, fault)

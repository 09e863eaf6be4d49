"""A stream of poses as JSON Lines."""

import json
from collections import deque
from io import BufferedIOBase
from typing import Any, Self

import orjson

from mwes.errors import ReadError

_LONGEST_LINE = 1 << 20  # bytes; a frame of 500 joints takes 30 kB
_CHUNK = 1 << 16


class FrameLines:
    """A line is a frame, or an object with the frame under `positions`.

    A first object may give `joints` and `fps`. A bad line gives an error in its frame's place,
    so that later times stay right.
    """

    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream = stream
        self._lines: deque[tuple[int, bytes]] = deque()  # whole and not blank, with their numbers
        self._rest, self._count = b"", 0
        self.header = self._header() if self._wait() else {}

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not self._wait():
            raise StopIteration
        number, line = self._lines.popleft()
        value = _value(line, number)
        if not isinstance(value, dict):
            return value
        return value["positions"] if "positions" in value else ReadError(f'line {number} has no "positions"')

    def __length_hint__(self) -> int:
        """How many frames can be had without waiting."""
        return len(self._lines)

    def _wait(self) -> bool:
        """Until a line is at hand. False at the end of the stream."""
        while not self._lines:
            chunk = self._stream.read1(_CHUNK)
            if not chunk and not self._rest:
                return False
            text = self._rest + (chunk or b"\n")
            *lines, rest = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
            self._lines += (pair for pair in enumerate(lines, self._count + 1) if pair[1].strip())
            self._rest, self._count = rest[: _LONGEST_LINE + 1], self._count + len(lines)
        return True

    def _header(self) -> dict[str, Any]:
        number, line = self._lines[0]
        first = _value(line, number)
        if not isinstance(first, dict):
            return {}
        header = {key: first[key] for key in ("joints", "fps") if key in first}
        if not isinstance(header.get("joints", []), list):
            raise ReadError('the first line\'s "joints" must be a list of names')
        if "fps" in header:
            try:
                header["fps"] = float(header["fps"])
            except (TypeError, ValueError, OverflowError):
                raise ReadError('the first line\'s "fps" must be a number') from None
        if header and "positions" not in first:
            self._lines.popleft()
        return header


def _value(line: bytes, number: int) -> Any:
    if len(line) > _LONGEST_LINE:
        return ReadError(f"line {number} is over 1 MB long")
    try:
        return orjson.loads(line)
    except ValueError:
        try:
            return json.loads(line)  # Slower, but it takes the NaN that Python programs write.
        except (ValueError, RecursionError):
            return ReadError(f"line {number} is not JSON in UTF-8; each frame must be one line")

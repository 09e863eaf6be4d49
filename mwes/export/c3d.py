"""Cutting a C3D file: whole frames, with their analog samples, in the file's own kind of numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes.export import Cut

_BLOCK = 512
_DEC, _MIPS = 85, 86
_LAST_FRAME = 65535  # that the header can count
_SEGMENT_BYTES = 17 * 4
# Places in the header, in bytes.
_POINTS, _ANALOG, _FIRST, _LAST, _SCALE, _DATA, _RATE = 2, 4, 6, 8, 12, 16, 20
_EVENT_COUNT, _EVENT_TIMES, _EVENT_FLAGS, _EVENT_LABELS = 300, 304, 376, 396
_HEADER_EVENTS = 18


@dataclass
class _Parameter:
    """A record of the parameter section. A group's has only a head and a tail."""

    head: bytes  # the name's length, the group's number, and the name
    kind: int  # bytes in an element; -1 for text and 0 for a group
    shape: list[int]  # the fastest axis first
    data: bytes
    tail: bytes  # the description


class _File:
    """The header and parameters, to be changed and written back. The `c3d` library writes only Intel's."""

    def __init__(self, content: bytes) -> None:
        self.header = bytearray(content[: max(content[0] - 1, 1) * _BLOCK])
        at = len(self.header)
        self._opening, self._processor = content[at : at + 4], content[at + 3]
        self._order = ">" if self._processor == _MIPS else "<"
        self._records: list[_Parameter] = []
        at += 4
        while content[at] and content[at + 1]:
            link = at + 2 + abs(_signed(content[at]))
            kind, shape, start = 0, [], link + 2
            if _signed(content[at + 1]) > 0:
                kind, shape = (
                    _signed(content[start]),
                    list(content[start + 2 : start + 2 + content[start + 1]]),
                )
                start += 2 + len(shape)
            stop = start + abs(kind) * math.prod(shape)
            tail = content[stop : stop + 1 + content[stop]]
            self._records.append(_Parameter(content[at:link], kind, shape, content[start:stop], tail))
            step = int(self.decode(content[link : link + 2], 2)[0])
            at = link + step
            if not step or at + 1 >= len(content):
                break
        groups = {-_signed(own.head[1]): own.head[2:] for own in self._records if not own.kind}
        self.parameters = {
            (groups.get(own.head[1], b"") + b":" + own.head[2:]).decode("latin-1").upper(): own
            for own in self._records
            if own.kind
        }

    def decode(self, data: bytes | bytearray, size: int) -> NDArray[np.float64]:
        """Unsigned integers of 1 or 2 bytes, or floats of 4."""
        if size == 4 and self._processor == _DEC:
            return np.frombuffer(_swap_words(data), "<f4").astype(np.float64) / 4
        return np.frombuffer(data, self._order + ("f4" if size == 4 else f"u{size}")).astype(np.float64)

    def encode(self, values: Any, size: int) -> bytes:
        if size == 4 and self._processor == _DEC:
            return _swap_words((np.asarray(values) * 4).astype("<f4").tobytes())
        if size == 4:
            return np.asarray(values, self._order + "f4").tobytes()
        return np.asarray(np.minimum(values, 256**size - 1), f"{self._order}u{size}").tobytes()

    def field(self, at: int, size: int = 2) -> float:
        return float(self.decode(self.header[at : at + size], size)[0])

    def set_field(self, at: int, value: float, size: int = 2) -> None:
        self.header[at : at + size] = self.encode(value, size)

    def values(self, name: str) -> NDArray[np.float64]:
        own = self.parameters.get(name)
        return self.decode(own.data, own.kind) if own and own.kind > 0 else np.empty(0)

    def number(self, name: str) -> float:
        """0 if it is absent."""
        return float(self.values(name)[:1].sum())

    def set(self, name: str, values: Any) -> None:
        """A parameter that is absent, or has another number of elements, stays as it is."""
        if np.size(values) and self.values(name).size == np.size(values):
            self.parameters[name].data = self.encode(values, self.parameters[name].kind)

    def to_bytes(self) -> bytes:
        pieces = [bytes(self.header), self._opening]
        for own in self._records:
            layout = bytes([own.kind % 256, len(own.shape), *own.shape]) if own.kind else b""
            rest = layout + own.data + own.tail
            pieces += [own.head, self.encode(2 + len(rest), 2), rest]
        return b"".join(pieces)


def cut_c3d(cut: Cut) -> Iterator[bytes]:
    """Frames keep their numbers, so that the cut lines up with the trial's video and its events' times."""
    content = cut.content()
    file = _File(content)
    rate = file.number("POINT:RATE") or file.field(_RATE, 4)
    segments = int(file.number("ROTATION:USED"))
    ratio = int(file.number("ROTATION:RATIO")) or 1 if segments else 1
    skipped, count = cut.rows.start // ratio, -(-cut.rows.stop // ratio) - cut.rows.start // ratio
    points = int(file.number("POINT:USED") or file.field(_POINTS))
    has_floats = (file.number("POINT:SCALE") or file.field(_SCALE, 4)) < 0
    frame_bytes = (4 * points + int(file.field(_ANALOG))) * (4 if has_floats else 2)
    data_start = (int(file.field(_DATA)) - 1) * _BLOCK
    samples = _blocks(content[data_start + skipped * frame_bytes :][: count * frame_bytes])
    if segments:
        frame_bytes = ratio * segments * _SEGMENT_BYTES
        start = (int(file.number("ROTATION:DATA_START")) - 1) * _BLOCK + skipped * frame_bytes
        file.set("ROTATION:DATA_START", (data_start + len(samples)) // _BLOCK + 1)
        samples += _blocks(content[start : start + count * frame_bytes])

    stated = file.values("TRIAL:ACTUAL_START_FIELD")
    is_long = file.field(_FIRST) == _LAST_FRAME and len(stated) == 2
    old_first = skipped + int(stated @ [1, 65536] if is_long else file.field(_FIRST))
    first = old_first if old_first + count <= _LAST_FRAME else 1
    pace = cut.fps / (rate * ratio) if cut.retimed else 1.0
    _number_frames(file, first, count)
    _cut_header_events(file, skipped / rate, count / rate, pace)
    _cut_events(file, (old_first - 1) / rate, count / rate, (first - 1) / rate, pace)
    if cut.retimed:
        file.set_field(_RATE, rate * pace, 4)
        for name in ("POINT:RATE", "ANALOG:RATE", "ROTATION:RATE", "TRIAL:CAMERA_RATE"):
            file.set(name, file.values(name) * pace)
    yield file.to_bytes()[:data_start].ljust(data_start, b"\0") + samples


def _number_frames(file: _File, first: int, count: int) -> None:
    last = first + count - 1
    file.set_field(_FIRST, first)
    file.set_field(_LAST, last)
    file.set("POINT:FRAMES", count)
    file.set("POINT:LONG_FRAMES", count)
    file.set("TRIAL:ACTUAL_START_FIELD", divmod(first, 65536)[::-1])
    file.set("TRIAL:ACTUAL_END_FIELD", divmod(last, 65536)[::-1])


def _cut_header_events(file: _File, start: float, seconds: float, pace: float) -> None:
    """The header's events count their seconds from the file's first sample."""
    count = min(int(file.field(_EVENT_COUNT)), _HEADER_EVENTS)
    times = file.decode(file.header[_EVENT_TIMES : _EVENT_TIMES + 4 * count], 4) - start
    kept = _within(times, seconds)
    file.set_field(_EVENT_COUNT, kept.sum())
    file.header[_EVENT_TIMES : _EVENT_TIMES + 4 * count] = file.encode(np.maximum(times, 0) / pace, 4)
    for at, size in ((_EVENT_TIMES, 4), (_EVENT_FLAGS, 1), (_EVENT_LABELS, 4)):
        left = _compress(file.header[at : at + size * count], kept)
        file.header[at : at + size * count] = left.ljust(size * count, b"\0")


def _cut_events(file: _File, start: float, seconds: float, new_start: float, pace: float) -> None:
    """The EVENT group counts minutes and seconds from frame 1, also where the file starts later."""
    pairs = file.values("EVENT:TIMES")
    if not len(pairs) or file.parameters["EVENT:TIMES"].shape[:1] != [2]:
        return
    times = pairs.reshape(-1, 2) @ [60, 1] - start
    kept = _within(times, seconds)
    if "EVENT:USED" in file.parameters:
        kept[int(file.number("EVENT:USED")) :] = False
    if (start, pace) != (new_start, 1):
        file.set("EVENT:TIMES", np.stack(np.divmod(np.maximum(times + new_start, 0) / pace, 60), axis=1))
    for name, own in file.parameters.items():
        if name.startswith("EVENT:") and name != "EVENT:USED" and own.shape[-1:] == [len(kept)]:
            own.data, own.shape[-1] = _compress(own.data, kept), int(kept.sum())
    file.set("EVENT:USED", kept.sum())


def _within(times: NDArray[np.float64], seconds: float) -> NDArray[np.bool_]:
    return (times > -1e-4) & (times < seconds - 1e-4)  # The times were rounded to 32 bits.


def _compress(data: bytes | bytearray, kept: NDArray[np.bool_]) -> bytes:
    """Of as many equal pieces as `kept` has, those that it marks."""
    return np.frombuffer(data, np.uint8).reshape(len(kept), -1)[kept].tobytes() if data else b""


def _blocks(data: bytes) -> bytes:
    return data + bytes(-len(data) % _BLOCK)


def _signed(byte: int) -> int:
    return byte - 256 * (byte > 127)


def _swap_words(data: bytes | bytearray) -> bytes:
    return np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].tobytes()

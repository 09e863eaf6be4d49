"""C3D marker files. The `c3d` library reads the parameters; the samples are decoded here in bulk."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from c3d.c3d import DEC_to_IEEE_BYTES, Reader

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import METRES_IN, Capture, check_size
from mwes.motion import Floats

_BLOCK = 512
_BYTES_AT_ONCE = 2**23
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_SEGMENT_WORDS = 17  # a 4 by 4 transform by columns, then its reliability


class _Parameters(Reader):
    def _check_metadata(self) -> None:
        """Real files disagree with their own headers, mostly about analog channels. That does no harm."""

    def texts(self, name: str) -> list[str]:
        """A list of more than 255 goes on in NAME2, NAME3 and so on."""
        parts = (self.get(f"{name}{number if number > 1 else ''}") for number in itertools.count(1))
        found = itertools.takewhile(lambda part: part is not None, parts)
        return [str(text).strip("\0 ") for part in found for text in np.ravel(part.string_array)]

    def number(self, name: str) -> float:
        """A count or a rate, whichever type it was written as; 0 if it is absent."""
        parameter = self.get(name)
        if parameter is None or not parameter.bytes:
            return 0
        return float(parameter.float_value if parameter.bytes_per_element == 4 else parameter.uint16_value)

    def frames(self) -> int:
        """The header's count stops at 65,535; exporters put a larger one in one of three places."""
        counted = int(self.header.last_frame) - int(self.header.first_frame) + 1
        if self.header.last_frame < 65535 and counted > 0:
            return counted
        fields = [self.get(f"TRIAL:ACTUAL_{end}_FIELD") for end in ("START", "END")]
        if None not in fields:
            first, last = (int(field.uint16_array.astype(np.int64) @ [1, 65536]) for field in fields)
            counted = max(counted, last - first + 1)
        return int(max(counted, self.number("POINT:LONG_FRAMES"), self.number("POINT:FRAMES")))


def read(path: Path) -> Iterator[Capture]:
    with archives.open_file(path) as file, warnings.catch_warnings(action="ignore"):
        if file.read(2)[1:] != b"P":
            raise ReadError("it does not begin as a C3D file does")
        parameters = _Parameters(file)
        header, promised = parameters.header, parameters.frames()
        rate = parameters.number("POINT:RATE") or float(header.frame_rate)
        if segments := int(parameters.number("ROTATION:USED")):
            ratio = int(parameters.number("ROTATION:RATIO")) or 1
            names, rate, promised = parameters.texts("ROTATION:LABELS"), rate * ratio, promised * ratio
            file.seek((int(parameters.number("ROTATION:DATA_START")) - 1) * _BLOCK)
            points = _samples(file, parameters, promised, segments, _SEGMENT_WORDS, 0, -1.0)
        else:
            names = parameters.texts("POINT:LABELS")
            scale = parameters.number("POINT:SCALE") or float(header.scale_factor)
            count = int(parameters.number("POINT:USED") or header.point_count)
            size, start = file.seek(0, 2), file.seek((int(header.data_block) - 1) * _BLOCK)
            room = (size - start) // max((4 * count + int(header.analog_count)), 1)
            room //= 4 if scale < 0 else 2
            frames = room if promised == 65535 - int(header.first_frame) + 1 else promised
            points = _samples(file, parameters, min(frames, room), count, 4, int(header.analog_count), scale)
        outputs = {name for kind in _MODEL_OUTPUTS for name in parameters.texts(f"POINT:{kind}")}
        units = parameters.get("POINT:UNITS")
        unit = METRES_IN.get(units.string_value.strip("\0 ").lower()) if units is not None else None
    if not any(names):
        raise ReadError("its markers have no names; label them in the capture software")
    markers = [index for index, name in enumerate(names[: points.shape[1]]) if name not in outputs]
    yield Capture(
        points[:, markers],
        names=tuple(names[index].removesuffix("_4X4") for index in markers),
        fps=round(rate, 4),
        up="+Z",
        unit=unit,
        notes=(f"{len(outputs)} model outputs are not markers",) * bool(outputs),
        warnings=(f"it is cut short: {len(points)} of {promised} frames",) * (len(points) < promised),
    )


def _samples(
    file: BinaryIO, parameters: _Parameters, frames: int, count: int, words: int, analog: int, scale: float
) -> Floats:
    """(frames, count, 3). A frame has `words` numbers a point, then `analog`. Floats have a scale below 0."""
    if not count or frames <= 0:
        raise ReadError("it holds no marker positions")
    check_size(frames, count)
    dtype = np.dtype((">" if parameters.proc_type == "MIPS" else "<") + ("f4" if scale < 0 else "i2"))
    width = count * words + analog
    at_once = max(_BYTES_AT_ONCE // (width * dtype.itemsize), 1)
    pieces = []
    for start in range(0, frames, at_once):
        raw = file.read(min(at_once, frames - start) * width * dtype.itemsize)
        raw = raw[: len(raw) - len(raw) % (width * dtype.itemsize)]
        values = (
            DEC_to_IEEE_BYTES(raw)
            if scale < 0 and parameters.proc_type == "DEC"
            else np.frombuffer(raw, dtype)
        )
        samples = values.reshape(-1, width)[:, : count * words].reshape(-1, count, words)
        first = 12 if words == _SEGMENT_WORDS else 0
        points = samples[:, :, first : first + 3].astype(np.float32) * np.float32(1 if scale < 0 else scale)
        points[samples[:, :, -1] < 0] = np.nan
        pieces.append(points)
    return np.concatenate(pieces)

"""Body poses as the bytes that a collection keeps.

Coordinates are rounded to whole steps of a power of two, about half a millimetre on a body. Movement is
smooth, so their second differences over time are small, and mostly take less than a byte.

Little-endian: a mark, the rate and the step (float64), and the numbers of frames, coordinates and large
differences (uint32). Then, deflated: the differences as int8 (frames, joints, coordinates), with -128 for a
large one; the large ones as int32; and, if any coordinate is absent, a bit for each.
"""

import math
import struct
import zlib

import numpy as np

from mwes.motion import JOINTS, Floats, Motion

MAX_FPS = 30.0  # Faster recordings are kept at this rate: words are made at half of it.
_MARK = b"poses 2\xff"  # Format 1 starts with its rate, and this would be a negative one.
_HEADER, _HEADER_1 = struct.Struct("<8sddIII"), struct.Struct("<dIIf")
_STEPS_A_BODY = 2048  # at least
_LARGE = -128
_MEASURED_FRAMES = 16


def pack(motion: Motion) -> bytes:
    frames, _, coordinates = motion.positions.shape
    absent = ~np.isfinite(motion.positions)
    known = np.where(absent, 0, motion.positions) if (has_gaps := absent.any()) else motion.positions
    step = _step(
        motion.positions[~absent.all(axis=(1, 2))] if has_gaps else known, float(np.abs(known).max())
    )
    differences = np.rint(known / np.float32(step)).astype("<i4")
    for _ in range(2):
        differences[1:] -= differences[:-1].copy()  # What wraps around here wraps back in the sums.
    small = differences.astype(np.int8)
    is_large = (small != differences) | (small == _LARGE)
    small[is_large], large = _LARGE, differences[is_large]
    content = b"".join([small.tobytes(), large.tobytes(), np.packbits(absent).tobytes() if has_gaps else b""])
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # Noise has no repeats worth a search.
    header = _HEADER.pack(_MARK, motion.fps, step, frames, coordinates, len(large))
    return header + deflater.compress(content) + deflater.flush()


def _step(positions: Floats, farthest: float) -> float:
    """From the usual extent of a pose, so that neither the unit nor a stray joint matters."""
    some = positions[:: max(1, len(positions) // _MEASURED_FRAMES)]
    extents = np.fmax.reduce(np.fmax.reduce(some, axis=1) - np.fmin.reduce(some, axis=1), axis=1)
    usual = float(np.sort(extents)[len(extents) // 2]) if len(extents) else 0.0
    finest = max(usual / _STEPS_A_BODY if usual < math.inf else 0.0, farthest / 2**29, 2.0**-100)
    return 2.0 ** math.floor(math.log2(finest))


def unpack(packed: bytes, name: str) -> Motion:
    """Damaged bytes raise `ValueError` or `struct.error`."""
    if not packed.startswith(_MARK):
        return _unpack_format_1(packed, name)
    _, fps, step, frames, coordinates, large = _HEADER.unpack_from(packed)
    try:
        content, size = zlib.decompress(packed[_HEADER.size :]), frames * len(JOINTS) * coordinates
    except zlib.error as error:
        raise ValueError(error) from None
    steps = np.frombuffer(content, np.int8, size).astype(np.int32)
    steps[steps == _LARGE] = np.frombuffer(content, "<i4", large, size)
    steps = steps.reshape(frames, len(JOINTS), coordinates)
    for _ in range(2):
        steps.cumsum(axis=0, out=steps)
    positions = steps.astype(np.float32) * np.float32(step)
    if gaps := content[size + 4 * large :]:
        positions.ravel()[np.unpackbits(np.frombuffer(gaps, np.uint8), count=size).view(bool)] = np.nan
    return Motion(positions, JOINTS, fps, name)


def _unpack_format_1(packed: bytes, name: str) -> Motion:
    """After the header, each frame's anchor as float32, and the joints around it as float16 in its unit."""
    fps, frames, coordinates, unit = _HEADER_1.unpack_from(packed)
    anchors = np.frombuffer(packed, "<f4", frames * coordinates, _HEADER_1.size)
    around = np.frombuffer(packed, "<f2", offset=_HEADER_1.size + anchors.nbytes).astype(np.float32)
    positions = around.reshape(frames, len(JOINTS), coordinates) * np.float32(unit)
    positions += anchors.reshape(frames, 1, coordinates)
    return Motion(positions, JOINTS, fps, name)

"""Body poses as the bytes that a collection keeps.

Little-endian: the rate (float64), frames and coordinates (uint32), each frame's anchor as float32
(frames, coordinates), then the joints around it as float16 (frames, joints, coordinates), in units of
the float32 that ends the header.
"""

import struct

import numpy as np

from mwes.motion import JOINTS, Motion

MAX_FPS = 30.0  # Faster recordings are kept at this rate: words are made at half of it.
_HEADER = struct.Struct("<dIIf")


def pack(motion: Motion) -> bytes:
    frames, _, coordinates = motion.positions.shape
    paths = motion.positions.transpose(1, 2, 0).copy()  # numpy is slow along an axis of three.
    anchors = np.nan_to_num(np.fmax.reduce(paths, axis=0))
    paths -= anchors
    unit = float(-np.fmin.reduce(paths, axis=None, initial=0.0)) or 1.0
    header = _HEADER.pack(motion.fps, frames, coordinates, unit)
    around = (paths / unit).astype("<f2").transpose(2, 0, 1).copy()
    return b"".join([header, anchors.T.astype("<f4", order="C").data, around.data])


def unpack(packed: bytes, name: str) -> Motion:
    fps, frames, coordinates, unit = _HEADER.unpack_from(packed)
    anchors = np.frombuffer(packed, "<f4", frames * coordinates, _HEADER.size)
    around = np.frombuffer(packed, "<f2", offset=_HEADER.size + anchors.nbytes).astype(np.float32)
    positions = around.reshape(frames, len(JOINTS), coordinates) * np.float32(unit)
    positions += anchors.reshape(frames, 1, coordinates)
    return Motion(positions, JOINTS, fps, name)

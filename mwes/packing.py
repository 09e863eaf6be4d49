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
    anchors = np.nan_to_num(np.fmax.reduce(motion.positions, axis=1)).astype("<f4")
    around = motion.positions - anchors[:, None]
    unit = float(-np.fmin.reduce(around, axis=None, initial=0.0)) or 1.0
    header = _HEADER.pack(motion.fps, frames, coordinates, unit)
    return header + anchors.tobytes() + (around / unit).astype("<f2").tobytes()


def unpack(packed: bytes, name: str) -> Motion:
    fps, frames, coordinates, unit = _HEADER.unpack_from(packed)
    anchors = np.frombuffer(packed, "<f4", frames * coordinates, _HEADER.size)
    around = np.frombuffer(packed, "<f2", offset=_HEADER.size + anchors.nbytes).astype(np.float32)
    positions = around.reshape(frames, len(JOINTS), coordinates) * np.float32(unit)
    positions += anchors.reshape(frames, 1, coordinates)
    return Motion(positions, JOINTS, fps, name)

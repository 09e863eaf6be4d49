"""NTU RGB+D skeleton files: Kinect v2 bodies, frame by frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import Capture, check_size, people
from mwes.formats.numbers import parse_lines
from mwes.formats.text import as_utf8

_JOINT_COUNT = 25
_JOINT_WORDS = 12  # x, y and z, places in two images, an orientation, and the tracking state
_BODY_COUNTS = [1] + [_JOINT_WORDS] * _JOINT_COUNT


def read(path: Path, encoding: str | None) -> Iterator[Capture]:
    """A frame is a count of bodies. A body is a line with its id, a count of joints, and the joints."""
    lines = parse_lines(as_utf8(archives.read_bytes(path), encoding))
    counts, heads = lines.counts.tolist(), lines.values[lines.firsts[:-1]].tolist()
    if counts[:1] != [1] or not heads[0] >= 0:
        raise ReadError("it does not begin with its count of frames")
    check_size(heads[0], _JOINT_COUNT)
    starts: list[int] = []  # each body's first line
    frames: list[int] = []
    at, count = 1, 0
    while at < len(counts) and counts[at] == 1 and 0 <= heads[at] <= 64:
        bodies = range(at + 1, at + 1 + int(heads[at]) * (_JOINT_COUNT + 2), _JOINT_COUNT + 2)
        if any(counts[body + 1 : body + 2 + _JOINT_COUNT] != _BODY_COUNTS for body in bodies):
            break
        starts += bodies
        frames += [count] * len(bodies)
        at, count = bodies.stop, count + 1
    joints = lines.firsts[np.array(starts, np.intp)[:, None] + 2 + np.arange(_JOINT_COUNT)]
    poses = lines.values[joints[:, :, None] + np.arange(3)].astype(np.float32)
    poses[lines.values[joints + _JOINT_WORDS - 1] == 0] = np.nan
    warnings = (f"it says {heads[0]:.0f} frames, and {count} complete ones were read",) * (count != heads[0])
    detections = Capture(poses, layout="kinect25", up="+Y", unit=1.0, space="camera", warnings=warnings)
    yield from people(detections, frames, lines.keys[starts].tolist(), range(count))  # Ids overflow a float.

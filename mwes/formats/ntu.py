"""NTU RGB+D skeleton files: Kinect v2 bodies, frame by frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mwes.errors import ReadError
from mwes.formats.capture import Capture, Detection, check_size, people
from mwes.formats.numbers import parse_lines
from mwes.formats.text import as_utf8

_JOINT_COUNT = 25
_JOINT_WORDS = 12  # x, y and z, places in two images, an orientation, and the tracking state


def read(path: Path) -> Iterator[Capture]:
    """A frame is a count of bodies. A body is a line with its id, a count of joints, and the joints."""
    lines = parse_lines(as_utf8(path.read_bytes()))
    counts, heads = lines.counts.tolist(), lines.values[lines.firsts[:-1]].tolist()
    if counts[:1] != [1] or not heads[0] >= 0:
        raise ReadError("it does not begin with its count of frames")
    check_size(heads[0], _JOINT_COUNT)
    detections = []
    at, frames = 1, 0
    while at < len(counts) and counts[at] == 1 and 0 <= heads[at] <= 64:
        bodies = range(at + 1, at + 1 + int(heads[at]) * (_JOINT_COUNT + 2), _JOINT_COUNT + 2)
        if any(
            counts[body + 1 : body + 2 + _JOINT_COUNT] != [1] + [_JOINT_WORDS] * _JOINT_COUNT
            for body in bodies
        ):
            break
        for body in bodies:
            joints = lines.values[lines.firsts[body + 2] : lines.firsts[body + 2 + _JOINT_COUNT]]
            pose = joints.reshape(_JOINT_COUNT, -1)[:, :3].astype(np.float32)
            pose[joints[_JOINT_WORDS - 1 :: _JOINT_WORDS] == 0] = np.nan
            detections.append(
                Detection(frames, pose, int(lines.keys[body]))
            )  # The id is too long for a float.
        at, frames = bodies.stop, frames + 1
    warnings = (f"it says {heads[0]:.0f} frames, and {frames} complete ones were read",) * (
        frames != heads[0]
    )
    yield from people(
        detections, range(frames), layout="kinect25", up="+Y", unit=1.0, space="camera", warnings=warnings
    )

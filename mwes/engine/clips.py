"""Cutting a stretch out of a recording."""

import math

from mwes.errors import MismatchError, UsageError
from mwes.motion import Motion, Recording


def clip(recording: Recording, start: float | None, end: float | None) -> Motion:
    """The frames nearest to the stretch, at least one. An end past the recording's means its end."""
    if not isinstance(recording, Motion):
        raise MismatchError("motion words alone have no poses to make a clip of")
    start, end = start or 0.0, math.inf if end is None else end
    if not 0 <= start < end:
        raise UsageError("a clip must start at 0 or later, and end after it starts")
    if start >= recording.duration:
        name = recording.name or "the recording"
        raise UsageError(f"{name} lasts {recording.duration:.1f} s, so nothing starts at {start:g} s")
    first = min(round(start * recording.fps), len(recording.positions) - 1)
    stop = max(first + 1, round(min(end, recording.duration) * recording.fps))
    return Motion(recording.positions[first:stop].copy(), recording.joints, recording.fps, recording.name)

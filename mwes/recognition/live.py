"""Naming actions in a stream while they are under way."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mwes.body.fitting import ReadOptions
from mwes.errors import UsageError
from mwes.formats.capture import MOST_FPS
from mwes.index.snapshot import Index, Snapshot
from mwes.motion import JOINTS
from mwes.recognition.models import Trained, trained_for
from mwes.recognition.protocol import DELAY, UNDER_WAY
from mwes.recognition.series import FPS, STEP
from mwes.recognition.streams import Body, Steps, pose_steps, word_steps
from mwes.results import Event

_MARGIN = 0.04  # An action starts this far above the threshold and ends as far below, lest it flicker.


def watch(
    index: Index,
    frames: Iterable[Any],
    *,
    fps: float = FPS,
    joints: Sequence[str] = JOINTS,
    up: str | None = None,
    method: str | None = None,
) -> Iterator[Event]:
    """An event when each action starts, and one when it ends.

    A frame is (joints, 3 or 2), or None where nobody was tracked. One that cannot be used is
    reported, and counts as untracked. In a collection of words alone, a frame is one segment's words.
    """
    if not 1 <= fps <= MOST_FPS:
        raise UsageError(f"fps must lie between 1 and {MOST_FPS}, not {fps}")
    axis = ReadOptions(up=up).up

    def prepared(snapshot: Snapshot) -> Iterator[Event]:
        trained = trained_for(snapshot, "watch", method)
        if coordinates := snapshot.vocabulary.coordinates:
            return events_in(pose_steps(frames, Body(joints, coordinates, fps, axis)), trained)
        return events_in(word_steps(frames, snapshot.encoder), trained)

    return index.read(prepared)


def events_in(steps: Steps, trained: Trained) -> Iterator[Event]:
    advance = trained.model.start()
    starts: dict[int, float] = {}  # of the classes that are under way
    needed = np.full(len(trained.classes), UNDER_WAY + _MARGIN)
    now = 0.0
    for series, time in steps:
        for step, scores in enumerate(advance(series) * series.tracked_steps()[:, None]):
            now = round(time + step * STEP, 3)
            for place in ((scores >= needed) != (needed < UNDER_WAY)).nonzero()[0].tolist():
                moment = round(max(now - DELAY, 0.0), 3)
                if place in starts:
                    needed[place] = UNDER_WAY + _MARGIN
                    yield Event(trained.classes[place], starts.pop(place), moment, now)
                else:
                    starts[place], needed[place] = moment, UNDER_WAY - _MARGIN
                    yield Event(trained.classes[place], moment, None, now)
    for place, start in starts.items():
        yield Event(trained.classes[place], start, now, now)

"""Naming actions in a stream while they are under way."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mwes.analysis.recognition.models import Trained, trained_for
from mwes.analysis.recognition.protocol import DELAY, UNDER_WAY
from mwes.analysis.recognition.series import (
    FPS,
    FRAMES_A_STEP,
    STEP,
    Series,
    interpolate,
    is_tracked,
    word_series,
)
from mwes.body.gaps import LONGEST_BRIDGE
from mwes.body.reading import frame_mapper
from mwes.engine import Engine
from mwes.engine.intake import admit
from mwes.engine.snapshot import Snapshot
from mwes.errors import Error, ReadError, UsageError
from mwes.motion import JOINTS, PARENTS, SEGMENT_LENGTH, Floats, WordDocument
from mwes.results import Event

Steps = Iterator[tuple[Series, float]]  # each step, and the stream's time when it was complete

_MARGIN = 0.04  # An action starts this far above the threshold and ends as far below, lest it flicker.
_MAX_FPS = 10_000


def watch(
    engine: Engine,
    frames: Iterable[Any],
    *,
    fps: float = FPS,
    joints: Sequence[str] = JOINTS,
    method: str | None = None,
) -> Iterator[Event]:
    """An event when each action starts, and one when it ends.

    A frame is (joints, 3 or 2) with Y up, or None where nobody was tracked. One that cannot be used
    is reported, and counts as untracked. In a collection of words alone, a frame is one segment's words.
    """
    if not 1 <= fps <= _MAX_FPS:
        raise UsageError(f"fps must lie between 1 and {_MAX_FPS}, not {fps}")

    def prepared(snapshot: Snapshot) -> Iterator[Event]:
        trained, coordinates = trained_for(snapshot, "watch", method), snapshot.vocabulary.coordinates
        if coordinates:
            return events_in(_pose_steps(frames, fps, _Poses(joints, coordinates)), trained)
        return events_in(_word_steps(frames, snapshot), trained)

    return engine.read(prepared)


def events_in(steps: Iterable[tuple[Series, float]], trained: Trained) -> Iterator[Event]:
    advance: Callable[[Series], Floats] = trained.model.start()
    starts: dict[int, float] = {}  # of the classes that are under way
    needed = np.full(len(trained.classes), UNDER_WAY + _MARGIN)
    now = 0.0
    for step, now in steps:
        active = (advance(step)[0] >= needed) & step.tracked[0]
        moment = max(now - DELAY, 0.0)
        for place in np.flatnonzero(active != (needed < UNDER_WAY)).tolist():
            if active[place]:
                starts[place], needed[place] = moment, UNDER_WAY - _MARGIN
                yield Event(trained.classes[place], moment, None, now)
            else:
                needed[place] = UNDER_WAY + _MARGIN
                yield Event(trained.classes[place], starts.pop(place), moment, now)
    for place, start in starts.items():
        yield Event(trained.classes[place], start, now, now)


def replayed(series: Series) -> Steps:
    """A recording's whole steps, as a stream would deliver them."""
    rows = FRAMES_A_STEP if series.words is None else 1
    for first, now in zip(
        range(0, len(series.values) - rows + 1, rows), series.step_ends().tolist(), strict=False
    ):
        step = slice(first, first + rows)
        if series.words is None:
            yield Series(series.values[step], None, series.tracked[step], STEP), now
        else:
            yield word_series(series.words[step], series.values[step]), now


class _Poses:
    """Frames as they come, onto the common body. A missing joint keeps its last place on its parent."""

    def __init__(self, joints: Sequence[str], coordinates: int) -> None:
        self._shape = (len(joints), coordinates)
        self._to_body = frame_mapper(joints)
        self._last = np.zeros((len(JOINTS), coordinates), np.float32)

    def convert(self, frame: Any) -> tuple[Floats, bool]:
        """The pose, and whether the person was seen."""
        try:
            points = np.array(frame, np.float32)
        except (TypeError, ValueError, OverflowError):
            points = np.zeros(0, np.float32)
        if points.shape != self._shape:
            raise ReadError(f"it must be {self._shape[0]} joints of {self._shape[1]} numbers each")
        pose = self._to_body(points)
        present = np.isfinite(pose).all(axis=1)
        if not present.all():
            if not is_tracked(present):
                return self.held()
            for joint in np.flatnonzero(~present):
                anchor = PARENTS[joint] if joint else present.argmax()
                pose[joint] = pose[anchor] + self._last[joint] - self._last[anchor]
        self._last = pose
        return pose, True

    def held(self) -> tuple[Floats, bool]:
        return self._last, False


def _pose_steps(frames: Iterable[Any], fps: float, poses: _Poses) -> Steps:
    pending: list[Floats] = []  # the frames from number `first` on
    first, done, last_seen = 0, 0, -math.inf
    offsets = np.arange(FRAMES_A_STEP) * fps / FPS
    for number, frame in enumerate(frames):
        try:
            pose, seen = poses.held() if frame is None else poses.convert(frame)
        except Error as error:
            _report(number, error)
            pose, seen = poses.held()
        pending.append(pose)
        last_seen = number if seen else last_seen
        while done * STEP * fps + offsets[-1] <= number + 1e-6:
            rows = (done * STEP * fps - first + offsets).clip(0, len(pending) - 1)
            tracked = np.full(FRAMES_A_STEP, number - last_seen <= LONGEST_BRIDGE * fps)
            done += 1
            yield Series(interpolate(np.array(pending), rows), None, tracked, STEP), done * STEP
            spent = int(rows[-1])
            del pending[:spent]
            first += spent


def _word_steps(frames: Iterable[Any], snapshot: Snapshot) -> Steps:
    encoder = snapshot.encoder  # Taken now: the snapshot's store may change during the stream.

    def steps() -> Steps:
        for number, frame in enumerate(frames):
            try:
                if frame is not None:
                    track = encoder.encode([admit(WordDocument(np.array([frame])))])
                    yield word_series(track.words, track.vectors), number * STEP + SEGMENT_LENGTH
            except (Error, ValueError) as error:
                _report(number, error)

    return steps()


def _report(number: int, error: Exception) -> None:
    logging.getLogger("mwes").warning("frame %d is left out: %s", number + 1, error)

"""A trained model's scores as answers: guesses about a clip, spans in a recording, events in a stream."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mwes.errors import ReadError
from mwes.index.queries import Query, recording_for
from mwes.index.snapshot import Snapshot
from mwes.motion import JOINTS
from mwes.recognition.models import Trained
from mwes.recognition.protocol import DELAY, UNDER_WAY
from mwes.recognition.series import FPS, STEP, Series, series_of
from mwes.recognition.streams import Stream, stream_of
from mwes.results import Event, Guess, Span


@dataclasses.dataclass(frozen=True)
class SpanParameters:
    """Both keep actions from flickering."""

    shortest: float = 1.5 * STEP  # seconds, of a span
    hysteresis: float = 0.04  # A live action starts this far above the threshold, and ends as far below.


PARAMETERS = SpanParameters()


def classify(snapshot: Snapshot, trained: Trained, query: Query) -> list[Guess]:
    recording = recording_for(snapshot, query)
    clip = series_of(recording, trained.word_vectors, trained.flat)
    if not clip.tracked.any():
        raise ReadError(f"{recording.name or 'the query'}: nobody was tracked in it")
    return guesses(trained, [clip])[0]


def guesses(trained: Trained, clips: Sequence[Series]) -> list[list[Guess]]:
    """For each clip, every class with its probability, best first. What is left to 1 is "none of these"."""
    return [
        [Guess(trained.classes[place], float(row[place])) for place in np.argsort(-row, kind="stable")]
        for row in trained.model.probabilities(clips)
    ]


def annotate(snapshot: Snapshot, trained: Trained, query: Query) -> list[Span]:
    """The actions in a recording, by their start. Spans of different classes may overlap.

    A span starts and ends where the line between two steps' scores crosses the threshold.
    """
    series = series_of(recording_for(snapshot, query), trained.word_vectors, trained.flat)
    excess = trained.model.scores(series) * series.tracked_steps()[:, None] - UNDER_WAY
    middles = series.step_middles()

    def crossing(place: int, step: int) -> float:
        if step in (0, len(middles)):
            return 0.0 if step == 0 else series.duration
        before, after = excess[step - 1 : step + 1, place]
        return min(round(float(middles[step - 1] + STEP * before / (before - after)), 3), series.duration)

    places, steps = np.nonzero(np.diff(excess.T >= 0, axis=1, prepend=False, append=False))
    spans = [
        Span(trained.classes[place], crossing(place, first), crossing(place, stop))
        for place, first, stop in zip(places[::2], steps[::2], steps[1::2], strict=True)
    ]
    shortest = min(PARAMETERS.shortest, series.duration)
    return sorted((span for span in spans if span.end - span.start >= shortest), key=lambda span: span.start)


def watch(
    snapshot: Snapshot,
    trained: Trained,
    frames: Iterable[Any],
    fps: float = FPS,
    joints: Sequence[str] = JOINTS,
    up: str | None = None,
) -> Iterator[Event]:
    """An event when each action starts, and one when it ends. Wrong arguments fail before the first frame."""
    return _events(
        trained, stream_of(snapshot.vocabulary, trained.word_vectors, trained.flat, frames, fps, joints, up)
    )


def _events(trained: Trained, stream: Stream) -> Iterator[Event]:
    advance = trained.model.start()
    starts: dict[int, float] = {}  # of the classes that are under way
    under_way = np.zeros(len(trained.classes), bool)
    now = 0.0
    for series, time in stream:
        for step, scores in enumerate(advance(series) * series.tracked_steps()[:, None]):
            now = round(time + step * STEP, 3)
            changed = np.where(under_way, UNDER_WAY - scores, scores - UNDER_WAY) > PARAMETERS.hysteresis
            under_way ^= changed
            for place in changed.nonzero()[0].tolist():
                moment = round(max(now - DELAY, 0.0), 3)
                if place in starts:
                    yield Event(trained.classes[place], starts.pop(place), moment, now)
                else:
                    starts[place] = moment
                    yield Event(trained.classes[place], moment, None, now)
    for place, start in starts.items():
        yield Event(trained.classes[place], start, now, now)

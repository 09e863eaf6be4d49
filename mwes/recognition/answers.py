"""Asking a trained model about whole recordings."""

from collections.abc import Sequence

import numpy as np

from mwes.errors import ReadError
from mwes.index.snapshot import Snapshot
from mwes.motion import Recording
from mwes.recognition.models import Trained, trained_for
from mwes.recognition.protocol import UNDER_WAY
from mwes.recognition.series import STEP, Series, series_of
from mwes.results import Guess, Span

_SHORTEST = 1.5 * STEP  # A briefer span is a flicker.


def classify(
    snapshot: Snapshot, recordings: Sequence[Recording], method: str | None = None
) -> list[list[Guess]]:
    """For each recording, every class with its probability, best first."""
    classes, classifier = trained_for(snapshot, "classify", method)
    clips = [series_of(snapshot, recording) for recording in recordings]
    for recording, clip in zip(recordings, clips, strict=True):
        if not clip.tracked.any():
            raise ReadError(f"{recording.name or 'the query'}: nobody was tracked in it")
    return [
        [Guess(classes[place], float(row[place])) for place in np.argsort(-row, kind="stable")]
        for row in (classifier.probabilities(clips) if clips else [])
    ]


def annotate(snapshot: Snapshot, recording: Recording, method: str | None = None) -> list[Span]:
    """The actions in a recording, by their start. Spans of different classes may overlap."""
    return spans_in(series_of(snapshot, recording), trained_for(snapshot, "annotate", method))


def spans_in(series: Series, trained: Trained) -> list[Span]:
    """A span starts and ends where the line between two steps' scores crosses the threshold."""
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
    shortest = min(_SHORTEST, series.duration)
    return sorted((span for span in spans if span.end - span.start >= shortest), key=lambda span: span.start)

"""How well each method's spans cover the labelled stretches: F1 over frames and classes."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from mwes._util.progress import progress
from mwes.errors import UsageError
from mwes.evaluation.folds import prepared, takes_of
from mwes.formats.labels import LabelRow
from mwes.index.snapshot import Snapshot
from mwes.recognition.answers import spans_in
from mwes.recognition.examples import Examples, Take, coverage
from mwes.recognition.live import events_in
from mwes.recognition.methods import choose
from mwes.recognition.models import Trained
from mwes.recognition.series import Series
from mwes.recognition.streams import replayed
from mwes.results import Span

_FRAMES_A_SECOND = 120  # as in the tutorial


def evaluate(
    snapshot: Snapshot, rows: Sequence[LabelRow], methods: Sequence[str], *, live: bool = False
) -> list[dict[str, Any]]:
    """A row a method, in percent, each figure the mean of the rounds. Nothing is written.

    With `live`, each recording is played to the method's watcher, a step at a time.
    """
    job, answer = ("watch", spans_watched) if live else ("annotate", spans_in)
    choices = [choose(method) for method in methods]
    for choice in choices:
        choice.require(job)
    series, rounds = prepared(snapshot, rows)
    for training, testing in rounds:
        if shared := {row.name for row in training} & {row.name for row in testing}:
            raise UsageError(f"to evaluate annotation, all rows of {min(shared)} must have one fold or split")
    results = []
    for method, choice in zip(progress(methods, "Evaluating", "methods"), choices, strict=True):
        figures = []
        for training, testing in rounds:
            examples, tests = (
                Examples(takes_of(training, series)),
                Examples(takes_of(testing, series)).timelines,
            )
            started = time.perf_counter()
            model = Trained(examples.classes, choice.fit(job, examples))
            trained = time.perf_counter()
            found = [answer(take.series, model) for take in tests]
            pace = sum(take.series.duration for take in tests) / (time.perf_counter() - trained)
            figures.append((*agreement(found, tests), trained - started, pace))
        names = ("f1", "precision", "recall", "training_seconds", "times_real_time")
        results.append({"method": method, **dict(zip(names, np.mean(figures, axis=0).tolist(), strict=True))})
    return results


def agreement(found: Sequence[Sequence[Span]], takes: Sequence[Take]) -> tuple[float, float, float]:
    """F1, precision and recall in percent, counting each frame once for each class that is under way."""
    right = said = true = 0
    for spans, take in zip(found, takes, strict=True):
        times = (np.arange(round(take.series.duration * _FRAMES_A_SECOND)) + 0.5) / _FRAMES_A_SECOND
        for label in {span.label for span in (*spans, *take.spans())}:
            ours, theirs = (
                coverage([span for span in side if span.label == label], times, {label: 0})
                for side in (spans, take.spans())
            )
            right, said, true = right + (ours & theirs).sum(), said + ours.sum(), true + theirs.sum()
    return 200 * right / max(said + true, 1), 100 * right / max(said, 1), 100 * right / max(true, 1)


def spans_watched(series: Series, trained: Trained) -> list[Span]:
    events = events_in(replayed(series), trained)
    return [Span(label, start, end) for label, start, end, _ in events if end is not None]

"""How often each method names a recording or a stretch rightly."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from mwes._util.progress import progress
from mwes.evaluation.folds import prepared, takes_of
from mwes.formats.labels import LabelRow
from mwes.index.snapshot import Snapshot
from mwes.recognition.examples import Examples
from mwes.recognition.methods import choose


def evaluate(snapshot: Snapshot, rows: Sequence[LabelRow], methods: Sequence[str]) -> list[dict[str, Any]]:
    """A row a method. `accuracy` is a percentage, and the mean of the rounds. Nothing is written."""
    choices = [choose(method) for method in methods]
    for choice in choices:
        choice.require("classify")
    series, rounds = prepared(snapshot, rows)
    results = []
    for method, choice in zip(progress(methods, "Evaluating", "methods"), choices, strict=True):
        figures = []
        for training, testing in rounds:
            examples, tests = Examples(takes_of(training, series)), Examples(takes_of(testing, series))
            started = time.perf_counter()
            classifier = choice.fit("classify", examples)
            trained = time.perf_counter()
            guessed = classifier.probabilities(tests.clips).argmax(axis=1)
            seconds = (time.perf_counter() - trained) / len(guessed)
            right = np.take(examples.classes, guessed) == np.take(tests.classes, tests.targets)
            figures.append((100 * right.mean(), trained - started, 1000 * seconds))
        accuracy, training_seconds, milliseconds = np.mean(figures, axis=0).tolist()
        results.append(
            {
                "method": method,
                "accuracy": accuracy,
                "tested": sum(len(testing) for _, testing in rounds),
                "training_seconds": training_seconds,
                "query_ms": milliseconds,
            }
        )
    return results

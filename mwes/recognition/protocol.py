"""What a trained model must do. Each of these is also a `Part`, so that it can be kept."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from mwes.motion import Floats
from mwes.recognition.examples import Examples
from mwes.recognition.series import STEP, Series, Times

DELAY = 0.5  # Seconds after a moment by which a watcher has decided on it.
UNDER_WAY = 0.5  # The score from which an action counts as under way.

Options = Mapping[str, Any]


class Extractor(Protocol):
    def describe(self, clips: Sequence[Series]) -> Floats:
        """(clips, features), to be compared by Euclidean distance."""


class Classifier(Protocol):
    def probabilities(self, clips: Sequence[Series]) -> Floats:
        """(clips, classes); each row adds up to 1."""


class Annotator(Protocol):
    def scores(self, series: Series) -> Floats:
        """(steps, classes), for the moments `series.step_middles()`."""


class Watcher(Protocol):
    def start(self) -> Callable[[Series], Floats]:
        """For one stream: a function from its next whole steps to their scores, (steps, classes).

        The scores are for the moments `watched_times`. Its memory does not grow.
        """


def watched_times(series: Series) -> Times:
    """(steps,): the middle of the stretch, STEP long, that is due when each step has arrived."""
    return series.step_ends() - DELAY + STEP / 2


class Method(NamedTuple):
    """How to train for each job that a method does, and the options that it takes, with their defaults.

    The jobs are "classify", "annotate" and "watch", and "describe" if it can make an `Extractor`.
    """

    jobs: Mapping[str, Callable[[Examples, Options], Any]]
    defaults: Options

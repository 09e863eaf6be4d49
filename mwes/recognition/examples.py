"""Labelled recordings, as the examples that models learn from."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from mwes._util.progress import progress
from mwes.errors import NotFoundError
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.recognition.series import Series, Times, series_of
from mwes.results import Span
from mwes.stores.protocol import Label

Result = TypeVar("Result")
Indices = NDArray[np.intp]


class Take(NamedTuple):
    """A recording and its labels."""

    series: Series
    labels: Sequence[Label]

    @property
    def whole(self) -> bool:
        """No label marks a stretch, so the recording is one trimmed action."""
        return all(label.start is None for label in self.labels)

    def spans(self) -> list[Span]:
        """The labelled stretches, or, if there is none, the labels of the whole."""
        if self.whole:
            return [Span(label.label, 0.0, self.series.duration) for label in self.labels]
        return [Span(label, start, end) for label, start, end in self.labels if start is not None and end]

    def clips(self) -> list[Series]:
        """What each label stands on."""
        return [
            self.series if start is None or end is None else self.series.cut(start, end)
            for _, start, end in self.labels
        ]


class Examples:
    """A classifier learns from `clips` and `targets`; an annotator from `timelines`."""

    def __init__(self, takes: Sequence[Take]) -> None:
        if not takes:
            raise NotFoundError("there is no labelled recording to learn from: run `mwes label` first")
        self.takes = takes
        self.classes = sorted({label.label for take in takes for label in take.labels})
        self._memoized: dict[Hashable, Any] = {}

    @cached_property
    def clips(self) -> list[Series]:
        """One a label."""
        return [clip for take in self.takes for clip in take.clips()]

    @cached_property
    def targets(self) -> Indices:
        """(clips,): each clip's place in `classes`."""
        return np.array([self._places[label.label] for take in self.takes for label in take.labels], np.intp)

    @cached_property
    def timelines(self) -> list[Take]:
        """The takes that tell what is under way at each moment. Between their spans, nothing is.

        A label on the whole of a recording that also has stretches names a routine, not an action,
        so it is left out here, on whichever recording it stands.
        """
        marked = [take for take in self.takes if not take.whole]
        routines = {label.label for take in marked for label in take.labels if label.start is None}
        routines -= {span.label for take in marked for span in take.spans()}
        kept = (
            Take(series, [one for one in labels if one.label not in routines])
            for series, labels in self.takes
        )
        return [take for take in kept if take.labels]

    def truth(self, take: Take, times: Times) -> Floats:
        """(times, classes): 1 where the class is under way. `times` ascend."""
        return coverage(take.spans(), times, self._places).astype(np.float32)

    def memoize(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """What `make` returns, made once, so that a method's jobs can share it."""
        if key not in self._memoized:
            self._memoized[key] = make()
        return self._memoized[key]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self.classes)}


def coverage(spans: Iterable[Span], times: Times, places: Mapping[str, int]) -> NDArray[np.bool_]:
    """(times, classes): whether a span of the class holds the moment."""
    covered = np.zeros((len(times), len(places)), bool)
    for label, start, end in spans:
        first, stop = np.searchsorted(times, [start, end])
        covered[first:stop, places[label]] = True
    return covered


def load_series(snapshot: Snapshot, names: Sequence[str]) -> dict[str, Series]:
    """Of stored recordings."""
    recordings = (recording for some in chunked(names, 200) for recording in snapshot.recordings(some))
    loaded = {}
    for recording in progress(recordings, "Reading", "recordings", len(names)):
        series = series_of(snapshot, recording)
        if series.tracked.any():
            loaded[recording.name] = series
        else:
            logging.getLogger("mwes").warning("%s is left out: nobody was tracked in it", recording.name)
    return loaded

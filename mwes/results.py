"""What the questions answer. Times are seconds; scores lie in 0..1, and higher is closer."""

from typing import NamedTuple


class Hit(NamedTuple):
    """A recording that is like the query."""

    name: str
    score: float


class Match(NamedTuple):
    """A place where the queried move occurs."""

    name: str
    start: float
    end: float
    score: float


class Guess(NamedTuple):
    """A class that the query may belong to."""

    label: str
    probability: float


class Span(NamedTuple):
    """A stretch in which an action is under way."""

    label: str
    start: float
    end: float


class Correspondence(NamedTuple):
    """A stretch of the query, and the stretch of a hit that it was matched with."""

    query_start: float
    query_end: float
    start: float
    end: float
    score: float
    mirrored: bool = False  # It was the query's mirror image that matched.


class Added(NamedTuple):
    """What `add` did, in recordings. `failed` has a line for each file that could not be indexed."""

    added: int
    replaced: int
    unchanged: int
    failed: list[str]


class Labelled(NamedTuple):
    """What `label` did. `unknown` are the names that mean no single stored recording."""

    labels: int
    recordings: int
    unknown: list[str]


class Info(NamedTuple):
    """A collection in a few figures."""

    location: str
    recordings: int
    labelled: int  # recordings
    holds: str  # "3D poses", "2D image poses", "motion words of 5 overlays" or "nothing"
    words: int  # in each overlay
    overlays: int
    features: str
    normalise: str
    models: list[str]
    bytes: int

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

"""The one cache of a collection: whatever is made of it and kept in memory shares one budget."""

import dataclasses
import functools
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import cachetools

Result = TypeVar("Result")

BUDGET = 1 << 30  # bytes


class Cache:
    """The least recently used go first. Threads that want the same thing wait for one to make it."""

    def __init__(self) -> None:
        self._kept = cachetools.LRUCache[Hashable, Any](BUDGET, getsizeof=_size_of)
        self._lock = threading.Condition()
        keep = cachetools.cached(self._kept, key=lambda key, make: key, lock=self._lock, condition=self._lock)
        self._get = keep(lambda key, make: make())

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        return self._get(key, make)

    def get_many(
        self, keys: Sequence[Hashable], make: Callable[[list[int]], Iterable[Result]]
    ) -> list[Result]:
        """`make` is given the positions of the keys that are absent, all at once."""
        with self._lock:
            values: list[Any] = list(map(self._kept.get, keys))
        if absent := [at for at, value in enumerate(values) if value is None]:
            for at, value in zip(absent, make(absent), strict=True):
                values[at] = self.get(keys[at], functools.partial(_itself, value))
        return values

    def drop(self, is_stale: Callable[[Any], bool]) -> None:
        """Those whose keys are stale."""
        with self._lock:
            for key in list(filter(is_stale, self._kept)):
                del self._kept[key]


def _itself(value: Result) -> Result:
    return value


def _size_of(value: Any) -> int:
    """Bytes, roughly: arrays are what counts."""
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if isinstance(value, dict):
        return sys.getsizeof(value) + sum(map(_size_of, value.values()))
    if isinstance(value, tuple | list):
        return sys.getsizeof(value) + sum(map(_size_of, value))
    return _size_of(vars(value)) if dataclasses.is_dataclass(value) else sys.getsizeof(value)

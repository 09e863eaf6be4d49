"""Joins words and ranking to a store: consistent reads, indexing and search."""

from collections.abc import Callable
from typing import TypeVar

from mwes.engine.snapshot import Snapshot
from mwes.errors import StaleError
from mwes.stores.protocol import Store

Result = TypeVar("Result")

_ATTEMPTS = 8  # Each failure means that a whole rebuild ended during the read.


class Engine:
    """A store, and what is remembered of it for as long as it does not change."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._snapshot: Snapshot | None = None

    def read(self, work: Callable[[Snapshot], Result]) -> Result:
        """Run `work` on one vocabulary's view of the collection; again, if a rebuild came between."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._read(work)
            except StaleError:
                self._snapshot = None
        return self._read(work)

    def _read(self, work: Callable[[Snapshot], Result]) -> Result:
        with self.store.reading() as state:
            snapshot = self._snapshot
            if snapshot is None or snapshot.state != state:
                snapshot = self._snapshot = Snapshot(self.store, state, snapshot)
            return work(snapshot)

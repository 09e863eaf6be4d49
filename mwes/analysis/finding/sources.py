"""What is scanned for a move: a small collection whole, and of a large one what its index suggests."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from mwes.analysis.finding.moves import Move
from mwes.analysis.finding.reels import Reel
from mwes.engine.snapshot import Snapshot
from mwes.stores.protocol import Filter

WHOLE_SECONDS = 16 * 3600.0
WHOLE_RECORDINGS = 20_000


def whole_reel(snapshot: Snapshot) -> Reel | None:
    """All of the collection, if it is small enough to keep in memory."""

    def load() -> Reel | None:
        if snapshot.state.size > WHOLE_RECORDINGS:
            return None
        known = _durations(snapshot)
        known.update((entry.name, entry.duration) for entry in snapshot.store.catalogue())
        if sum(known.values()) > WHOLE_SECONDS:
            return None
        return Reel(snapshot.decode(snapshot.store.documents(list(known))))

    return snapshot.remember("reel", load)


def durations(snapshot: Snapshot, names: Sequence[str]) -> dict[str, float]:
    """Seconds, of at least those of `names` that are stored."""
    known = _durations(snapshot)
    if unknown := [name for name in names if name not in known]:
        known.update((entry.name, entry.duration) for entry in snapshot.store.entries(unknown))
    return known


def _durations(snapshot: Snapshot) -> dict[str, float]:
    return snapshot.remember("durations", dict)


def suggested_reels(snapshot, moves, count, where):
    yield Reel(snapshot.decode(snapshot.store.documents(snapshot.names(where))))

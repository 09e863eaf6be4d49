"""Recordings that recent searches refined, kept ready to align."""

import threading
from typing import NamedTuple

import numpy as np

from mwes.engine.snapshot import Snapshot
from mwes.ranking.steps import Spans, Sums
from mwes.words.track import Tracks

_ROWS = 1 << 19  # 19 hours of motion, in 70 MB
# Searches of a large collection seldom share candidates. There a shelf is small, since the allocator then
# hands out the same memory again, and fresh pages cost more than filling them.
_LARGE_COLLECTION, _ROWS_IF_LARGE = 20_000, 1 << 16


class Placed(NamedTuple):
    names: list[str]
    sums: Sums
    spans: Spans


class _Board:
    """Rows are written once and never moved, so a search that holds a board needs no lock."""

    def __init__(self, rows: int) -> None:
        self.sums = Sums.empty(rows)
        self.spans = np.empty((rows // 2, 2), np.int64)
        self.slots: dict[str, int] = {}
        self._rows_used = self._slots_used = 0
        self._lock = threading.Lock()

    def add(self, tracks: Tracks) -> bool:
        """Whether there was room."""
        count = len(tracks.names)
        with self._lock:
            row, slot = self._rows_used, self._slots_used
            if row + len(tracks.weights) + count > len(self.sums.weights):
                return False
            self._rows_used += len(tracks.weights) + count
            self._slots_used += count
        self.spans[slot : slot + count] = self.sums.write(row, tracks.vectors, tracks.weights, tracks.offsets)
        self.slots.update(zip(tracks.names, range(slot, slot + count), strict=True))
        return True


def place(snapshot: Snapshot, names: list[str], every: int) -> Placed:
    """`names` in their order, less those that are no longer stored. A full shelf starts afresh."""
    rows = _ROWS if snapshot.state.size < _LARGE_COLLECTION else _ROWS_IF_LARGE
    shelf = snapshot.remember(("shelf", every), lambda: [_Board(rows)])
    board = shelf[0]
    try:
        slots = [board.slots[name] for name in names]
    except KeyError:
        absent = [name for name in names if name not in board.slots]
        documents = snapshot.store.documents(absent)
        tracks = snapshot.decode(documents, every)
        if not board.add(tracks):
            if len(absent) < len(names):
                documents += snapshot.store.documents(list(set(names).difference(absent)))
                tracks = snapshot.decode(documents, every)
            board = _Board(max(rows, len(tracks.weights) + len(names)))
            board.add(tracks)
            shelf[0] = board
            snapshot.shelved.clear()
        snapshot.shelved.update((document.name, document) for document in documents)
        names = [name for name in names if name in board.slots]
        slots = [board.slots[name] for name in names]
    return Placed(names, board.sums, board.spans.take(slots, axis=0))

"""Recordings that recent searches read, kept ready to align."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from mwes.encoding.track import DIMENSIONS, SegmentRanges, Track, Tracks

Reader = Callable[[Sequence[str]], Tracks]  # of those names that are stored

_SEGMENTS = 1 << 21  # 77 hours of motion, in 100 MB
# Searches of a large collection seldom share candidates. There a shelf is small, since the allocator then
# hands out the same memory again, and fresh pages cost more than filling them.
_LARGE_COLLECTION, _SEGMENTS_IF_LARGE = 20_000, 1 << 18


class _Buffer:
    """Segments are written once and never moved, so a search that holds a board needs no lock."""

    def __init__(self, segments: int, tracks: int, overlays: int) -> None:
        self.words = np.empty((segments, overlays), np.uint16)
        self.vectors = np.empty((segments, DIMENSIONS), np.int8)
        self.weights = np.empty(segments, np.float32)
        self.bounds = np.empty((tracks, 2), np.int64)
        self.slots: dict[str, int] = {}
        self._segments_used = self._slots_used = 0
        self._lock = threading.Lock()

    def add(self, tracks: Tracks) -> bool:
        """Whether there was room."""
        with self._lock:
            rows = slice(self._segments_used, self._segments_used + len(tracks.weights))
            slots = range(self._slots_used, self._slots_used + len(tracks.names))
            if rows.stop > len(self.weights) or slots.stop > len(self.bounds):
                return False
            self._segments_used, self._slots_used = rows.stop, slots.stop
        self.words[rows], self.vectors[rows], self.weights[rows] = (
            tracks.words,
            tracks.vectors,
            tracks.weights,
        )
        self.bounds[slots.start : slots.stop] = SegmentRanges.of(tracks).bounds + rows.start
        self.slots.update(zip(tracks.names, slots, strict=True))
        return True

    def track(self, name: str) -> Track:
        rows = slice(*self.bounds[self.slots[name]].tolist())
        return Track(name, self.words[rows], self.vectors[rows], self.weights[rows])


class TrackCache:
    """A full shelf starts afresh."""

    def __init__(self, recordings: int, overlays: int) -> None:
        self._overlays = overlays
        self._room = _SEGMENTS if recordings < _LARGE_COLLECTION else _SEGMENTS_IF_LARGE
        self._board = _Buffer(0, 0, overlays)

    def track(self, name: str, read: Reader) -> Track | None:
        board = self._holding([name], read)
        return board.track(name) if name in board.slots else None

    def stretches(self, names: list[str], read: Reader) -> tuple[list[str], SegmentRanges]:
        """`names` in their order, less those that are no longer stored, and their tracks."""
        board = self._board
        try:
            slots = list(map(board.slots.__getitem__, names))
        except KeyError:
            board = self._holding(names, read)
            names = [name for name in names if name in board.slots]
            slots = [board.slots[name] for name in names]
        return names, SegmentRanges(board.vectors, board.weights, board.bounds.take(slots, axis=0))

    def _holding(self, names: list[str], read: Reader) -> _Buffer:
        board, absent, present = self._board, list[str](), list[str]()
        for name in names:
            (present if name in board.slots else absent).append(name)
        if not absent or board.add(tracks := read(absent)):
            return board
        parts = [tracks, *([Tracks.of(list(map(board.track, present)))] if present else [])]
        room = max(self._room, 2 * sum(len(part.weights) for part in parts))
        board = _Buffer(room, max(room // 8, len(names)), self._overlays)
        for part in parts:
            board.add(part)
        self._board = board
        return board

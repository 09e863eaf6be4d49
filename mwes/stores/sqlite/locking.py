"""Waiting for SQLite's locks, and the lock that makes one job the only writer."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from mwes.errors import BusyError

Result = TypeVar("Result")

WRITER_WAIT = 30.0  # seconds to wait for another writer's whole job
COMMIT_WAIT = 120.0  # seconds to wait for one transaction of another connection
_PAUSE = 0.001  # SQLite's own pauses grow to 0.1 s, and so miss the gaps between a busy writer's commits.


def patiently(attempt: Callable[[], Result], seconds: float) -> Result:
    """Try again for as long as SQLite says that the file is locked, up to `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
        time.sleep(_PAUSE)


def is_busy(error: sqlite3.Error) -> bool:
    return error_name(error).startswith("SQLITE_BUSY")


def error_name(error: sqlite3.Error) -> str:
    """SQLite's name for the failure; empty if Python's module raised it."""
    return getattr(error, "sqlite_errorname", "")


@contextmanager
def only_writer(collection: Path, location: str) -> Iterator[None]:
    """Hold an empty database beside the collection exclusively, and delete it afterwards.

    SQLite's lock works between threads and processes alike, dies with its process, and is not inherited
    by a forked worker that might outlive it.
    """
    path = collection.with_name(collection.name + "-lock")
    try:
        holder = patiently(partial(_seize, path), min(1.0, WRITER_WAIT))
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
        logging.getLogger("mwes").info("Waiting for another writer of %s to finish.", location)
        try:
            holder = patiently(partial(_seize, path), WRITER_WAIT - 1.0)
        except sqlite3.OperationalError:
            raise BusyError(f"Another writer holds {location}. Try again when it has finished.") from None
    with closing(holder):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file. A leftover does no harm.
                path.unlink()


def _seize(path: Path) -> sqlite3.Connection:
    while True:
        before = _birth(path)
        holder = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except BaseException:
            holder.close()
            raise
        if before is not None and before == _birth(path):  # Else the file held may be a deleted one.
            return holder
        holder.close()


def _birth(path: Path) -> tuple[int, int] | None:
    """Tells a file from an earlier or later one of the same name."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns

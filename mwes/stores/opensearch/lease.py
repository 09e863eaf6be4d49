"""The right to write: a name in the head, kept alive by a heartbeat. No two machines' clocks are compared."""

import logging
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

from mwes.errors import BusyError, Error
from mwes.stores.opensearch.head import Head, Version, read_head, swap_head
from mwes.stores.opensearch.indices import Indices

WRITER_WAIT = 30.0  # seconds to wait for another writer's whole job
LAPSE = 6.0  # A writer that leaves the head unchanged for so many seconds counts as dead.
_BEATS_IN_A_LAPSE = 6
_POLL = 0.05


class Lease:
    """Made by waiting for the lease. `inherited` says that the last writer died holding it."""

    head: Head
    _version: Version

    def __init__(self, indices: Indices) -> None:
        self._indices = indices
        self._token = secrets.token_hex(8)
        self._swapping = threading.Lock()
        self._ended = threading.Event()
        self.inherited = False
        self._acquire()
        self._heart = threading.Thread(target=self._beat, name="mwes-lease", daemon=True)
        self._heart.start()

    def commit(self, **changes: Any) -> None:
        """Change the head, or raise `BusyError` if the lease is another's by now."""
        with self._swapping:
            while (version := swap_head(self._indices, self.head._replace(**changes), self._version)) is None:
                # Either the lease is lost, or a swap of ours went through and its answer did not.
                head, version = read_head(self._indices)
                if head.writer != self._token:
                    raise BusyError(
                        f"Another writer took over {self._indices.location} while this one was stalled. "
                        "Run it again."
                    )
                self.head, self._version = head, version
                if head == head._replace(**changes):
                    return
            self.head, self._version = self.head._replace(**changes), version

    def end(self, tidy: bool) -> None:
        """If the collection is not `tidy` the lease is left to lapse, so that the next writer repairs it."""
        self._ended.set()
        self._heart.join()
        if tidy:
            with suppress(Error):  # All that was written is committed.
                self.commit(writer="")

    def _acquire(self) -> None:
        started = changed = time.monotonic()
        announced, self._version = False, (-1, -1)
        while True:
            asked = time.monotonic()
            self.head, version = read_head(self._indices)
            if version != self._version:
                self._version, changed = version, time.monotonic()
            if self.head.writer == self._token:
                return
            if not self.head.writer or asked - changed > LAPSE:
                self.inherited = bool(self.head.writer)
                mine = self.head._replace(writer=self._token)
                if swapped := swap_head(self._indices, mine, version):
                    self.head, self._version = mine, swapped
                    return
            elif asked - started > WRITER_WAIT:
                raise BusyError(
                    f"Another writer holds {self._indices.location}. Try again when it has finished."
                )
            elif asked - started > 1 and not announced:
                logging.getLogger("mwes").info("Waiting for another writer of %s.", self._indices.location)
                announced = True
            time.sleep(_POLL)

    def _beat(self) -> None:
        while not self._ended.wait(LAPSE / _BEATS_IN_A_LAPSE):
            with suppress(Error):  # The writer's next commit meets the same failure, and reports it.
                self.commit()

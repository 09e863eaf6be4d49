"""What the catalogue remembers of a recording's file, and the way back to it."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mwes.body.fitting import ReadOptions
from mwes.errors import Error, NotFoundError
from mwes.formats.archives import exists
from mwes.formats.sources import Source, find_sources
from mwes.index.queries import entry_for
from mwes.index.snapshot import Snapshot
from mwes.results import SourceFile
from mwes.stores.protocol import UNKNOWN_FILE, Entry

_ESCAPED = re.compile("[%\udc80-\udcff]")


def source_of(snapshot: Snapshot, name: str) -> SourceFile:
    entry = entry_for(snapshot, name)
    if not entry.origin:
        raise NotFoundError(f"{name} was added from memory, so it has no file")
    if entry.file == UNKNOWN_FILE:
        raise NotFoundError(
            f"an earlier mwes kept no path for {name}: index its folder again, which keeps its labels"
        )
    part = entry.part.removeprefix("#")
    return SourceFile(str(path_of(entry.file)), part, entry.format, reading_of(entry), state_of(entry))


def state_of(entry: Entry) -> str:
    """Of the entry's file: "unchanged", "changed" or "missing"."""
    source = Source(path_of(entry.file), entry.name, entry.format)
    if not exists(source.path):
        return "missing"
    is_same = entry.stamp.rpartition("/")[0] == source.stamp() or entry.file_digest == source.digest()
    return "unchanged" if is_same else "changed"


def reading_for(snapshot: Snapshot, path: str | os.PathLike[str], given: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `read` for a query: those given, over those that its file was indexed with."""
    remembered: dict[str, Any] = {}
    with contextlib.suppress(Error):  # Reading it reports the cause.
        source = next(find_sources(path, lambda skipped: None), None) if snapshot.state.size else None
        if source and source.chosen:
            own = snapshot.store.entries_from([origin_of(os.path.realpath(source.path))])[:1]
            if not own or own[0].stamp.rpartition("/")[0] != source.stamp():
                own = snapshot.store.entries_from([source.digest() or "-"], "file_digest")[:1] or own
            remembered = reading_of(own[0]) if own else {}
    return remembered | {key: value for key, value in given.items() if value is not None}


def reading_of(entry: Entry) -> dict[str, Any]:
    return json.loads(entry.reading or "{}")


def stored_reading(given: ReadOptions, remembered: str = "") -> str:
    """As `Entry.reading`."""
    options = {key: value for key, value in dataclasses.asdict(given).items() if value is not None}
    if given.fps is not None:
        options["fps"] = float(given.fps)
    return json.dumps(json.loads(remembered or "{}") | options, sort_keys=True) if options else remembered


def origin_of(real_path: str) -> str:
    return hashlib.sha256(os.fsencode(real_path)).hexdigest()[:32]


def stored_path(path: str) -> str:
    """As `Entry.file` or `Entry.folder`."""
    return _ESCAPED.sub(lambda found: f"%{ord(found[0]) & 0xFF:X}", path.replace(os.sep, "/"))


def path_of(stored: str) -> Path:
    return Path(unquote(stored, errors="surrogateescape"))


def is_whole(entries: Sequence[Entry]) -> bool:
    """Whether these are all the recordings of one reading of one file."""
    versions = {(entry.stamp, entry.file_digest, entry.reading) for entry in entries}
    return len(versions) == 1 and any(entry.part_count == len(entries) for entry in entries)

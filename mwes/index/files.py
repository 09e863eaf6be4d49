"""What the catalogue remembers of a recording's file, and the way back to it."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mwes.errors import NotFoundError
from mwes.index.snapshot import Snapshot
from mwes.results import SourceFile
from mwes.stores.protocol import UNKNOWN_FILE, Entry


def source_of(snapshot: Snapshot, name: str) -> SourceFile:
    found = snapshot.store.entries([name])
    if not found:
        raise snapshot.missing(name)
    (entry,) = found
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
    return "unchanged" if path_of(entry.file).exists() else "missing"


def reading_of(entry: Entry) -> dict[str, Any]:
    return json.loads(entry.reading or "{}")


def path_of(stored: str) -> Path:
    """From `Entry.file` or `Entry.folder`."""
    return Path(unquote(stored, errors="surrogateescape"))

"""Dropped files, read once and then held in memory. They never enter the collection."""

import itertools
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import cachetools

import mwes
from mwes.errors import Error, NotFoundError, ReadError, UsageError
from mwes.motion import Motion, Recording

MAX_BODY_BYTES = 512 * 2**20
_HELD_BYTES = 512 * 2**20
_NAME_BYTES = 200


class Uploads:
    """The least recently used are forgotten when they no longer fit."""

    def __init__(self) -> None:
        self._held: cachetools.LRUCache[str, Recording] = cachetools.LRUCache(_HELD_BYTES, _bytes)
        self._lock = threading.Lock()

    def hold(self, key: str, recording: Recording) -> None:
        with self._lock:
            self._held[key] = recording

    def __getitem__(self, key: str) -> Recording:
        with self._lock:
            if key not in self._held:
                raise NotFoundError("the server no longer holds this file: drop it again")
            return self._held[key]


def read_drop(files: Iterable[tuple[str, BinaryIO]]) -> tuple[Recording, list[str]]:
    """The first recording in some named files, such as an AMC and its ASF, and the warnings about it."""
    warnings: list[str] = []
    with tempfile.TemporaryDirectory(prefix="mwes-") as private:
        folder = Path(private, "folder")  # Readers look one folder up for a skeleton.
        folder.mkdir()

        def without_folder(message: object) -> str:
            return str(message).replace(f"{folder}{os.sep}", "").replace(str(folder), "The folder")

        for name, content in files:
            with (folder / _harmless(name)).open("wb") as file:
                shutil.copyfileobj(content, file)
        try:
            first, *others = _first_two(folder, warnings)
        except Error as error:
            raise ReadError(without_folder(error)) from error
        if others:
            warnings.append(f"There are several recordings here; the first, {first.name}, is used.")
        return first, list(map(without_folder, warnings))


def _first_two(folder: Path, warnings: list[str]) -> list[Recording]:
    paths = sorted(folder.iterdir())
    if not paths:
        raise UsageError("send one or more files as multipart/form-data")
    # A file that is asked for by name gets the benefit of the doubt, or the reason why it is no motion.
    for place in [folder, paths[0]] if paths[1:] else paths:
        found = []
        for each in itertools.islice(mwes.inspect_files(place, warn=warnings.append), 2):
            if isinstance(each, Error):
                raise each
            found.append(each.recording)
        if found:
            return found
    raise ReadError(f"{paths[0]}: it holds no motion")


def _harmless(name: str) -> str:
    """One plain file name on any system. It stays recognisable, since an AMC finds its ASF by name."""
    last = re.split(r"[/\\]", name)[-1].encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    plain = re.sub(r'[\x00-\x1f<>:"|?*]', "_", last).rstrip(". ") or "upload"
    return re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", plain)  # devices on Windows


def _bytes(recording: Recording) -> int:
    """One that is larger than all the room takes all of it."""
    return min(
        _HELD_BYTES, (recording.positions if isinstance(recording, Motion) else recording.words).nbytes
    )

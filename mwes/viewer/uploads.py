"""Dropped files, read once and then held in memory. They never enter the collection."""

import itertools
import os
import re
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from mwes.body.reading import ReadOptions, recordings
from mwes.errors import Error, NotFoundError, ReadError, UsageError
from mwes.formats.sources import find_sources
from mwes.index.validation import digest_of, recording_in
from mwes.motion import Motion, Recording

_HELD_BYTES = 512 * 2**20
_NAME_BYTES = 200


class Uploads:
    """The oldest are forgotten when they no longer fit."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, Recording] = OrderedDict()
        self._lock = threading.Lock()

    def hold(self, recording: Recording) -> str:
        """Returns its key, which follows from its content."""
        key = digest_of(recording)
        with self._lock:
            self._held[key] = recording
            self._held.move_to_end(key)
            while len(self._held) > 1 and sum(map(_bytes, self._held.values())) > _HELD_BYTES:
                self._held.popitem(last=False)
        return key

    def __getitem__(self, key: str) -> Recording:
        with self._lock:
            if key not in self._held:
                raise NotFoundError("the server no longer holds this file: drop it again")
            self._held.move_to_end(key)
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
            recording = recording_in(first)
        except Error as error:
            raise ReadError(without_folder(error)) from error
        if others:
            warnings.append(f"There are several recordings here; the first, {first.name}, is used.")
        return recording, list(map(without_folder, warnings))


def _first_two(folder: Path, warnings: list[str]) -> list[Recording]:
    paths = sorted(folder.iterdir())
    if not paths:
        raise UsageError("send one or more files as multipart/form-data")
    # A file that is asked for by name gets the benefit of the doubt, or the reason why it is no motion.
    sources = list(find_sources(folder) if paths[1:] else []) or list(find_sources(paths[0]))
    every = (each for source in sources for each in recordings(source, ReadOptions(), warnings.append))
    if found := list(itertools.islice(every, 2)):
        return found
    raise ReadError(f"{paths[0]}: it holds no motion")


def _harmless(name: str) -> str:
    """One plain file name on any system. It stays recognisable, since an AMC finds its ASF by name."""
    last = re.split(r"[/\\]", name)[-1].encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")
    plain = re.sub(r'[\x00-\x1f<>:"|?*]', "_", last).rstrip(". ") or "upload"
    return re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", plain)  # devices on Windows


def _bytes(recording: Recording) -> int:
    return (recording.positions if isinstance(recording, Motion) else recording.words).nbytes

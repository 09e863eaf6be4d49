"""The motion files at or below a path, each with the name that its recordings get."""

import hashlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mwes.errors import NotFoundError, ReadError
from mwes.formats.companions import buffers_beside, frame_files, skeleton_for
from mwes.formats.registry import FORMATS, identify

_NOT_RECORDINGS = ("__MACOSX", "__pycache__", "node_modules", "$RECYCLE.BIN", "System Volume Information")


@dataclass(frozen=True)
class Source:
    """One file, or one folder of per-frame files."""

    path: Path
    name: str
    format: str
    chosen: bool = True  # given by the user, not found in a folder

    def stamp(self) -> str:
        """Changes when the size or time of any file behind this source does."""
        marks = []
        try:
            for path in self._files():
                status = path.stat()
                marks.append(f"{status.st_size}:{status.st_mtime_ns}")
        except (OSError, ReadError):
            marks.append("unreadable")  # Reading it reports the cause.
        stamp = " ".join(marks)
        return stamp if len(marks) <= 2 else hashlib.blake2b(stamp.encode(), digest_size=16).hexdigest()

    def _files(self) -> Iterator[Path]:
        yield from frame_files(self.path) if self.format == "openpose" else [self.path]
        if self.format == "amc":
            yield skeleton_for(self.path)
        if self.format == "gltf":
            yield from buffers_beside(self.path)


def find_sources(path: str | os.PathLike[str]) -> Iterator[Source]:
    """The file itself, or a folder's motion files in order of name. Other files are passed over."""
    path = Path(path).expanduser()
    if path.is_dir():
        return _below(path, "", set())
    if not os.path.exists(path):  # noqa: PTH110 (false, not an error, for a name that is too long)
        raise NotFoundError(f"{path}: no such file or folder")
    format = identify(path, chosen=True) if path.is_file() else None
    if format:
        return iter([Source(path, _text(path.stem), format)])
    if path.suffix.lower() == ".asf":
        raise ReadError(f"{path}: an ASF file is only a skeleton; give the AMC file that goes with it")
    known = sorted(
        {suffix for entry in FORMATS.values() for suffix in entry.own_suffixes + entry.shared_suffixes}
    )
    raise ReadError(f"{path}: not a kind of motion file that mwes reads ({' '.join(known).strip()})")


def _below(folder: Path, prefix: str, seen: set[Path]) -> Iterator[Source]:
    if folder.resolve() in seen:  # A link may lead back to a folder above it.
        return
    seen.add(folder.resolve())
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith((".", "~$"))]
    except OSError as error:
        if not prefix:
            raise ReadError(f"{folder}: {error.strerror}") from error
        logging.getLogger("mwes").warning(f"{folder} was passed over: {error.strerror}")
        return
    entries.sort(key=lambda entry: entry.name)
    frames = {path.name for path in frame_files(folder, [entry.name for entry in entries])}
    if frames:
        yield Source(folder, _text(prefix[:-1] or folder.resolve().name), "openpose", chosen=not prefix)
    for entry in entries:
        path = folder / entry.name
        if entry.name not in frames and entry.is_file() and (format := identify(path, chosen=False)):
            yield Source(path, _text(prefix + path.stem), format, chosen=False)
    for entry in entries:
        if entry.is_dir() and entry.name not in _NOT_RECORDINGS:
            yield from _below(folder / entry.name, f"{prefix}{entry.name}/", seen)


def _text(name: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, so that the name can be stored."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")

"""The motion files at or below a path, the format of each, and the files that go with it.

A format's module has `read(path)`, which yields `Capture` or `WordDocument`. Where other files share
its suffix, it also has `is_motion(path, head)`. It is imported when a file first needs it.
"""

import contextlib
import hashlib
import importlib
import logging
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from urllib.parse import unquote

from mwes.errors import NotFoundError, ReadError
from mwes.formats.capture import Capture, check_bytes
from mwes.motion import WordDocument

_HEAD_BYTES = 2**15
# How parsers and libraries fail on bytes that break their format's rules.
_DAMAGE = (
    ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RuntimeError,
    AssertionError, UnboundLocalError, struct.error, zipfile.BadZipFile, zlib.error,
)  # fmt: skip

_NOT_RECORDINGS = ("__MACOSX", "__pycache__", "node_modules", "$RECYCLE.BIN", "System Volume Information")

# The video's name, then the frame's number.
FRAME_FILE = re.compile(r"(?!\.)(.*?)(\d{1,18})(?:[_.-]?(?:keypoints|pose))?\.json", re.IGNORECASE)
_ONE_FRAME = re.compile(rb'\W*(?:"\w+"\s*:\s*[^\[{,]*,\s*)*"?people"\s*:')


class Format(NamedTuple):
    module: str
    own_suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()  # a file's first bytes decide


FORMATS = {
    "bvh": Format("bvh", (".bvh",)),
    "amc": Format("amc", (".amc",)),
    "c3d": Format("c3d", (".c3d",)),
    "trc": Format("trc", (".trc",)),
    "fbx": Format("fbx", (".fbx",)),
    "gltf": Format("gltf", (".gltf", ".glb", ".vrma")),
    "ntu": Format("ntu", (".skeleton",)),
    "numpy": Format("arrays", (), (".npz", ".npy")),
    "json": Format("keypoints", (), (".json", ".jsonl")),
    "openpose": Format("keypoints"),  # a folder
    "messif": Format("messif", (".messif",), (".data", ".txt", ".dat")),
    "table": Format("tables", (), (".csv", ".tsv", ".txt", ".dat")),
}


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


def identify(path: Path, chosen: bool) -> str | None:
    """The name of a file's format, or None. A file that the user has `chosen` is tried even in doubt."""
    suffix = path.suffix.lower()
    for name, entry in FORMATS.items():
        if suffix in entry.own_suffixes:
            return name
    sharing = [name for name, entry in FORMATS.items() if suffix in entry.shared_suffixes]
    fallback = sharing[-1] if sharing and chosen else None
    sharing = sharing or ["messif", "table"] * chosen
    if not sharing:
        return None
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return sharing[-1]  # Reading it reports the cause.
    fitting = (name for name in sharing if _module(name).is_motion(path, head))
    return next(fitting, fallback)


def captures(path: Path, format: str) -> Iterator[Capture | WordDocument]:
    """What a file holds. Any failure is a ReadError that gives the cause without the path."""
    try:
        size = path.stat().st_size
        if not size and not path.is_dir():
            raise ReadError("it is empty")
        if format != "messif":
            check_bytes(size)
        if size < 200 and path.is_file() and path.read_bytes().startswith(b"version https://git-lfs"):
            raise ReadError("it is only a Git LFS pointer; fetch the file with `git lfs pull`")
        yield from _module(format).read(path)
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from error
    except MemoryError as error:
        raise ReadError("it asks for more memory than there is") from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ReadError(f"it is damaged, or is not a {format} file ({cause})") from error


def _module(format: str) -> ModuleType:
    return importlib.import_module(f"mwes.formats.{FORMATS[format].module}")


def frame_files(folder: Path, names: list[str] | None = None) -> list[Path]:
    """The folder's numbered JSON files, if they are OpenPose's frames. `names` spares listing the folder."""
    listed = sorted(path.name for path in folder.iterdir()) if names is None else names
    numbered = [
        folder / name for name in listed if name[-5:].lower() == ".json" and FRAME_FILE.fullmatch(name)
    ]
    for path in numbered[:: len(numbered) // 4 + 1]:
        with contextlib.suppress(OSError), path.open("rb") as file:
            if _ONE_FRAME.match(file.read(256)):
                return numbered
    return []


def buffer_path(gltf: Path, uri: str) -> Path:
    """A buffer must be a file in the glTF's own folder, or below it."""
    folder = gltf.absolute().parent.resolve()
    path = (folder / unquote(uri)).resolve()
    if re.match(r"[A-Za-z][\w+.-]*:|//", uri) or not path.is_relative_to(folder):
        raise ReadError(f"its buffer {uri[:100]} lies outside its folder")
    if not path.is_file():
        raise ReadError(f"its buffer {uri[:100]} is missing")
    return path


def buffers_beside(gltf: Path) -> list[Path]:
    if gltf.suffix.lower() != ".gltf":
        return []
    uris = re.findall(rb'"uri"\s*:\s*"([^"\0]{1,255}\.bin)"', gltf.read_bytes())
    return [buffer_path(gltf, uri.decode(errors="replace")) for uri in uris]


def skeleton_for(amc: Path) -> Path:
    """The ASF whose name begins the AMC's; else the one that its header names; else the folder's only one."""
    stem = amc.stem.casefold()
    beside = _skeletons(amc.parent)
    by_name = _longest_prefix(beside, stem)
    if by_name:
        return by_name
    with amc.open("rb") as file:
        header = re.search(r"(?i)([^\\/\s]+\.asf)\s", file.read(1024).decode("latin-1"))
    named = [path for path in beside if header and path.name.casefold() == header[1].casefold()]
    above = None if beside else _longest_prefix(_skeletons(amc.absolute().parent.parent), stem)
    if named or above:
        return above or named[0]
    if len(beside) == 1 and not _is_another_subject(beside[0].stem.casefold(), stem):
        return beside[0]
    wanted = re.match(r"HDM_[a-z]+|[^_]*", amc.stem)
    raise ReadError(
        f"its ASF skeleton is missing: put {wanted[0] if wanted else amc.stem}.asf beside it"
        + (f" (its header names {header[1]})" if header else "")
    )


def _longest_prefix(skeletons: tuple[Path, ...], stem: str) -> Path | None:
    """11.asf fits 11_01 but not 111_01."""
    fitting = [
        path for path in skeletons if re.match(re.escape(path.stem.casefold()) + r"(?!(?<=\d)\d)", stem)
    ]
    return max(fitting, key=lambda path: len(path.stem), default=None)


def _is_another_subject(skeleton: str, motion: str) -> bool:
    """Whether both are named for a subject, as in the CMU and HDM05 sets."""
    return any(
        re.fullmatch(name, skeleton) and re.match(name + "_", motion) for name in (r"\d+", "hdm_[a-z]+")
    )


def _skeletons(folder: Path) -> tuple[Path, ...]:
    return _listed(folder.absolute(), folder.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _listed(folder: Path, changed: int) -> tuple[Path, ...]:
    """Kept until the folder changes, so that many motions in one folder list it once."""
    names = (path for path in folder.iterdir() if path.name.lower().endswith(".asf"))
    return tuple(sorted(path for path in names if not path.name.startswith(".")))

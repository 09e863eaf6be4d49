"""Every format, and the one way to read a file of any of them.

A format's module has `read(path)`, which yields `Capture` or `WordDocument`. Where other files share
its suffix, it also has `is_motion(path, head)`. It is imported when a file first needs it.
"""

import importlib
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from mwes.errors import ReadError
from mwes.formats.capture import Capture, check_bytes
from mwes.motion import WordDocument


class Format(NamedTuple):
    module: str
    own_suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()  # a file's first bytes decide


FORMATS = {
    "bvh": Format("bvh", (".bvh",)),
    "amc": Format("amc", (".amc",)),
    "c3d": Format("c3d_file", (".c3d",)),
    "trc": Format("trc", (".trc",)),
    "fbx": Format("fbx", (".fbx",)),
    "gltf": Format("gltf", (".gltf", ".glb", ".vrma")),
    "ntu": Format("ntu", (".skeleton",)),
    "numpy": Format("arrays", (), (".npz", ".npy")),
    "json": Format("keypoints", (), (".json", ".jsonl")),
    "openpose": Format("openpose"),  # a folder
    "messif": Format("messif", (".messif",), (".data", ".txt", ".dat")),
    "table": Format("tables", (), (".csv", ".tsv", ".txt", ".dat")),
}
_HEAD_BYTES = 2**15
# How parsers and libraries fail on bytes that break their format's rules.
_DAMAGE = (
    ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, RuntimeError,
    AssertionError, UnboundLocalError, struct.error, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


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

"""Files that belong together: an AMC and its skeleton, a glTF and its buffers, a video's OpenPose frames."""

import contextlib
import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from mwes.errors import ReadError

# The video's name, then the frame's number.
FRAME_FILE = re.compile(r"(?!\.)(.*?)(\d{1,18})(?:[_.-]?(?:keypoints|pose))?\.json", re.IGNORECASE)
_ONE_FRAME = re.compile(rb'\W*(?:"\w+"\s*:\s*[^\[{,]*,\s*)*"?people"\s*:')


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

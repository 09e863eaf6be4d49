"""A folder with one small file a frame, as OpenPose, EasyMocap and YOLO write: JSON, text or an array."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.arrays import load_npy
from mwes.formats.capture import Capture, extent
from mwes.formats.keypoints import MOST_PEOPLE, Walk, from_cells, parse
from mwes.formats.poses import is_number
from mwes.formats.sources import videos_in
from mwes.formats.text import SEPARATORS, Row, as_utf8, cells, find_header

_MOST_BYTES = {".json": 2**20, ".npy": 2**15}  # of one frame
_MOST_TEXT_BYTES = 2**16
_APART = 0.15  # of a body's size: some joint of two people differs by more, and none in two frames


def read(folder: Path, encoding: str | None) -> Iterator[Capture]:
    videos = videos_in(folder, archives.names_in(folder))
    failures = []
    for video, frames in videos.items():
        walk, damaged = Walk(), []
        for number, path in frames.items():
            try:
                content = _as_json(path, encoding)
            except ReadError:
                content = None
                damaged.append(path.name)
            walk.add(content, number)
        warnings = (f"{len(damaged)} damaged frames, such as {damaged[0]}, are missing",) if damaged else ()
        try:
            yield from walk.captures(video if len(videos) > 1 else "", warnings)
        except ReadError as error:
            failures.append(error)
    if failures and len(failures) == len(videos):
        raise failures[0]


def hold_one_frame_each(paths: list[Path]) -> bool:
    """Whether each file has the poses of at most one moment, and some file has one."""
    found = False
    for path in paths:
        if archives.size(path) > _MOST_BYTES.get(archives.suffix_of(path), _MOST_TEXT_BYTES):
            return False
        walk = Walk()
        walk.add(_as_json(path, None))
        for level in walk.best()[:1]:
            if len(level.poses) > MOST_PEOPLE or len({(at.frame, at.time) for at in level.pose_places}) > 1:
                return False
            with np.errstate(all="ignore"):
                points = walk.detections(level).points
                moved = np.fmax.reduce(np.abs(np.diff(points, axis=0)), axis=(1, 2)) / extent(points[1:])
            if len(points) > MOST_PEOPLE or 2 * (moved < _APART).sum() > len(moved):
                return False
            found = True
    return found


def _as_json(path: Path, encoding: str | None) -> Any:
    suffix = archives.suffix_of(path)
    if suffix == ".npy":
        with archives.open_file(path) as file:
            return load_npy(file).tolist()
    content = as_utf8(archives.read_bytes(path), encoding)
    if suffix == ".json":
        return parse(content)
    found = find_header(content.decode(), _has_numbers, SEPARATORS + " ")
    return from_cells(row for _, row in cells(content.decode(), found[0])) if found else None


def _has_numbers(top: list[Row]) -> bool | None:
    return any(sum(map(is_number, row)) > 1 for _, row in top) or None

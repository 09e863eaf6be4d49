"""Cutting files that list their frames: BVH, AMC, TRC, MVNX, NTU, tables, JSON and arrays."""

import csv
import io
import itertools
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import compress, groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes.export import Cut
from mwes.formats.text import sheets, to_cell

_NUMBER_CELL = re.compile(rb'(?:^|[\s,;|"])[-+]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?(?:$|[\s,;|"])')
_FRAME_COUNT = re.compile(rb'(?i)((?:NO_OF_FRAMES|Total Exported Frames)[\t,;" ]+)\d+')
_KEY_CELLS = 8  # A frame's number or a person's id lies among so many cells at either end of a row.
_MOST_PEOPLE = 20
_NTU_BODY_LINES = 27


def cut_bvh(cut: Cut) -> Iterator[bytes]:
    head, frame_time, body = re.split(rb"(?i)(Frame\s*Time\s*:?[ \t]*\S*)", cut.content(), maxsplit=1)
    width = sum(map(int, re.findall(rb"(?i)\bCHANNELS\s+(\d+)", head)))
    lines = [line for line in body.splitlines() if line.strip()]
    if all(len(line.split()) != width for line in lines):  # Some exporters break rows anywhere.
        values = body.split()
        lines = [b" ".join(values[at : at + width]) for at in range(0, len(values), width)]
    head = re.sub(rb"(?i)\bFrames\s*:?\s*\d*\s*$", b"", head).rstrip()
    if cut.retimed:
        frame_time = b"Frame Time: %.9f" % (1 / cut.fps)
    kept = lines[cut.rows.start : cut.rows.stop]
    yield b"\n".join([*head.splitlines(), b"Frames: %d" % len(kept), frame_time, *kept, b""])


def cut_amc(cut: Cut) -> Iterator[bytes]:
    """Frames are numbered from 1, as many readers expect."""
    text = b"\n".join(cut.content().splitlines()) + b"\n"
    head, *pieces = re.split(rb"(?m)^[ \t]*(\d+)[ \t]*\n", text)
    if cut.retimed:
        head = re.sub(rb"(?im)^:SAMPLES-PER-SECOND.*\n", b"", head) + b":SAMPLES-PER-SECOND %g\n" % cut.fps
    frames = list(zip(map(int, pieces[::2]), pieces[1::2], strict=True))[cut.rows.start : cut.rows.stop]
    first = min((number for number, _ in frames), default=1)
    yield head + b"".join(b"%d\n%b" % (number - first + 1, bones) for number, bones in frames)


def cut_trc(cut: Cut) -> Iterator[bytes]:
    """Frame numbers and times stay, so that the cut lines up with the trial's force files."""
    lines = cut.text().splitlines()
    names = next(place for place, line in enumerate(lines) if re.match(rb'(?i)[\s"]*Frame', line))
    data = [place for place in range(names + 1, len(lines)) if _NUMBER_CELL.search(lines[place])]
    head, kept = lines[: data[0]], [lines[place] for place in data[cut.rows.start : cut.rows.stop]]
    facts = {b"numframes": b"%d" % len(kept)}
    cell = re.compile(rb'[^\s;"]+' if re.search(rb"[\t;]", lines[names]) else rb'[^\s,"]+')
    if cut.retimed:
        facts |= dict.fromkeys((b"datarate", b"camerarate", b"origdatarate"), b"%g" % cut.fps)
        for place, line in enumerate(kept):
            number = cell.findall(line)[0]
            time = (float(number) - 1) / cut.fps if number.isdigit() else (cut.rows.start + place) / cut.fps
            kept[place] = _with_cells(line, cell, {1: b"%.6f" % time})
    filled = [place for place in range(names) if cell.search(head[place])]
    for above, below in pairwise(filled):
        if b"datarate" in (keys := cell.findall(head[above].lower())):
            changed = {column: facts[key] for column, key in enumerate(keys) if key in facts}
            head[below] = _with_cells(head[below], cell, changed)
    yield b"\n".join([*head, *kept, b""])


def _with_cells(line: bytes, cell: re.Pattern[bytes], changed: dict[int, bytes]) -> bytes:
    columns = itertools.count()
    return cell.sub(lambda old: changed.get(next(columns), old[0]), line, count=max(changed) + 1)


def cut_mvnx(cut: Cut) -> Iterator[bytes]:
    """The poses for calibration stay."""
    rows = itertools.count()

    def keep(frame: re.Match[bytes]) -> bytes:
        is_pose = re.search(rb"""\btype=["'](?!normal)""", frame[1])
        return frame[0] if is_pose or next(rows) in cut.rows else b""

    content = re.sub(rb"(?s)<frame\b([^>]*)>.*?</frame>\s*", keep, cut.content())
    yield re.sub(rb'frameRate="[^"]*"', b'frameRate="%g"' % cut.fps, content) if cut.retimed else content


def cut_ntu(cut: Cut) -> Iterator[bytes]:
    """Of each frame's bodies, the one stays whose joints the recording has."""
    lines = [line for line in cut.text().splitlines() if line.strip()]
    kept, at = [b"%d" % len(cut.rows)], 1
    for row in range(cut.rows.stop):
        bodies = range(at + 1, at + 1 + int(lines[at]) * _NTU_BODY_LINES, _NTU_BODY_LINES)
        at = bodies.stop
        if row in cut.rows:
            blocks = (lines[body : body + _NTU_BODY_LINES] for body in bodies)
            own = next((block for block in blocks if _has_pose(block[2:], cut.capture.points[row])), [])
            kept += [b"%d" % bool(own), *own]
    yield b"\n".join([*kept, b""])


def _has_pose(joints: list[bytes], pose: NDArray[np.float32]) -> bool:
    listed = np.array([line.replace(b",", b".").split()[:3] for line in joints], np.float32)
    tracked = np.isfinite(pose)
    return bool(tracked.any()) and np.allclose(listed[tracked], pose[tracked], atol=1e-6)


def cut_table(cut: Cut) -> Iterator[bytes]:
    return _cut_lines(cut, cut.text().splitlines())


def cut_workbook(cut: Cut) -> Iterator[bytes]:
    """The recording's sheet, as CSV."""
    for _, rows in sheets(cut.content()):
        text = io.StringIO()
        csv.writer(text).writerows(map(_as_saved, row) for row in rows)
        yield from _cut_lines(cut, text.getvalue().encode().splitlines())


def _as_saved(cell: Any) -> Any:
    is_word = isinstance(cell, str) and not _NUMBER_CELL.fullmatch(cell.encode())
    return to_cell(cell) if is_word else cell


def _cut_lines(cut: Cut, lines: list[bytes]) -> Iterator[bytes]:
    """Titles and headings stay. A table of several sections, such as forces and markers, has each one cut."""
    count = len(cut.capture.points)
    filled = (place for place, line in enumerate(lines) if line.strip(b' \t,;|"'))
    groups = groupby(filled, lambda place: bool(_NUMBER_CELL.search(lines[place])))
    runs = [list(places) for has_numbers, places in groups if has_numbers]
    data = [place for run in runs if len(run) >= count for place in run]
    data = data or [place for run in runs for place in run]
    separator = next((mark for mark in "\t;|," if data and mark.encode() in lines[data[-1]]), " ")
    keys = []
    if len(data) != count:
        cells = csv.reader(
            (lines[place].decode() for place in data), delimiter=separator, skipinitialspace=True
        )
        keys = [row[:_KEY_CELLS] + row[_KEY_CELLS:][-_KEY_CELLS:] for row in cells]
    for wanted in _selections(cut, len(data), keys):
        keep = np.ones(len(lines), bool)
        keep[data] = wanted
        text = b"\n".join([*compress(lines, keep), b""])
        yield _FRAME_COUNT.sub(rb"\g<1>%d" % len(cut.rows), text, count=1)


def cut_parquet(cut: Cut) -> Iterator[bytes]:
    from pyarrow import parquet, types

    table = parquet.read_table(io.BytesIO(cut.content()))
    columns = [column for column in table.columns if not types.is_nested(column.type)]
    ends = columns[:_KEY_CELLS] + columns[_KEY_CELLS:][-_KEY_CELLS:]
    keys = list(zip(*(map(str, column.to_pylist()) for column in ends), strict=True))
    for wanted in _selections(cut, len(table), keys):
        content = io.BytesIO()
        parquet.write_table(table.filter(wanted), content)
        yield content.getvalue()


def _selections(cut: Cut, records: int, keys: Sequence[Sequence[str]]) -> Iterator[NDArray[np.bool_]]:
    """Guesses (records,) at which records make the stretch. `keys` has cells that may tell frames or people.

    A record may be a frame, a person in a frame, or one joint of either.
    """
    count = len(cut.capture.points)
    columns = [_ranks(column) for column in zip(*keys, strict=False)]
    frames = [column for column in columns if column.max() + 1 == count]
    if records >= count:  # As many records for each frame, below any heading that looks like one.
        frames.append((np.arange(records) - records % count) // (records // count))
    people = [column for column in columns if cut.crowded and 0 < column.max() < _MOST_PEOPLE]
    for frame in frames:
        within = (frame < 0) | ((frame >= cut.rows.start) & (frame < cut.rows.stop))
        for column in people:
            yield from (within & (column == person) for person in np.unique(column[within]))
        yield within


def _ranks(cells: Sequence[str]) -> NDArray[np.intp]:
    """Each cell's place among the distinct ones: by number, or else in the order of their appearance."""
    try:
        return np.unique([float(cell.replace(",", ".")) for cell in cells], return_inverse=True)[1]
    except ValueError:
        places: dict[str, int] = {}
        return np.array([places.setdefault(cell, len(places)) for cell in cells])


def cut_json(cut: Cut) -> Iterator[bytes]:
    """Every list or object is cut that has a member for each frame, or for each detection."""
    text, in_lines = cut.text(), cut.target.suffix.lower() != ".json"
    document = (
        [json.loads(line) for line in text.splitlines() if line.strip()] if in_lines else json.loads(text)
    )
    if cut.retimed and isinstance(document, dict):
        document |= {key: cut.fps for key in ("fps", "frame_rate") if key in document}
    longest = max(_containers(document), key=len)
    records = list(longest.values()) if isinstance(longest, dict) else longest
    members = list(records[0]) if isinstance(records[0], dict) else []
    keys = [[str(record.get(key))[:80] for key in members] for record in records if isinstance(record, dict)]
    selections = list(_selections(cut, len(cut.capture.points), []))
    if len(records) > len(cut.capture.points) and len(keys) == len(records):
        selections += _selections(cut, len(records), keys)
    for keep in selections:
        kept = _selected(document, keep)
        yield "".join(json.dumps(each) + "\n" for each in (kept if in_lines else [kept])).encode()


def _containers(node: Any) -> Iterator[Any]:
    """The lists and objects in a document, less those inside lists."""
    if isinstance(node, list | dict):
        yield node
    for member in node.values() if isinstance(node, dict) else ():
        yield from _containers(member)


def _selected(node: Any, keep: NDArray[np.bool_]) -> Any:
    if isinstance(node, dict):
        if len(node) == len(keep) and all(re.search(r"\d", key) for key in node):
            return dict(compress(node.items(), keep))
        return {key: _selected(member, keep) for key, member in node.items()}
    if not isinstance(node, list) or all(isinstance(member, str) for member in node):  # such as joints' names
        return node
    return (
        list(compress(node, keep)) if len(node) == len(keep) else [_selected(member, keep) for member in node]
    )


def cut_numpy(cut: Cut) -> Iterator[bytes]:
    if cut.target.suffix.lower() == ".npy":
        yield _cut_array(cut, "", cut.content())
        return
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(cut.content())) as old,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, _cut_array(cut, name.lower().removesuffix(".npy"), old.read(name)))
    yield content.getvalue()


def _cut_array(cut: Cut, name: str, content: bytes) -> bytes:
    """One .npy, cut along its axis of frames if it has one. What is pickled is copied unread."""
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except ValueError:
        return content
    count = len(cut.capture.points)
    if cut.retimed and re.fullmatch(r"fps|(mocap_)?(frame_?)?rate", name):
        array = np.full(array.shape, cut.fps)
    elif count in array.shape and array.dtype.kind not in "SU" and name != "betas":
        array = array.take(cut.rows, axis=array.shape.index(count))
    written = io.BytesIO()
    np.save(written, array)
    return written.getvalue()

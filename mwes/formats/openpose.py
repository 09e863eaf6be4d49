"""OpenPose's output: a folder with one JSON file a frame, of one video or of several."""

from collections.abc import Iterator
from pathlib import Path

from mwes.errors import ReadError
from mwes.formats.capture import Capture
from mwes.formats.companions import FRAME_FILE, frame_files
from mwes.formats.keypoints import image_space, parse, sightings_in
from mwes.formats.people import Sighting, people
from mwes.formats.text import as_utf8


def read(folder: Path) -> Iterator[Capture]:
    videos: dict[str, dict[int, Path]] = {}
    for path in frame_files(folder):
        if name := FRAME_FILE.fullmatch(path.name):
            videos.setdefault(name[1], {})[int(name[2])] = path
    failures = []
    for video, frames in videos.items():
        sightings: list[Sighting] = []
        damaged = []
        for number, path in frames.items():
            try:
                sightings += sightings_in(parse(as_utf8(path.read_bytes())), number, [])
            except ReadError:
                damaged.append(path.name)
        warnings = (f"{len(damaged)} damaged frames, such as {damaged[0]}, are missing",) if damaged else ()
        part = video.strip("_-. ") if len(videos) > 1 else ""
        try:
            yield from people(sightings, frames, part, warnings, **image_space(sightings))
        except ReadError as error:
            failures.append(error)
    if failures and len(failures) == len(videos):
        raise failures[0]

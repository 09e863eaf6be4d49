"""Xsens MVNX: XML with the place of each segment's origin in each frame, in metres with Z up."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import Capture, check_size


def read(path: Path) -> Iterator[Capture]:
    names: list[str] = []
    poses: list[np.ndarray] = []
    indices: list[float] = []
    facts: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    with archives.open_file(path) as file:
        try:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                tag = element.tag.rpartition("}")[2]
                if event == "start":
                    facts |= element.attrib if tag == "subject" else {}
                elif tag == "segment":
                    names.append(element.get("label", ""))
                elif tag == "frame":
                    # The first few frames are poses for calibration.
                    if element.get("type", "normal") == "normal":
                        poses.append(np.array((element.findtext("{*}position") or "").split(), np.float32))
                        indices.append(float(element.get("index") or "nan"))
                        check_size(len(poses), len(names))
                    element.clear()
        except ElementTree.ParseError as error:
            if not poses:
                raise ReadError(f"it is not valid XML: {error}") from error
            warnings = (f"it is cut short or damaged after {len(poses)} frames",)
    # Props and fingers may follow the body's segments, in either list.
    count = min(len(names), max(map(len, poses), default=0) // 3)
    if not count:
        raise ReadError("its frames hold no positions of segments; export it with Position ticked")
    gap = np.full(3 * count, np.nan, np.float32)
    yield Capture(
        np.array([pose[: len(gap)] if len(pose) >= len(gap) else gap for pose in poses]).reshape(
            -1, count, 3
        ),
        names=tuple(names[:count]),
        fps=float(facts["frameRate"]) if "frameRate" in facts else None,
        numbers=np.array(indices),
        up="+Z",
        unit=1.0,
        space="scene",
        warnings=warnings,
    )

"""How fast files are read: BVH beside pybvh, the other formats alone, and a folder on all cores.
Also how often a tracker's left-handed axes are mended.

Run with `python -m benchmarks.reading`.
"""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pybvh

from benchmarks.common import DATA, median_ms, print_table
from mwes.body import reading
from mwes.body.reading import ReadOptions, read, read_all
from mwes.formats.sources import find_sources

OTHERS = (
    "formats/hdm05/HDM_dg_01-03_01_120.amc",
    "formats/hdm05/HDM_dg_01-03_01_120.c3d",
    "formats/trc/opencap_walk.trc",
    "formats/fbx/mixamo_walking.fbx",
    "formats/gltf/ninja.glb",
    "formats/alphapose/alphapose-results.json",
    "formats/csv/mediapipe_landmarks.csv",
    "hdm05-words/original.data",
    "msr-action3d/recordings",
)


def against_pybvh(scratch: Path) -> Iterator[tuple[object, ...]]:
    samples = [path for path in sorted((DATA / "formats/bvh").iterdir()) if path.stem != "lched_zup"]
    head, _, rest = (DATA / "formats/bvh/cmu_12_01_walk.bvh").read_text().partition("Frames: 524")
    rate, rows = rest.strip().split("\n", 1)
    long_take = scratch / "long.bvh"
    long_take.write_text(f"{head}Frames: {524 * 70}\n{rate}\n" + (rows + "\n") * 70)
    cases = {
        f"{len(samples)} exporters' files": samples,
        "the smallest of them": [min(samples, key=lambda path: path.stat().st_size)],
        "five minutes at 120 fps": [long_take],
    }
    for title, paths in cases.items():
        ours, theirs = (
            sum(median_ms(reader, [path] * 3) for path in paths) for reader in (read_all, with_pybvh)
        )
        yield title, sum(path.stat().st_size for path in paths) / 1e6, ours, theirs, theirs / ours


def with_pybvh(path: Path) -> object:
    return pybvh.read_bvh_file(path).node_positions()


def other_formats() -> Iterator[tuple[object, ...]]:
    for name in OTHERS:
        count, ms = len(read_all(DATA / name)), median_ms(read_all, [DATA / name] * 3)
        yield name, count, ms, round(1000 * count / ms)


def all_cores() -> Iterator[tuple[object, ...]]:
    sources = list(find_sources(DATA / "nw-ucla")) * 5
    for cores, alone in ((1, float("inf")), (os.cpu_count(), reading.SECONDS_ALONE)):
        reading.SECONDS_ALONE = alone
        ms = median_ms(lambda listed: sum(1 for _ in reading.read_many(listed, ReadOptions())), [sources])
        yield cores, len(sources), ms / 1000


def handedness(scratch: Path) -> Iterator[tuple[object, ...]]:
    """Each set as it is and with Z reversed, in one folder and with each file alone."""
    for name in ("msr-action3d", "nw-ucla", "utd-mhad"):
        paths, shares = sorted((DATA / name / "recordings").iterdir()), []
        for is_alone, sign in ((False, 1), (False, -1), (True, 1), (True, -1)):
            folder = scratch / f"{name} {is_alone} {sign}"
            copies = [folder / (path.stem * is_alone) / path.name for path in paths]
            depths = []
            for path, copy in zip(paths, copies, strict=True):
                copy.parent.mkdir(parents=True, exist_ok=True)
                with np.load(path) as file:
                    depths.append(np.nansum(file["positions"][:, 1, 2], dtype=float))
                    np.savez(copy, **{**file, "positions": file["positions"] * [1, 1, sign]})
            found = [np.nansum(read(copy).positions[:, 1, 2]) for copy in copies]
            shares.append(100 * float(np.mean(np.sign(found) == np.sign(depths))))
        yield name, len(paths), *shares


def main() -> None:
    logging.getLogger("mwes").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        headings = ("BVH text to positions", "MB", "mwes, ms", "pybvh, ms", "Times as fast")
        print_table(headings, against_pybvh(Path(scratch)))
        headings = (
            "Set",
            "Files",
            "Right as it is, %",
            "Flipped, %",
            "Each file alone, %",
            "Alone and flipped, %",
        )
        print_table(headings, handedness(Path(scratch)))
    print_table(("Input", "Recordings", "ms", "Recordings a second"), other_formats())
    print_table(("Cores", "Small .npz files", "Seconds"), all_cores())


if __name__ == "__main__":
    main()

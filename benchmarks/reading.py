"""How fast files are read: BVH beside pybvh, the other formats alone, and a folder on all cores.

Run with `python -m benchmarks.reading`.
"""

import logging
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pybvh

from mwes.body import batch
from mwes.body.reading import ReadOptions, read_all
from mwes.formats.sources import find_sources

DATA = Path(os.environ.get("MWES_DATA", Path(__file__).parents[2] / "shared" / "data"))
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


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def against_pybvh(scratch: Path) -> None:
    samples = [path for path in sorted((DATA / "formats/bvh").iterdir()) if path.stem != "lched_zup"]
    head, _, rest = (DATA / "formats/bvh/cmu_12_01_walk.bvh").read_text().partition("Frames: 524")
    rate, rows = rest.strip().split("\n", 1)
    long_take = scratch / "long.bvh"
    long_take.write_text(f"{head}Frames: {524 * 70}\n{rate}\n" + (rows + "\n") * 70)
    print("| BVH text to positions | MB | mwes, ms | pybvh, ms | Times as fast |\n|---|---|---|---|---|")
    cases = {
        f"{len(samples)} exporters' files": samples,
        "the smallest of them": [min(samples, key=lambda path: path.stat().st_size)],
        "five minutes at 120 fps": [long_take],
    }
    for title, paths in cases.items():
        ours = sum(best_seconds(partial(read_all, path)) for path in paths)
        theirs = sum(
            best_seconds(lambda path=path: pybvh.read_bvh_file(path).node_positions(), 3) for path in paths
        )
        size = sum(path.stat().st_size for path in paths) / 1e6
        print(f"| {title} | {size:.2f} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.1f} |")


def other_formats() -> None:
    print("\n| Input | Recordings | ms | Recordings a second |\n|---|---|---|---|")
    for name in OTHERS:
        count, seconds = len(read_all(DATA / name)), best_seconds(partial(read_all, DATA / name), 3)
        print(f"| {name} | {count} | {seconds * 1e3:.1f} | {count / seconds:,.0f} |")


def all_cores() -> None:
    sources = list(find_sources(DATA / "nw-ucla")) * 7
    print(f"\n| {len(sources):,} small .npz files | Seconds |\n|---|---|")
    for title, alone in (("one core", float("inf")), (f"{os.cpu_count()} cores", batch.SECONDS_ALONE)):
        batch.SECONDS_ALONE = alone
        print(
            f"| {title} | {best_seconds(lambda: sum(1 for _ in batch.read_many(sources, ReadOptions())), 1):.1f} |"
        )


def main() -> None:
    logging.getLogger("mwes").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        against_pybvh(Path(scratch))
    other_formats()
    all_cores()


if __name__ == "__main__":
    main()

"""The demo's recordings and label tables."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mwes.body.reading import to_body
from mwes.demo.performer import FPS, act
from mwes.formats.kinematics import MOVE, TURN, Chain
from mwes.formats.writing import bvh_text
from mwes.motion import Motion

ROUTINES = {
    "workout": ("jumping-jack", "squat", "stretch", "jump"),
    "boxing": ("bow", "punch", "kick", "punch"),
    "greeting": ("walk", "wave", "bow", "clap"),
    "ballgame": ("run", "throw", "jump", "clap"),
    "warmup": ("stretch", "walk", "run", "jumping-jack"),
    "sparring": ("kick", "squat", "throw", "wave"),
}
_PERFORMERS = 6
_PIXELS_A_METRE, _PICTURES_MIDDLE, _JITTER = 300, (960, -540), 0.01  # The jitter is in metres.


def perform(actions: Sequence[str], seed: int = 0) -> Motion:
    """A synthetic person doing `actions` in a row. Each seed gives another build, pace and manner."""
    performance = act(actions, seed, performer=seed)
    steps = [
        [(MOVE + axis, offset[axis], -1) if joint else (MOVE + axis, 1, axis) for axis in range(3)]
        + [(TURN + axis, np.pi / 180, 3 + 3 * joint + column) for column, axis in enumerate((2, 0, 1))]
        for joint, offset in enumerate(performance.offsets)
    ]
    metres = Chain(performance.parents, steps).pose(performance.rows) / np.float32(100)
    return to_body(Motion(metres, tuple(performance.names), float(FPS), "-".join(actions)))


def film(motion: Motion, seed: int = 0) -> Motion:
    """The image poses, in pixels, that a tracker might give of a 3D motion. Each seed is another camera.

    It stands on any side, 3 to 9 m from the nearest that the person comes, and is tilted by about 9 degrees.
    """
    random = np.random.default_rng([2, seed])
    points = motion.positions - np.nanmean(motion.positions, axis=(0, 1))
    for axes, angle in (([0, 2], random.uniform(-np.pi, np.pi)), ([1, 2], random.normal(0, np.radians(9)))):
        points[..., axes] = points[..., axes] @ [
            [np.cos(angle), np.sin(angle)],
            [-np.sin(angle), np.cos(angle)],
        ]
    distance = random.uniform(3, 9)
    depths = distance + np.nanmax(points[..., 2]) - points[..., 2:]
    pixels = (
        _PIXELS_A_METRE
        * distance
        / depths
        * (points[..., :2] + random.normal(0, _JITTER, (*depths.shape[:2], 2)))
    )
    return Motion((pixels + _PICTURES_MIDDLE).astype(np.float32), motion.joints, motion.fps, motion.name)


def write_library(folder: str | os.PathLike[str]) -> list[Path]:
    """Write each routine by each performer as BVH, such as boxing_01.bvh, and return their paths.

    Beside them, labels.csv gives each recording's routine, and actions.csv its stretches. Only what is
    absent is written. A file that differs from the demo's is the user's: it stays, and is not returned.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in _files().items():
        with contextlib.suppress(FileExistsError), (folder / name).open("xb") as file:
            file.write(content)
    return recordings_in(folder)


def recordings_in(folder: Path) -> list[Path]:
    """The demo's recordings that lie in the folder just as it wrote them."""
    paths = (folder / name for name in _files() if name.endswith(".bvh"))
    return [path for path in paths if path.is_file() and _is_as_written(path)]


def labels_of(path: Path) -> list[tuple[str, str | None, str | None]]:
    """The label, start and end of one of the recordings' routine and actions, as the tables have them."""
    routine, actions = (
        [line.split(",") for line in _files()[table].decode().split() if line.startswith(f"{path.stem},")]
        for table in ("labels.csv", "actions.csv")
    )
    return [(routine[0][1], None, None), *((row[1], row[2], row[3]) for row in actions)]


def _is_as_written(path: Path) -> bool:
    content = _files()[path.name]
    return path.stat().st_size < 2 * len(content) and path.read_bytes().replace(b"\r", b"") == content


@functools.cache
def _files() -> dict[str, bytes]:
    texts: dict[str, str] = {}
    labels, actions = ["name,label,performer,split"], ["name,label,start,end,fold"]
    for routine, its_actions in ROUTINES.items():
        for performer in range(1, _PERFORMERS + 1):
            name = f"{routine}_{performer:02}"
            take = act(its_actions, seed=len(texts), performer=1000 + performer)
            texts[f"{name}.bvh"] = bvh_text(take.names, take.parents, take.offsets, take.rows, FPS)
            labels.append(f"{name},{routine},{performer},{'train' if performer <= 4 else 'test'}")
            actions += [
                f"{name},{what},{start:.2f},{end:.2f},{performer % 2}" for what, start, end in take.stretches
            ]
    texts |= {"labels.csv": "\n".join([*labels, ""]), "actions.csv": "\n".join([*actions, ""])}
    return {name: text.encode() for name, text in texts.items()}

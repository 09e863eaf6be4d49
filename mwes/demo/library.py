"""The demo's recordings and label tables."""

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


def write_library(folder: str | os.PathLike[str]) -> list[Path]:
    """Write each routine by each performer as BVH, such as boxing_01.bvh, and return their paths.

    Beside them, labels.csv gives each recording's routine, and actions.csv its stretches.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths: list[Path] = []
    labels, actions = ["name,label,performer,split"], ["name,label,start,end,fold"]
    for routine, its_actions in ROUTINES.items():
        for performer in range(1, _PERFORMERS + 1):
            name = f"{routine}_{performer:02}"
            take = act(its_actions, seed=len(paths), performer=1000 + performer)
            paths.append(folder / f"{name}.bvh")
            paths[-1].write_text(
                bvh_text(take.names, take.parents, take.offsets, take.rows, FPS), encoding="utf-8"
            )
            labels.append(f"{name},{routine},{performer},{'train' if performer <= 4 else 'test'}")
            actions += [
                f"{name},{what},{start:.2f},{end:.2f},{performer % 2}" for what, start, end in take.stretches
            ]
    for table, lines in (("labels.csv", labels), ("actions.csv", actions)):
        (folder / table).write_text("\n".join([*lines, ""]), encoding="utf-8")
    return paths

"""A library of any size from disturbed, retimed cuts of cmu, and queries from other sets. All is seeded.

The real recordings are read once and saved as arrays, so that every version of mwes gets the same poses.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import mwes
from benchmarks.common import DATA

FPS = 30.0
TAKE_SECONDS = 600
QUERY_SETS = ("hdm05-cuts", "utd-mhad", "msrc12", "ui-prmd", "game-clips")
_QUERIES_A_SET = 60
_PARENTS = (0, 0, 1, 1, 3, 4, 1, 6, 7, 0, 9, 10, 0, 12, 13)
_SECONDS = 3.0, 10.0
_FASTEST = 1.3  # and 1 / this is the slowest
_POSTURE, _SWAY, _NOISE = 0.06, 0.04, 0.002  # radians of each bone, radians, and metres


def save_sources(folder: Path) -> None:
    """As `library.npz` and `queries.npz`, at FPS."""
    random, queries = np.random.default_rng(0), []
    for name in QUERY_SETS:
        paths = sorted(mwes.motion_files(DATA / name / "recordings"))
        motions = list(_read(paths[at] for at in random.permutation(len(paths))[:_QUERIES_A_SET]))
        queries += [motions[at] for at in random.permutation(len(motions))[:_QUERIES_A_SET]]
    queries = [queries[at] for at in random.permutation(len(queries))]
    library = _read(sorted(mwes.motion_files(DATA / "cmu/recordings")))
    for name, motions in ("queries", queries), ("library", library):
        whole = [each for each in motions if each.duration > 1 and np.isfinite(each.positions).all()]
        frames = (np.arange(0, len(each.positions) - 1, each.fps / FPS) for each in whole)
        np.savez(folder / name, *map(_sampled, (each.positions for each in whole), frames))


def queries(folder: Path) -> list[mwes.Motion]:
    """Of at most ten seconds."""
    longest = round(_SECONDS[1] * FPS)
    middles = (each[max(0, len(each) - longest) // 2 :][:longest] for each in _load(folder / "queries.npz"))
    return [mwes.Motion(positions, fps=FPS) for positions in middles]


def clips(folder: Path, count: int) -> Iterator[mwes.Motion]:
    for number, positions in enumerate(itertools.islice(_cuts(folder), count)):
        yield mwes.Motion(positions, fps=FPS, name=f"clip/{number:07}")


def takes(folder: Path, count: int) -> Iterator[mwes.Motion]:
    """The same `count` cuts, joined. Each starts where the one before it ends."""
    pieces, frames, numbers = [], 0, itertools.count()
    for left, positions in zip(range(count - 1, -1, -1), _cuts(folder), strict=False):
        if pieces:
            positions += (pieces[-1][-1, 0] - positions[0, 0]) * np.float32([1, 0, 1])
        pieces.append(positions)
        frames += len(positions)
        if frames >= TAKE_SECONDS * FPS or not left:
            yield mwes.Motion(np.concatenate(pieces), fps=FPS, name=f"take/{next(numbers):05}")
            pieces, frames = [], 0


def _cuts(folder: Path) -> Iterator[np.ndarray]:
    """Without end. Every second of the source is about as likely as any other."""
    random = np.random.default_rng(1)
    sources = [each for each in _load(folder / "library.npz") if len(each) > _SECONDS[0] * FPS * _FASTEST + 2]
    ends = np.cumsum([len(each) for each in sources])
    paths = np.eye(len(_PARENTS), dtype=np.float32)  # A joint is the sum of the bones on its path.
    for joint, parent in enumerate(_PARENTS[1:], 1):
        paths[joint] += paths[parent]
    noise = random.normal(0, _NOISE, (1 << 14, len(_PARENTS), 3)).astype(np.float32)
    while True:
        steps = _FASTEST ** _drifting(random.uniform(-1, 1, 3), round(random.uniform(*_SECONDS) * FPS))
        frames = np.cumsum(steps) - steps[0]
        while len(source := sources[ends.searchsorted(random.integers(ends[-1]), "right")]) < frames[-1] + 2:
            pass
        poses = _sampled(source, frames + random.uniform(0, len(source) - 2 - frames[-1]))
        bones = poses - poses[:, _PARENTS]
        bends = random.normal(0, _SWAY, (4, 45)) + random.normal(0, _POSTURE, 45)
        bends = _drifting(bends.astype(np.float32), len(bones)).reshape(bones.shape)
        bones += bends * np.linalg.norm(bones[0], axis=1, keepdims=True)
        bones[:, 0] = poses[:, 0] - poses[0, 0] * np.float32([1, 0, 1])
        heading, size = random.uniform(0, 2 * np.pi), random.uniform(0.9, 1.1)
        cos, sin = size * np.cos(heading), size * np.sin(heading)
        turned = (paths @ bones).reshape(-1, 3) @ np.float32([[cos, 0, -sin], [0, size, 0], [sin, 0, cos]])
        yield turned.reshape(bones.shape) + noise[random.integers(len(noise) - len(bones)) :][: len(bones)]


def _drifting(knots: np.ndarray, count: int) -> np.ndarray:
    return _sampled(knots, np.linspace(0, len(knots) - 1, count, endpoint=False))


def _sampled(rows: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Between the rows, linearly."""
    before = at.astype(int)
    share = (at - before).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    return rows[before] * (1 - share) + rows.take(before + 1, axis=0, mode="clip") * share


def _read(paths: Iterable[Path]) -> Iterator[mwes.Motion]:
    for path in paths:
        try:
            yield from mwes.read_all(path)
        except mwes.Error as error:
            print(f"Left out {error}", file=sys.stderr)


def _load(path: Path) -> list[np.ndarray]:
    with np.load(path) as arrays:
        return [arrays[f"arr_{number}"] for number in range(len(arrays.files))]

"""Copies of recordings as libraries hold them, and people who stand about."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mwes
from mwes.demo import perform
from mwes.index.queries import mirror_image

CHANGES = [
    "identical", "re-encoded", "trimmed", "retimed", "noisy", "mirrored", "overlapping",
    "re-encoded+noisy", "trimmed+retimed+mirrored", "trimmed+retimed+mirrored+noisy",
]  # fmt: skip
WORD_CHANGES = ["identical", "trimmed", "retimed", "noisy", "overlapping", "trimmed+noisy"]


def changed(recording: Any, changes: str, other: Any, random: np.random.Generator) -> Any:
    """An overlapping copy has the second half, and then `other` backwards."""
    field = "positions" if isinstance(recording, mwes.Motion) else "words"
    for change in changes.split("+"):
        rows, count = getattr(recording, field), len(getattr(recording, field))
        if change == "trimmed":
            rows = rows[int(random.uniform(0.05, 0.25) * count) : int(random.uniform(0.75, 0.95) * count)]
        elif change == "overlapping":
            rows = np.concatenate([rows[count // 2 :], getattr(other, field)[::-1][: count // 2]])
        elif change == "retimed":
            rows = _played(rows, random.choice([0.75, 0.9, 1.1, 1.25]))
        elif change == "mirrored":
            rows = mirror_image(recording).positions
        elif change == "noisy":
            rows = noisy(rows, random)
        elif change == "re-encoded":
            fps = float(random.choice([24, 25, 60]))
            rows = (_placed(_played(rows, recording.fps / fps), random) / _size(rows)).round(3)
            recording = dataclasses.replace(recording, fps=fps)
        recording = dataclasses.replace(recording, **{field: rows.astype(getattr(recording, field).dtype)})
    return dataclasses.replace(recording, feet=None) if field == "positions" else recording


def planted(originals: Sequence[Any], count: int, seed: int = 0) -> list[Any]:
    """Of recordings that last 1.5 s or more. Each is named `changes/original`."""
    random, long = np.random.default_rng(seed), [each for each in originals if each.duration >= 1.5]
    kinds = CHANGES if isinstance(long[0], mwes.Motion) else WORD_CHANGES
    copies = []
    for number, (own, other) in enumerate(random.permutation(len(long))[: 2 * count].reshape(-1, 2)):
        copy = changed(long[own], kinds[number % len(kinds)], long[other], random)
        copies.append(dataclasses.replace(copy, name=f"{kinds[number % len(kinds)]}/{copy.name}"))
    return copies


def standing(count: int, noise: float) -> Iterator[mwes.Motion]:
    """Six people who sway from the ankles for 5 s, with so many metres of noise."""
    random, seconds = np.random.default_rng(0), np.arange(150)[:, None, None] / 30
    poses = [perform(["bow"], seed).positions[0] for seed in range(6)]
    for number in range(count):
        pose = poses[number % len(poses)]
        sway = np.sin(random.uniform(1, 2.5, 3) * seconds + random.uniform(0, 7, 3)) * [0.015, 0, 0.015]
        positions = pose + sway * pose[:, 1:2] + random.normal(0, noise, (len(seconds), *pose.shape))
        yield mwes.Motion(_placed(positions, random).astype(np.float32), name=f"standing/{number}")


def _played(rows: Any, step: float) -> Any:
    places = np.arange(0, len(rows) - 1, step)
    before, share = places.astype(int), (places % 1)[:, None, None]
    return rows[before] if rows.ndim == 2 else (1 - share) * rows[before] + share * rows[before + 1]


def noisy(rows: Any, random: np.random.Generator) -> Any:
    """1 cm on poses. Of words, a fifth are swapped for the word up to half a second away."""
    if rows.ndim == 3:
        return rows + random.normal(0, 0.01 * _size(rows), rows.shape)
    shifts = random.integers(-4, 5, rows.shape) * (random.random(rows.shape) < 0.2)
    return np.take_along_axis(rows, (np.arange(len(rows))[:, None] + shifts).clip(0, len(rows) - 1), 0)


def _size(positions: Any) -> float:
    """Units a metre: of image poses, if the body's longest side is 1.5 m."""
    extents = np.fmax.reduce(positions, axis=1) - np.fmin.reduce(positions, axis=1)
    return 1.0 if positions.shape[2] == 3 else float(np.nanmax(extents)) / 1.5


def _placed(positions: Any, random: np.random.Generator) -> Any:
    if positions.shape[2] == 3:
        cos, sin = np.cos(angle := random.uniform(0, 7)), np.sin(angle)
        positions = positions @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    return positions + random.normal(0, 2, positions.shape[2])

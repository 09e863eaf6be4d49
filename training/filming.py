"""Examples for the lifting network: 3D motion, varied and then filmed by imagined cameras and trackers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d

from mwes import demo
from mwes.body.lifting import (
    ANSWER,
    BONES,
    CONTEXT,
    FPS,
    HEADING,
    INPUTS,
    REACH,
    SEEN,
    VELOCITY,
    fill_windows,
)
from mwes.motion import JOINTS, Floats

RATE = 30  # frames a second at which the motion is kept
FRAMES = 48  # of a clip, at FPS
WINDOWS = 12  # taken from each clip
SHARES = {"cmu": 0.91, "ui-prmd": 0.05, "demo": 0.04}

# Places among the joints that the network sees, and among its bones
_HEAD, _SHOULDERS, _HIPS, _ANKLES = 0, [1, 7], [4, 10], [6, 12]
_ARMS, _LEGS = np.array([[1, 2, 3], [7, 8, 9]]), np.array([[4, 5, 6], [10, 11, 12]])
_LIMB_BONES = [(limb[at], limb[at + 1]) for limb in (*_ARMS, *_LEGS) for at in range(2)]
_ARM_BONES, _LEG_BONES, _UPPER_BONES = [4, 5, 6, 7], [8, 9, 10, 11], [0, 1, 2, 4, 5, 6, 7]
_METRES = np.array([0.5, 0.2, 0.18, 0.11, *(0.28, 0.25) * 2, *(0.42, 0.41) * 2], np.float32)
_NEVER_SEEN = (  # what a picture's edge or a thing in front hides, and how often
    ([6, 12], 0.05), ([5, 6, 11, 12], 0.06), ([4, 5, 6, 10, 11, 12], 0.03), ([0], 0.04),
    ([2, 3], 0.015), ([8, 9], 0.015), ([5, 6], 0.01), ([11, 12], 0.01), ([2, 3, 8, 9], 0.01),
    ([0, 1, 2, 3, 7, 8, 9], 0.005),
)  # fmt: skip


def is_held_back(performer: str) -> bool:
    return int(performer) % 10 == 3


def recordings(data: Path, held_back: bool) -> Iterator[tuple[str, Floats, float]]:
    """Each one's source, (frames, SEEN, 3) and rate."""
    for source in ("cmu",) if held_back else ("cmu", "ui-prmd"):
        for path in sorted((data / source / "recordings").glob("*.npz")):
            if source != "cmu" or is_held_back(path.stem.split("_")[0]) == held_back:
                with np.load(path) as file:
                    names = file["joints"].tolist()
                    points = file["positions"][:, [names.index(JOINTS[joint]) for joint in SEEN]]
                    yield source, points.astype(np.float32), float(file["fps"])
    for seed in range(0 if held_back else 8 * len(demo.ACTIONS)):
        motion = demo.perform([demo.ACTIONS[seed % len(demo.ACTIONS)]], 5000 + seed)
        yield "demo", motion.positions[:, SEEN], motion.fps


class Library(NamedTuple):
    """Recordings end to end, at RATE."""

    frames: Floats  # (frames, bones * 3 + 4): bones of a body that faces +Z, the pelvis's place, the heading
    bounds: NDArray[np.int64]  # (frames, 2): the first and last frame of each frame's recording
    odds: NDArray[np.float64]  # (frames,), cumulative: of being drawn

    @classmethod
    def read(cls, data: Path, held_back: bool = False) -> "Library":
        kept = [
            (source, _frames(*rest)) for source, *rest in recordings(data, held_back) if _is_sound(rest[0])
        ]
        sizes = np.array([len(frames) for _, frames in kept])
        frames, ends = np.concatenate([frames for _, frames in kept]), np.cumsum(sizes)
        odds, sources = _rarity(frames), np.repeat([list(SHARES).index(source) for source, _ in kept], sizes)
        odds *= np.array(list(SHARES.values()))[sources] / np.bincount(sources, odds)[sources]
        return cls(frames, np.stack([ends - sizes, ends - 1], 1).repeat(sizes, 0), odds.cumsum() / odds.sum())


def _is_sound(points: Floats) -> bool:
    shoulders, hips = (points[:, left] - points[:, right] for left, right in (_SHOULDERS, _HIPS))
    return bool(points.any(axis=2).all() and np.median(np.vecdot(shoulders, hips)) > 0)


def _frames(points: Floats, fps: float) -> Floats:
    times = np.arange(len(points)) / fps
    points = CubicSpline(times, points)(np.arange(0, times[-1], 1 / RATE))
    neck, pelvis = points[:, _SHOULDERS].mean(axis=1), points[:, _HIPS].mean(axis=1)
    across = [points[:, left] - points[:, right] for left, right in (_SHOULDERS, _HIPS)]
    limbs = [points[:, end] - points[:, start] for start, end in _LIMB_BONES]
    bones = np.stack([neck - pelvis, points[:, _HEAD] - neck, *across, *limbs], axis=1)
    lengths = np.linalg.norm(bones, axis=2, keepdims=True) + 1e-9
    bones /= lengths
    left = convolve1d(0.36 * bones[:, 2] + 0.2 * bones[:, 3], np.bartlett(RATE + 3), axis=0, mode="constant")
    heading = np.unwrap(np.arctan2(left[:, 2], left[:, 0]))
    pelvis *= _METRES[[0, *_LEG_BONES]].sum() / np.median(lengths[:, [0, *_LEG_BONES]].sum(axis=1))
    bones = _turned(bones, -heading[:, None], 0, 2).reshape(len(bones), -1)
    return np.column_stack([bones, pelvis, heading]).astype(np.float32)


def _rarity(frames: Floats) -> NDArray[np.float64]:
    """How far each moment lies from its like. Drawn evenly, nearly all would be walking and standing."""
    poses = frames[::8, : 3 * len(BONES)]
    moments = np.hstack([poses, np.roll(poses, 1, axis=0) - poses])
    others = moments[:: len(moments) // 1500]
    distances = [
        np.partition(np.vecdot(others, others) - 2 * some @ others.T, 10, axis=1)[:, 10]
        + np.vecdot(some, some)
        for some in np.array_split(moments, 100)
    ]
    return np.concatenate(distances).clip(0.3, 5).repeat(8)[: len(frames)].astype(np.float64)


def _turned(vectors: Any, angles: Any, first: int, second: int) -> Any:
    """From one axis towards another."""
    cos, sin, result = np.cos(angles), np.sin(angles), vectors.copy()
    result[..., first] = vectors[..., first] * cos - vectors[..., second] * sin
    result[..., second] = vectors[..., first] * sin + vectors[..., second] * cos
    return result


class Filming:
    """Draws `clips` clips at a time. Arrays are (clips, FRAMES, ...), in metres and radians."""

    def __init__(self, library: Library, seed: int, clips: int = 1536) -> None:
        self._library, self._random, self._clips = library, np.random.default_rng(seed), clips
        self._time = (np.arange(FRAMES, dtype=np.float32) - FRAMES // 2) / np.float32(FPS)

    def examples(self) -> tuple[Floats, Floats]:
        """Shuffled inputs, (2, examples, INPUTS), and the right answers, (examples, *ANSWER)."""
        bones, pelvis, heading, inside = self._motion()
        points = self._body(bones)
        pelvis = self._lay_down(bones, points, pelvis)
        image, depth, truth = self._camera(bones, points, pelvis, heading)
        image = self._tracker(image, depth)
        inside &= self._cut()
        image[~inside] = np.nan
        usable = np.isfinite(image[..., 0]).sum(axis=2) >= 4
        usable[:, FRAMES // 2] |= ~usable.any(axis=1)
        counts = usable.sum(axis=1)
        clip = self._random.permutation(self._clips * WINDOWS) % self._clips
        frame = np.argsort(~usable, axis=1, kind="stable")[clip, self._random.integers(counts[clip])]
        apart = np.pad(image, ((0, 0), (0, CONTEXT[-1]), (0, 0), (0, 0)), constant_values=np.nan)
        inputs = np.empty((2, len(clip), INPUTS), np.float32)
        fill_windows(apart.reshape(-1, len(SEEN), 2), clip * apart.shape[1] + frame, inputs)
        return inputs, truth[clip[:, None], frame[:, None] + np.arange(-REACH, REACH + 1)]

    def _some(self, share: float) -> NDArray[np.bool_]:
        return self._random.random(self._clips) < share

    def _normal(self, deviation: Any, *shape: int) -> Floats:
        return self._random.standard_normal((self._clips, *shape), np.float32) * np.float32(deviation)

    def _between(self, low: float, high: float, *shape: int) -> Floats:
        return low + (high - low) * self._random.random((self._clips, *shape), np.float32)

    def _factor(self, low: float, high: float, *shape: int) -> Floats:
        return np.exp(self._between(float(np.log(low)), float(np.log(high)), *shape))

    def _drift(self, knots: int, *shape: int) -> Floats:
        """(clips, FRAMES, *shape): smooth noise of about unit size."""
        weights = np.exp(-np.square(np.linspace(0, knots - 1, FRAMES)[:, None] - np.arange(knots)))
        drift = weights.astype(np.float32) @ self._normal(0.9, knots, int(np.prod(shape)))
        return drift.reshape(self._clips, FRAMES, *shape)

    def _run(self, longest: int) -> NDArray[np.bool_]:
        """(clips, FRAMES): true in one stretch."""
        since = np.arange(FRAMES) - self._between(0, FRAMES, 1)
        return (since >= 0) & (since < self._factor(1, longest, 1))

    def _draw(self) -> tuple[Floats, NDArray[np.bool_]]:
        """Stretches of the library at some pace, and which of their frames lie within the recording."""
        frames, bounds, odds = self._library
        middle = np.searchsorted(odds[:-1], self._random.random(self._clips))
        pace = self._factor(0.7, 1.5, 1) * np.where(self._some(0.1), -1, 1)[:, None]
        wanted = middle[:, None] + pace * RATE * self._time
        places = wanted.clip(bounds[middle, :1], bounds[middle, 1:] - 1e-3)
        before, share = places.astype(int), (places % 1).astype(np.float32)[..., None]
        return frames[before] * (1 - share) + frames[before + 1] * share, abs(places - wanted) < 0.01

    def _motion(self) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
        """The library holds few of the things that people do, so its limbs are put together anew."""
        frames, inside = self._draw()
        bones = frames[..., :-4].reshape(self._clips, FRAMES, -1, 3).copy()
        pelvis = frames[..., -4:-1] - frames[:, FRAMES // 2, None, -4:-1]
        heading = frames[..., -1] - frames[:, FRAMES // 2, None, -1]
        pelvis = _turned(pelvis, -frames[:, FRAMES // 2, None, -1], 0, 2)
        for chosen, share in ((_ARM_BONES, 0.15), (_UPPER_BONES, 0.12), (_ARM_BONES[:2], 0.05)):
            takers = np.flatnonzero(self._some(share))[:, None]
            bones[takers, :, chosen] = bones[takers - 1, :, chosen]
        for chosen, share in ((_ARM_BONES, 0.15), (_LEG_BONES, 0.06)):  # Both sides move as one.
            takers = np.flatnonzero(self._some(share))[:, None]
            bones[takers, :, chosen[2:]] = bones[takers, :, chosen[:2]] * np.float32([-1, 1, 1])
        bones += self._normal([[0.04], [0.06], [0.02], [0.02], *[[0.1]] * 4, *[[0.04]] * 4], 1, len(BONES), 3)
        bones /= np.sqrt(np.einsum("...i,...i", bones, bones))[..., None]
        return bones, pelvis, heading, inside

    def _body(self, bones: Floats) -> Floats:
        """(clips, FRAMES, SEEN, 3) around the pelvis: any build, with joints where some tracker puts them."""
        metres = _METRES * np.exp(self._normal(0.04, len(BONES)))
        for chosen, low, high in (
            ([0], 0.88, 1.15), ([1], 0.65, 1.5), ([2], 0.75, 1.2), ([3], 0.65, 1.55),
            (_ARM_BONES, 0.85, 1.12), (_LEG_BONES, 0.85, 1.12),
        ):  # fmt: skip
            metres[:, chosen] *= self._factor(low, high, 1)
        spans = bones * metres[:, None, :, None]
        points = np.empty((self._clips, FRAMES, len(SEEN), 3), np.float32)
        nose = np.cross(bones[:, :, 2], bones[:, :, 1]) * self._between(-0.06, 0.13, 1, 1).clip(0)
        points[:, :, _HEAD] = spans[:, :, 0] + spans[:, :, 1] + nose
        for shoulder, hip, side in zip(_SHOULDERS, _HIPS, (1, -1), strict=True):
            points[:, :, shoulder] = spans[:, :, 0] + side * spans[:, :, 2]
            points[:, :, hip] = side * spans[:, :, 3]
        for bone, (start, end) in enumerate(_LIMB_BONES, 4):
            points[:, :, end] = points[:, :, start] + spans[:, :, bone]
        return points + self._normal(1, 1, len(SEEN), 3) * self._between(0, 0.02, 1, 1, 1)

    def _lay_down(self, bones: Floats, points: Floats, pelvis: Floats) -> Floats:
        """Some do it on their back or front, held at the hips or the feet. Returns the pelvis's places."""
        lying = self._some(0.08)
        angles = self._between(0.9, 1.7, 1) + self._between(0, 0.15, 1) * self._drift(5)
        angles[self._some(0.55)] *= -1
        for vectors in (bones, points):
            vectors[lying] = _turned(vectors[lying], angles[lying, :, None], 1, 2)
        held = -points[:, :, _ANKLES].mean(axis=2) * self._some(0.5)[:, None, None]
        return np.where(lying[:, None, None], held - held[:, FRAMES // 2, None], pelvis)

    def _camera(
        self, bones: Floats, points: Floats, pelvis: Floats, heading: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The picture, how far behind the pelvis each joint lies, and each frame's answer."""
        side = np.where(self._some(0.3)[:, None], self._normal(0.6, 1), self._between(-np.pi, np.pi, 1))
        truth = np.zeros((self._clips, FRAMES, *ANSWER[1:]), np.float32)
        truth[:, :, : len(BONES)] = bones
        truth[:, :, VELOCITY] = _turned(np.gradient(pelvis, axis=1) * FPS, -heading, 0, 2).clip(-8, 8)
        heading, pelvis = heading + side, _turned(pelvis, side, 0, 2)
        truth[:, :, HEADING, 0], truth[:, :, HEADING, 2] = np.cos(heading), np.sin(heading)

        # It stands still, or follows the person more or less, and may be held in the hand.
        pelvis *= 1 - self._between(0.3, 1.5, 1, 1).clip(max=1) * self._some(0.35)[:, None, None] * np.where(
            self._some(0.5)[:, None, None], np.float32([1, 0, 1]), np.float32(1)
        )
        unsteady = (self._factor(0.01, 0.3) * self._some(0.4))[:, None, None]
        pelvis += unsteady * (self._drift(4, 3) * np.float32([1, 0.5, 1.5]) + 0.1 * self._drift(16, 3))
        pitch = np.where(self._some(0.1)[:, None], self._between(-0.35, 0.9, 1), 0.08 + self._normal(0.15, 1))
        axes = np.broadcast_to(np.eye(3, dtype=np.float32), (self._clips, FRAMES, 3, 3))
        axes = _turned(_turned(axes, heading[..., None], 0, 2), pitch[..., None], 1, 2)
        around = points @ _turned(axes, self._normal(0.045, 1, 1), 0, 1)
        pelvis = _turned(pelvis, pitch, 1, 2)
        distance = self._factor(2, 12, 1) + pelvis[..., 2].max(axis=1, keepdims=True)
        pelvis[..., :2] += self._normal([0.12, 0.06], 1, 2) * distance[..., None]
        scene = around + pelvis[:, :, None]
        image = scene[..., :2] * (distance[..., None] / (distance[..., None] - scene[..., 2]))[..., None]
        return image, -around[..., 2], truth

    def _tracker(self, image: Floats, depth: Floats) -> Floats:
        joints = len(SEEN)
        image += self._normal(1, FRAMES, joints, 2) * self._factor(0.001, 0.025, 1, 1, 1)
        image += self._drift(10, joints, 2) * self._factor(0.002, 0.03, 1, 1, 1)
        for _ in range(3):  # A joint strays.
            clips, frames = np.nonzero(self._run(4) & self._some(0.2)[:, None])
            image[clips, frames, self._random.integers(joints, size=self._clips)[clips]] += self._normal(
                0.2, 2
            )[clips]
        for pairs in (_ARMS, _LEGS, _LEGS[:, 1:], np.hstack([_ARMS, _LEGS])):
            clips, frames = (each[:, None] for each in np.nonzero(self._run(8) & self._some(0.06)[:, None]))
            image[clips, frames, pairs.ravel()] = image[clips, frames, pairs[::-1].ravel()]
        # Coordinates from 0 to 1 hide the picture's proportions.
        image[..., 0] *= np.where(self._some(0.25), self._factor(0.5, 1.9), 1)[:, None, None]

        chance = self._drift(6, joints) + self._normal(0.7, 1, joints)
        behind = depth - depth[:, :, _SHOULDERS + _HIPS].mean(axis=2, keepdims=True)
        hidden = (behind + 0.06 * chance > self._between(0.1, 0.3, 1, 1)) & self._some(0.2)[:, None, None]
        hidden |= (chance > self._between(1.0, 2.5, 1, 1)) & self._some(0.2)[:, None, None]
        hidden |= (self._run(20) & self._some(0.05)[:, None])[..., None]
        for chosen, share in _NEVER_SEEN:
            hidden[np.flatnonzero(self._some(share))[:, None], :, chosen] = True
        image[hidden] = np.nan
        return image

    def _cut(self) -> NDArray[np.bool_]:
        """(clips, FRAMES): many videos are short, and some are a photograph."""
        reach = np.where(self._some(0.4), self._between(4, 16), FRAMES // 2 - 1 - REACH) * ~self._some(0.03)
        return abs(np.arange(FRAMES) - FRAMES // 2) <= reach[:, None]

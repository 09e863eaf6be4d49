"""The moves of actions.toml, each time a little different, laid over a real person who idles or walks.

Bodies are (frames, joints, 3) metres at FPS, facing +Z with their left at +X. The left limb leads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.body.canonical import BONE_LENGTHS, FPS

Points = NDArray[np.floating]

_ARMS, _LEGS, _UPPER = ((3, 4, 5), (6, 7, 8)), ((9, 10, 11), (12, 13, 14)), slice(1, 9)
_PAIRS = {
    "hands": ("hand", "other"),
    "alternate": ("hand", "other"),
    "feet": ("foot", "otherfoot"),
    "stepping": ("foot", "otherfoot"),
}
_SIDES = np.array([[1, 1, 1], [-1, 1, 1]])


class Move(NamedTuple):
    seconds: float
    cycles: int  # 0 if the keys are passed once
    begins: bool
    stays: bool
    keys: dict[str, Points]  # (keys, 3) metres or (keys, 1) radians

    @classmethod
    def parse(cls, text: str) -> "Move":
        (seconds, *flags), *controls = (part.split() for part in text.split(";"))
        keys = {}
        for name, *numbers in controls:
            values = np.array([key.split() for key in " ".join(numbers).split(",")], float)
            keys[name] = values / 100 if values.shape[1] == 3 else np.radians(values)
        cycles = sum(int(flag[1:]) for flag in flags if flag[0] == "x")
        return cls(float(seconds), cycles, "begin" in flags, "stay" in flags, keys)

    @property
    def leaves_legs(self) -> bool:
        return self.keys.keys() <= {"hand", "other", "hands", "alternate", "nod", "twist"}


class Take(NamedTuple):
    """A move's controls in each frame."""

    controls: dict[str, Points]
    presence: Points  # (frames, 1): 0 where the recording beneath is left as it is


def take_of(move: Move, both_hands: bool, random: np.random.Generator) -> Take:
    cycles = move.cycles * random.uniform(0.6, 1.4) if move.cycles > 1 else 1
    seconds, ramp = move.seconds * cycles * np.exp(random.normal(0.05, 0.2)), random.uniform(0.3, 0.7)
    before, after = (
        0.1 * kept + (not kept) * ramp + random.exponential(0.25) for kept in (move.begins, move.stays)
    )
    times = np.arange(-before, seconds + after, 1 / FPS)
    if move.cycles > 1 and random.random() < 0.3:  # caught in the middle of it
        times = times[(times >= 0) & (times <= max(seconds, 0.6))]
    presence = np.minimum(1 + move.begins * 99 + times / ramp, 1 + move.stays * 99 + (seconds - times) / ramp)
    progress = (times / seconds).clip(0, 1) ** np.exp(random.normal(0, 0.12))
    phases = progress * cycles + (random.random() if move.cycles > 1 else 0)
    controls, size = {}, np.exp(random.normal(0, 0.18))
    for name, keys in move.keys.items():
        if name in ("hand", "other", "hands", "alternate"):
            middle = keys.mean(axis=0)
            shift = random.normal(0, (0.02 if name == "hands" else 0.04, 0.05, 0.04))
            keys = middle + (keys - middle) * size + shift + random.normal(0, 0.02, keys.shape)
        else:
            keys = keys * size**0.7 * (np.exp(random.normal(0, 0.2)) if keys.shape[1] == 1 else 1)
        names = _PAIRS.get(name, ("hand", "other") if both_hands and name == "hand" else (name,))
        for number, own in enumerate(names):
            behind = 0.5 * number * (name in ("alternate", "stepping"))
            controls[own] = _spline(keys, phases + behind, move.cycles > 0)
    # Nobody moves one limb alone: the trunk joins in, and the other hand may hold something.
    for name, radians in (("lean", 0.05), ("twist", 0.08), ("bend", 0.035)):
        sway = _spline(random.normal(0, radians, (4, 1)), progress, False)
        controls[name] = controls.get(name, 0) + sway
    if "other" not in controls and random.random() < 0.12:
        controls["other"] = _spline(random.normal((0.2, -0.36, 0.18), 0.06, (2, 3)), progress, False)
    return Take(controls, (0.5 - 0.5 * np.cos(np.pi * presence.clip(0, 1)))[:, None])


def _spline(keys: Points, phases: Points, is_cyclic: bool) -> Points:
    places = phases * (len(keys) - (not is_cyclic))
    near = keys.take(places.astype(int)[:, None] + np.arange(-1, 3), 0, mode="wrap" if is_cyclic else "clip")
    return np.einsum("fk,fkc->fc", (places[:, None] % 1) ** np.arange(4) @ _CATMULL_ROM, near)


_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def performed(take: Take, beneath: Points, random: np.random.Generator) -> Points:
    """`beneath` has its pelvis at the origin, and as many frames as the take."""
    (controls, presence), body = take, beneath.copy()
    if "nod" in controls:
        body[:, 2:3] = body[:, 1:2] + turned(body[:, 2:3] - body[:, 1:2], controls["nod"] * presence, 0)
    for name, axis, sign in (("twist", 1, -1), ("bend", 2, -1), ("lean", 0, 1)):
        body[:, _UPPER] = turned(body[:, _UPPER], sign * controls[name] * presence, axis)
    body[:, [9, 12]] = turned(body[:, [9, 12]], -0.5 * controls["twist"] * presence, 1)  # The hips follow.
    elbows = np.array([0.55, -0.75, -0.35]) + random.normal(0, 0.2, 3)
    for name, arm, side in zip(("hand", "other"), _ARMS, _SIDES, strict=True):
        shoulder, elbow, wrist = arm
        if name in controls:
            start, end = (
                body[:, wrist] - body[:, shoulder],
                body[:, 1] + controls[name] * side - body[:, shoulder],
            )
            # The hand swings out in front, and does not pass through the shoulder.
            bulge = presence * (1 - presence) * _length(end - start) * random.uniform(0.4, 1.4)
            target = body[:, shoulder] + start + presence * (end - start) + bulge * (0.2, 0, 1) * side
            pole = presence * elbows * side + (1 - presence) * np.array([0.2, 0, -1]) * side
            _reach(body, arm, target, pole)
        else:  # An idle arm hangs.
            hanging = beneath[:, [elbow, wrist]] - beneath[:, [shoulder]] + body[:, [shoulder]]
            body[:, [elbow, wrist]] += random.uniform(0.5, 1) * (hanging - body[:, [elbow, wrist]])
    if controls.keys() & {"hips", "foot", "otherfoot"}:
        body += (controls.get("hips", 0) * presence)[:, None]
        for name, leg, side in zip(("foot", "otherfoot"), _LEGS, _SIDES, strict=True):
            target = beneath[:, leg[2]] + controls.get(name, 0) * presence * side
            line = target - body[:, leg[0]]
            _reach(
                body,
                leg,
                target,
                line[:, [0, 2, 1]] * (0, 1, -1) + random.uniform(0, 0.15) * side * (1, 0, 0),
            )
    return body


def _reach(body: Points, limb: tuple[int, int, int], target: Points, pole: Points) -> None:
    """Put the limb's end as near the target as it gets, with its middle joint towards the pole."""
    root, middle, end = limb
    upper, lower = BONE_LENGTHS[middle - 1], BONE_LENGTHS[end - 1]
    line = target - body[:, root]
    span, line = _length(line).clip(0.1, 0.995 * (upper + lower)), line / _length(line)
    along = (upper**2 - lower**2 + span**2) / (2 * span)
    across = pole - line * np.vecdot(pole, line)[:, None]
    body[:, middle] = body[:, root] + along * line + np.sqrt(upper**2 - along**2) * across / _length(across)
    body[:, end] = body[:, root] + span * line


def _length(vectors: Points) -> Points:
    return np.sqrt(np.vecdot(vectors, vectors) + 1e-9)[:, None]


def turned(points: Points, angles: Points, axis: int) -> Points:
    """(frames, points, 3) about an axis, by (frames or 1, 1) radians."""
    first, second, result = (axis + 1) % 3, (axis + 2) % 3, points.copy()
    cos, sin = np.cos(angles), np.sin(angles)
    result[..., first] = points[..., first] * cos - points[..., second] * sin
    result[..., second] = points[..., first] * sin + points[..., second] * cos
    return result


def travelling(body: Points, travel: Points) -> Points:
    """The body on its way. `travel` is (frames, 4), as `normalised` gives it."""
    headings = -travel[:, 3:].cumsum(axis=0) / FPS
    return turned(body, headings, 1) + turned(travel[:, None, :3], headings, 1).cumsum(axis=0) / FPS

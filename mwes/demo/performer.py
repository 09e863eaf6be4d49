"""A synthetic person, with a build and a manner of their own, who performs actions in a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.demo.actions import ACTIONS, CHOREOGRAPHY, LIMB, TRUNK, Action
from mwes.errors import UsageError

FPS = 30
Curve = NDArray[np.float64]
_SIDES = {"left": 1, "right": -1}
_CONTROLS = (*TRUNK, *(f"{side}_{control}" for side in _SIDES for control in LIMB))
_FADE_FRAMES = 12
# Name, parent, and offset in centimetres, with the arms hanging.
_TRUNK_RIG = (
    ("Hips", "", (0, 0, 0)), ("Spine", "Hips", (0, 5, 0)), ("Chest", "Spine", (0, 19, 0)),
    ("Neck", "Chest", (0, 24, 0)), ("Head", "Neck", (0, 16, 2)),
)  # fmt: skip
_ARM_RIG = (("Arm", (18, 20, 0)), ("ForeArm", (0, -28, 0)), ("Hand", (0, -25, 0)))
_LEG_RIG = (("UpLeg", (9, -6, 0)), ("Leg", (0, -42, 0)), ("Foot", (0, -41, 0)), ("Toe", (0, -6, 13)))
_ANKLE_HEIGHT = 7


class Performance(NamedTuple):
    names: list[str]
    parents: list[int]
    offsets: Curve  # (joints, 3), centimetres
    rows: Curve  # (frames, 3 + 3 * joints): the root's position, then each joint's Z, X and Y turn in degrees
    stretches: list[tuple[str, float, float]]  # action, start and end in seconds


def act(actions: Sequence[str], seed: int, performer: int) -> Performance:
    """`performer` decides the build and manner, and `seed` how this one take goes."""
    if unknown := [name for name in actions if name not in CHOREOGRAPHY]:
        raise UsageError(f"no action is called {unknown[0]}; there are {', '.join(ACTIONS)}")
    person, take = np.random.default_rng([0, performer]), np.random.default_rng([1, seed])
    names, parents, offsets = _rig(person)
    controls, stretches = _controls(actions, person, take)
    thigh, shin = (-offsets[names.index(name), 1] for name in ("LeftLeg", "LeftFoot"))
    leg = thigh + shin
    rows = np.zeros((len(controls["rise"]), 1 + len(names), 3))

    def turn(joint: str, z: Curve | float = 0, x: Curve | float = 0, y: Curve | float = 0) -> None:
        for column, angle in enumerate((z, x, y)):
            rows[:, 1 + names.index(joint), column] = angle

    heading = take.uniform(-60, 60) + take.choice([-1, 1]) * np.cumsum(controls["turn"]) / FPS
    for axis, along in ((0, np.sin), (2, np.cos)):
        rows[:, 0, axis] = np.cumsum(controls["speed"] * leg * along(np.radians(heading))) / FPS
    drop = 0.99 + controls["rise"]
    rows[:, 0, 1] = drop * leg + _ANKLE_HEIGHT - offsets[names.index("LeftUpLeg"), 1]
    turn("Hips", y=heading)
    for joint, share in (("Spine", 0.65), ("Chest", 0.35), ("Neck", -0.2)):
        turn(joint, *(share * controls[name] for name in ("bend", "lean", "twist")))
    for side, sign in _SIDES.items():
        own, title = {control: controls[f"{side}_{control}"] for control in LIMB}, side.title()
        turn(f"{title}Arm", sign * (7 + own["arm_out"]), -own["arm_forward"], sign * own["arm_twist"])
        turn(f"{title}ForeArm", x=-10 - np.maximum(own["elbow"], -8))
        down = drop - np.maximum(own["foot_up"], 0)
        out, hip, knee = _reach(own["foot_out"] * leg, down * leg, own["foot_forward"] * leg, thigh, shin)
        turn(f"{title}UpLeg", sign * out, -hip)
        turn(f"{title}Leg", x=knee)
        turn(f"{title}Foot", x=(hip - knee) * np.clip(1 - 4 * own["foot_up"], 0, 1))  # flat when on the floor
    return Performance(names, parents, offsets, rows.reshape(len(rows), -1), stretches)


def _rig(person: np.random.Generator) -> tuple[list[str], list[int], Curve]:
    size = person.uniform(0.88, 1.12)
    trunk, arm, leg = size * person.uniform(0.94, 1.06, 3)
    joints = [(name, parent, trunk * np.array(offset)) for name, parent, offset in _TRUNK_RIG]
    for limb, root, scale in ((_ARM_RIG, "Chest", arm), (_LEG_RIG, "Hips", leg)):
        for side, sign in _SIDES.items():
            parent = root
            for name, offset in limb:
                joints.append((side.title() + name, parent, scale * np.array(offset) * (sign, 1, 1)))
                parent = joints[-1][0]
    names = [name for name, _, _ in joints]
    parents = [names.index(parent) if parent else -1 for _, parent, _ in joints]
    return names, parents, np.array([offset for _, _, offset in joints])


def _controls(
    actions: Sequence[str], person: np.random.Generator, take: np.random.Generator
) -> tuple[dict[str, Curve], list[tuple[str, float, float]]]:
    """Each control's value in each frame. An action fades in from standing, and out to it."""
    tempo, vigour = person.uniform(0.85, 1.18), person.uniform(0.88, 1.08)
    pieces = [np.zeros((take.integers(6, 15), len(_CONTROLS)))]
    stretches = []
    for name in actions:
        action = CHOREOGRAPHY[name]
        cycles = action.cycles + (take.integers(0, 2) if action.cycles > 1 else 0)
        pace = tempo * take.uniform(0.93, 1.07)
        frames = round(cycles * action.seconds / pace * FPS)
        edge = np.minimum(np.arange(frames), np.arange(frames)[::-1]) / _FADE_FRAMES
        fade = np.sin(np.minimum(edge, 1) * np.pi / 2) ** 2
        piece = (
            _cycle(action, np.linspace(0, cycles, frames)) * fade[:, None] * vigour * take.uniform(0.95, 1.05)
        )
        piece[:, _CONTROLS.index("speed")] *= pace
        start = sum(map(len, pieces))
        stretches.append((name, start / FPS, (start + frames) / FPS))
        pieces += [piece, np.zeros((take.integers(4, 15), len(_CONTROLS)))]
    values = np.concatenate(pieces)
    seconds = np.arange(len(values))[:, None] / FPS
    restless = np.sin(take.uniform(0.7, 2.5, len(_CONTROLS)) * seconds + take.uniform(0, 7, len(_CONTROLS)))
    angular = [not name.endswith(("speed", "rise")) and "foot" not in name for name in _CONTROLS]
    values += (1.5 * restless + person.normal(0, 2, len(_CONTROLS))) * angular
    return dict(zip(_CONTROLS, values.T, strict=True)), stretches


def _cycle(action: Action, phases: Curve) -> Curve:
    """(frames, controls) at the given numbers of cycles."""
    columns = []
    for name in _CONTROLS:
        keys = action.keys.get(name) or action.keys.get(
            name.removeprefix("left_").removeprefix("right_"), [0]
        )
        behind = 0.5 if action.alternate and name.startswith("right_") else 0
        place = (phases + behind) * len(keys)
        before, start, end, after = (np.take(keys, place.astype(int) + i, mode="wrap") for i in range(-1, 3))
        t = place % 1  # Catmull-Rom between `start` and `end`
        curve = 3 * (start - end) + after - before
        columns.append(
            start + t / 2 * (end - before + t * (2 * before - 5 * start + 4 * end - after + t * curve))
        )
    return np.stack(columns, axis=1)


def _reach(out: Curve, down: Curve, forward: Curve, thigh: float, shin: float) -> tuple[Curve, Curve, Curve]:
    """The hip's outward and forward angles and the knee's, in degrees, that put the ankle at a place."""
    span = np.clip(np.sqrt(out**2 + down**2 + forward**2), 0.25 * (thigh + shin), 0.999 * (thigh + shin))
    at_hip = np.arccos((thigh**2 + span**2 - shin**2) / (2 * thigh * span))
    at_knee = np.arccos((thigh**2 + shin**2 - span**2) / (2 * thigh * shin))
    sideways = np.arctan2(out, np.maximum(down, thigh / 2))
    ahead = np.arctan2(forward, np.hypot(out, down))
    return np.degrees(sideways), np.degrees(ahead + at_hip), np.degrees(np.pi - at_knee)

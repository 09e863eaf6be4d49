"""The actions that the synthetic performers know, as key poses.

A control's keys are spread evenly over one cycle and joined by a smooth curve. Angles are degrees.
Distances are leg lengths, from the standing pose, in the performer's own frame.
"""

from typing import NamedTuple

TRUNK = ("speed", "turn", "rise", "lean", "twist", "bend")  # leg lengths a second, degrees a second, ...
LIMB = ("arm_forward", "arm_out", "arm_twist", "elbow", "foot_out", "foot_up", "foot_forward")
Keys = dict[str, list[float]]


class Action(NamedTuple):
    seconds: float  # of one cycle
    cycles: int
    keys: Keys  # a limb's control moves both sides, unless it starts with left_ or right_
    alternate: bool = False  # the right side is half a cycle behind the left


_GUARD: Keys = {"arm_forward": [35], "elbow": [110], "arm_twist": [-20]}

CHOREOGRAPHY = {
    "walk": Action(1.1, 3, {
        "speed": [1.2], "turn": [12], "rise": [-0.045, -0.005, -0.045, -0.005], "lean": [3], "twist": [6, -6],
        "foot_forward": [0.33, 0.165, 0, -0.165, -0.33, -0.3, 0, 0.3],
        "foot_up": [0, 0, 0, 0, 0.06, 0.17, 0.11, 0.04],
        "arm_forward": [-22, 20], "elbow": [8, 25],
    }, alternate=True),
    "run": Action(0.7, 5, {
        "speed": [2.6], "turn": [50], "rise": [-0.04, -0.09, -0.03, 0.02] * 2,
        "lean": [10], "twist": [12, -12],
        "foot_forward": [0.26, 0.03, -0.2, -0.43, -0.47, -0.2, 0.15, 0.35],
        "foot_up": [0.03, 0, 0.03, 0.2, 0.42, 0.42, 0.3, 0.15],
        "arm_forward": [-40, 25], "elbow": [70, 95],
    }, alternate=True),
    "jump": Action(1.3, 2, {
        "rise": [0, -0.15, -0.3, 0.02, 0.34, 0.3, -0.08, -0.22, -0.08],
        "lean": [2, 18, 35, 10, 0, 0, 12, 22, 8],
        "foot_up": [0, 0, 0, 0.03, 0.38, 0.34, 0, 0, 0],
        "arm_forward": [0, -20, -45, 60, 150, 120, 50, 25, 8], "elbow": [15],
    }),
    "squat": Action(1.9, 2, {
        "rise": [0, -0.25, -0.52, -0.25], "lean": [0, 22, 38, 22], "foot_out": [0.07],
        "foot_forward": [0, 0.1, 0.18, 0.1], "arm_forward": [10, 80, 122, 80],
    }),
    "jumping-jack": Action(1.0, 3, {
        "rise": [-0.07, 0.09, -0.11, 0.09], "foot_up": [0, 0.1, 0, 0.1], "foot_out": [0, 0.16, 0.33, 0.16],
        "arm_out": [3, 85, 158, 85],
    }),
    "punch": Action(1.2, 3, {
        "rise": [-0.06], "lean": [8], "twist": [0, -26, -8, 0, 26, 8], "foot_out": [0.08], "arm_twist": [-20],
        "arm_forward": [35, 98, 55, 35, 30, 35], "elbow": [110, 0, 85, 110, 112, 110],
    }, alternate=True),
    "kick": Action(1.4, 2, {
        **_GUARD, "rise": [-0.04], "lean": [4, 0, -8, -16, -6, 2, 4],
        "right_foot_up": [0, 0.1, 0.5, 0.8, 0.48, 0.06, 0],
        "right_foot_forward": [-0.1, -0.12, 0.3, 0.93, 0.32, 0.02, -0.1],
    }),
    "wave": Action(0.6, 5, {
        "bend": [-4], "right_arm_out": [98, 108], "right_arm_twist": [90], "right_elbow": [25, 85],
    }),
    "clap": Action(0.55, 5, {
        "arm_forward": [42], "arm_out": [12, -8], "elbow": [62], "arm_twist": [8, -42],
    }),
    "bow": Action(2.6, 1, {
        "lean": [0, 35, 75, 75, 35], "rise": [0, -0.02, -0.04, -0.04, -0.02],
        "foot_forward": [0, 0.08, 0.15, 0.15, 0.08], "arm_forward": [0, 20, 45, 45, 20],
    }),
    "stretch": Action(3.2, 1, {
        "bend": [0, 32, 0, -32], "foot_out": [0.14], "rise": [-0.02], "arm_out": [150], "arm_twist": [90],
        "elbow": [25],
    }),
    "throw": Action(1.7, 2, {
        "rise": [-0.05], "lean": [2, -4, -12, 4, 26, 16, 5], "twist": [0, -20, -45, 0, 35, 20, 4],
        "left_foot_forward": [0.22], "right_foot_forward": [-0.2],
        "left_arm_forward": [10, 50, 75, 20, -25, -10, 5],
        "right_arm_forward": [15, 90, 165, 150, 65, 25, 15], "right_elbow": [30, 95, 100, 25, 5, 10, 20],
    }),
}  # fmt: skip
ACTIONS = tuple(CHOREOGRAPHY)

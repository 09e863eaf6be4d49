"""One walk under the names and extra joints that real exporters give it."""

# ruff: noqa: E501 (the table has one exporter a line)

import numpy as np
import pytest

from mwes import Error, Motion
from mwes.body.geometry import Shape
from mwes.body.reading import read, read_all, to_body
from mwes.body.rigs import map_rig
from mwes.formats.capture import sample
from mwes.formats.sources import captures, find_sources
from mwes.formats.writing import bvh_text
from tests.formats.files import FRAMES, WALK, bvh, close, saved, walk

# Pelvis, neck and head; then collar, upper arm, forearm, hand; thigh, shin, foot, toe; and the two sides.
RIGS = {
    "mixamo": ("mixamorig:Hips mixamorig:Neck mixamorig:Head", "mixamorig:{}%s", "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase", "Left Right"),
    "unreal": ("pelvis neck_01 head", "%s_{}", "clavicle upperarm lowerarm hand thigh calf foot ball", "l r"),
    "rigify": ("DEF-spine DEF-spine.004 DEF-spine.006", "DEF-%s.{}", "shoulder upper_arm forearm hand thigh shin foot toe", "L R"),
    "auto-rig": ("root.x neck.x head.x", "%s.{}", "shoulder arm_stretch forearm_stretch hand thigh_stretch leg_stretch foot toes_01", "l r"),
    "biped": ("Bip01~Pelvis Bip01~Neck Bip01~Head", "Bip01 {} %s", "Clavicle UpperArm Forearm Hand Thigh Calf Foot Toe0", "L R"),
    "daz": ("hip neckLower head", "{}%s", "Collar ShldrBend ForearmBend Hand ThighBend Shin Foot Toe", "l r"),
    "vroid": ("J_Bip_C_Hips J_Bip_C_Neck J_Bip_C_Head", "J_Bip_{}_%s", "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot ToeBase", "L R"),
    "xsens": ("Hips Neck Head", "{}%s", "Collar Shoulder Elbow Wrist Hip Knee Ankle Toe", "Left Right"),
    "rokoko": ("Hips Neck Head", "{}%s", "Shoulder Arm ForeArm Hand Thigh Shin Foot Toe", "Left Right"),
    "motive": ("Ann_Hip Ann_Neck Ann_Head", "Ann_{}%s", "Shoulder UArm FArm Hand Thigh Shin Foot Toe", "L R"),
    "reallusion": ("CC_Base_Hip CC_Base_NeckTwist01 CC_Base_Head", "CC_Base_{}_%s", "Clavicle Upperarm Forearm Hand Thigh Calf Foot ToeBase", "L R"),
    "smpl-x": ("pelvis neck head", "{}_%s", "collar shoulder elbow wrist hip knee ankle foot", "left right"),
    "azure": ("PELVIS NECK HEAD", "%s_{}", "CLAVICLE SHOULDER ELBOW WRIST HIP KNEE ANKLE FOOT", "LEFT RIGHT"),
    "mocopi": ("root neck_1 head", "{}_%s", "shoulder up_arm low_arm hand up_leg low_leg foot toes", "l r"),
    "makehuman": ("root neck01 head", "%s.{}", "shoulder01 upperarm01 lowerarm01 wrist upperleg01 lowerleg01 foot toe1-1", "L R"),
    "advanced skeleton": ("Root_M Neck_M Head_M", "%s_{}", "Scapula Shoulder Elbow Wrist Hip Knee Ankle Toes", "L R"),
    "biovision": ("Hips Neck Head", "{}%s", "Collar UpArm LowArm Hand UpLeg LowLeg Foot Toe", "Left Right"),
    "shin and leg": ("Hips Neck1 Head", "{}%s", "Shoulder Arm ForeArm Hand Leg Shin Foot ToeBase", "Left Right"),
    "sketchfab": ("Hips_01 Neck_05 Head_06", "{}%s_012", "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase", "Left Right"),
    "opensim": ("pelvis cervical skull", "%s_{}", "scapula humerus ulna hand femur tibia talus toes", "l r"),
    "vrchat": ("Hips Neck Head", "{} %s", "shoulder arm elbow wrist leg knee ankle toe", "Left Right"),
    "german": ("Hüfte Hals Kopf", "%s_{}", "Schulter Oberarm Unterarm Hand Oberschenkel Unterschenkel Fuß Zeh", "links rechts"),
    "japanese": ("下半身 首 頭", "{}%s", "肩 腕 ひじ 手首 足 ひざ 足首 つま先", "左 右"),
    "finnish": ("lantio kaula pää", "{}_%s", "solis olka kyynär käsi reisi sääri nilkka varvas", "vasen oikea"),
    "numbered": ("Bone Bone.1 Bone.2", "Bone.{}%s", "1 2 3 4 5 6 7 8", "1 2"),
}  # fmt: skip
NAMELESS = ("finnish", "numbered")
LIMB = ("Collar", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "Toe")


def renaming(rig):
    trunk, pattern, limb, sides = RIGS[rig]
    names = dict(
        zip(("Hips", "Neck", "Head"), (name.replace("~", " ") for name in trunk.split()), strict=True)
    )
    for ours, side in zip(("Left", "Right"), sides.split(), strict=True):
        names |= {
            ours + joint: pattern.format(side) % name for joint, name in zip(LIMB, limb.split(), strict=True)
        }
    return names


def dressed(names, twists, right_first):
    """The walk with a fixed root, collars, fingers, a prop and an IK target, and with twist joints if wanted."""
    rows = WALK.rows[FRAMES].reshape(30, -1, 3)
    joints = [("Reference", -1, np.zeros(3), None)]

    def add(name, parent, offset, turns=None):
        joints.append((name, parent, offset, turns))
        return len(joints) - 1

    def grow(joint, parent):
        name, offset = WALK.names[joint], WALK.offsets[joint]
        if name in ("LeftArm", "RightArm"):
            parent, offset = (
                add(names[name.replace("Arm", "Collar")], parent, offset * [0.2, 1, 1]),
                offset * [0.8, 0, 0],
            )
        elif twists and name.endswith(("ForeArm", "Hand", "tLeg")):
            parent, offset = add(joints[parent][0] + "_twist", parent, offset / 2), offset / 2
        own = add(names.get(name, name), parent, offset, rows[:, 1 + joint])
        for finger in ("Thumb1", "Index1") if name.endswith("Hand") else ():
            add(names[name] + finger, own, np.array([1, -9, len(finger)]))
        children = [child for child, its in enumerate(WALK.parents) if its == joint]
        for child in children[::-1] if right_first else children:
            grow(child, own)

    grow(0, 0)
    add("ik_foot_l", 0, np.array([10, 0, 0]))
    add("Prop", 0, np.array([0, 300, 0]))
    turns = [np.zeros((30, 3)) if turn is None else turn for *_, turn in joints]
    channels = np.hstack([np.zeros((30, 6)), rows[:, 0], *turns[1:]])
    listed, parents, offsets, _ = zip(*joints, strict=True)
    return bvh_text(listed, parents, np.array(offsets, float), channels, 30, moving=2)


@pytest.mark.parametrize("twists", [False, True])
@pytest.mark.parametrize("rig", RIGS)
def test_any_rig_gives_the_same_body(tmp_path, rig, twists):
    positions = read(saved(tmp_path / "a.bvh", dressed(renaming(rig), twists, right_first=twists))).positions
    close(positions[:, 3:], walk()[:, 3:])
    close(positions[:, :3], walk()[:, :3], 0.08)


@pytest.mark.parametrize("rig", [rig for rig in RIGS if rig not in NAMELESS])
def test_names_alone_give_the_limbs(rig):
    names = renaming(rig)
    limbs = [
        side + joint for joints in (LIMB[1:4], LIMB[4:7]) for side in ("Left", "Right") for joint in joints
    ]
    decoys = [side + joint for side in ("Left", "Right") for joint in ("Collar", "Toe")]
    points = np.concatenate([walk()[:, [1, 11, 1, 14]], walk()[:, 3:]], axis=1)
    close(
        to_body(Motion(points, tuple(names[name] for name in decoys + limbs))).positions[:, 3:], walk()[:, 3:]
    )


def test_real_rigs_map_by_shape_as_they_do_by_name(data):
    for source in find_sources(data / "formats" / "bvh"):
        if source.name != "lched_zup":
            rig = next(captures(source.path, "bvh"))
            with np.errstate(all="ignore"):
                by_name, by_shape = (
                    map_rig(sample(rig.points), names, rig.parents, checked=True).apply(rig.points)
                    for names in (rig.names, ("joint",) * len(rig.names))
                )
            errors = np.linalg.norm(by_shape - by_name, axis=2).max(axis=0) / Shape(sample(by_name)).height
            assert np.delete(errors[3:], [2, 5]).max() < 1e-4, source.name
            assert errors[3:].max() < 0.08, "a hand that never bends can pass for part of the forearm"


@pytest.mark.parametrize(
    "exchanged",
    [
        [("LeftForeArm", "RightFoot"), ("LeftLeg", "RightArm")],
        [("LeftForeArm", "LeftHand")],
        [("LeftFoot", "RightFoot")],
        [(f"Left{joint}", f"Right{joint}") for joint in LIMB[1:4]],
        [(f"Left{arm}", f"Left{leg}") for arm, leg in zip(LIMB[1:4], LIMB[4:7], strict=True)],
    ],
)
def test_scrambled_names_are_refused(tmp_path, exchanged):
    names = list(WALK.names)
    for one, other in exchanged:
        names[WALK.names.index(one)], names[WALK.names.index(other)] = other, one
    with pytest.raises(Error, match="names do not fit the geometry"):
        read(saved(tmp_path / "a.bvh", bvh(names)))


def test_a_rig_that_is_no_person_is_refused(tmp_path):
    snake = bvh_text([f"ring{i}" for i in range(20)], range(-1, 19), np.ones((20, 3)), np.ones((5, 63)), 30)
    with pytest.raises(Error, match="no body was found"):
        read(saved(tmp_path / "a.bvh", snake))


@pytest.mark.parametrize(
    "table",
    [
        '{"left_wrist": "RightHand", "right_wrist": "LeftHand"}',
        "Joint;In the file\r\nLeft Wrist;righthand\r\n\r\nRight Wrist;lefthand",
        "RightHand,left_wrist\nLeftHand,right_wrist\n",
    ],
)
def test_a_table_of_joints_overrules_the_names(tmp_path, table):
    names = [{"LeftHand": "RightHand", "RightHand": "LeftHand"}.get(name, name) for name in WALK.names]
    close(
        read(saved(tmp_path / "a.bvh", bvh(names)), joints=saved(tmp_path / "joints.txt", table)).positions,
        walk(),
    )


def test_a_wrong_table_of_joints_is_refused(tmp_path):
    path = saved(tmp_path / "a.bvh", bvh())
    with pytest.raises(Error, match="tail is not a body joint"):
        read(path, joints={"head": "Head", "tail": "Hips"})
    with pytest.raises(Error, match="no joint called Skull"):
        read_all(path, joints={"head": "Skull", "neck": "Neck"})


def test_a_motion_on_the_body_passes_through_and_a_malformed_one_is_refused():
    motion = Motion(walk())
    assert to_body(motion) is motion
    with pytest.raises(Error, match=r"\(frames, 15, 3 or 2\)"):
        to_body(Motion(walk()[:, :14]))
    with pytest.raises(Error, match="fps"):
        to_body(Motion(walk(), fps=0))

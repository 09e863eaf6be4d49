"""Motion for the SMPL body: joint rotations, however they are named, and HumanML3D's feature vectors."""

import math
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats.capture import Capture, check_size, median, sample
from mwes.formats.transforms import Transform, compose, rotations
from mwes.motion import Floats

Reals = NDArray[np.floating]
# What the members are called, likeliest first.
_WHOLE = (
    "poses",
    "smpl_poses",
    "fullpose",
    "full_pose",
    "pose_world",
    "pose",
    "smpl_thetas",
    "thetas",
    "smpl_pose",
)
_ROOTS = ("root_orient", "global_orient", "root_pose", "smplx_root_pose", "rh")
_BODIES = ("pose_body", "body_pose", "smplx_body_pose")
_TRAVEL = (
    "trans_world", "trans", "transl", "translation", "smpl_trans", "root_trans", "th", "cam_trans",
    "pred_cam_t_full", "pred_cam_t", "cam_t",
)  # fmt: skip
MEMBERS = frozenset((*_WHOLE, *_ROOTS, *_BODIES, *_TRAVEL, "smpl_scaling"))
_COUNTS = (22, 24, 29, 52, 53, 55)  # of joints: the body alone, or with hands, jaw and eyes
_JOINTS = 22
_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
_LIMB_ENDS = [4, 5, 7, 8, 18, 19, 20, 21]
_KNEES, _SPINE = [4, 5], [3, 6, 9]
# Each joint from its parent in centimetres: a symmetric body of average build, in SMPL's rest pose.
_OFFSETS = np.array([
    (0, -23, 3), (6, -9, -2), (-6, -9, -2), (0, 12, -4), (4, -38, 0), (-4, -38, 0), (0, 14, 3),
    (-2, -42, -4), (2, -42, -4), (0, 6, 0), (4, -6, 13), (-4, -6, 13), (0, 21, -3), (8, 11, -2), (-8, 11, -2),
    (0, 9, 5), (12, 5, -1), (-12, 5, -1), (26, -1, -3), (-26, -1, -3), (26, 1, -1), (-26, 1, -1),
]) / 100  # fmt: skip
_MOTION_X_WIDTH, _MOTION_X_TRAVEL = 322, slice(309, 312)
_FEATURE_LAYOUTS = {263: ("humanml3d", 22), 251: ("kit", 21)}  # by the width of a row
KIT_FPS = 12.5  # of KIT-ML as HumanML3D's scripts leave it
ROW_WIDTHS = (_MOTION_X_WIDTH, *_FEATURE_LAYOUTS, *(3 * count for count in _COUNTS))


def are_parameters(names: Container[str]) -> bool:
    """Whether these names are surely SMPL's. "pose" alone may be anything."""
    has = [any(name in names for name in own) for own in (_WHOLE, _ROOTS, _BODIES, (*_TRAVEL, "betas"))]
    return (has[1] and has[2]) or (has[0] and has[3])


def from_members(members: Mapping[str, np.ndarray], **known: Any) -> Capture | None:
    """The body that some named arrays pose, if they hold its rotations."""
    whole, root, body, travel = (
        next((members[name] for name in names if name in members), None)
        for names in (_WHOLE, _ROOTS, _BODIES, _TRAVEL)
    )
    if root is not None and body is not None:
        roots, limbs = _matrices(root, (1,)), _matrices(body, (21, 23))
        if roots is None or limbs is None or len(roots) != len(limbs):
            raise ReadError(
                f"its SMPL rotations have the shapes {root.shape} and {body.shape}; "
                "save them as rotation vectors or as 3 by 3 matrices"
            )
        turns = np.concatenate([roots, limbs], axis=1)
    elif whole is None or _are_positions(whole) or (found := _matrices(whole, _COUNTS)) is None:
        return None
    else:
        turns = found
        if "rh" in members and (roots := _matrices(members["rh"], (1,))) is not None:  # EasyMocap
            turns[:, 0] = roots[:, 0] @ turns[:, 0]
    if travel is not None:
        travel = travel.reshape(-1, 3)
        if "smpl_scaling" in members:  # AIST++
            travel = travel / members["smpl_scaling"].flat[0]
            known |= (
                {}
                if known.get("fps")
                else {"fps": 60.0, "fps_origin": "usual for AIST++", "fps_is_usual": True}
            )
    note = "it holds rotations only, so they pose a standard SMPL body"
    return Capture(_pose(turns, travel), layout="smpl", unit=1.0, notes=(note,), **known)


def from_bare(array: Reals, **known: Any) -> Capture | None:
    """The body in one unnamed array, if its shape and its values show it to be SMPL's."""
    width = math.prod(array.shape[1:])
    if array.ndim == 2 and width in _FEATURE_LAYOUTS:
        layout, joints = _FEATURE_LAYOUTS[width]
        usual = {"fps": KIT_FPS, "fps_origin": "usual for KIT-ML", "fps_is_usual": True}
        known |= usual if layout == "kit" and not known.get("fps") else {}
        return Capture(_from_features(array, joints), layout=layout, up="+Y", unit=1.0, **known)
    if array.ndim == 2 and width == _MOTION_X_WIDTH:
        members = {"poses": array[:, : 3 * _JOINTS], "trans": array[:, _MOTION_X_TRAVEL]}
        return from_members(members, **known)
    if array.shape[-2:] == (3, 3) and array.ndim == 4:
        return from_members({"poses": array}, **known)
    if width in ROW_WIDTHS and width % 3 == 0 and array.shape[-1] in (3, width) and _bend_as_people_do(array):
        return from_members({"poses": array}, **known)
    return None


def _matrices(turns: np.ndarray, counts: tuple[int, ...]) -> Reals | None:
    """Rotations of one of `counts` joints, as vectors or matrices in any shape, to (frames, joints, 3, 3)."""
    if turns.ndim == 1 or (turns.shape[:1] + turns.shape[2:] in [(count,) for count in counts if count > 1]
                           and turns.shape[1] == 3):  # fmt: skip
        turns = turns[None]  # one frame
    width = math.prod(turns.shape[1:])
    check_size(len(turns), _JOINTS)
    if width % 9 == 0 and width // 9 in counts:
        matrices = turns.reshape(len(turns), -1, 3, 3)[:, :_JOINTS].astype(np.float64)
        first = matrices[len(matrices) // 2]
        return None if (np.abs(first @ first.swapaxes(1, 2) - np.eye(3)) > 0.05).any() else matrices
    if width % 3 or width // 3 not in counts or turns.shape[-1] not in (3, width):
        return None
    vectors = turns.reshape(len(turns), -1, 3)[:, :_JOINTS]
    halves = np.linalg.norm(vectors, axis=2, keepdims=True) / 2
    return rotations(np.concatenate([vectors * np.sinc(halves / np.pi) / 2, np.cos(halves)], axis=2))


def _are_positions(values: np.ndarray) -> bool:
    """Whether (frames, joints, 3) has limbs of steady, human lengths, as rotations never do."""
    if values.ndim < 2 or math.prod(values.shape[1:]) not in (3 * count for count in _COUNTS):
        return False
    few = sample(values.reshape(len(values), -1, 3))
    lengths = np.linalg.norm(few[:, _LIMB_ENDS] - few[:, np.array(_PARENTS)[_LIMB_ENDS]], axis=2)
    shares = lengths / np.linalg.norm(_OFFSETS[_LIMB_ENDS], axis=1)
    return bool(np.median(np.abs(np.log(shares / np.median(shares))).max(axis=1)) < 0.35)


def _bend_as_people_do(values: Reals) -> bool:
    """Whether, taken as rotation vectors, they turn the spine little and the knees about one axis."""
    few = sample(values.reshape(len(values), -1, 3))
    knees, spine = median(few[:, _KNEES]), median(np.abs(few[:, _SPINE]))
    hinged = (knees[:, 0] > -0.2).all() and (np.abs(knees[:, 1:]) < 0.25 + 0.2 * knees[:, :1]).all()
    is_signed = few[:, 1:].min() < 0 < few[:, 1:].max() < 2 * np.pi
    return bool(hinged and is_signed and spine[:, 0].max() < 0.8 and spine[:, 1:].max() < 0.25)


def _pose(turns: Reals, travel: Reals | None) -> Floats:
    """Rotations (frames, at least 22, 3, 3) and the root's travel (frames, 3), to metres (frames, 22, 3)."""
    moves = [_OFFSETS[0] + (0 if travel is None else travel), *_OFFSETS[1:]]
    return compose(
        _PARENTS, (Transform(move, turns[:, joint]) for joint, move in enumerate(moves)), len(turns)
    )


def _from_features(features: Reals, count: int) -> Floats:
    """HumanML3D's rows to positions (frames, count, 3).

    A row begins: half the turn to the next frame, the step in X and Z to it, the root's height, and
    the other joints as the root sees them.
    """
    before = np.vstack([np.zeros(3), features[:-1, :3]])
    heading = np.exp(2j * np.cumsum(before[:, 0]))
    ground = np.cumsum((before[:, 1] + 1j * before[:, 2]) * heading)
    joints = np.zeros((len(features), count, 3))
    joints[:, 0, 1] = features[:, 3]
    joints[:, 1:] = features[:, 4 : 1 + 3 * count].reshape(len(features), -1, 3)
    placed = (joints[:, :, 0] + 1j * joints[:, :, 2]) * heading[:, None] + ground[:, None]
    return np.stack([placed.real, joints[:, :, 1], placed.imag], axis=2).astype(np.float32)

"""Lifting: the 3D body that image poses show, as a small network guesses it. training/lifting.py trains it.

The network looks at a window of frames and answers for the middle ones, so a stretch is lifted alike wherever
it stands. It is a residual network of gated layers, in two halves: what a mirror leaves as it is, and what
changes sign. So it lifts a mirror image to the mirrored body, with half the weights that this would need.
"""

import functools
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from mwes._simd.compiling import kernel, variable
from mwes._simd.int16 import BLOCKS_AT_ONCE, multiply
from mwes._simd.vectors import WIDTH, aligned
from mwes.body.canonical import BONE_LENGTHS
from mwes.body.resampling import resample
from mwes.motion import JOINTS, PARENTS, Floats, Motion, is_image

WEIGHTS = Path(__file__).parents[1] / "weights" / "lifting.safetensors"
FPS = 15.0
CONTEXT = np.array([-13, -8, -4, -2, -1, 0, 1, 2, 4, 8, 13])  # the frames that the network sees
REACH = 2  # It answers for so many frames each way.

# It sees the head, the left side and the right side. Trackers disagree on the neck and the pelvis.
_SIDE = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
SEEN = np.array(
    [JOINTS.index(name) for name in ("head", *(f"{s}_{j}" for s in ("left", "right") for j in _SIDE))]
)
# What each counts for in placing a frame, and the links between them that tell the body's size
_STEADINESS = np.array([0.1, *(1.0, 0.05, 0.02, 1.0, 0.05, 0.02) * 2], np.float32)
_LINKS = np.array(
    [(1, 2), (2, 3), (1, 4), (4, 5), (5, 6), (7, 8), (8, 9), (7, 10), (10, 11), (11, 12), (1, 7)]
)
_LINK_METRES = np.array([*(0.29, 0.26, 0.5, 0.43, 0.42) * 2, 0.36], np.float32)
_FRAME_INPUTS = 3 * len(_SIDE) + 3
INPUTS = len(CONTEXT) * _FRAME_INPUTS

# For each frame it gives 14 vectors. The first 12 are the directions of these bones, by the joints that they
# end in, on a body that faces +Z. Then come the pelvis's velocity, and the body's left in the scene.
BONES = (
    "neck", "head", "left_shoulder", "left_hip",
    "left_elbow", "left_wrist", "right_elbow", "right_wrist",
    "left_knee", "left_ankle", "right_knee", "right_ankle",
)  # fmt: skip
VELOCITY, HEADING = len(BONES), len(BONES) + 1
ANSWER = (2 * REACH + 1, len(BONES) + 2, 3)
# In a mirror, each vector becomes its partner times these signs. One that points leftward keeps its X.
PARTNERS = np.array([0, 1, 2, 3, 6, 7, 4, 5, 10, 11, 8, 9, VELOCITY, HEADING])
SIGNS = np.array([(1, -1, -1) if at in (2, 3, HEADING) else (-1, 1, 1) for at in range(14)], np.float32)
# For the bone that ends in each joint but the pelvis: its place among BONES, and its length along that.
_PLACES = np.array(
    [BONES.index(name if name in BONES else name.replace("right", "left")) for name in JOINTS[1:]]
)
_SPANS = BONE_LENGTHS * np.array([1 if name in BONES else -1 for name in JOINTS[1:]], np.float32)
_PARENTS = np.array(PARENTS)
# For each of JOINTS, two among SEEN of which either shows it: a hand shows its elbow, and one hip the other.
_WITNESSES = np.array([
    (4, 10), (1, 7), (0, 0), (1, 7), (2, 3), (3, 3), (1, 7), (8, 9), (9, 9),
    (4, 10), (5, 6), (6, 6), (4, 10), (11, 12), (12, 12),
])  # fmt: skip
_LIMBS = np.array([[1, 2, 3], [4, 5, 6]])  # the left arm and leg among SEEN
_ROWS = 64  # windows at a time, so that the layers' values stay in the cache


@dataclass(frozen=True)
class LiftingParameters:
    fewest_joints: int = 4  # of a frame that is lifted
    # Left and right are changed back where that shortens a limb's path by more than this, in bodies' sizes:
    swap_cost: float = 0.6  # for each change,
    swapped_cost: float = 1.0  # and for each second that they stay changed.
    heading_reach: int = 4  # frames each way over which the heading is averaged
    floor_reach: int = 20  # frames each way within which the body is taken to touch the floor


LIFTING = LiftingParameters()


class Network(NamedTuple):
    """Each matrix is (2, numbers): its two halves, laid out for `multiply`."""

    first: Floats
    ups: Floats  # (blocks, 2, numbers)
    downs: Floats
    last: Floats


@functools.cache
def weights_digest() -> str:
    return hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:16]


@functools.cache
def _network() -> Network:
    def banks(matrices: NDArray[np.float16]) -> Floats:
        padding = [(0, 0)] * (matrices.ndim - 1) + [(0, -matrices.shape[-1] % (BLOCKS_AT_ONCE * WIDTH))]
        blocks = np.pad(matrices, padding).reshape(*matrices.shape[:-1], -1, WIDTH).swapaxes(-3, -2)
        result = aligned(blocks.size).reshape(blocks.shape)
        result[:] = blocks
        return result.reshape(*matrices.shape[:-2], -1)

    arrays = load(WEIGHTS.read_bytes())
    ups, downs = (
        np.stack([arrays[f"{kind}{at}"] for at in range(len(arrays) // 2 - 1)]) for kind in ("up", "down")
    )
    return Network(*map(banks, (arrays["first"], ups, downs, arrays["last"])))


def lifted(motion: Motion) -> Motion:
    """Image poses on the standard body in 3D, frame for frame; a 3D motion as it is.

    The camera looks along -Z, and the floor is at 0. What the camera did not show is NaN; see `_known`.
    """
    if not is_image(motion):
        return motion
    points = np.ascontiguousarray(motion.positions[:, SEEN], np.float32)
    points[~np.isfinite(points[..., 0] + points[..., 1])] = np.nan
    _unswap(points, LIFTING.swap_cost, LIFTING.swapped_cost / motion.fps)
    known = _known(~np.isnan(points[..., 0]))
    points = resample(Motion(points, fps=motion.fps), FPS)
    middles = np.flatnonzero(np.isfinite(points[..., 0]).sum(axis=1) >= LIFTING.fewest_joints)
    vectors = np.zeros((len(points), *ANSWER[1:]), np.float32)
    _add_answers(points, middles, *_network(), vectors)
    body = np.empty((len(points), len(JOINTS), 3), np.float32)
    _build(vectors, LIFTING.heading_reach, body)
    _stand(body, LIFTING.floor_reach)
    positions = np.empty((*known.shape, 3), np.float32)
    _spread(body, FPS / motion.fps, positions)
    positions[~known | np.isnan(positions[:, 1:2, 0])] = np.nan
    return Motion(positions, JOINTS, motion.fps, motion.name)


def _known(seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(frames, JOINTS) from (frames, SEEN). A joint that is mostly seen is guessed in between.

    One that is mostly hidden is not, so that its limb counts as absent: that finds more than a guess does.
    """
    tracked = seen.sum(axis=1, keepdims=True) >= LIFTING.fewest_joints
    shown = seen[:, _WITNESSES].any(axis=2) & tracked
    return shown | (tracked & (2 * shown.sum(axis=0) >= tracked.sum()))


@kernel
def _unswap(points: Floats, swap_cost: float, swapped_cost: float) -> None:
    """Trackers mistake left for right for some frames. Find each limb's cheapest sides (Viterbi)."""
    frames, sides = len(points), len(_SIDE)
    turned = np.zeros((frames, 2), np.bool_)  # whether the best way to each state came from the other
    for limb in _LIMBS:
        kept = changed = 0.0
        for frame in range(1, frames):
            saved = size = 0.0
            for joint in range(len(SEEN)):
                for other in range(joint):
                    apart = _apart(points, frame, joint, frame, other)
                    size = apart if apart > size else size
            for left in limb:
                right = left + sides
                gain = _apart(points, frame, left, frame - 1, left) + _apart(
                    points, frame, right, frame - 1, right
                )
                gain -= _apart(points, frame, left, frame - 1, right) + _apart(
                    points, frame, right, frame - 1, left
                )
                saved += gain / size if abs(gain) < np.inf and size > 0 else 0.0
            cost = swap_cost - saved
            turned[frame, 0], turned[frame, 1] = changed + cost < kept, kept + cost < changed
            kept, changed = min(kept, changed + cost), min(changed, kept + cost) + swapped_cost
        is_changed = changed < kept
        for frame in range(frames - 1, -1, -1):
            for left in limb:
                for axis in range(2 * is_changed):
                    own = points[frame, left, axis]
                    points[frame, left, axis] = points[frame, left + sides, axis]
                    points[frame, left + sides, axis] = own
            is_changed ^= turned[frame, int(is_changed)]


@kernel
def _apart(points: Floats, frame: int, joint: int, other_frame: int, other: int) -> float:
    x = points[frame, joint, 0] - points[other_frame, other, 0]
    y = points[frame, joint, 1] - points[other_frame, other, 1]
    return math.sqrt(x * x + y * y)


@kernel
def fill_windows(points: Floats, middles: NDArray[np.int64], inputs: Floats) -> None:
    """The network's `inputs`, (2, middles, INPUTS), around those frames of `points`, (frames, SEEN, 2).

    The first half is what a mirror leaves as it is, and the second is what changes sign. Each frame is moved
    so that its trunk lies on the middle frame's, and that shift is an input too.
    """
    pose = np.empty((len(SEEN), 3), np.float32)  # x, y and whether it was seen
    for row in range(len(middles)):
        middle = middles[row]
        measured = standard = centre_x = centre_y = total = 0.0
        for offset in CONTEXT:
            frame = middle + offset
            if 0 <= frame < len(points):
                for link in range(len(_LINKS)):
                    x = points[frame, _LINKS[link, 0], 0] - points[frame, _LINKS[link, 1], 0]
                    y = points[frame, _LINKS[link, 0], 1] - points[frame, _LINKS[link, 1], 1]
                    length = math.sqrt(x * x + y * y)
                    if length < np.inf:
                        measured, standard = measured + length, standard + _LINK_METRES[link]
        scale = 2 * standard / measured if measured > 0 else 0.0
        for joint in range(len(SEEN)):
            if not math.isnan(points[middle, joint, 0]):
                centre_x += _STEADINESS[joint] * points[middle, joint, 0]
                centre_y += _STEADINESS[joint] * points[middle, joint, 1]
                total += _STEADINESS[joint]
        for step in range(len(CONTEXT)):
            frame, at = middle + CONTEXT[step], step * _FRAME_INPUTS
            shift_x = shift_y = shared = 0.0
            for joint in range(len(SEEN) if 0 <= frame < len(points) else 0):
                if not math.isnan(points[frame, joint, 0] - points[middle, joint, 0]):
                    shift_x += _STEADINESS[joint] * (points[frame, joint, 0] - points[middle, joint, 0])
                    shift_y += _STEADINESS[joint] * (points[frame, joint, 1] - points[middle, joint, 1])
                    shared += _STEADINESS[joint]
            if shared:
                shift_x, shift_y = shift_x / shared, shift_y / shared
            for joint in range(len(SEEN)):
                pose[joint, 0] = pose[joint, 1] = pose[joint, 2] = 0.0
                if shared and not math.isnan(points[frame, joint, 0]):
                    x = (points[frame, joint, 0] - shift_x - centre_x / total) * scale
                    y = (points[frame, joint, 1] - shift_y - centre_y / total) * scale
                    pose[joint, 0], pose[joint, 1] = min(max(x, -5.0), 5.0), min(max(y, -5.0), 5.0)
                    pose[joint, 2] = 0.5
            for left in range(1, 1 + len(_SIDE)):
                for axis in range(3):
                    other = pose[left + len(_SIDE), axis] * (1 if axis else -1)
                    inputs[0, row, at], inputs[1, row, at] = (
                        pose[left, axis] + other,
                        pose[left, axis] - other,
                    )
                    at += 1
            inputs[0, row, at], inputs[1, row, at] = pose[0, 1], pose[0, 0]
            inputs[0, row, at + 1], inputs[1, row, at + 1] = pose[0, 2], 0.0
            inputs[0, row, at + 2] = math.asinh(shift_y * scale)
            inputs[1, row, at + 2] = math.asinh(shift_x * scale)


@kernel
def _add_answers(
    points: Floats,
    middles: NDArray[np.int64],
    first: Floats,
    ups: Floats,
    downs: Floats,
    last: Floats,
    vectors: Floats,
) -> None:
    """Fill `vectors`, (frames, 14, 3) zeros, with the mean of the answers for each frame."""
    width = first.shape[1] // INPUTS
    hidden, outputs = downs.shape[2] // width, last.shape[1] // width
    inputs, answers = np.empty((2, _ROWS, INPUTS), np.float32), np.empty((2, _ROWS, outputs), np.float32)
    state, change = np.empty((2, _ROWS, width), np.float32), np.empty((2, _ROWS, width), np.float32)
    wide, gated = np.empty((2, _ROWS, 2 * hidden), np.float32), np.empty((2, _ROWS, hidden), np.float32)
    totals, root = np.zeros(len(vectors), np.float32), np.float32(math.sqrt(0.5))
    for start in range(0, len(middles), _ROWS):
        count = min(_ROWS, len(middles) - start)
        fill_windows(points, middles[start : start + count], inputs)
        _layer(inputs, count, first, state)
        for block in range(len(ups)):
            _layer(state, count, ups[block], wide)
            for row in range(count):
                squares = np.float32(0.0)
                for at in range(width):
                    squares += state[0, row, at] * state[0, row, at] + state[1, row, at] * state[1, row, at]
                scale = np.float32(0.5 * root / (squares / (2 * width) + 1e-6))
                even, odd = wide[0, row], wide[1, row]
                for at in range(hidden):
                    own = max(even[at] + odd[at], np.float32(0.0)) * (even[hidden + at] + odd[hidden + at])
                    mirrored = max(even[at] - odd[at], np.float32(0.0)) * (
                        even[hidden + at] - odd[hidden + at]
                    )
                    gated[0, row, at], gated[1, row, at] = (own + mirrored) * scale, (own - mirrored) * scale
            _layer(gated, count, downs[block], change)
            for half in range(2):
                for row in range(count):
                    for at in range(width):
                        state[half, row, at] += change[half, row, at]
        _layer(state, count, last, answers)
        for row in range(count):
            middle, even, odd = middles[start + row], answers[0, row], answers[1, row]
            for frame in range(max(0, middle - REACH), min(len(vectors), middle + REACH + 1)):
                weight, base = REACH + 1 - abs(frame - middle), (frame - middle + REACH) * ANSWER[1]
                totals[frame] += weight
                for vector in range(ANSWER[1]):
                    for axis in range(3):
                        at, partner = 3 * (base + vector) + axis, 3 * (base + PARTNERS[vector]) + axis
                        both = even[at] + odd[at] + SIGNS[vector, axis] * (even[partner] - odd[partner])
                        vectors[frame, vector, axis] += weight * root * both
    for frame in range(len(vectors)):
        for vector in range(ANSWER[1]):
            for axis in range(3):
                vectors[frame, vector, axis] /= max(totals[frame], 1)


@kernel
def _layer(rows: Floats, count: int, banks: Floats, products: Floats) -> None:
    for half in range(2):
        multiply(
            rows[half],
            variable(0),
            count,
            banks[half],
            products.shape[2] // WIDTH,
            products[half].reshape(-1),
        )


@kernel
def _build(vectors: Floats, reach: int, body: Floats) -> None:
    """Turn the bones to their heading, hang them together and move them. NaN where there is no answer."""
    frames = len(vectors)
    x = y = z = 0.0
    for frame in range(frames):
        cos = sin = 0.0
        for near in range(max(0, frame - reach), min(frames, frame + reach + 1)):
            cos += (reach + 1 - abs(near - frame)) * vectors[near, HEADING, 0]
            sin += (reach + 1 - abs(near - frame)) * vectors[near, HEADING, 2]
        angle = math.atan2(sin, cos)
        cos, sin, own = math.cos(angle), math.sin(angle), vectors[frame]
        half_x = (own[VELOCITY, 0] * cos - own[VELOCITY, 2] * sin) / (2 * FPS)
        half_z = (own[VELOCITY, 0] * sin + own[VELOCITY, 2] * cos) / (2 * FPS)
        half_y = own[VELOCITY, 1] / (2 * FPS)
        body[frame, 0, 0], body[frame, 0, 1], body[frame, 0, 2] = x + half_x, y + half_y, z + half_z
        x, y, z = x + 2 * half_x, y + 2 * half_y, z + 2 * half_z
        for joint in range(1, len(_PARENTS)):
            bone, parent = own[_PLACES[joint - 1]], body[frame, _PARENTS[joint]]
            scale = _SPANS[joint - 1] / math.sqrt(bone[0] * bone[0] + bone[1] * bone[1] + bone[2] * bone[2])
            body[frame, joint, 0] = parent[0] + (bone[0] * cos - bone[2] * sin) * scale
            body[frame, joint, 1] = parent[1] + bone[1] * scale
            body[frame, joint, 2] = parent[2] + (bone[0] * sin + bone[2] * cos) * scale


@kernel
def _stand(body: Floats, reach: int) -> None:
    """Summed velocities drift, so the floor follows the body's lowest point, slowly enough to keep a jump."""
    frames = len(body)
    lowest, floors = np.empty(frames), np.empty(frames)
    for frame in range(frames):
        lowest[frame] = np.inf
        for joint in range(1, body.shape[1]):
            lowest[frame] = body[frame, joint, 1] if body[frame, joint, 1] < lowest[frame] else lowest[frame]
    for frame in range(frames):
        floors[frame] = np.inf
        for near in range(max(0, frame - reach), min(frames, frame + reach + 1)):
            floors[frame] = min(floors[frame], lowest[near])
    for frame in range(frames):
        first, stop, total = max(0, frame - reach), min(frames, frame + reach + 1), 0.0
        for near in range(first, stop):
            total += floors[near]
        for joint in range(body.shape[1]):
            body[frame, joint, 1] -= total / (stop - first)


@kernel
def _spread(body: Floats, step: float, positions: Floats) -> None:
    """Back to the recording's own frames, which lie `step` apart. The last may lie a little past the end."""
    for frame in range(len(positions)):
        before = max(0, min(int(frame * step), len(body) - 2))
        after, share = min(before + 1, len(body) - 1), np.float32(frame * step - before)
        if math.isnan(body[before, 1, 0] + body[after, 1, 0]):  # Beside a gap, the nearer frame stands alone.
            before = after = before if share < 0.5 else after
        for joint in range(body.shape[1]):
            for axis in range(3):
                start = body[before, joint, axis]
                positions[frame, joint, axis] = start + (body[after, joint, axis] - start) * share

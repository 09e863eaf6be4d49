"""Joint centres from markers on the skin."""

import numpy as np

from mwes.body.geometry import HIPS, KNEES, NECK, SHOULDERS, direction, length
from mwes.body.names import PointsByPart, find_parts, is_twin, table
from mwes.formats.capture import median, sample
from mwes.motion import FEET, JOINTS, PARENTS, Floats

_SIDES = {"left": 1, "right": -1}
# The hip joint from the middle of the front waist markers, in their distances apart (Bell et al. 1990).
_HIP_OUTWARD, _HIP_BACKWARD, _HIP_DOWNWARD = 0.36, 0.19, 0.30
_SKIN_TO_JOINT = 0.11  # at the shoulder, knee and ankle, in thigh lengths
_MISLABELLED = 0.5  # of a bone's length


def is_marker_set(names: tuple[str, ...]) -> bool:
    """Joints and bones may be called knee or shoulder too, but they have no waist or inner knee."""
    parts = find_parts(names, "markers")
    signs = ("waist_front", "waist_back", "knee_inner", "ankle_inner", "elbow_inner", "head_back")
    return any(f"left_{part}" in parts and f"right_{part}" in parts for part in signs)


def joint_centres(points: Floats, names: tuple[str, ...]) -> tuple[Floats, dict[str, str]]:
    """(frames, markers, 3) to the joints and any feet, and for each one found, the markers that gave it."""
    tracked = (points[:, :, 0] == points[:, :, 0]).any(axis=0).tolist()
    alive = {
        part: own
        for part, candidates in find_parts(names, "markers").items()
        if (own := tuple(point for point in candidates if tracked[point]))
    }
    chosen = {part: own[0] for part, own in alive.items()}
    paths = {part: points[:, point] for part, point in chosen.items()}
    for part, (first, *others) in alive.items():
        for twin in (point for point in others if is_twin(names[point], names[first])):
            paths[part] = np.where(np.isnan(paths[part]), points[:, twin], paths[part])
    titles = {part: names[point] for part, point in chosen.items()}
    for side, hip in _hips(paths).items():
        paths[f"{side}_hip_from_waist"], titles[f"{side}_hip_from_waist"] = hip, "the waist markers"
    recipes = {
        joint: [recipe.split() for recipe in own]
        for joint, own in table("markers")["recipes"]["single"].items()
    }
    for joint, own in table("markers")["recipes"]["paired"].items():
        for side in _SIDES:
            recipes[f"{side}_{joint}"] = [[f"{side}_{part}" for part in recipe.split()] for recipe in own]
    body = np.full((len(points), len(JOINTS), points.shape[2]), np.nan, np.float32)
    on_skin = np.zeros(body.shape[:2], bool)
    sources: dict[str, str] = {}
    for joint, name in enumerate(JOINTS):
        for recipe in (recipe for recipe in recipes[name] if all(part in paths for part in recipe)):
            gaps = np.isnan(body[:, joint, 0])
            if not gaps.any():
                break
            missing = slice(None) if gaps.all() else gaps
            body[missing, joint] = np.mean([paths[part][missing] for part in recipe], axis=0)
            on_skin[missing, joint] = len(recipe) == 1 and recipe[0].endswith(("_outer", "_top"))
            sources.setdefault(name, " + ".join(dict.fromkeys(titles[part] for part in recipe)))
    _move_inward(body, on_skin)
    for side in _SIDES:
        if f"{side}_knee" not in sources and _knee_from_clusters(body, points, alive, side):
            sources[f"{side}_knee"] = "the clusters on thigh and shank"
    _blank_mislabelled(body)
    feet = {joint: part for joint in FEET if (part := joint.replace("toe", "forefoot")) in paths}
    sources |= {joint: titles[part] for joint, part in feet.items()}
    return np.concatenate([body, *(paths[part][:, None] for part in feet.values())], axis=1), sources


def _knee_from_clusters(body: Floats, points: Floats, parts: PointsByPart, side: str) -> bool:
    """Halfway along thigh and shank, the clusters move forward by half as much as the knee does."""
    knee = JOINTS.index(f"{side}_knee")
    clusters = [parts.get(f"{side}_{segment}_cluster") for segment in ("thigh", "shank")]
    leg = body[:, knee + 1] - body[:, knee - 1]
    if not all(clusters) or points.shape[2] == 2 or np.isnan(leg).all():
        return False
    between = (body[:, knee + 1] + body[:, knee - 1]) / 2
    forward = direction(np.cross(leg, body[:, 9] - body[:, 12]))
    middles = [points[:, list(own or ())].mean(axis=1) - between for own in clusters]
    ahead = ((middles[0] + middles[1]) * forward).sum(axis=1)
    # The clusters lie on the skin: where the leg is longest, it is straight.
    ahead -= median(ahead[length(leg) >= np.nanquantile(length(leg), 0.9)])
    body[:, knee] = between + ahead[:, None] * forward
    return True


def _hips(paths: dict[str, Floats]) -> dict[str, Floats]:
    if (
        not {"left_waist_front", "right_waist_front"} <= paths.keys()
        or paths["left_waist_front"].shape[1] == 2
    ):
        return {}
    front = (paths["left_waist_front"] + paths["right_waist_front"]) / 2
    across = paths["left_waist_front"] - paths["right_waist_front"]
    backs = [paths[part] for part in ("left_waist_back", "right_waist_back", "sacrum") if part in paths]
    legs = [paths[part] for part in paths if part.endswith(("knee_outer", "knee_centre", "thigh", "heel"))]
    if not legs:
        return {}
    to_legs = np.mean([median(sample((leg - front)[:, None]))[0] for leg in legs], axis=0)
    forward, down = np.zeros_like(front), direction(to_legs)
    if backs:
        back = backs[0]
        for other in backs[1:]:  # Any one will do, since only the plane of the pelvis counts.
            back = np.where(np.isnan(back), other, back)
        down = direction(np.cross(across, front - back))
        forward = direction(np.cross(down, across))
        reach = np.nansum([np.nansum(down * (leg - front)) for leg in legs])
        down *= np.sign(reach)
    width = median(length(across))
    centre = front + width * (_HIP_DOWNWARD * down - _HIP_BACKWARD * forward)
    return {side: centre + sign * _HIP_OUTWARD * across for side, sign in _SIDES.items()}


def _blank_mislabelled(body: Floats) -> None:
    """Where a bone is far from its usual length, markers have swapped labels: blank both its ends."""
    joints = np.array([joint for joint in range(3, len(JOINTS)) if PARENTS[joint] > NECK])
    parents = np.array(PARENTS)[joints]
    spans = length(body[:, joints] - body[:, parents])
    frames, wrong = np.nonzero(np.abs(spans / median(spans) - 1) > _MISLABELLED)
    body[frames, joints[wrong]] = body[frames, parents[wrong]] = np.nan


def _move_inward(body: Floats, on_skin: np.ndarray) -> None:
    """A shoulder marker sits above its joint; a knee or ankle marker, outside it."""
    depth = _SKIN_TO_JOINT * np.nan_to_num(median(length(body[:, HIPS] - body[:, KNEES]).ravel()))
    left = np.nan_to_num(direction(body[:, 9] - body[:, 12]))
    up = np.nan_to_num(direction(body[:, SHOULDERS].sum(axis=1) - body[:, HIPS].sum(axis=1)))
    for joint, name in enumerate(JOINTS):
        side, _, part = name.partition("_")
        if part in ("shoulder", "knee", "ankle"):
            outward = up if part == "shoulder" else _SIDES[side] * left
            body[:, joint] -= depth * on_skin[:, joint, None] * outward

"""Pose estimators' JSON: one file a video, or a folder with one file a frame, as OpenPose writes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from mwes.errors import ReadError
from mwes.formats.arrays import from_members
from mwes.formats.capture import Capture, Detection, NoMotionError, confident, people
from mwes.formats.layouts import layouts_with
from mwes.formats.sources import FRAME_FILE, frame_files
from mwes.formats.text import as_utf8, last_number
from mwes.motion import Floats

# What the members are called, likeliest first.
_FRAMES = ("annotations", "instance_info", "frames", "data", "results")
_PEOPLE = ("people", "instances", "bodies", "persons", "poses", "detections")
_POSE = (
    "pose_keypoints_3d", "pose_keypoints_2d", "pose_keypoints", "keypoints_3d", "keypoints3d", "keypoints",
    "pose_world_landmarks", "world_landmarks", "worldLandmarks", "pose_landmarks", "landmarks",
    "joint_positions", "joints",
)  # fmt: skip
_NUMBER = ("frame_id", "frame", "frame_index", "frame_idx", "frame_number", "image_id")
_TIME = ("timestamp", "timestamp_ms", "timestamp_usec", "time")
_IDENTITY = ("track_id", "person_id", "body_id", "idx")
_CONFIDENCE = ("score", "confidence", "visibility")
_SIGN = re.compile(
    rb'"(?:people|positions|%b)"\s*:\s*[\[{]|^\s*\[\s*\[\s*\[\s*-?\d|"num_keypoints"|"frame_id"'
    % "|".join(_POSE).encode()
)
_DEEPEST = 4


def is_motion(path: Path, head: bytes) -> bool:
    """COCO files list their images first, so the poses may begin anywhere."""
    return bool(_SIGN.search(head)) or (b'"images"' in head and b'"keypoints"' in path.read_bytes())


def read(path: Path) -> Iterator[Capture]:
    return _read_frames(path) if path.is_dir() else _read_file(path)


def _read_file(path: Path) -> Iterator[Capture]:
    content = as_utf8(path.read_bytes())
    if path.suffix.lower() == ".jsonl":
        content = b"[" + b",".join(line for line in content.splitlines() if line.strip()) + b"]"
    document = _parse(content)
    facts = document if isinstance(document, dict) else {}
    if isinstance(facts.get("positions"), list):
        members = {"positions": np.array(facts["positions"], np.float32)}
        yield from from_members(
            members | {key: np.array(facts[key]) for key in ("joints", "fps") if key in facts}
        )
        return
    frames = list(_frames(document))
    names: list[str] = _names(facts)
    detections = [one for number, frame in frames for one in _detections_in(frame, number, names)]
    if not detections and not any(isinstance(frame, dict) and frame.keys() & _PEOPLE for _, frame in frames):
        raise NoMotionError("it has no keypoints of people")
    rate = _member(facts, ("fps", "frame_rate"))
    times = {number: _member(frame, _TIME) for number, frame in frames if isinstance(frame, dict)}
    timed = times and all(isinstance(times.get(number), int | float) for number, _ in frames)
    yield from people(
        detections,
        [number for number, _ in frames],
        names=tuple(names) if detections and len(names) == len(detections[0].pose) else None,
        fps=float(rate) if isinstance(rate, int | float) else None,
        stamps=np.array([times[number] for number in sorted(times)], np.float64) if timed else None,
        **_image_space(detections),
    )


def _read_frames(folder: Path) -> Iterator[Capture]:
    videos: dict[str, dict[int, Path]] = {}
    for path in frame_files(folder):
        if name := FRAME_FILE.fullmatch(path.name):
            videos.setdefault(name[1], {})[int(name[2])] = path
    failures = []
    for video, frames in videos.items():
        detections: list[Detection] = []
        damaged = []
        for number, path in frames.items():
            try:
                detections += _detections_in(_parse(as_utf8(path.read_bytes())), number, [])
            except ReadError:
                damaged.append(path.name)
        warnings = (f"{len(damaged)} damaged frames, such as {damaged[0]}, are missing",) if damaged else ()
        part = video.strip("_-. ") if len(videos) > 1 else ""
        try:
            yield from people(detections, frames, part, warnings, **_image_space(detections))
        except ReadError as error:
            failures.append(error)
    if failures and len(failures) == len(videos):
        raise failures[0]


def _parse(content: bytes) -> Any:
    try:
        return orjson.loads(
            re.sub(rb"(?<=[\[,: ])-?(?:NaN|Infinity)\b", b"null", content) if b"N" in content else content
        )
    except orjson.JSONDecodeError as error:
        raise ReadError(f"it is not valid JSON: {error}") from error


def _frames(document: Any) -> Iterator[tuple[int, Any]]:
    """Each frame's number and JSON. Images named 2.jpg and 10.jpg are numbered 2 and 10."""
    images = {}
    if isinstance(document, dict):
        images = {
            image["id"]: image.get("frame_id", image.get("file_name")) for image in document.get("images", [])
        }
        if len({last_number(name) for name in images.values()} - {None}) < len(images):
            images = {}
        if document.keys() & {*_PEOPLE, *_POSE} and not document.keys() & _FRAMES:
            inner = _member(document, _POSE)
            document = (
                [{"keypoints": pose} for pose in inner]
                if isinstance(inner, list) and _is_points(inner[0])
                else [document]
            )
        else:
            document = _member(document, _FRAMES) or document
    if not isinstance(document, dict | list):
        return
    order: dict[Any, int] = {}
    for key, frame in document.items() if isinstance(document, dict) else enumerate(document):
        if isinstance(frame, dict):
            key = next((frame[member] for member in _NUMBER if isinstance(frame.get(member), str | int)), key)
        number = last_number(images.get(key, key))
        yield order.setdefault(key, len(order)) if number is None else number, frame


def _image_space(detections: list[Detection]) -> dict[str, Any]:
    return {"up": "-Y", "space": "image"} if detections and detections[0].pose.shape[1] == 2 else {}


def _detections_in(node: Any, frame: int, names: list[str], depth: int = 0) -> Iterator[Detection]:
    """The people in one frame's JSON. Joint names that stand beside the points are put in `names`."""
    if depth > _DEEPEST:
        return
    listed = _member(node, _POSE) if isinstance(node, dict) else node if _is_points(node) else None
    if isinstance(listed, list) and isinstance(listed[0], list) and _is_points(listed[0]):
        listed, node = None, listed  # one list of points a person
    if isinstance(listed, list | dict):
        person = node if isinstance(node, dict) else {}
        identity = _member(person, _IDENTITY)
        identity = identity[0] if isinstance(identity, list) and len(identity) == 1 else identity
        usable = isinstance(identity, str) or (isinstance(identity, int) and identity >= 0)
        yield Detection(frame, _pose(listed, person, names), identity if usable else None)
    else:
        inner = _member(node, _PEOPLE) if isinstance(node, dict) else node
        for child in inner if isinstance(inner, list) else []:
            yield from _detections_in(child, frame, names, depth + 1)


def _is_points(node: Any) -> bool:
    if not isinstance(node, list) or len(node) < 12:
        return False
    return (
        "x" in node[0] if isinstance(node[0], dict) else isinstance(node[0], list) and 2 <= len(node[0]) <= 4
    )


def _pose(listed: Any, person: dict[str, Any], names: list[str]) -> Floats:
    """(joints, 3 or 2) from a flat list, from lists, or from objects with x and y."""
    if isinstance(listed, dict):
        names[:], listed = list(listed), list(listed.values())
    scores = person.get("keypoint_scores")
    if isinstance(listed[0], dict):
        if "name" in listed[0] or "part" in listed[0]:
            names[:] = [str(_member(point, ("name", "part"))) for point in listed]
        places = [point.get("position", point) for point in listed]
        values = np.array(
            [[place[axis] for axis in "xyz" if axis in places[0]] for place in places], np.float32
        )
        scores = [next((point[key] for key in _CONFIDENCE if key in point), 1) for point in listed]
    else:
        values = np.array(listed, np.float32)
        if values.ndim == 1:
            solid = listed is person.get("pose_keypoints_3d") or listed is person.get("keypoints_3d")
            strides = (4, 3) if solid else (2,) if scores else (3, 2)
            fitting = [stride for stride in strides if len(values) % stride == 0]
            usual = [stride for stride in fitting if layouts_with(len(values) // stride)]
            values = values.reshape(-1, (usual or fitting or [3])[0])
            scored = values.shape[1] == (4 if solid else 3)
        else:
            last = values[:, -1]
            in_pixels = np.nan_to_num(values[:, :2]).max() > 30 and not ((last < 0) | (last > 2)).any()
            scored = values.shape[1] == 4 or (values.shape[1] == 3 and in_pixels)
        if scored:
            values, scores = values[:, :-1], values[:, -1]
    values[~values.any(axis=1)] = np.nan if values.shape[1] == 2 else 0
    return values if scores is None else confident(values, np.array(scores, np.float32))


def _names(facts: dict[str, Any]) -> list[str]:
    listed = _member(facts, ("joint_names", "keypoint_names"))
    for category in facts.get("categories", []):
        listed = listed or category.get("keypoints")
    return [str(name) for name in listed or facts.get("meta_info", {}).get("keypoint_id2name", {}).values()]


def _member(node: dict[str, Any], names: tuple[str, ...]) -> Any:
    """The first of these members that is not empty."""
    return next((node[name] for name in names if node.get(name) not in (None, [], {})), None)

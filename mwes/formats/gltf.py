"""glTF 2.0 scenes, as text or binary: one capture an animation."""

import base64
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import MAX_DEPTH, MAX_SAMPLES, Capture, NoMotionError, check_bytes, check_size
from mwes.formats.sources import buffer_path
from mwes.formats.transforms import Transform, compose, rotations

Doubles = NDArray[np.float64]
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


class Curve(NamedTuple):
    times: Doubles  # (keys,) seconds
    values: Doubles  # (keys, width), or (3 * keys, width) with the tangents of a cubic spline
    interpolation: str

    def at(self, times: Doubles) -> Doubles:
        """(frames, width), or (width,) if the value never changes."""
        if self.interpolation != "CUBICSPLINE" and (self.values == self.values[0]).all():
            return self.values[0]
        key = np.maximum(self.times.searchsorted(times + 1e-5, "right") - 1, 0)
        following = np.minimum(key + 1, len(self.times) - 1)
        span = (self.times[following] - self.times[key])[:, None]
        t = np.clip((times - self.times[key])[:, None] / np.maximum(span, 1e-9), 0, 1)
        if self.interpolation == "STEP":
            return self.values[key]
        if self.interpolation == "CUBICSPLINE":
            start, leaving = self.values[3 * key + 1], span * self.values[3 * key + 2]
            arriving, end = span * self.values[3 * following], self.values[3 * following + 1]
            return (
                start + t * t * (3 - 2 * t) * (end - start) + t * (1 - t) * ((1 - t) * leaving - t * arriving)
            )
        start, end = self.values[key], self.values[following]
        if start.shape[1] != 4:
            return start + t * (end - start)
        cosine = (start * end).sum(axis=1, keepdims=True)  # Rotations go the short way, at an even pace.
        angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-6)
        return (np.sin((1 - t) * angle) * start + np.copysign(np.sin(t * angle), cosine) * end) / np.sin(
            angle
        )


Clip = dict[tuple[int, str], Curve]  # by node, and "translation", "rotation" or "scale"


class Scene:
    def __init__(self, path: Path) -> None:
        self._path, content = path, archives.read_bytes(path)
        self._buffers: dict[int, bytes] = {}
        self._arrays: dict[int, Doubles] = {}
        self._numbers = 0
        if content.startswith(b"glTF"):
            version, _, size = struct.unpack_from("<III", content, 4)
            if version != 2:
                raise ReadError(f"it is glTF {version}, and only glTF 2 is read")
            self._buffers[0], content = content[28 + size :], content[20 : 20 + size]
        self.document: dict[str, Any] = orjson.loads(content.decode("utf-8-sig"))
        if "uri" in (self.document.get("buffers") or [{}])[0]:
            self._buffers.clear()

    def array(self, index: int) -> Doubles:
        """An accessor's values (count, width)."""
        if index not in self._arrays:
            accessor = self.document["accessors"][index]
            count, width = accessor["count"], _WIDTHS[accessor["type"]]
            check_size(count, 1)
            self._numbers += count * width
            if self._numbers > MAX_SAMPLES:
                raise ReadError(f"its animations hold more than {MAX_SAMPLES:,} numbers")
            values = (
                self._view(accessor, count, width) if "bufferView" in accessor else np.zeros((count, width))
            )
            if sparse := accessor.get("sparse"):
                changed = self._view(sparse["indices"], sparse["count"], 1)[:, 0].astype(int)
                values[changed] = self._view(
                    {**accessor, "byteOffset": 0, **sparse["values"]}, len(changed), width
                )
            self._arrays[index] = values
        return self._arrays[index]

    def _view(self, accessor: dict[str, Any], count: int, width: int) -> Doubles:
        view, dtype = (
            self.document["bufferViews"][accessor["bufferView"]],
            np.dtype(_COMPONENTS[accessor["componentType"]]),
        )
        if any("meshopt" in name for name in view.get("extensions", ())):
            raise ReadError("its animation is meshopt-compressed; export it without compression")
        offset = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = (view.get("byteStride", width * dtype.itemsize), dtype.itemsize)
        values = np.ndarray((count, width), dtype, self.buffer(view["buffer"]), offset, strides).astype(
            np.float64
        )
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values

    def buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.document["buffers"][index]["uri"]
            if uri.startswith("data:"):
                self._buffers[index] = base64.b64decode(uri.partition(",")[2])
            else:
                path = buffer_path(self._path, uri)
                check_bytes(archives.size(path) + sum(map(len, self._buffers.values())))
                self._buffers[index] = archives.read_bytes(path)
        return self._buffers[index]


def read(path: Path) -> Iterator[Capture]:
    scene = Scene(path)
    nodes = scene.document.get("nodes", [])
    clips, stubs = clips_in(scene)
    joints = {joint for skin in scene.document.get("skins", []) for joint in skin["joints"]}
    order, parents = _tree(nodes, joints | {node for _, clip in clips for node, _ in clip})
    roles = _humanoid_names(scene.document)
    for take, (name, clip) in enumerate(clips):
        times, fps = frame_times(clip, len(order))
        yield Capture(
            compose(parents, (_transform(nodes[node], node, clip, times) for node in order), len(times)),
            names=tuple(roles.get(node) or str(nodes[node].get("name", "")) for node in order),
            parents=tuple(parents),
            fps=fps,
            fps_origin="the spacing of its keys",
            up="+Y",
            space="scene",
            unit=1.0,
            part=name,
            take=take,
            notes=(f"{stubs} animations of one or two keys were skipped",) * bool(stubs),
        )


def clips_in(scene: Scene) -> tuple[list[tuple[str, Clip]], int]:
    """The real animations, and the number of stubs."""
    clips = []
    for animation in scene.document.get("animations", []):
        clip: Clip = {}
        for channel in animation["channels"]:
            target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
            if target["path"] in _AT_REST and "node" in target:
                times, values = scene.array(sampler["input"])[:, 0], scene.array(sampler["output"])
                clip[target["node"], target["path"]] = Curve(
                    times, values, sampler.get("interpolation", "LINEAR")
                )
        if clip:
            clips.append((str(animation.get("name", "")), clip))
    merged = {target: curve for _, clip in clips for target, curve in clip.items()}
    if (
        len(clips) > 1
        and len(merged) == sum(len(clip) for _, clip in clips)
        and all(len({node for node, _ in clip}) == 1 for _, clip in clips)
    ):
        clips = [("", merged)]  # Some converters write one animation a joint.
    real = [(name, clip) for name, clip in clips if any(len(curve.times) > 2 for curve in clip.values())]
    real = real or [
        (name, clip) for name, clip in clips if any(np.ptp(c.values, axis=0).any() for c in clip.values())
    ]
    if not real:
        raise NoMotionError("it has no animation")
    return real, len(clips) - len(real)


def _tree(nodes: list[dict[str, Any]], wanted: set[int]) -> tuple[list[int], list[int]]:
    """The `wanted` nodes with all above and below them, parents first; and their parents."""
    above = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}
    family, members = sorted(wanted), set(wanted)
    for node in family:
        children = [child for child in nodes[node].get("children", []) if child not in members]
        family += children
        members.update(children)
    places: dict[int, int] = {}
    for node in family:
        line = [node]
        while line[-1] in above:
            line.append(above[line[-1]])
            if len(line) > MAX_DEPTH:
                raise ReadError(f"its nodes form a loop, or are nested more than {MAX_DEPTH} deep")
        for member in reversed(line):
            places.setdefault(member, len(places))
        check_size(0, len(places))
    return list(places), [places[above[node]] if node in above else -1 for node in places]


def _humanoid_names(document: dict[str, Any]) -> dict[int, str]:
    """VRM says which node is which bone, whatever the nodes are called."""
    for name in ("VRMC_vrm_animation", "VRMC_vrm"):
        if bones := document.get("extensions", {}).get(name, {}).get("humanoid", {}).get("humanBones"):
            return {bone["node"]: role for role, bone in bones.items()}
    return {}


def frame_times(clip: Clip, joints: int) -> tuple[Doubles, float]:
    """Baked keys give the rate. Sparse keys, set by hand or thinned out, are sampled at 30 fps."""
    keys = np.unique(np.concatenate([curve.times for curve in clip.values()]))
    steps = np.diff(max((curve.times for curve in clip.values()), key=len))
    step = float(np.median(steps)) if len(steps) else 0.0
    fps = 1 / step if 1 / 1001 < step < 1 / 9 else 30.0
    fps = float(round(fps)) if abs(fps - round(fps)) < 0.02 else fps
    check_size((keys[-1] - keys[0]) * fps, joints)
    return keys[0] + np.arange(round((keys[-1] - keys[0]) * fps) + 1) / fps, fps


def _transform(node: dict[str, Any], index: int, clip: Clip, times: Doubles) -> Transform:
    if "matrix" in node and not any((index, part) in clip for part in _AT_REST):
        matrix = np.array(node["matrix"], np.float64).reshape(4, 4).T
        return Transform(matrix[:3, 3], matrix[:3, :3])
    move, turn, scale = (
        clip[index, part].at(times) if (index, part) in clip else np.array(node.get(part, rest), np.float64)
        for part, rest in _AT_REST.items()
    )
    return Transform(move, rotations(turn) * scale[..., None, :])

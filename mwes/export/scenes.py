"""Cutting one take out of a glTF scene, and out of an FBX file as BVH or glTF."""

import base64
import logging
import mimetypes
import re
import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from mwes.body.axes import TO_Y_UP
from mwes.errors import ReadError, UsageError
from mwes.export import USE_CLIP, Cut
from mwes.formats import archives, fbx
from mwes.formats.gltf import Clip, Curve, Scene, clips_in, frame_times
from mwes.formats.sources import buffer_path
from mwes.formats.transforms import Transform, compose, rotations
from mwes.formats.writing import bvh_text, zxy_degrees

Doubles = NDArray[np.float64]
Json = dict[str, Any]
_FLOAT = 5126
_COMPONENT_BYTES = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5125: 4, _FLOAT: 4}
_COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
_PATHS = {"translation": slice(0, 3), "rotation": slice(3, 7), "scale": slice(7, 10)}  # of an FBX sample
_STILL = 1e-3  # centimetres


class _Writer:
    """A glTF document that is given one new buffer, piece by piece."""

    def __init__(self, document: Json) -> None:
        self.document = document
        self._buffer = bytearray()
        document.update(accessors=[], bufferViews=[])

    def add_view(self, data: bytes, like: Json | None = None) -> int:
        self._buffer += bytes(-len(self._buffer) % 4)
        place = {"buffer": 0, "byteOffset": len(self._buffer), "byteLength": len(data)}
        self.document["bufferViews"].append((like or {}) | place)
        self._buffer += data
        return len(self.document["bufferViews"]) - 1

    def add_accessor(self, accessor: Json) -> int:
        self.document["accessors"].append(accessor)
        return len(self.document["accessors"]) - 1

    def add_floats(self, values: NDArray[np.floating], kind: str, **more: Any) -> int:
        view, count = self.add_view(values.astype("<f4").tobytes()), values.size // _COMPONENTS[kind]
        return self.add_accessor(
            {"bufferView": view, "componentType": _FLOAT, "count": count, "type": kind, **more}
        )

    def animate(
        self, name: str, cut: Cut, channels: Iterable[tuple[Json, NDArray[np.floating], str, str]]
    ) -> None:
        """With a key in each frame. A channel is a target, values, their type and interpolation."""
        times = (np.arange(len(cut.rows)) / cut.fps).astype(np.float32)
        keys = self.add_floats(times, "SCALAR", min=[0.0], max=[float(times[-1])])
        animation: Json = {"name": name or cut.target.stem, "channels": [], "samplers": []}
        for index, (target, values, kind, interpolation) in enumerate(channels):
            output = self.add_floats(values, kind)
            animation["channels"].append({"sampler": index, "target": target})
            animation["samplers"].append({"input": keys, "output": output, "interpolation": interpolation})
        self.document["animations"] = [animation]

    def to_bytes(self, suffix: str) -> bytes:
        """One file that needs no other."""
        self._buffer += bytes(-len(self._buffer) % 4)
        buffer: Json = {"byteLength": len(self._buffer)}
        self.document["buffers"] = [buffer]
        if suffix.lower() == ".gltf":
            buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(self._buffer).decode()
            return orjson.dumps(self.document)
        text = orjson.dumps(self.document)
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._buffer), len(text), b"JSON")
        return head + text + struct.pack("<I4s", len(self._buffer), b"BIN\0") + self._buffer


def cut_gltf(cut: Cut) -> Iterator[bytes]:
    """The scene stays, with its meshes, skins and pictures. The other animations go, and their data too."""
    scene = Scene(cut.path)
    if any("meshopt" in name for name in scene.document.get("extensionsUsed", ())):
        raise UsageError(f"{cut.path} is meshopt-compressed, so it cannot be cut; {USE_CLIP}")
    name, clip = clips_in(scene)[0][cut.capture.take]
    times = frame_times(clip, 0)[0][cut.rows.start : cut.rows.stop]
    channels = list(_sampled(scene, clip, times))
    rest = {
        key: part
        for key, part in scene.document.items()
        if key not in ("animations", "accessors", "bufferViews")
    }
    writer = _Writer(rest)
    try:
        _copy_data(scene, writer)
    except (LookupError, TypeError, ValueError, ReadError) as error:
        raise ReadError(f"{cut.path}: its meshes or pictures are damaged ({error})") from error
    _embed_pictures(cut, writer)
    writer.animate(name, cut, channels)
    yield writer.to_bytes(cut.target.suffix)


def _sampled(scene: Scene, clip: Clip, times: Doubles) -> Iterator[tuple[Json, Doubles, str, str]]:
    """Each channel of the animations that make the clip, also those of morph weights, at these times."""
    curves: dict[bytes, tuple[Json, Curve, str]] = {}
    for animation in scene.document["animations"]:
        own, posing = {}, []
        for channel in animation["channels"]:
            target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
            keys, values = scene.array(sampler["input"]), scene.array(sampler["output"])
            curve = Curve(keys[:, 0], values, sampler.get("interpolation", "LINEAR"))
            kind = scene.document["accessors"][sampler["output"]]["type"]
            own[orjson.dumps(target, option=orjson.OPT_SORT_KEYS)] = target, curve, kind
            if target["path"] in _PATHS and "node" in target:
                known = clip.get((target["node"], target["path"]))
                posing.append(known and known.values is values and np.array_equal(known.times, curve.times))
        if posing and all(posing):
            curves = own | curves
    for target, curve, kind in curves.values():
        rows = len(curve.times) * (3 if curve.interpolation == "CUBICSPLINE" else 1)
        values = curve.values.reshape(rows, -1)
        if target["path"] == "rotation":
            sampled = np.broadcast_to(curve.at(times), (len(times), 4))
            sampled = sampled / np.linalg.norm(sampled, axis=1, keepdims=True)
        else:  # One at a time, as four of them would be taken for a rotation.
            columns = (curve._replace(values=column[:, None]).at(times) for column in values.T)
            sampled = np.hstack([np.broadcast_to(column, (len(times), 1)) for column in columns])
        yield target, sampled, kind, "STEP" if curve.interpolation == "STEP" else "LINEAR"


def _copy_data(scene: Scene, writer: _Writer) -> None:
    """Copy the accessors and views that the scene refers to apart from its animations, and renumber them."""
    old, new = scene.document, writer.document
    accessors: dict[int, int] = {}
    views: dict[int, int] = {}

    def content(index: int) -> bytes:
        view = old["bufferViews"][index]
        start = view.get("byteOffset", 0)
        return scene.buffer(view["buffer"])[start : start + view["byteLength"]]

    def copy_views(node: Any) -> None:
        if isinstance(node, dict) and isinstance(index := node.get("bufferView"), int):
            if index not in views:
                views[index] = writer.add_view(content(index), old["bufferViews"][index])
            node["bufferView"] = views[index]
        for member in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            copy_views(member)

    def copy_accessor(index: int) -> int:
        if index not in accessors:
            accessor = dict(old["accessors"][index])
            view = old["bufferViews"][accessor["bufferView"]] if "bufferView" in accessor else None
            if view is None or "byteStride" in view:
                copy_views(accessor)
            else:  # Its view may hold keys of animations too.
                size = (
                    accessor["count"]
                    * _COMPONENTS[accessor["type"]]
                    * _COMPONENT_BYTES[accessor["componentType"]]
                )
                start = accessor.pop("byteOffset", 0)
                accessor["bufferView"] = writer.add_view(
                    content(accessor["bufferView"])[start : start + size], view
                )
                copy_views(accessor.get("sparse"))
            accessors[index] = writer.add_accessor(accessor)
        return accessors[index]

    copy_views([part for key, part in new.items() if key not in ("accessors", "bufferViews", "extras")])
    primitives = [primitive for mesh in new.get("meshes", []) for primitive in mesh["primitives"]]
    instanced = (node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}) for node in new["nodes"])
    for holder in [*primitives, *new.get("skins", []), *instanced]:
        for key in sorted(holder.keys() & {"indices", "inverseBindMatrices"}):
            holder[key] = copy_accessor(holder[key])
        for attributes in [holder.get("attributes", {}), *holder.get("targets", [])]:
            attributes.update({name: copy_accessor(index) for name, index in attributes.items()})


def _embed_pictures(cut: Cut, writer: _Writer) -> None:
    for image in writer.document.get("images", []):
        if not image.get("uri", "data:").startswith("data:"):
            try:
                path = buffer_path(cut.path, image["uri"])
            except ReadError:
                logging.getLogger("mwes").warning(
                    "%s only names the picture %s, which is not in its source's folder",
                    cut.target,
                    image["uri"],
                )
                continue
            image.setdefault("mimeType", mimetypes.guess_type(path.name)[0] or f"image/{path.suffix[1:]}")
            image["bufferView"] = writer.add_view(archives.read_bytes(path))
            del image["uri"]


def cut_fbx(cut: Cut) -> Iterator[bytes]:
    """Every node of the rig, with its own name and axes, in a world whose Y is up. Meshes are left out."""
    from scipy.spatial.transform import Rotation

    take, samples = next(islice(fbx.takes(cut.path), cut.capture.take, None))
    order = _rig(take["parents"])
    names = [take["names"][node] or "Scene" for node in order]
    parents = [order.index(above) if (above := take["parents"][node]) in order else -1 for node in order]
    local = samples[order, cut.rows.start : cut.rows.stop].astype(np.float64)
    upright = Rotation.from_matrix(TO_Y_UP[cut.capture.up or "+Y"])
    local[0, :, :3] = upright.apply(local[0, :, :3]) * take["unit"]
    local[0, :, 3:7] = (upright * Rotation.from_quat(local[0, :, 3:7])).as_quat()
    local[1:, :, :3] *= take["unit"]
    if cut.target.suffix.lower() == ".bvh":
        yield _rig_as_bvh(names, parents, local, cut.fps).encode()
    else:
        yield _rig_as_gltf(names, parents, local, cut, take["take"])


def _rig(parents: list[int]) -> list[int]:
    """The nodes depth first, less lone ones such as cameras, and the scene's root if it holds one rig."""
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(parents):
        children.setdefault(parent, []).append(node)
    root = children[-1][0]
    children[root] = [node for node in children[root] if node in children] or children[root]
    order, waiting = [], children[root][:] if len(children[root]) == 1 else [root]
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], [])[::-1]
    return order


def _rig_as_bvh(names: list[str], parents: list[int], local: Doubles, fps: float) -> str:
    """`local` is (nodes, frames, 10), in metres. BVH has no scale, so that goes into the bones' lengths."""
    turns = rotations(local[..., 3:7])
    transforms = (
        Transform(100 * own[:, :3], turn * own[:, None, 7:]) for own, turn in zip(local, turns, strict=True)
    )
    positions = compose(parents, transforms, local.shape[1]).astype(np.float64)
    world, moves = [turns[0]], [positions[:, 0]]
    for joint, parent in enumerate(parents[1:], 1):
        moves.append(np.einsum("fij,fi->fj", world[parent], positions[:, joint] - positions[:, parent]))
        world.append(world[parent] @ turns[joint])
    offsets = np.median(moves, axis=1)
    moving = 1 + max(np.flatnonzero(np.ptp(moves, axis=1).max(axis=1) > _STILL).tolist(), default=0)
    offsets[0] = 0
    columns = []
    for joint, turn in enumerate(turns):
        columns += [moves[joint]] * (joint < moving) + [np.unwrap(zxy_degrees(turn), period=360, axis=0)]
    words = [re.sub(r"[\s{}]", "_", name) for name in names]  # Most importers end a name at a blank.
    return bvh_text(words, parents, offsets, np.hstack(columns), fps, moving)


def _rig_as_gltf(names: list[str], parents: list[int], local: Doubles, cut: Cut, take: str) -> bytes:
    local[..., 3:7] /= np.linalg.norm(local[..., 3:7], axis=2, keepdims=True)
    nodes: list[Json] = [
        {"name": name, **{path: own[0, columns].tolist() for path, columns in _PATHS.items()}}
        for name, own in zip(names, local, strict=True)
    ]
    for joint, parent in enumerate(parents[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    skin = {"joints": list(range(len(nodes)))}  # It makes importers build an armature.
    asset = {"version": "2.0", "generator": "mwes"}
    writer = _Writer(
        {"asset": asset, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": nodes, "skins": [skin]}
    )
    channels = (
        ({"node": joint, "path": path}, own[:, columns], "VEC4" if path == "rotation" else "VEC3", "LINEAR")
        for joint, own in enumerate(local)
        for path, columns in _PATHS.items()
        if path == "rotation" or np.ptp(own[:, columns], axis=0).any()
    )
    writer.animate(take, cut, channels)
    return writer.to_bytes(cut.target.suffix)

"""A known motion, and small files of each format that hold it."""

import base64
import json
import struct
from functools import cache

import numpy as np

from mwes.demo import perform
from mwes.demo.performer import act
from mwes.formats.layouts import layouts
from mwes.formats.writing import bvh_text
from mwes.motion import JOINTS

FRAMES = slice(20, 50)
WALK = act(["walk"], seed=3, performer=3)


@cache
def _walk():
    return perform(["walk"], seed=3).positions[FRAMES]


def walk():
    """(30, 15, 3) in metres, Y up."""
    return _walk().copy()


def pixels(body):
    return np.stack([600 + 200 * (body[..., 0] + body[..., 2]), 500 - 200 * body[..., 1]], axis=-1)


def close(actual, expected, tolerance=2e-3):
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def same_image(motion, image, joints=slice(3, None)):
    """Whether image poses are those pixels, Y up and scaled."""
    expected = image[:, joints] * [1, -1]
    close(
        motion.positions[:, joints] / np.nanmax(motion.positions[:, joints, 0]),
        expected / np.nanmax(expected[..., 0]),
    )


def in_layout(body, layout, count=None):
    """The body in a layout's order. The joints that it lacks lie near the head."""
    names = [name.replace("l_", "left_").replace("r_", "right_") for name in layouts()[layout].joints]
    names += ["-"] * ((count or layouts()[layout].counts[0]) - len(names))
    nudge = 0.002 * np.ptp(body[0])
    joints = [
        body[:, JOINTS.index(name)] if name in JOINTS else body[:, 2] + nudge * (i % 5)
        for i, name in enumerate(names)
    ]
    return np.stack(joints, axis=1)


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def numbers(values, separator=" "):
    return separator.join("" if np.isnan(value) else f"{value:.5f}" for value in np.ravel(values))


def bvh(names=None, scale=1):
    rows = WALK.rows[FRAMES].copy()
    rows[:, :3] *= scale
    return bvh_text(names or WALK.names, WALK.parents, WALK.offsets * scale, rows, 30)


_BONES = {
    "lhipjoint": ("root", "1 0 0", 2), "lfemur": ("lhipjoint", "0 -1 0", 7),
    "ltibia": ("lfemur", "0 -1 0", 7), "lfoot": ("ltibia", "0 0 1", 2),
    "lclavicle": ("thorax", "1 0 0", 3), "lhumerus": ("lclavicle", "1 0 0", 5),
    "lradius": ("lhumerus", "1 0 0", 4), "lhand": ("lradius", "1 0 0", 1),
}  # fmt: skip


def asf():
    bones = {"thorax": ("root", "0 1 0", 9), "head": ("thorax", "0 1 0", 3), **_BONES}
    for name, (parent, direction, size) in _BONES.items():
        mirrored = "-" + direction if direction[0] == "1" else direction
        bones["r" + name[1:]] = ("r" + parent[1:] if parent[0] == "l" else parent, mirrored, size)
    lines = [":units", "length 0.45", "angle deg", ":root", "order TX TY TZ RX RY RZ", ":bonedata"]
    for name, (_, direction, size) in bones.items():
        axis = "0 90 0" if name == "rfemur" else "0 0 0"
        lines += ["begin", f"name {name}", f"direction {direction}", f"length {size}", f"axis {axis} XYZ"]
        lines += ["dof rx rz", "end"]
    return "\n".join(
        [*lines, ":hierarchy", "begin", *(f"{bone[0]} {name}" for name, bone in bones.items()), "end"]
    )


def amc(frames=3):
    rows = (
        f"{frame + 1}\nroot {frame} 15 0 0 0 0\nlfemur -90 0\nltibia 90 0\nrfemur 0 -90\nrtibia 90 0\n"
        for frame in range(frames)
    )
    return "#!OML:ASF C:\\captures\\gone.ASF\n:FULLY-SPECIFIED\n:DEGREES\n" + "".join(rows)


def trc(body, names=JOINTS, rate=30):
    head = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        f"{rate}\t{rate}\t{len(body)}\t{len(names)}\tmm\t{rate}\t1\t{len(body)}",
        "Frame#\tTime\t" + "\t\t\t".join(names),
        "\t\t" + "\t".join(f"{axis}{point + 1}" for point in range(len(names)) for axis in "XYZ"),
        "",
    ]
    rows = [
        f"{frame + 1}\t{frame / rate:.3f}\t" + numbers(1000 * pose, "\t") for frame, pose in enumerate(body)
    ]
    return "\n".join(head + rows) + "\n"


def c3d(points, names, processor="intel", integers=False, analog=0, parameters=None):
    """`points` are millimetres, Z up. A parameter that is None is left out."""
    order = ">" if processor == "mips" else "<"

    def floats(values):
        values = np.array(values, order + "f4", ndmin=1)
        return (
            (values * 4).view("<u2").reshape(-1, 2)[:, ::-1].tobytes()
            if processor == "dec"
            else values.tobytes()
        )

    def words(values):
        return np.array(values, np.int64).astype(order + "u2").tobytes()

    scale = 0.25 if integers else -1.0
    listed = {"POINT:USED": len(names), "POINT:SCALE": scale, "POINT:RATE": 50.0, "POINT:UNITS": "mm"}
    listed |= {
        "POINT:LABELS": list(names[:255]),
        "POINT:LABELS2": list(names[255:]) or None,
        **(parameters or {}),
    }
    groups = list(dict.fromkeys(key.split(":")[0] for key in listed))
    section = b""
    for number, group in enumerate(groups, 1):
        section += struct.pack("bb", len(group), -number) + group.encode() + words(3) + b"\0"
    for key, value in listed.items():
        group, name = key.split(":")
        if isinstance(value, list):
            content = bytes([255, 2, 24, len(value)]) + "".join(text.ljust(24) for text in value).encode()
        elif isinstance(value, str):
            content = bytes([255, 1, len(value)]) + value.encode()
        elif isinstance(value, tuple):
            content = bytes([2, 1, len(value)]) + words(value)
        elif value is not None:
            content = b"\4\0" + floats(value) if isinstance(value, float) else b"\2\0" + words(value)
        else:
            continue
        section += struct.pack("bb", len(name), groups.index(group) + 1) + name.encode()
        section += words(len(content) + 3) + content + b"\0"
    blocks = (len(section) + 8) // 512 + 1
    header = b"\2P" + words([len(names), analog, 1, min(len(points), 65535), 0]) + floats(scale)
    header += words([blocks + 2, int(bool(analog))]) + floats(60.0)
    section = bytes([1, 80, blocks, {"intel": 84, "dec": 85, "mips": 86}[processor]]) + section
    samples = np.concatenate(
        [np.nan_to_num(points, nan=77) / abs(scale), -1.0 * np.isnan(points[..., :1])], axis=2
    )
    samples = np.hstack([samples.reshape(len(points), -1), np.full((len(points), analog), 5)])
    return (
        header.ljust(512, b"\0")
        + section.ljust(512 * blocks, b"\0")
        + (words(samples.round()) if integers else floats(samples))
    )


def z_up_millimetres(body):
    return 1000 * body[..., [0, 2, 1]] * [1, -1, 1]


def ntu(frames):
    """`frames` holds, for each frame, a dict of poses (15, 3) by body id."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for identity, pose in bodies.items():
            lines += [f"{identity} 0 1 1 1 1 0 0.1 0.1 2", "25"]
            lines += [numbers(joint) + " 1 1 1 1 0 0 0 1 2" for joint in in_layout(pose[None], "kinect25")[0]]
    return "\r\n".join(lines) + "\r\n"


def flat(pose, confidence=0.9):
    return np.hstack([pose, np.full((len(pose), 1), confidence)]).ravel().round(3).tolist()


def alphapose(body):
    poses = in_layout(pixels(body), "coco")
    return json.dumps(
        [
            {"image_id": f"{frame}.jpg", "keypoints": flat(pose), "idx": [0.0]}
            for frame, pose in enumerate(poses)
        ]
    )


def wide_table(body, heading="{joint}_{axis}", separator=","):
    titles = [heading.format(joint=joint, axis=axis) for joint in JOINTS for axis in "xyz"[: body.shape[2]]]
    rows = [f"{frame / 25:.2f}{separator}{numbers(pose, separator)}" for frame, pose in enumerate(body)]
    return "\n".join([separator.join(["time", *titles]), *rows]) + "\n"


def long_table(body):
    rows = (
        f"{frame},{joint},{numbers(point, ',')}"
        for frame, pose in enumerate(body)
        for joint, point in zip(JOINTS, pose, strict=True)
    )
    return "\n".join(["frame,joint,x,y,z", *rows]) + "\n"


def messif(documents):
    return "".join(
        f"#objectKey messif.objects.keys.AbstractObjectKey {key}\n"
        f"{len(words)};mcdr.objects.impl.ObjectMotionWord\n"
        + "".join(",".join(map(str, segment)) + "\n" for segment in words)
        for key, words in documents.items()
    )


def gltf(interpolation="LINEAR", clips=("walk",), armature=None):
    """The document, and its one buffer. A clip called "stub" has two keys."""
    from scipy.spatial.transform import Rotation

    nodes = [
        {"name": name, "translation": (offset / 100).tolist()}
        for name, offset in zip(WALK.names, WALK.offsets, strict=True)
    ]
    for joint, parent in enumerate(WALK.parents[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    nodes.append({"name": "Armature", "children": [0], **(armature or {})})
    document = {
        "asset": {"version": "2.0"},
        "nodes": nodes,
        "accessors": [],
        "bufferViews": [],
        "animations": [],
    }
    buffer = bytearray()

    def accessor(values):
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[values[0].size]
        document["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(buffer), "byteLength": 4 * values.size}
        )
        view = len(document["accessors"])
        document["accessors"].append(
            {"bufferView": view, "componentType": 5126, "count": len(values), "type": kind}
        )
        buffer.extend(values.astype("<f4").tobytes())
        return view

    for clip in clips:
        rows = WALK.rows[FRAMES][: 2 if clip == "stub" else None].reshape(-1, 1 + len(WALK.names), 3)
        curves = [(0, "translation", rows[:, 0] / 100)]
        for joint in range(len(WALK.names)):
            curves.append(
                (joint, "rotation", Rotation.from_euler("ZXY", rows[:, 1 + joint], degrees=True).as_quat())
            )
        times = accessor((1 + np.arange(len(rows))) / 30)
        animation = {"name": clip, "channels": [], "samplers": []}
        for index, (node, path, values) in enumerate(curves):
            if interpolation == "CUBICSPLINE":
                values = np.stack([0 * values, values, 0 * values], axis=1).reshape(-1, values.shape[1])
            animation["channels"].append({"sampler": index, "target": {"node": node, "path": path}})
            animation["samplers"].append(
                {"input": times, "output": accessor(values), "interpolation": interpolation}
            )
        document["animations"].append(animation)
    document["buffers"] = [{"byteLength": len(buffer)}]
    return document, bytes(buffer)


def embedded(document, buffer):
    uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    return json.dumps(document | {"buffers": [{"uri": uri, "byteLength": len(buffer)}]})


def glb(document, buffer):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN\0") + buffer
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

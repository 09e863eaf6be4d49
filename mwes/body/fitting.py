"""One capture onto the common body, with the reason for each decision."""

from dataclasses import dataclass

import numpy as np

from mwes.body import axes, gaps
from mwes.body.geometry import Shape, sample
from mwes.body.mapping import by_names
from mwes.body.options import ReadOptions
from mwes.body.rigs import map_rig
from mwes.errors import ReadError
from mwes.formats.capture import Capture
from mwes.motion import JOINTS, Motion


@dataclass(frozen=True, eq=False)
class Fit:
    motion: Motion
    warnings: tuple[str, ...]


def fit(capture: Capture, options: ReadOptions, name: str) -> Fit:
    points, names = capture.points, capture.names or ()
    if capture.parents:
        mapping = map_rig(sample(points), names, capture.parents)
    else:
        mapping = by_names(names)
        points = gaps.blank_zeros(points, mapping.points.get("pelvis", ()) + mapping.points.get("neck", ()))
    if mapping.has_limbs() < 2:
        raise ReadError("its joints have no anatomical names")
    body = mapping.apply(points)
    fps = options.fps or capture.fps or 30.0
    gaps.bridge(body, fps)
    frames = sample(body)
    shape = Shape(frames)
    if fault := shape.fault():
        raise ReadError(fault)
    unit, _ = axes.find_unit(shape, capture.unit)
    up = options.up or axes.find_up(frames, shape.height, capture.up)[0]
    turn = np.array(axes.TO_Y_UP[up], np.float32)[: body.shape[2], : body.shape[2]]
    return Fit(Motion(body @ (turn.T * np.float32(unit)), JOINTS, fps, name), capture.warnings)

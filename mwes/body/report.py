"""How a recording was understood, as plain data and as lines for people."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mwes.body.fitting import Fit
from mwes.formats.capture import METRES_IN
from mwes.formats.sources import Source
from mwes.motion import JOINTS, WordDocument

_DERIVED = {"pelvis": "between the hips", "neck": "between the shoulders"}


def describe(source: Source, item: Fit | WordDocument) -> dict[str, Any]:
    recording = item if isinstance(item, WordDocument) else item.motion
    facts = {
        "name": recording.name,
        "file": str(source.path),
        "format": source.format,
        "duration": recording.duration,
    }
    if isinstance(item, WordDocument):
        return facts | {"segments": item.words.shape[0], "overlays": item.words.shape[1]}
    missing = np.isnan(item.motion.positions[:, :, 0])
    found = missing.sum(axis=0) < len(missing)
    return facts | {
        "frames": len(missing),
        "coordinates": item.motion.positions.shape[2],
        "fps": item.motion.fps,
        "fps_origin": item.why_fps,
        "up": item.up,
        "up_origin": item.why_up,
        "unit": next(
            (name for name, metres in METRES_IN.items() if metres == item.unit), f"{item.unit:.4g} m"
        ),
        "unit_origin": item.why_unit,
        "height": round(item.height, 3),
        "rig": item.why_joints,
        "joints": {
            joint: item.sources.get(joint, _DERIVED.get(joint)) if present else None
            for joint, present in zip(JOINTS, found, strict=True)
        },
        "bridged_positions": item.bridged,
        "missing_positions": int(missing[:, found].sum()),
        "untracked_frames": int(missing.all(axis=1).sum()),
        "notes": [*item.notes, *item.warnings],
    }


def lines(facts: dict[str, Any]) -> Iterator[str]:
    if "segments" in facts:
        yield "{name}: {segments} segments of {overlays} motion words, {duration:.1f} s".format(**facts)
        return
    yield from (
        line.format(**facts)
        for line in (
            "{name}",
            "  file    {file} ({format})",
            "  length  {frames} frames, {duration:.2f} s, {coordinates}D",
            "  rate    {fps:g} fps ({fps_origin})",
            "  up      {up} ({up_origin})",
            "  unit    {unit} ({unit_origin}); the body is about {height:.2f} m tall",
            "  gaps    {bridged_positions} positions bridged, {missing_positions} left missing, "
            "{untracked_frames} frames untracked",
        )
    )
    yield from (f"  note    {note}" for note in facts["notes"])
    yield f"  joints  found by {facts['rig']}"
    for joint, source in facts["joints"].items():
        yield f"    {joint:<15} {'(absent)' if source is None else source or '(unnamed)'}"

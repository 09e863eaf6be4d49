"""How a recording was understood: as plain data, as lines for people, and as a strip of poses."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mwes.body.fitting import Fit
from mwes.errors import UsageError
from mwes.formats.capture import METRES_IN
from mwes.formats.sources import Skipped, Source
from mwes.motion import FEET, JOINTS, PARENTS, Floats, Motion, WordDocument

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DERIVED = {"pelvis": "between the hips", "neck": "between the shoulders"}

_POSES = 10
_SPACING = 1.3  # metres
_VIEW = 0.6  # radians from the front, so that a step shows
_COLOURS = [
    {"left": "#e66100", "right": "#1a66b3"}.get(joint.split("_")[0], "#333333") for joint in JOINTS[1:]
]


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
        "fps_assumed": item.rate_assumed,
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
        "feet": {joint: item.sources[joint] for joint in FEET if joint in item.sources},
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
    for joint, source in (facts["joints"] | facts["feet"]).items():
        yield f"    {joint:<15} {'(absent)' if source is None else source or '(unnamed)'}"


def passed_over(skipped: Sequence[Skipped]) -> Iterator[str]:
    """A line for each that may hold motion, and one that counts the rest."""
    yield from (str(own) for own in skipped if own.may_be_motion)
    kinds = Counter(own.path.suffix.lower() or "without a suffix" for own in skipped if not own.may_be_motion)
    if kinds:
        yield "Other kinds of file were passed over: " + ", ".join(
            f"{count} {kind}" for kind, count in kinds.most_common()
        )


@contextmanager
def panels(motions: Sequence[Motion], path: Path) -> Iterator[list[tuple["Axes", Motion]]]:
    """Titled axes for each motion, one below the other. They are saved on leaving."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(13, 2.4 * len(motions)), layout="constrained")
    if not motions:
        raise UsageError("word documents hold no poses to draw")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    titled = list(zip(figure.subplots(len(motions), squeeze=False)[:, 0], motions, strict=True))
    for axes, motion in titled:
        axes.set_title(motion.name, loc="left", parse_math=False)
    yield titled
    with warnings.catch_warnings(action="ignore"):  # such as for a letter that the font lacks
        figure.savefig(path, dpi=100)


def draw_strips(motions: Sequence[Motion], path: Path) -> None:
    """To check by eye that each motion was read upright and the right way round."""
    from matplotlib.collections import LineCollection

    with panels(motions, path) as drawn:
        for axes, motion in drawn:
            present = np.isfinite(motion.positions[:, :, 0]).sum(axis=1)
            tracked = np.flatnonzero(present >= 0.7 * present.max())
            frames = np.unique(tracked[np.linspace(0, len(tracked) - 1, _POSES).astype(int)])
            for place, frame in enumerate(frames):
                pose = _seen_from_the_front(motion.positions[frame]) + np.array([place * _SPACING, 0])
                axes.add_collection(
                    LineCollection(list(np.stack([pose[1:], pose[list(PARENTS[1:])]], 1)), colors=_COLOURS)
                )
            axes.set_xticks(
                np.arange(len(frames)) * _SPACING, [f"{frame / motion.fps:.2f} s" for frame in frames]
            )
            axes.set_ylabel("metres")
            axes.set_aspect("equal", "datalim")
            axes.autoscale()


def _seen_from_the_front(pose: Floats) -> Floats:
    """(15, 3 or 2) to (15, 2) about the body's middle. Heights are kept."""
    across = pose[:, 0]
    if pose.shape[1] == 3:
        left = np.nansum([pose[9] - pose[12], pose[3] - pose[6]], axis=0)
        angle = np.arctan2(left[2], left[0]) + _VIEW
        across = pose[:, 0] * np.cos(angle) + pose[:, 2] * np.sin(angle)
    return np.stack([across - np.nanmean(across), pose[:, 1]], axis=1)

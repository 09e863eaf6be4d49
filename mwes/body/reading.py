"""Files and arrays to recordings on the common body."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from mwes.body.fitting import Fit, fit
from mwes.body.geometry import sample
from mwes.body.options import JointNames, ReadOptions
from mwes.body.subjects import split
from mwes.errors import ReadError
from mwes.formats.capture import LEAST_FPS, MOST_FPS, Capture, NoMotionError
from mwes.formats.registry import captures
from mwes.formats.sources import Source, find_sources
from mwes.motion import JOINTS, Motion, Recording, WordDocument

__all__ = ["ReadOptions", "read", "read_all", "to_body"]

Warn = Callable[[str], None]
_log = logging.getLogger("mwes")


def read(
    path: str | os.PathLike[str],
    *,
    fps: float | None = None,
    up: str | None = None,
    layout: str | None = None,
    joints: JointNames | None = None,
) -> Recording:
    """The recording in a file. Of several people or clips it is the first, with a warning; see `read_all`."""
    first, *others = islice(_everything(path, ReadOptions(fps, up, layout, joints)), 2)
    if others:
        _log.warning(f"{path} holds several recordings; the first, {first.name}, is used")
    return first


def read_all(
    path: str | os.PathLike[str],
    *,
    fps: float | None = None,
    up: str | None = None,
    layout: str | None = None,
    joints: JointNames | None = None,
) -> list[Recording]:
    """Every recording in a file or folder.

    `fps` and `up` (such as "+Z") overrule what is worked out. `layout` names the order of unnamed
    joints. `joints` maps body joints to the file's names, or is the path of a table that does.
    """
    return list(_everything(path, ReadOptions(fps, up, layout, joints)))


def _everything(path: str | os.PathLike[str], options: ReadOptions) -> Iterator[Recording]:
    found = False
    for source in find_sources(path):
        for recording in recordings(source, options):
            found = True
            yield recording
    if not found:
        raise ReadError(f"{path}: no motion file is in this folder")


def recordings(source: Source, options: ReadOptions, warn: Warn = _log.warning) -> Iterator[Recording]:
    """One source's recordings, each under its final name."""
    for item in fits(source, options, warn):
        yield item if isinstance(item, WordDocument) else item.motion


def fits(source: Source, options: ReadOptions, warn: Warn = _log.warning) -> Iterator[Fit | WordDocument]:
    """Like `recordings`, with the reasons. An error's message starts with the path."""
    try:
        if source.format == "messif":
            documents = captures(source.path, source.format)
            while True:
                with np.errstate(all="ignore"):
                    batch = [item for item in islice(documents, 64) if isinstance(item, WordDocument)]
                if not batch:
                    return
                yield from batch
        with np.errstate(all="ignore"):
            fitted = _fit_all(captures(source.path, source.format), source, options, warn)
        yield from fitted
    except ReadError as error:
        if source.chosen or not isinstance(error, NoMotionError):
            raise ReadError(f"{source.path}: {error}") from error
        warn(f"{source.path} was passed over: {error}")


def _fit_all(
    items: Iterable[Capture | WordDocument], source: Source, options: ReadOptions, warn: Warn
) -> list[Fit]:
    """A part of a file that is no body, such as a prop, is left out if another part is one."""
    fitted: list[tuple[str, Fit]] = []
    failed: list[tuple[str, ReadError]] = []
    posed: list[tuple[str, Fit]] = []  # rigs that never move, such as a take of the rest pose
    for capture in (part for item in items if isinstance(item, Capture) for part in split(item)):
        try:
            is_posed = capture.parents and (sample(capture.points) == capture.points[:1]).all()
            (posed if is_posed else fitted).append((capture.part, fit(capture, options, source.name)))
        except ReadError as error:
            failed.append((capture.part, error))
    fitted = fitted or posed
    if not fitted:
        raise failed[0][1] if failed else ReadError("it holds no motion")
    left_out = (f"{part} was left out: {error}" for part, error in failed)
    for warning in dict.fromkeys(chain(*(item.warnings for _, item in fitted), left_out)):
        warn(f"{source.path}: {warning}")
    if len(fitted) == 1:
        return [fitted[0][1]]
    named: dict[str, Fit] = {}
    for number, (part, item) in enumerate(fitted, 1):
        name = f"{source.name}#{part or number}"
        while name in named:
            name += f"-{number}"
        named[name] = replace(item, motion=replace(item.motion, name=name))
    return list(named.values())


def to_body(motion: Motion) -> Motion:
    """A motion with any joint names, on the common body. One that is already there is only checked."""
    label = motion.name or "the motion"
    try:
        positions = np.asarray(motion.positions, np.float32)
        joints, fps = tuple(map(str, motion.joints)), float(motion.fps)
    except (TypeError, ValueError) as error:
        raise ReadError(f"{label}: its positions and fps must be numbers ({error})") from error
    if (
        positions.ndim != 3
        or positions.shape[1:] not in ((len(joints), 2), (len(joints), 3))
        or not positions.size
    ):
        raise ReadError(
            f"{label}: its positions must be (frames, {len(joints)}, 3 or 2), not {positions.shape}"
        )
    if not LEAST_FPS <= fps <= MOST_FPS:
        raise ReadError(f"{label}: its fps must be from {LEAST_FPS} to {MOST_FPS}, not {fps}")
    if joints == JOINTS:
        return motion if positions is motion.positions else Motion(positions, JOINTS, fps, motion.name)
    try:
        with np.errstate(all="ignore"):
            return fit(
                Capture(positions, joints, fps=fps, up="+Y", unit=1.0), ReadOptions(), motion.name
            ).motion
    except ReadError as error:
        raise ReadError(f"{label}: {error}") from error

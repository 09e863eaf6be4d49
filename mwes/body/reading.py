"""Files and arrays to recordings on the common body: one at a time, or many on all cores."""

import contextlib
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from mwes.body.fitting import Fit, JointNames, ReadOptions, fit
from mwes.body.geometry import sample
from mwes.body.joints import split
from mwes.errors import Error, ReadError
from mwes.formats.capture import LEAST_FPS, MOST_FPS, Capture, NoMotionError
from mwes.formats.sources import Source, captures, find_sources
from mwes.motion import JOINTS, Motion, Recording, WordDocument

Warn = Callable[[str], None]
_log = logging.getLogger("mwes")

Outcome = tuple[Source, Iterable[Recording] | Error]
_Read = tuple[list[Recording] | Error | None, list[str]]  # None for word documents; and the warnings

SECONDS_ALONE = 1.0  # of reading, before workers are worth their start
_BATCH_FILES, _BATCH_BYTES = 32, 2**22
_BYTES_UNDER_WAY = 2**29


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


def read_many(sources: Iterable[Source], options: ReadOptions) -> Iterator[Outcome]:
    """Each source in order, with its recordings or its error. Word documents stream, and may raise later.

    `sources` is pulled only in the calling thread, some seconds of reading ahead. A file that was found in a
    folder and proves not to be motion has no recordings.
    """
    remaining = iter(sources)
    durations: list[float] = []
    spent = 0.0
    for source in remaining:
        started = time.perf_counter()
        outcome = _outcome(source, _read(source, options), options)
        durations.append(time.perf_counter() - started)
        yield outcome
        spent += min(durations[-1], SECONDS_ALONE / 2)  # The first may have had to compile.
        if spent >= SECONDS_ALONE:
            break
    else:
        return
    import multiprocessing  # Most commands read too little to get here.

    # Workers pay for their start only if a few seconds of reading are left.
    enough = max(2, round(2 * SECONDS_ALONE / np.mean(durations[1:] or durations)))
    ahead = list(islice(remaining, enough))
    if len(ahead) == enough and not multiprocessing.current_process().daemon:
        yield from _with_workers(chain(ahead, remaining), options)
    else:
        yield from (_outcome(source, _read(source, options), options) for source in chain(ahead, remaining))


def _with_workers(sources: Iterator[Source], options: ReadOptions) -> Iterator[Outcome]:
    import loky  # Unlike multiprocessing's, its workers do not run the user's script again.

    cores = loky.cpu_count()
    workers = loky.ProcessPoolExecutor(cores, env={"OPENBLAS_NUM_THREADS": "1"}) if cores > 1 else None
    under_way: deque[tuple[list[Source], int, Future[list[_Read]] | None]] = deque()
    try:
        for batch, size in _batches(sources):
            under_way.append((batch, size, _submit(workers, batch, options)))
            while len(under_way) > 2 * cores or sum(size for _, size, _ in under_way) > _BYTES_UNDER_WAY:
                yield from _collect(*under_way.popleft()[::2], options)
        while under_way:
            yield from _collect(*under_way.popleft()[::2], options)
    finally:
        if workers:
            workers.shutdown(kill_workers=bool(under_way))


def _batches(sources: Iterator[Source]) -> Iterator[tuple[list[Source], int]]:
    batch: list[Source] = []
    size = 0
    for source in sources:
        batch.append(source)
        with contextlib.suppress(OSError):
            size += _BATCH_BYTES if source.format == "openpose" else source.path.stat().st_size
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size


def _submit(
    workers: Executor | None, batch: list[Source], options: ReadOptions
) -> Future[list[_Read]] | None:
    with contextlib.suppress(BrokenExecutor, OSError):
        return workers.submit(_read_batch, batch, options) if workers else None
    return None


def _collect(
    batch: list[Source], future: Future[list[_Read]] | None, options: ReadOptions
) -> Iterator[Outcome]:
    """What no worker could read, as when one was killed, is read here."""
    results: Iterable[_Read] = (_read(source, options) for source in batch)
    with contextlib.suppress(BrokenExecutor):
        results = future.result() if future else results
    for source, result in zip(batch, results, strict=True):
        yield _outcome(source, result, options)


def _read_batch(batch: list[Source], options: ReadOptions) -> list[_Read]:
    return [_read(source, options) for source in batch]


def _read(source: Source, options: ReadOptions) -> _Read:
    warnings: list[str] = []
    try:
        return None if source.format == "messif" else list(
            recordings(source, options, warnings.append)
        ), warnings
    except Error as error:
        return error, warnings


def _outcome(source: Source, result: _Read, options: ReadOptions) -> Outcome:
    found, warnings = result
    for warning in warnings:
        logging.getLogger("mwes").warning(warning)
    return source, recordings(source, options) if found is None else found

"""Many files at once, on all cores."""

import contextlib
import logging
import multiprocessing
import statistics
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from itertools import chain, islice

from mwes.body.options import ReadOptions
from mwes.body.reading import recordings
from mwes.errors import Error
from mwes.formats.sources import Source
from mwes.motion import Recording

Outcome = tuple[Source, Iterable[Recording] | Error]
_Read = tuple[list[Recording] | Error | None, list[str]]  # None for word documents; and the warnings

SECONDS_ALONE = 1.0  # of reading, before workers are worth their start
_BATCH_FILES, _BATCH_BYTES = 32, 2**22
_BYTES_UNDER_WAY = 2**29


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
    # Workers pay for their start only if a few seconds of reading are left.
    enough = max(2, round(2 * SECONDS_ALONE / statistics.fmean(durations[1:] or durations)))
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

"""What `add` was given, as a stream of recordings that know where they came from."""

import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from more_itertools import chunked, map_reduce

from mwes._util.progress import progress
from mwes._util.sampling import hash_rank
from mwes.body.reading import ReadOptions, read_many
from mwes.errors import Error, NotFoundError, UsageError
from mwes.formats.sources import Skipped, Source, find_sources, log_skipped
from mwes.index.validation import admit, digest_of, slowed, within_limit
from mwes.motion import Motion, Recording, WordDocument
from mwes.stores.protocol import Entry, Store

Addable = str | os.PathLike[str] | Recording


@dataclass
class Scanned:
    """A recording to index, and where it came from."""

    recording: Recording  # on the common body, as it will be kept
    duration: float  # seconds
    digest: str
    fps: float
    source: Source | None = None
    origin: str = ""
    part: str = ""
    stamp: str = ""  # only on the last of its file: it vouches that the whole file is in
    earlier: Entry | None = None  # what the same part of the same file was stored as
    vanished: list[str] = field(default_factory=list)  # stored parts that its file no longer has

    @classmethod
    def of(cls, recording: Recording) -> "Scanned":
        return cls(
            slowed(recording), recording.duration, digest_of(recording), getattr(recording, "fps", 0.0)
        )


class Scanner:
    """Iterates over the recordings to look at. Files that have not changed are counted, not read."""

    def __init__(self, store: Store, options: ReadOptions, fail: Callable[[Error], None]) -> None:
        self.unchanged = 0
        self.share_read = 1.0  # of the files at hand
        self._store, self._options, self._fail = store, options, fail
        self._seen: set[str] = set()

    def __call__(self, items: Addable | Iterable[Addable]) -> Iterator[Scanned]:
        if isinstance(items, str | os.PathLike | Motion | WordDocument):
            items = [items]
        if not isinstance(items, Iterable):
            raise UsageError(f"give a path, a Motion or a list of them, not {type(items).__name__}")
        for is_path, run in itertools.groupby(items, lambda item: isinstance(item, str | os.PathLike)):
            if is_path:
                yield from self._from_files(self._sources(run))
                continue
            for item in run:
                try:
                    yield Scanned.of(admit(item))
                except UsageError:
                    raise
                except Error as error:
                    self._fail(error)

    def _sources(self, paths: Iterable[Addable]) -> dict[Source, str]:
        """Each with its origin. A file that is given twice keeps its first name."""
        sources, folders = {}, functools.cache(os.path.realpath)
        for path in paths:
            assert isinstance(path, str | os.PathLike)
            try:
                for source in sources_in(path):
                    if (origin := _origin(source.path, folders)) not in self._seen:
                        self._seen.add(origin)
                        sources[source] = origin
            except Error as error:
                self._fail(error)
        return sources

    def _from_files(self, origins: dict[Source, str]) -> Iterator[Scanned]:
        sources = list(origins) if self._store.count() else sorted(origins, key=_training_order)
        known: dict[Source, tuple[str, list[Entry]]] = {}

        def changed() -> Iterator[Source]:
            for batch in chunked(progress(sources, "Indexing", "files"), 256):
                found = self._store.entries_from([origins[source] for source in batch])
                stored = map_reduce(found, lambda entry: entry.origin)
                for source in batch:
                    entries, stamp = stored.get(origins[source], []), self._stamp(source)
                    if any(entry.stamp == f"{stamp}:{len(entries)}" for entry in entries):
                        self.unchanged += len(entries)
                    else:
                        known[source] = stamp, entries
                        yield source

        for number, (source, recordings) in enumerate(read_many(changed(), self._options), 1):
            self.share_read, about = number / len(sources), known.pop(source)
            try:
                if isinstance(recordings, Error):
                    raise recordings
                if isinstance(recordings, Skipped):
                    log_skipped(recordings)
                    continue
                found = (item if isinstance(item, WordDocument) else item.motion for item in recordings)
                yield from _parts(source, found, origins[source], *about)
            except Error as error:
                self._fail(error)
        self.share_read = 1.0

    def _stamp(self, source: Source) -> str:
        """Reading a file with other options counts as a change."""
        return _hash(f"{source.stamp()} {self._options!r}".encode())[:16]


def sources_in(path: str | os.PathLike[str]) -> Iterator[Source]:
    """At least one."""
    sources = find_sources(path)
    for first in sources:
        return itertools.chain([first], sources)
    raise NotFoundError(f"{os.fspath(path)}: no motion file is in this folder")


def _parts(
    source: Source, recordings: Iterable[Recording], origin: str, stamp: str, entries: list[Entry]
) -> Iterator[Scanned]:
    earlier = {entry.part: entry for entry in entries}
    repeats: dict[str, int] = {}
    last, count = None, 0
    try:
        for recording in recordings:
            if last:
                yield last
            is_keyed = isinstance(recording, WordDocument)
            part = recording.name if is_keyed else recording.name.removeprefix(source.name)
            repeats[part] = repeats.get(part, 0) + 1
            part += f"~{repeats[part]}" if repeats[part] > 1 else ""
            last, count = Scanned.of(within_limit(recording)), count + 1
            last.source, last.origin, last.part, last.earlier = source, origin, part, earlier.pop(part, None)
    except Error:
        if last:
            yield last
        raise
    if last:
        last.stamp = f"{stamp}:{count}"
        last.vanished = [entry.name for entry in earlier.values()]
        yield last


def _training_order(source: Source) -> int:
    """An order in which the first files are a fair sample, since they train a new collection's vocabulary.

    Those that may want the same name keep their order.
    """
    return 2**32 if source.format == "messif" else hash_rank(source.name)


def _origin(path: Path, real_folder: Callable[[str], str]) -> str:
    """A hash of the real path. Resolving each folder only once makes an unchanged file cheap."""
    folder, name = os.path.split(path)
    is_plain = name not in ("", ".", "..") and not path.is_symlink()
    real = os.path.join(real_folder(folder), name) if is_plain else path.resolve()  # noqa: PTH118
    return _hash(os.fsencode(real))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]

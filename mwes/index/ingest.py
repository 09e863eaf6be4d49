"""Adding recordings, a bounded batch at a time. Each batch is durable before the next is read."""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from mwes._util.threads import in_shares
from mwes.body.reading import ReadOptions
from mwes.encoding import packing
from mwes.encoding.settings import Settings
from mwes.encoding.training import SAMPLE_SECONDS
from mwes.encoding.vocabulary import kind_of
from mwes.errors import Error, MismatchError
from mwes.index import retraining
from mwes.index.scan import Addable, Scanned, Scanner
from mwes.index.snapshot import Index, Snapshot
from mwes.motion import Motion, Recording
from mwes.results import Added
from mwes.stores.protocol import MAX_NAME_BYTES, Entry, Record

_BATCH_RECORDINGS = 20_000  # Each batch costs OpenSearch a refresh and several syncs.
_BATCH_SECONDS_OF_WORDS = 320_000.0
_log = logging.getLogger("mwes")


def add(
    index: Index,
    items: Addable | Iterable[Addable],
    options: ReadOptions,
    settings: Settings | None,
    replace: bool,
) -> Added:
    """A failure is raised if nothing could be read at all; otherwise it is logged, and reported."""
    job = _Job(index, settings, replace)
    scanner = Scanner(index.store, options, job.failures.append)
    with index.store.writing():
        for batch in _batches(scanner(items)):
            index.read(partial(job.prepare, batch, scanner.share_read))
            index.read(partial(job.store, batch))
        retraining.retrain_if_due(index, job.seconds, settings)
    unchanged = scanner.unchanged + job.counts["unchanged"]
    if len(job.failures) == 1 and not (unchanged or job.counts.total()):
        raise job.failures[0]
    failed = sorted(map(str, job.failures))
    for failure in failed:
        _log.warning("%s", failure)
    return Added(job.counts["added"], job.counts["replaced"], unchanged, failed)


def _batches(scanned: Iterable[Scanned]) -> Iterator[list[Scanned]]:
    batch: list[Scanned] = []
    seconds = 0.0
    for item in scanned:
        batch.append(item)
        seconds += item.duration
        most = SAMPLE_SECONDS if isinstance(item.recording, Motion) else _BATCH_SECONDS_OF_WORDS
        if len(batch) >= _BATCH_RECORDINGS or seconds >= most:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch


class _Job:
    def __init__(self, index: Index, settings: Settings | None, replace: bool) -> None:
        self.failures: list[Error] = []
        self.counts: Counter[str] = Counter()
        self.seconds = 0.0  # of motion that the vocabulary has not seen
        self._index, self._settings, self._replace = index, settings, replace

    def prepare(self, batch: list[Scanned], share: float, snapshot: Snapshot) -> None:
        """An empty collection takes its kind and its vocabulary from the first batch, a `share` of all."""
        if snapshot.state.size:
            return
        kind = Counter(kind_of(item.recording) for item in batch).most_common(1)[0][0]
        sample = [item.recording for item in batch if kind_of(item.recording) == kind]
        settings = self._settings or (
            snapshot.vocabulary.settings if snapshot.state.generation else Settings()
        )
        self.seconds -= retraining.train_first(snapshot.store, sample, settings, share)

    def store(self, batch: list[Scanned], snapshot: Snapshot) -> None:
        store = snapshot.store
        batch = [item for item in batch if self._fits(snapshot, item)]
        names = [own_name(item) for item in batch]
        holders: dict[str, Entry | None] = dict.fromkeys(names)
        holders.update((entry.name, entry) for entry in store.entries(list(holders)))
        new: dict[str, tuple[Entry, Scanned]] = {}
        restamped = []
        for item, name in zip(batch, names, strict=True):
            name, holder = self._settle(item, name, holders)
            entry = holders[name] = _entry(item, name, holder)
            if holder is None or holder.digest != item.digest:
                self.counts["replaced" if holder else "added"] += 1
                new[name] = entry, item
                continue
            self.counts["unchanged"] += 1
            holders[name] = holder
            if item.earlier and holder.stamp != item.stamp:
                restamped.append(holder._replace(stamp=item.stamp))
        # A stamp vouches for its whole file, so it is written last.
        if vanished := [name for item in batch for name in item.vanished]:
            store.remove(vanished)
        if new:
            recordings = [item.recording for _, item in new.values()]
            documents = retraining.documents_of(snapshot.encoder, list(new), recordings)
            poses = in_shares(_packed, recordings)
            store.put(list(map(Record, (entry for entry, _ in new.values()), documents, poses)))
            self.seconds += sum(recording.duration for recording in recordings)
        if restamped:
            store.update(restamped)

    def _fits(self, snapshot: Snapshot, item: Scanned) -> bool:
        try:
            snapshot.vocabulary.require(item.recording)
        except MismatchError as error:
            self.failures.append(error)
            return False
        return True

    def _settle(self, item: Scanned, name: str, holders: dict[str, Entry | None]) -> tuple[str, Entry | None]:
        """Its name, and the entry that has it now: itself, or what it may replace."""
        if item.earlier:
            return item.earlier.name, item.earlier
        holder = holders[name]
        if holder is None or holder.digest == item.digest or self._replace:
            return name, holder
        for longer in longer_names(item, holder):
            if longer not in holders:
                holders[longer] = next(iter(self._index.store.entries([longer])), None)
            holder = holders[longer]
            if holder is None or holder.digest == item.digest:
                break
        return longer, holder


def _packed(recordings: Sequence[Recording]) -> list[bytes]:
    return [packing.pack(each) if isinstance(each, Motion) else b"" for each in recordings]


def _entry(item: Scanned, name: str, replaced: Entry | None) -> Entry:
    in_memory = "poses" if isinstance(item.recording, Motion) else "words"
    return Entry(
        name=name,
        format=item.source.format if item.source else in_memory,
        duration=float(item.duration),
        added=round(time.time(), 3),
        digest=item.digest,
        origin=item.origin,
        stamp=item.stamp,
        part=item.part,
        fps=item.fps,
        file=item.source.path.absolute().as_posix().replace("%", "%25") if item.source else "",
        labels=replaced.labels if replaced else (),
    )


def own_name(item: Scanned) -> str:
    return _storable(item.recording.name or f"motion-{item.digest[:8]}")


def longer_names(item: Scanned, holder: Entry) -> Iterator[str]:
    """Names to try, without end, when `holder` has the newcomer's own: each adds what tells the two apart."""
    name = own_name(item)
    if source := item.source:
        path = source.path.absolute()
        if source.format == "messif":
            above = [*path.parts[1:-1], path.stem]
        else:
            above = list(path.parts[1 : -1 - source.name.count("/")])
            if holder.format != source.format and path.suffix:
                yield _storable(source.name + path.suffix + name.removeprefix(source.name))
        for depth in (1, 2):
            if depth <= len(above) and ".." not in above[-depth:]:
                yield _storable("/".join([*above[-depth:], name]))
    # The content's digest comes early, so that many namesakes need not try every number.
    yield _storable(f"{name}~2")
    yield _storable(f"{name}~{item.digest[:8]}")
    yield from (_storable(f"{name}~{number}") for number in itertools.count(3))


def _storable(name: str) -> str:
    """Valid UTF-8 without NUL, within the stores' limit. Of a long name the end is kept: it tells most."""
    encoded = str(name).replace("\0", "\\0").encode(errors="backslashreplace")
    return encoded[-MAX_NAME_BYTES:].decode(errors="ignore")

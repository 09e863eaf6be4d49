"""Copying a collection from one store to another."""

import logging
from collections.abc import Iterable, Iterator

from more_itertools import chunked

from mwes._util.progress import progress
from mwes.errors import StoreError
from mwes.stores.protocol import RETRAINING_ASSET, Entry, Record, Store

_ENTRIES_AT_ONCE = 2000
_BYTES_AT_ONCE = 32 << 20
_BYTES_A_SECOND = 10_000  # of a recording, until some have been seen
_BOOKKEEPING = {RETRAINING_ASSET}  # assets that are nobody's work, so that a copy may replace them


def copy(source: Store, target: Store) -> int:
    """Give `target` the vocabulary, recordings, labels and assets of `source`. Returns how many it gained.

    The target must hold nothing that the source lacks. A copy that was cut short is such a target,
    so running it again finishes the work.
    """
    with target.writing(), source.reading() as before:
        _refuse_other_content(source, target)
        if before.generation and (vocabulary := source.vocabulary()) != target.vocabulary():
            target.rebuild(vocabulary, lambda records: source.documents([r.entry.name for r in records]))
        gained = 0
        entries = progress(source.catalogue(), "Copying", "recordings", before.size)
        for records in _read_in_batches(source, _absent(entries, target)):
            target.put(records)
            gained += len(records)
        for key in sorted(set(source.asset_keys()) - (set(target.asset_keys()) - _BOOKKEEPING)):
            target.put_asset(key, source.asset(key) or b"")
        with source.reading() as after:
            if after.revision != before.revision:
                logging.getLogger("mwes").warning("%s changed during the copy.", source.location)
    return gained


def _refuse_other_content(source: Store, target: Store) -> None:
    def refusal(what: str) -> StoreError:
        return StoreError(
            f"{target.location} holds {what} that {source.location} does not. Copy to a new collection."
        )

    for entries in chunked(target.catalogue(), _ENTRIES_AT_ONCE):
        originals = {entry.name: entry for entry in source.entries([entry.name for entry in entries])}
        for entry in entries:
            if entry.name not in originals or entry.digest != originals[entry.name].digest:
                raise refusal(f"a recording ({entry.name})")
            if not set(entry.labels) <= set(originals[entry.name].labels):
                raise refusal(f"a label (on {entry.name})")
    for key in target.asset_keys():
        if key not in _BOOKKEEPING and target.asset(key) != source.asset(key):
            raise refusal(f"a model or other asset ({key})")


def _absent(entries: Iterable[Entry], target: Store) -> Iterator[Entry]:
    """The entries that the target lacks. Those that it has are brought up to date on the way."""
    for chunk in chunked(entries, _ENTRIES_AT_ONCE):
        present = {entry.name: entry for entry in target.entries([entry.name for entry in chunk])}
        if changed := [entry for entry in chunk if present.get(entry.name, entry) != entry]:
            target.update(changed)
        yield from (entry for entry in chunk if entry.name not in present)


def _read_in_batches(source: Store, entries: Iterable[Entry]) -> Iterator[list[Record]]:
    """A record's size is not known before it is read, but it follows its duration."""
    rate: float = _BYTES_A_SECOND
    names: list[str] = []
    seconds = 0.0
    for entry in entries:
        names.append(entry.name)
        seconds += max(entry.duration, 1.0)
        if len(names) == _ENTRIES_AT_ONCE or seconds * rate >= _BYTES_AT_ONCE:
            records = source.records(names)
            yield records
            rate = sum(len(record.poses) + len(record.document.word_bytes) for record in records) / seconds
            names, seconds = [], 0.0
    if names:
        yield source.records(names)

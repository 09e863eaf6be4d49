"""Describing a collection, and verifying it."""

import struct

import numpy as np
from more_itertools import chunked

from mwes._util.progress import progress
from mwes.encoding import packing
from mwes.encoding.track import DIMENSIONS
from mwes.encoding.vocabulary import Vocabulary
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_LENGTH, seconds_of
from mwes.results import Info
from mwes.stores.protocol import MODEL_ASSETS, Filter, Record


def describe(snapshot: Snapshot) -> Info:
    store, size = snapshot.store, snapshot.state.size
    if not size:
        return Info(store.location, 0, 0, "nothing", 0, 0, "", "", [], store.size_on_disk())
    vocabulary = snapshot.vocabulary
    has_poses = vocabulary.coordinates > 0
    return Info(
        location=store.location,
        recordings=size,
        labelled=store.count(Filter(labelled=True)),
        holds=str(vocabulary.kind),
        words=vocabulary.size,
        overlays=vocabulary.overlays,
        features=vocabulary.settings.features if has_poses else "",
        normalise=vocabulary.settings.normalise if has_poses else "",
        models=[key.removeprefix(MODEL_ASSETS) for key in store.asset_keys() if key.startswith(MODEL_ASSETS)],
        bytes=store.size_on_disk(),
    )


def check(snapshot: Snapshot) -> list[str]:
    """The store's own structures first; if they are sound, each record against the vocabulary."""
    faults = snapshot.store.check()
    if faults or not snapshot.state.size:
        return faults
    for names in chunked(progress(snapshot.names(), "Checking", "recordings"), 256):
        for record in snapshot.store.records(names):
            if fault := _fault(record, snapshot.vocabulary):
                faults.append(f"{record.entry.name}: {fault}")
    return faults


def _fault(record: Record, vocabulary: Vocabulary) -> str | None:
    document = record.document
    segments, rest = divmod(len(document.word_bytes), 2 * vocabulary.overlays)
    if document.overlays != vocabulary.overlays or rest or not segments:
        return "its words do not have the vocabulary's overlays"
    if len(document.vector_bytes) != segments * (DIMENSIONS + 1 if vocabulary.coordinates else 1):
        return "its vectors do not match its words"
    if not vocabulary.coordinates:
        return None
    if np.max(document.words) >= vocabulary.size:
        return "it has a word that the vocabulary lacks"
    try:
        motion = packing.unpack(record.poses, record.entry.name)
    except (ValueError, struct.error):
        return "its poses are cut short"
    covered = seconds_of(segments)
    if abs(covered - motion.duration) > SEGMENT_LENGTH + 1 / motion.fps:
        return "its words and its poses differ in length"
    return None

"""Describing a collection, and verifying it."""

import struct

from more_itertools import chunked

from mwes._util.progress import progress
from mwes.body.loops import LOOPING
from mwes.encoding import packing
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
    counts = {"3D poses": size - snapshot.images, "2D image poses": snapshot.images}
    return Info(
        location=store.location,
        recordings=size,
        labelled=store.count(Filter(labelled=True)),
        holds=" and ".join(filter(counts.get, counts)) if has_poses else str(vocabulary.kind),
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
            if fault := _fault(record, snapshot):
                faults.append(f"{record.entry.name}: {fault}")
    return faults


def _fault(record: Record, snapshot: Snapshot) -> str | None:
    document, vocabulary = record.document, snapshot.vocabulary
    segments, rest = divmod(len(document.word_bytes), 2 * vocabulary.overlays)
    if document.overlays != vocabulary.overlays or rest or not segments:
        return "its words do not have the vocabulary's overlays"
    if (fault := snapshot.encoder.fault_in(document)) or not vocabulary.coordinates:
        return fault
    try:
        motion = packing.unpack(record.poses, record.entry.name)
    except (ValueError, struct.error):
        return "its poses are cut short"
    # Rounding the poses may tip a recording from a loop to none, so either length is right for a short one.
    longest = motion.duration + LOOPING.repeated_seconds * (motion.duration <= LOOPING.longest)
    slack = SEGMENT_LENGTH + 1 / motion.fps
    if not motion.duration - slack <= seconds_of(segments) <= longest + slack:
        return "its words and its poses differ in length"
    return None

"""Training the vocabulary, and training it again once the collection has outgrown it.

Each rebuild waits until the collection has grown by a fixed factor, so all rebuilds together cost a
fixed multiple of indexing everything once.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from more_itertools import chunked

from mwes._util.progress import counter
from mwes._util.sampling import hash_rank
from mwes._util.threads import in_shares
from mwes.body.lifting import weights_digest
from mwes.encoding.encoder import Encoder, encoder_for, train
from mwes.encoding.features import in_groups
from mwes.encoding.settings import Settings
from mwes.encoding.vocabulary import PART_WORDS, SAMPLE_SECONDS, Vocabulary, fitting_size
from mwes.errors import NotFoundError
from mwes.index.snapshot import Index, Snapshot, recording_of
from mwes.motion import Recording
from mwes.stores.protocol import RETRAINING_ASSET, Document, Record, Store


@dataclass(frozen=True)
class Retraining:
    """When the vocabulary is trained again."""

    early_factor: float = 1.25  # of the collection's size, while the training sample is not yet full
    late_factor: float = 2.0  # after that, and only if the words have drifted
    drift: float = 0.2  # the share of the postings that may lie elsewhere than in the sample
    size_ratio: float = 2.0  # The vocabulary may be this many times too small or too large.


RETRAINING = Retraining()


def documents_of(encoder: Encoder, names: Sequence[str], recordings: Sequence[Recording]) -> list[Document]:
    def encode(groups: Sequence[Sequence[Recording]]) -> list[Document]:
        return [document for group in groups for document in encoder.encode(group)]

    documents = in_shares(encode, in_groups(recordings))
    return [document._replace(name=name) for name, document in zip(names, documents, strict=True)]


def train_first(store: Store, recordings: Sequence[Recording], settings: Settings, share: float) -> float:
    """Train an empty collection on `recordings`, which are a `share` of what comes. Returns their seconds."""
    seconds = sum(recording.duration for recording in recordings)
    by_name = {f"{each.name} {number}": each for number, each in enumerate(recordings)}
    sample = _sampled([(name, each.duration) for name, each in by_name.items()], settings.seed)
    _switch(store, train([by_name[name] for name in sample], settings, len(recordings), seconds, 1 / share))
    return seconds


def rebuild(snapshot: Snapshot, settings: Settings | None) -> None:
    """Train on a sample of all that is stored, and write every recording in the new words."""
    if not snapshot.state.size:
        raise NotFoundError(f"{snapshot.store.location} is empty: index some recordings first")
    settings = settings or snapshot.vocabulary.settings
    durations = [(entry.name, entry.duration) for entry in snapshot.store.catalogue()]
    batches = chunked(_sampled(durations, settings.seed), 64)
    sample = [recording for names in batches for recording in snapshot.recordings(names)]
    seconds = sum(duration for _, duration in durations)
    _switch(snapshot.store, train(sample, settings, len(durations), seconds))


def rebuild_for_lifting(snapshot: Snapshot) -> None:
    """Before image poses are added, so that the words of two sets of weights never mix."""
    if snapshot.vocabulary.coordinates and snapshot.vocabulary.lifting != weights_digest():
        rebuild(snapshot, None)


def retrain_if_due(index: Index, added_seconds: float, settings: Settings | None) -> None:
    """After an `add`: note how much motion came, and rebuild if that is due or other settings are asked."""

    def work(snapshot: Snapshot) -> None:
        if not snapshot.state.size:
            return
        vocabulary, store = snapshot.vocabulary, snapshot.store
        noted = json.loads(store.asset(RETRAINING_ASSET) or "{}")
        unseen = noted.get(vocabulary.digest, 0.0) + added_seconds
        asked = settings is not None and vocabulary.coordinates > 0 and settings != vocabulary.settings
        if asked or _is_due(snapshot, unseen):
            rebuild(snapshot, settings)
        elif added_seconds > 1e-6:
            store.put_asset(RETRAINING_ASSET, json.dumps({vocabulary.digest: unseen}).encode())

    index.read(work)


def _is_due(snapshot: Snapshot, unseen_seconds: float) -> bool:
    vocabulary = snapshot.vocabulary
    # A killed job leaves its seconds uncounted, but not its recordings.
    factor = max(1 + unseen_seconds / vocabulary.seconds, snapshot.state.size / vocabulary.recordings)
    if vocabulary.coordinates and vocabulary.settings.words is None:
        misfit = fitting_size(factor * vocabulary.seconds) / vocabulary.size
        if not 1 / RETRAINING.size_ratio < misfit < RETRAINING.size_ratio:
            return factor > 1
    if vocabulary.seconds < SAMPLE_SECONDS:
        return factor >= RETRAINING.early_factor
    if factor < RETRAINING.late_factor:
        return False
    postings = snapshot.frequencies[: PART_WORDS if vocabulary.coordinates else None]
    return (
        1 - np.minimum(postings[: vocabulary.size] / postings.sum(), vocabulary.shares).sum()
        > RETRAINING.drift
    )


def _sampled(durations: list[tuple[str, float]], seed: int) -> list[str]:
    """Names that hold SAMPLE_SECONDS of motion, chosen by a hash, so that a run repeats."""
    shuffled = sorted(durations, key=lambda item: hash_rank(item[0], seed))
    totals = np.cumsum([duration for _, duration in shuffled])
    return sorted(name for name, _ in shuffled[: np.searchsorted(totals, SAMPLE_SECONDS) + 1])


def _switch(store: Store, vocabulary: Vocabulary) -> None:
    encoder = encoder_for(vocabulary)
    with counter("Rebuilding", "recordings", store.count()) as advance:

        def rewrite(records: list[Record]) -> list[Document]:
            advance(len(records))
            names = [record.entry.name for record in records]
            return documents_of(encoder, names, list(map(recording_of, records)))

        store.rebuild(vocabulary.to_bytes(), rewrite)

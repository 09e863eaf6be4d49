"""Bringing a collection of an older format up to date when it is opened.

The migration is a rebuild, so one commit switches the vocabulary, the documents and the format together.
Catalogue lines, poses and models are carried over as they are.
"""

import logging
from contextlib import ExitStack, closing
from functools import partial

from mwes.errors import ReadOnlyError
from mwes.index import retraining
from mwes.index.snapshot import Index, Snapshot
from mwes.stores.copying import copy
from mwes.stores.protocol import FORMAT, FORMAT_1_VOCABULARY_ASSET, MODEL_ASSETS, Store
from mwes.stores.sqlite.store import TemporaryStore

_log = logging.getLogger("mwes")


def upgraded(store: Store) -> Store:
    """The store itself; or, if it is read-only, a private copy that refuses writes in its name."""
    with ExitStack() as unless_returned:
        unless_returned.enter_context(closing(store))
        try:
            store.upgrade(partial(_upgrade, store))
        except ReadOnlyError:
            return _upgraded_copy(store)
        unless_returned.pop_all()
        return store


def _upgrade(store: Store) -> None:
    _log.info("Upgrading %s to format %d.", store.location, FORMAT)
    Index(store).read(_rebuild)


def _upgraded_copy(store: Store) -> Store:
    _log.warning(
        "%s has an older format and is read-only, so a temporary copy is upgraded each time it is opened. "
        "Open it once with write access, or keep an upgraded copy with `mwes copy`.",
        store.location,
    )
    temporary = TemporaryStore()
    copy(store, temporary)
    Index(temporary).read(_rebuild)
    temporary.stand_in_for(store.location)
    return temporary


def _rebuild(snapshot: Snapshot) -> None:
    """Poses are encoded anew, as their old vectors cannot be read. Imported words stay as they are."""
    has_models = any(key.startswith(MODEL_ASSETS) for key in snapshot.store.asset_keys())
    if has_models and snapshot.state.generation and snapshot.vocabulary.coordinates != 3:
        snapshot.store.put_asset(FORMAT_1_VOCABULARY_ASSET, snapshot.store.vocabulary())
    if snapshot.state.size and snapshot.vocabulary.coordinates:
        retraining.rebuild(snapshot, None)
    elif snapshot.state.generation:
        snapshot.store.rebuild(snapshot.store.vocabulary(), lambda old: [each.document for each in old])

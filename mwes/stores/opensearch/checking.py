"""Looks for damage in a collection that nobody is writing to."""

from collections.abc import Iterator

import numpy as np
from more_itertools import chunked

from mwes.stores.opensearch import blobs, queries
from mwes.stores.opensearch.indices import DATA
from mwes.stores.opensearch.view import View

_BATCH = 500


def find_damage(view: View) -> Iterator[str]:
    indices, head = view.indices, view.head
    aliases = indices.ours().get(head.generation or DATA)
    if aliases is None:
        yield f"The index {indices.index(head.generation)} is gone."
        return
    if indices.name not in aliases:
        yield f"The alias {indices.name} does not point at the recordings; `mwes rebuild` mends that."
    owners = {head.vocabulary: "The vocabulary"} | {
        blob: f"The asset {key}" for key, blob in head.assets.items()
    }
    for blob in sorted(blobs.incomplete(indices, list(owners))):
        yield f"{owners[blob]} is incomplete."
    if (size := view.count(queries.ALL)) != head.size:
        yield f"The index holds {size} recordings instead of {head.size}."
    if not np.array_equal(view.stored_frequencies(), view.counted_frequencies()):
        yield "The word frequencies differ from the index; `mwes rebuild` mends that."
    for names in chunked(view.names(queries.ALL), _BATCH):
        yield from _damaged_recordings(view, names)


def _damaged_recordings(view: View, names: list[str]) -> Iterator[str]:
    rows = view.rows(names)
    lost = blobs.incomplete(view.indices, [row.poses for row in rows.values()])
    for fields in view.fields(names, ["name", "words", "word_count"]):
        name = fields["name"][0]
        if name not in rows:
            yield f"{name} has lost its words."
            continue
        words = rows[name].document.hard_words().tolist()
        if sorted(map(int, fields.get("words", ()))) != words or fields.get("word_count") != [len(words)]:
            yield f"{name} is indexed under other words than its own; `mwes rebuild` mends that."
        if rows[name].poses in lost:
            yield f"The poses of {name} are incomplete."

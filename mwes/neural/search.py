"""The paper's episode search by Bi-LSTM features (its section 3.2): a scan by Euclidean distance."""

import numpy as np

from mwes.index.queries import Query, Request
from mwes.index.snapshot import Snapshot
from mwes.motion import Floats
from mwes.neural.features import closeness, query_series, stored_series
from mwes.recognition.models import trained_for
from mwes.recognition.protocol import Extractor
from mwes.results import Hit
from mwes.stores.protocol import EVERYTHING


def search(snapshot: Snapshot, query: Query, request: Request) -> list[Hit]:
    """The first search describes every recording. Later ones reuse that until the collection changes."""
    extractor = trained_for(snapshot, "describe", "lstm").model
    versions = extractor.describe(query_series(snapshot, query, request.mirror))
    names, features = snapshot.memoize("lstm features", lambda: _described(snapshot, extractor))
    scores = closeness(features, versions)
    allowed = None if request.where == EVERYTHING else set(snapshot.names(request.where))
    rows = [row for row, name in enumerate(names) if name != query and (allowed is None or name in allowed)]
    return request.best([names[row] for row in rows], scores[rows], snapshot.state.size)


def _described(snapshot: Snapshot, extractor: Extractor) -> tuple[list[str], Floats]:
    names, features = [], []
    for batch in stored_series(snapshot, snapshot.names()):
        names += list(batch)
        features.append(extractor.describe(list(batch.values())))
    return names, np.concatenate(features)

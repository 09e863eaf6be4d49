"""Where a collection lives: one file, or an OpenSearch index."""

from os import PathLike, fspath
from pathlib import Path

from mwes.stores.protocol import Store


def open_store(location: str | PathLike[str], *, create: bool) -> Store:
    """Open a file or URL. Without `create`, a missing collection raises `NotFoundError`."""
    text = fspath(location)
    if "://" in text:
        from mwes.stores.opensearch import OpenSearchStore

        return OpenSearchStore(text, create=create)
    from mwes.stores.embedded import EmbeddedStore

    return EmbeddedStore(Path(text).expanduser(), create=create)

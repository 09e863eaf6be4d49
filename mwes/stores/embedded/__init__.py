"""A collection in one SQLite file. docs/storage.md describes the format."""

from mwes.stores.embedded.store import EmbeddedStore

__all__ = ["EmbeddedStore"]

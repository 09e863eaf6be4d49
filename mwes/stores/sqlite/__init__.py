"""A collection in one SQLite file. docs/storage.md describes the format."""

from mwes.stores.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]

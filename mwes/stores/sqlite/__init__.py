"""A collection in one SQLite file. docs/storage.md describes the format."""

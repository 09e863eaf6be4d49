"""A collection in an OpenSearch cluster. docs/opensearch.md describes its indices."""

from mwes.stores.opensearch.store import OpenSearchStore

__all__ = ["OpenSearchStore"]

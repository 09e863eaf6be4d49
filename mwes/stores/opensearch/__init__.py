"""A collection in an OpenSearch cluster. docs/opensearch.md describes its indices."""

# Of the server that `launcher` starts. They lie here so that `--help` can show them without its libraries.
DEFAULT_VERSION = "3.5.0"
DEFAULT_PORT = 9200
DEFAULT_HEAP_MB = 1024

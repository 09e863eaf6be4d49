"""A local OpenSearch without Docker, for trials and tests."""

DEFAULT_VERSION = "3.5.0"
DEFAULT_PORT = 9200
DEFAULT_HEAP_MB = 1024

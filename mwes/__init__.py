"""A search engine for human motion. Start with `mwes.open` and `mwes.read`."""

import importlib
from typing import TYPE_CHECKING, Any

from mwes.errors import Error

if TYPE_CHECKING:
    from mwes.body.reading import read, read_all
    from mwes.collection import Collection, open
    from mwes.encoding.settings import Settings
    from mwes.formats.writing import write
    from mwes.methods import Method
    from mwes.motion import JOINTS, Motion, WordDocument
    from mwes.results import Guess, Hit, Match, Span
    from mwes.stores.protocol import Filter

__all__ = [
    "JOINTS", "Collection", "Error", "Filter", "Guess", "Hit", "Match", "Method", "Motion", "Settings",
    "Span", "WordDocument", "open", "read", "read_all", "write",
]  # fmt: skip

# Each is imported on first use, so that `mwes --help` loads no numerical library.
_HOMES = {
    "body.reading": ("read", "read_all"),
    "collection": ("Collection", "open"),
    "formats.writing": ("write",),
    "methods": ("Method",),
    "motion": ("JOINTS", "Motion", "WordDocument"),
    "results": ("Guess", "Hit", "Match", "Span"),
    "stores.protocol": ("Filter",),
    "encoding.settings": ("Settings",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"mwes.{module}"), name)
    raise AttributeError(f"module 'mwes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

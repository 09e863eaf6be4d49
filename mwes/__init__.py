"""A search engine for human motion."""

from mwes.errors import Error
from mwes.motion import Motion, WordDocument

__all__ = ["Error", "Motion", "WordDocument"]

"""Samples that repeat: names are drawn in the order of their hashes.

Names often take turns (subject, then action), so every nth would be no fair sample. A hash also keeps most
of a sample as it is when other names come and go.
"""

import heapq
import zlib
from collections.abc import Sequence


def hash_rank(name: str, seed: int = 0) -> int:
    """A sort key that shuffles names. It is below 2**32."""
    return zlib.crc32(name.encode(errors="replace"), seed)


def sample(names: Sequence[str], count: int, seed: int = 0) -> list[str]:
    """At most `count` of the names, in their given order."""
    drawn = heapq.nsmallest(count, range(len(names)), key=lambda place: hash_rank(names[place], seed))
    return [names[place] for place in sorted(drawn)]

"""The name that a newcomer is stored under."""

import itertools
from collections.abc import Iterator

from mwes.engine.arrivals import Arrival
from mwes.stores.protocol import MAX_NAME_BYTES, Entry


def own_name(arrival: Arrival) -> str:
    return _storable(arrival.recording.name or f"motion-{arrival.digest[:8]}")


def longer_names(arrival: Arrival, holder: Entry) -> Iterator[str]:
    """Names to try, without end, when `holder` has the newcomer's own: each adds what tells the two apart."""
    name = own_name(arrival)
    if source := arrival.source:
        path = source.path.absolute()
        if source.format == "messif":
            above = [*path.parts[1:-1], path.stem]
        else:
            above = list(path.parts[1 : -1 - source.name.count("/")])
            if holder.format != source.format and path.suffix:
                yield _storable(source.name + path.suffix + name.removeprefix(source.name))
        for depth in (1, 2):
            if depth <= len(above) and ".." not in above[-depth:]:
                yield _storable("/".join([*above[-depth:], name]))
    # The content's digest comes early, so that many namesakes need not try every number.
    yield _storable(f"{name}~2")
    yield _storable(f"{name}~{arrival.digest[:8]}")
    yield from (_storable(f"{name}~{number}") for number in itertools.count(3))


def _storable(name: str) -> str:
    """Valid UTF-8 without NUL, within the stores' limit. Of a long name the end is kept: it tells most."""
    encoded = str(name).replace("\0", "\\0").encode(errors="backslashreplace")
    return encoded[-MAX_NAME_BYTES:].decode(errors="ignore")

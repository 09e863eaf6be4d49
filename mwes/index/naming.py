"""The name that a recording gets: its path below the indexed folder, or a longer one if that is taken."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from mwes.formats.sources import Source
from mwes.index.files import path_of
from mwes.index.scan import File
from mwes.stores.protocol import MAX_NAME_BYTES, Entry, Store


class Names(dict[str, Entry | None]):
    """Who holds each name: as stored, unless a job has noted here what it is about to write."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __missing__(self, name: str) -> Entry | None:
        self.look_up([name])
        return self[name]

    def look_up(self, names: Iterable[str]) -> None:
        """Many in one request."""
        unknown = dict.fromkeys(name for name in names if name not in self)
        self.update(unknown | {entry.name: entry for entry in self._store.entries(list(unknown))})

    def first_free(self, entry: Entry, source: Source | None, gives_way: Callable[[Entry], bool]) -> str:
        """The entry's own name, or else the first longer one whose holder, if any, gives way."""
        first = self[entry.name]
        names = itertools.chain([entry.name], _longer_names(entry, source, first) if first else ())
        return next(name for name in names if (holder := self[name]) is None or gives_way(holder))


def name_in(file: File, placed: Entry) -> str:
    """Below the folder that was indexed first, also when only a part of that is indexed now."""
    start = (file.folder or file.path.rpartition("/")[0]) + "/"
    between = start.removeprefix(placed.folder + "/") if start.startswith(placed.folder + "/") else ""
    above = f"{path_of(between).as_posix()}/" if placed.folder and between else ""
    is_folder_itself = above and file.path == file.folder
    return storable((above[:-1] if is_folder_itself else above + file.source.name) + placed.part)


def _longer_names(entry: Entry, source: Source | None, holder: Entry) -> Iterator[str]:
    """Names to try, without end, when `holder` has the entry's own: each adds what tells the two apart."""
    name = entry.name
    if source:
        path = source.path.absolute()
        if source.format == "messif":
            above = [*path.parts[1:-1], path.stem]
        else:
            stem = name.removesuffix(entry.part)
            above = list(path.parts[1 : -1 - stem.count("/")])
            if holder.format != source.format and path.suffix:
                yield storable(stem + path.suffix + entry.part)
        for depth in (1, 2):
            if depth <= len(above) and ".." not in above[-depth:]:
                yield storable("/".join([*above[-depth:], name]))
    # The content's digest comes early, so that many namesakes need not try every number.
    yield storable(f"{name}~2")
    yield storable(f"{name}~{entry.digest[:8]}")
    yield from (storable(f"{name}~{number}") for number in itertools.count(3))


def storable(name: str) -> str:
    """Valid UTF-8 without NUL, within the stores' limit. Of a long name the end is kept: it tells most."""
    encoded = str(name).replace("\0", "\\0").encode(errors="backslashreplace")
    return encoded[-MAX_NAME_BYTES:].decode(errors="ignore")

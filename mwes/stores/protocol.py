"""What a store keeps, and what it must do. Stores keep and retrieve; they never refine."""

import os
import posixpath
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Words

FORMAT = 1
MAX_NAME_BYTES = 500
MAX_QUERY_WORDS = 256
RETRAINING_ASSET = "growth"  # how much motion came since the vocabulary was trained
MODEL_ASSETS = "model/"  # and then a method's name


class Label(NamedTuple):
    """A label on a stretch in seconds, or on the whole recording where `start` and `end` are None."""

    label: str
    start: float | None = None
    end: float | None = None


class Entry(NamedTuple):
    """The catalogue line of one recording."""

    name: str
    format: str  # "bvh", "c3d", ...
    duration: float  # seconds
    added: float  # seconds since 1970
    digest: str  # of the recording's content
    origin: str = ""  # a hash of the source file's path, so that no path is stored
    stamp: str = ""  # tells whether the source file has changed
    part: str = ""  # which of its file's recordings this is
    labels: tuple[Label, ...] = ()


class Document(NamedTuple):
    """A recording as the current vocabulary writes it. A store gives back the bytes that it was given."""

    name: str
    overlays: int
    word_bytes: bytes  # little-endian uint16 (segments, overlays)
    vector_bytes: bytes  # int8 (segments, dimensions + 1): vector and weight; of imported words, the weight

    @property
    def words(self) -> Words:
        """uint16 (segments, overlays), the hard word first."""
        return np.frombuffer(self.word_bytes, "<u2").reshape(-1, self.overlays)

    def hard_words(self) -> Words:
        """The distinct hard words, ascending: what the inverted index lists the document under."""
        return np.bincount(self.words[:, 0]).nonzero()[0].astype(np.uint16)


class Record(NamedTuple):
    """All that is kept of one recording."""

    entry: Entry
    document: Document
    poses: bytes  # packed body poses; empty for imported words


class State(NamedTuple):
    """A collection at one moment."""

    generation: str  # changes with each `rebuild`; empty until the first
    revision: str  # changes with every write, so equal states mean that caches still hold
    size: int  # recordings


@dataclass(frozen=True)
class Filter:
    """Which recordings count. All given parts must hold; within a part, any value may."""

    within: tuple[str, ...] = ()  # folders: "a/b" holds "a/b/c", but not "a/bc"
    outside: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # on the whole recording or on a stretch
    without_labels: tuple[str, ...] = ()
    min_duration: float | None = None  # seconds, inclusive
    max_duration: float | None = None
    name_contains: str = ""  # literal text; ASCII letters match in either case
    labelled: bool = False  # only recordings that have a label

    def __post_init__(self) -> None:
        """Take one value or a list as well as a tuple, and a folder however it is typed."""
        for field in ("within", "outside", "labels", "without_labels"):
            given = getattr(self, field)
            values = [given] if isinstance(given, str | os.PathLike) else given
            if field in ("within", "outside"):
                values = [posixpath.normpath(os.fspath(v).replace("\\", "/")).strip("/") for v in values]
            object.__setattr__(self, field, tuple(values))


EVERYTHING = Filter()


class Terms(NamedTuple):
    """A reduced query for the inverted index.

    A document that shares a word scores, in float32,
    `sum(weights of shared words) / (offset + its number of distinct hard words)`.
    Nothing stored depends on IDF, so scores never go stale as a collection grows.
    """

    words: Words  # distinct hard words, at most MAX_QUERY_WORDS
    weights: Words  # whole numbers from 1 to 255, in proportion to the current IDF
    offset: int  # at least 0


def tiebreak(name: str) -> int:
    """Of two candidates with equal scores the lower value wins, in every store. It fits 31 bits."""
    return zlib.crc32(name.encode()) >> 1


class Store(Protocol):
    """Reads go inside `reading` or `writing`, writes inside `writing`. Several threads may share a store.

    Failures are `mwes.errors.StoreError`. Names are unique and sort by code point.
    """

    location: str  # for messages; holds no password

    def reading(self) -> AbstractContextManager[State]:
        """Reads inside see one generation, or raise `StaleError`. It may nest, also inside `writing`."""

    def writing(self) -> AbstractContextManager[None]:
        """Be the only writer. Waits a while for another, then raises `BusyError`. A dead writer frees it."""

    def frequencies(self) -> NDArray[np.int64]:
        """(words,): how many documents hold each hard word. Words past the end are in none."""

    def candidates(self, terms: Terms, count: int, where: Filter = EVERYTHING) -> list[str]:
        """The names of the `count` best documents that share a word, best first."""

    def documents(self, names: Sequence[str]) -> list[Document]:
        """In the order asked; unknown names are left out."""

    def records(self, names: Sequence[str]) -> list[Record]:
        """In the order asked; unknown names are left out."""

    def entries(self, names: Sequence[str]) -> list[Entry]:
        """In the order asked; unknown names are left out."""

    def entries_from(self, origins: Sequence[str]) -> list[Entry]:
        """Every entry with one of these origins."""

    def catalogue(
        self, where: Filter = EVERYTHING, skip: int = 0, limit: int | None = None
    ) -> Iterator[Entry]:
        """Entries in the order of their names, streamed."""

    def count(self, where: Filter = EVERYTHING) -> int: ...

    def vocabulary(self) -> bytes:
        """What the last `rebuild` was given; empty before the first."""

    def asset(self, key: str) -> bytes | None:
        """A named blob of up to some hundred MB, such as a trained model. It outlives rebuilds."""

    def asset_keys(self) -> list[str]: ...

    def put(self, records: Sequence[Record]) -> None:
        """Add, or replace by name. On return they are durable and searchable. Needs a vocabulary."""

    def update(self, entries: Sequence[Entry]) -> None:
        """Replace the catalogue lines of stored recordings, and nothing else of them."""

    def remove(self, names: Sequence[str]) -> None:
        """Unknown names are passed over."""

    def put_asset(self, key: str, content: bytes) -> None:
        """Readers see the old content or the new, whole."""

    def rebuild(self, vocabulary: bytes, rewrite: Callable[[list[Record]], list[Document]]) -> None:
        """Start a new generation: pass every record through `rewrite` in batches, then switch at once.

        Until the switch, and after a failure, readers see the old generation.
        """

    def check(self) -> list[str]:
        """Damage in the store's own structures, a line each."""

    def size_on_disk(self) -> int:
        """Bytes."""

    def close(self) -> None: ...

"""The JSON API: each method turns a request's parameters into a call on the collection."""

import collections
import contextlib
import functools
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple, TypeVar

from starlette.datastructures import QueryParams

from mwes.collection import Collection
from mwes.errors import Error, UsageError
from mwes.formats.writing import write
from mwes.index.queries import Query
from mwes.index.snapshot import Snapshot
from mwes.motion import Recording
from mwes.stores.protocol import Filter
from mwes.viewer import playback
from mwes.viewer.guard import MAX_BODY_BYTES
from mwes.viewer.parameters import Parameters
from mwes.viewer.playback import Json
from mwes.viewer.uploads import Uploads, read_drop

Result = TypeVar("Result")

MAX_ROWS = 1000
MAX_POSE_SECONDS = 120.0
_UNPACKED = 32  # recordings kept ready, since the player asks for one piece after another


class Download(NamedTuple):
    content: bytes
    suffix: str


class Api:
    def __init__(self, collection: Collection) -> None:
        self._collection = playback.NamesOnly(collection.index)
        self._read = collection.index.read
        self._uploads = Uploads()
        self._unpacked = functools.lru_cache(_UNPACKED)(lambda name, digest: collection.recording(name))
        self._locks: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)

    # What it holds

    def info(self, given: Parameters) -> Json:
        about = self._collection.info()._asdict()
        return {
            "name": PurePath(about.pop("location")).name,
            **about,
            "coordinates": self._read(lambda view: view.vocabulary.coordinates if view.state.size else 0),
            "max_upload_bytes": MAX_BODY_BYTES,
        }

    def recordings(self, given: Parameters) -> Json:
        where = given.filter()
        skip, limit = given.whole("skip", 0, 0, 10**12), given.whole("limit", 100, 1, MAX_ROWS)
        entries = self._collection.entries(where, skip, limit)
        return {"total": self._collection.count(where), "recordings": list(map(playback.summary, entries))}

    def recording(self, given: Parameters) -> Json:
        return playback.details(self._collection, self._query(given))

    def poses(self, given: Parameters) -> Json:
        recording, start, end = self._recording(given), given.seconds("start") or 0.0, given.seconds("end")
        end = recording.duration if end is None else end
        if not 0 <= end - start <= MAX_POSE_SECONDS:
            raise UsageError(f"end must be from 0 to {MAX_POSE_SECONDS:g} seconds after start")
        return playback.poses(recording, start, end)

    def clip(self, given: Parameters) -> Download:
        suffix = "." + given.text("format", "npz").lower()
        if suffix not in (".bvh", ".npz"):
            raise UsageError("format must be bvh or npz")
        motion = self._collection.clip(self._query(given), given.seconds("start"), given.seconds("end"))
        with tempfile.TemporaryDirectory(prefix="mwes-") as folder:
            path = Path(folder, f"clip{suffix}")
            write(motion, path)
            return Download(path.read_bytes(), suffix)

    def upload(self, files: Iterable[tuple[str, BinaryIO]]) -> Json:
        recording, warnings = read_drop(files)
        self._read(lambda snapshot: snapshot.vocabulary.require(recording))
        key = self._uploads.hold(recording)
        return {"upload": key, "name": recording.name, "duration": recording.duration, "warnings": warnings}

    # Questions about one recording

    def search(self, given: Parameters) -> list[Json]:
        query, order, mirror = self._query(given), given.text("order", "free"), given.flag("mirror")
        hits = self._collection.search(query, _k(given), order, where=given.filter(), mirror=mirror)
        rows = playback.results(self._collection, hits)
        return (
            playback.explained(self._collection, query, rows, order, mirror)
            if given.flag("explain")
            else rows
        )

    def explain(self, given: Parameters) -> list[Json]:
        stretches = self._collection.explain(
            self._query(given),
            given.required("hit"),
            given.text("order", "free"),
            mirror=given.flag("mirror"),
        )
        return [stretch._asdict() for stretch in stretches]

    def find(self, given: Parameters) -> list[Json]:
        start, end, mirror = given.seconds("start"), given.seconds("end"), given.flag("mirror")
        matches = self._collection.find(
            self._query(given), start, end, _k(given), where=given.filter(), mirror=mirror
        )
        return playback.results(self._collection, matches)

    def classify(self, given: Parameters) -> list[Json]:
        return [guess._asdict() for guess in self._collection.classify(self._query(given))]

    def annotate(self, given: Parameters) -> list[Json]:
        return [span._asdict() for span in self._collection.annotate(self._query(given))]

    # Labels

    def labels(self, given: Parameters) -> list[Json]:
        def count(snapshot: Snapshot) -> collections.Counter[str]:
            entries = snapshot.store.catalogue(Filter(labelled=True))
            return collections.Counter(text for entry in entries for text in {x.label for x in entry.labels})

        return [{"label": text, "recordings": n} for text, n in sorted(self._once("labels", count).items())]

    def label(self, given: Parameters) -> Json:
        name = self._read(lambda snapshot: playback.entry_for(snapshot, given.required("name"))).name
        row = (name, given.required("label"), given.seconds("start"), given.seconds("end"))
        self._collection.label([row], append=True)
        return playback.summary(self._read(lambda snapshot: playback.entry_for(snapshot, name)))

    def unlabel(self, given: Parameters) -> Json:
        name = given.required("name")
        self._collection.unlabel(name, given.required("label"), given.seconds("start"))
        return playback.summary(self._read(lambda snapshot: playback.entry_for(snapshot, name)))

    # Questions about the whole collection

    def map(self, given: Parameters) -> list[Json]:
        from mwes.viewer.layout import lay_out  # It loads scikit-learn.

        places = self._once("map", lay_out)
        known = playback.summaries(self._collection, list(places))
        return [{**known[name], "x": x, "y": y} for name, (x, y) in places.items() if name in known]

    def clusters(self, given: Parameters) -> list[Json]:
        return self._summarised(
            self._once("clusters", lambda _: self._collection.clusters()), "representative"
        )

    def outliers(self, given: Parameters) -> list[Json]:
        k = _k(given)
        return self._summarised(self._once(f"outliers {k}", lambda _: self._collection.outliers(k)), "name")

    def pairs(self, given: Parameters) -> list[Json]:
        k = _k(given)
        return self._summarised(
            self._once(f"pairs {k}", lambda _: self._collection.pairs(k)), "first", "second"
        )

    def rehearse(self) -> None:
        """Do what opening a recording and dragging over it do."""
        for entry in self._collection.entries(limit=1):
            given = Parameters(QueryParams(name=entry.name, explain="true", end=min(2.0, entry.duration)))
            for question in (self.search, self.recording, self.find, self.annotate):
                with contextlib.suppress(Error):  # Asked in earnest, the page will say what is wrong.
                    question(given)

    def _query(self, given: Parameters) -> Query:
        return self._uploads[given.text("upload")] if given.text("upload") else given.required("name")

    def _recording(self, given: Parameters) -> Recording:
        query = self._query(given)
        if not isinstance(query, str):
            return query
        return self._unpacked(query, self._read(lambda snapshot: playback.entry_for(snapshot, query)).digest)

    def _once(self, key: str, work: Callable[[Snapshot], Result]) -> Result:
        """Slow work, done once until the collection changes, however many ask at the same time."""
        with self._locks[key]:
            return self._read(lambda snapshot: snapshot.memoize(f"viewer {key}", lambda: work(snapshot)))

    def _summarised(self, found: Iterable[NamedTuple], *fields: str) -> list[Json]:
        """Each row gets `recordings`: the summaries of the names in these fields."""
        rows = [each._asdict() for each in found]
        known = playback.summaries(self._collection, [row[field] for row in rows for field in fields])
        return [
            {**row, "recordings": [known[row[field]] for field in fields]}
            for row in rows
            if all(row[field] in known for field in fields)
        ]


def _k(given: Parameters) -> int:
    return given.whole("k", 10, 1, MAX_ROWS)

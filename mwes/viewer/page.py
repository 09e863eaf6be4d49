"""Results as one HTML file that plays anywhere: the viewer's own player, with the poses inside."""

import base64
import gzip
import hashlib
import html
import json
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from mwes import Collection, Hit, Match, Motion, Name
from mwes.motion import Recording
from mwes.viewer import STATIC, playback
from mwes.viewer.playback import Json, Query

_MAX_RESULTS = 100
_PIECE_SECONDS = 5  # as in take.js
_MAX_PIECES = 800  # in all, which keeps the page small enough to mail
_IMPORT = re.compile(r'(?<=from ")\./(\w+\.js)(?=")')

Found = TypeVar("Found", Hit, Match)
Stretches = list[tuple[float, float]]


def save_hits(
    path: Path,
    collection: Collection,
    asked: str | Recording,
    hits: Sequence[Hit],
    order: str,
    mirror: bool,
    parts: Sequence[str] = (),
) -> None:
    """The page of a search. `asked` is a stored name, or a recording from `Collection.resolve`."""
    query = Name(asked) if isinstance(asked, str) else asked
    rows = playback.explained(
        collection, query, playback.results(collection, _best(hits)), order, mirror, parts
    )
    _save(path, collection, query, rows, None, "Recordings like {}")


def save_matches(
    path: Path,
    collection: Collection,
    asked: str | Recording,
    matches: Sequence[Match],
    start: float | None,
    end: float | None,
) -> None:
    """The page of a find."""
    query = Name(asked) if isinstance(asked, str) else asked
    duration = collection.entry(query).duration
    stretch = {"start": start or 0.0, "end": min(duration, end or duration)}
    rows = playback.results(collection, _best(matches))
    _save(path, collection, query, rows, stretch, "Where a move of {} occurs")


def _best(found: Sequence[Found]) -> Sequence[Found]:
    if len(found) > _MAX_RESULTS:
        logging.getLogger("mwes").warning("the page holds the first %d results", _MAX_RESULTS)
    return found[:_MAX_RESULTS]


def _save(
    path: Path, collection: Collection, query: Query, rows: list[Json], stretch: Json | None, title: str
) -> None:
    shown: dict[Query, Stretches] = {
        query: [(stretch["start"], stretch["end"]) if stretch else (0, math.inf)]
    }
    for row in rows:
        stretches = row.get("stretches", [row])
        shown.setdefault(Name(row["name"]), []).extend((each["start"], each["end"]) for each in stretches)
    recordings = [_packed(collection, *item, _MAX_PIECES // len(shown)) for item in shown.items()]
    content = {
        "coordinates": collection.coordinates,
        "stretch": stretch,
        "recordings": recordings,
        "results": [{**row, "index": list(shown).index(row["name"])} for row in rows],
    }
    path.write_text(_page(title.format(recordings[0]["details"]["name"]), content), encoding="utf-8")


def _packed(collection: Collection, query: Query, stretches: Stretches, most: int) -> Json:
    """A recording's details, and up to `most` of the pieces of its poses that the stretches touch."""
    recording = collection.recording(query) if isinstance(query, str) else query
    count = math.ceil(recording.duration / _PIECE_SECONDS) if isinstance(recording, Motion) else 0
    bounds = [(index * _PIECE_SECONDS, (index + 1) * _PIECE_SECONDS) for index in range(count)]
    touched = [
        index
        for index, (first, last) in enumerate(bounds)
        if any(start < last and first <= end for start, end in stretches)
    ]
    return {
        "details": playback.details(collection, query),
        "pieces": {str(index): playback.poses(recording, *bounds[index]) for index in touched[:most]},
    }


def _page(title: str, content: Json) -> str:
    """Names and labels travel as base64, which cannot end its element. The policy allows no network."""
    styles = "".join(_text(path.name) for path in sorted(STATIC.glob("*.css")))
    modules = {name: _data("text/javascript", source) for name, source in _modules("saved.js").items()}
    imports = json.dumps({"imports": modules})
    packed = _base64(gzip.compress(playback.to_json(content), 6, mtime=0))
    start = 'import "saved.js";'
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(styles)}; "
        f"script-src data: {_hash(imports)} {_hash(start)}"
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<link rel="icon" href="{_data("image/svg+xml", _text("icon.svg"))}">
<style>{styles}</style>
<script type="importmap">{imports}</script>
<script type="text/plain" id="content">{packed}</script>
<script type="module">{start}</script>
<body><noscript>Open this page in a browser that runs JavaScript.</noscript></body>
</html>
"""


def _modules(first: str) -> dict[str, str]:
    """A module and all that it imports, with bare names for the import map: a data URL has no folder."""
    sources: dict[str, str] = {}
    wanted = [first]
    while wanted:
        if (name := wanted.pop()) not in sources:
            sources[name] = _IMPORT.sub(r"\1", _text(name))
            wanted += _IMPORT.findall(_text(name))
    return sources


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _data(kind: str, text: str) -> str:
    return f"data:{kind};base64,{_base64(text.encode())}"


def _hash(text: str) -> str:
    return f"'sha256-{_base64(hashlib.sha256(text.encode()).digest())}'"

"""Finding a short move inside long recordings."""

import functools
from collections.abc import Iterable, Sequence

from mwes.analysis.finding import elastic, multilevel
from mwes.analysis.finding.choosing import Claims, matches_of
from mwes.analysis.finding.moves import Move, stretch_of
from mwes.analysis.finding.reels import Reel, Scan
from mwes.analysis.finding.sources import durations, suggested_reels, whole_reel
from mwes.engine.queries import Query, versions_of
from mwes.engine.request import MAX_RESULTS, Request
from mwes.engine.snapshot import Snapshot
from mwes.errors import UsageError
from mwes.results import Match
from mwes.stores.protocol import EVERYTHING, Filter

_FIRST_COUNT = 100
_SURPLUS = 3  # times the matches wanted are scored, since some will overlap


def find(
    snapshot: Snapshot,
    query: Query,
    start: float | None,
    end: float | None,
    method: str | None,
    request: Request,
) -> list[Match]:
    scan, most = scan_named(method), request.count(MAX_RESULTS + 1)
    moves = moves_of(snapshot, query, start, end, request.mirror)
    own = Match(query, moves[0].start, moves[0].end, 1.0) if isinstance(query, str) else None
    count = min(most, _FIRST_COUNT) if request.min_score else most
    while True:
        found = places_in(snapshot, scan, moves, count, own, request.where)
        matches = settled(snapshot, found, count, request.min_score, own)
        if count == most or 2 * len(matches) < count:
            return matches
        count = min(most, 10 * count)  # So many reach the least score that more may.


def scan_named(method: str | None) -> Scan:
    """`default`, `multi-level`, or that with its elasticity: `multi-level:cf=0.3`."""
    name, _, option = (method or "default").lower().replace(" ", "").partition(":")
    key, _, value = option.partition("=")
    if name == "default" and not option:
        return elastic.scan
    if name.replace("-", "").replace("_", "") != "multilevel" or key not in ("", "cf", "elasticity"):
        raise UsageError(f"find's method must be default, multi-level or multi-level:cf=0.3, not {method!r}")
    try:
        elasticity = float(value) if option else multilevel.ELASTICITY
    except ValueError:
        raise UsageError(f"{key} takes a number like {multilevel.ELASTICITY}, not {value!r}") from None
    if not 0.05 <= elasticity <= 0.9:
        raise UsageError(f"{key} must lie between 0.05 and 0.9, not {value}")
    return functools.partial(multilevel.scan, elasticity=elasticity)


def moves_of(
    snapshot: Snapshot, query: Query, start: float | None, end: float | None, mirror: bool
) -> list[Move]:
    """The queried stretch and, if asked, its mirror image."""
    reel = whole_reel(snapshot) if isinstance(query, str) and not mirror else None
    if reel and isinstance(query, str) and query in reel.numbers:
        tracks = [reel.track(reel.numbers[query][0])]
    else:
        tracks = versions_of(snapshot, query, mirror)
    if isinstance(query, str) and query not in durations(snapshot, [query]):
        raise snapshot.missing(query)
    duration = durations(snapshot, [query])[query] if isinstance(query, str) else query.duration
    stretch = stretch_of(tracks[0].name, duration, start, end)
    return [Move.of(track, *stretch) for track in tracks]


def places_in(
    snapshot: Snapshot, scan: Scan, moves: Sequence[Move], count: int, own: Match | None, where: Filter
) -> list[Match]:
    """`scanned`, on the collection."""
    if reel := whole_reel(snapshot):
        return scanned(
            [reel], scan, moves, count, own, None if where == EVERYTHING else snapshot.names(where)
        )
    return scanned(suggested_reels(snapshot, moves, count, where), scan, moves, count, own)


def scanned(
    reels: Iterable[Reel],
    scan: Scan,
    moves: Sequence[Move],
    count: int,
    own: Match | None,
    only: Sequence[str] | None = None,
) -> list[Match]:
    """Enough places to choose `count` from: outside the stretch `own`, in the recordings `only`."""
    found: list[Match] = []
    for reel in reels:
        bars = reel.bars(only)
        if own:
            reel.bar(bars, own.name, own.start, own.end)
        for move in moves:
            found += matches_of(reel, scan(reel, move, bars, _SURPLUS * count))
    return found


def settled(
    snapshot: Snapshot, found: Iterable[Match], count: int, min_score: float, own: Match | None
) -> list[Match]:
    """The best that overlap neither each other nor `own`, and end with their recordings at the latest."""
    claims = Claims()
    if own:
        claims.claim(own)
    best = claims.best(found, count, min_score)
    lasting = durations(snapshot, [match.name for match in best])
    clipped = (match._replace(end=min(match.end, lasting.get(match.name, 0))) for match in best)
    return [match for match in clipped if match.start < match.end]

"""From a query to its matches: scan the reels for the move, then settle on places that do not overlap."""

from collections.abc import Iterable, Sequence

from mwes.analysis.finding.choosing import Claims, matches_of
from mwes.analysis.finding.methods import FindMethod
from mwes.analysis.finding.moves import Move, stretch_of
from mwes.analysis.finding.reels import Reel, Scan
from mwes.analysis.finding.sources import durations, suggested_reels, whole_reel
from mwes.engine.queries import Query, versions_of
from mwes.engine.request import MAX_RESULTS, Request
from mwes.engine.snapshot import Snapshot
from mwes.results import Match
from mwes.stores.protocol import EVERYTHING, Filter

_FIRST_COUNT = 100
_SURPLUS = 3  # times the matches wanted are scored, since some will overlap


def find(
    snapshot: Snapshot,
    query: Query,
    start: float | None,
    end: float | None,
    method: FindMethod,
    request: Request,
) -> list[Match]:
    most = request.count(MAX_RESULTS + 1)
    moves = moves_of(snapshot, query, start, end, request.mirror)
    own = Match(query, moves[0].start, moves[0].end, 1.0) if isinstance(query, str) else None
    count = min(most, _FIRST_COUNT) if request.min_score else most
    while True:
        found = _places_in(snapshot, method.scan, moves, count, own, request.where)
        matches = settled(snapshot, found, count, request.min_score, own)
        if count == most or 2 * len(matches) < count:
            return matches
        count = min(most, 10 * count)  # So many reach the least score that more may.


def moves_of(
    snapshot: Snapshot, query: Query, start: float | None, end: float | None, mirror: bool
) -> list[Move]:
    """The queried stretch and, if asked, its mirror image."""
    if isinstance(query, str) and not mirror and (reel := whole_reel(snapshot)) and query in reel.numbers:
        tracks = [reel.track(reel.numbers[query][0])]  # which spares reading a long recording again
    else:
        tracks = versions_of(snapshot, query, mirror)
    duration = durations(snapshot, [query]).get(query, 0.0) if isinstance(query, str) else query.duration
    stretch = stretch_of(tracks[0].name, duration, start, end)
    return [Move.of(track, *stretch) for track in tracks]


def _places_in(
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
    snapshot: Snapshot, found: Sequence[Match], count: int, min_score: float, own: Match | None
) -> list[Match]:
    """The best that overlap neither each other nor `own`, and end with their recordings at the latest."""
    claims = Claims()
    if own:
        claims.claim(own)
    lasting = durations(snapshot, list({match.name for match in found}))
    inside = (_ended(match, lasting[match.name]) for match in found if match.name in lasting)
    return claims.best(inside, count, min_score)


def _ended(match: Match, duration: float) -> Match:
    """The last segment may reach past the recording's end."""
    if match.end <= duration:
        return match
    start = match.start if match.start < duration else max(0.0, duration - match.end + match.start)
    return match._replace(start=start, end=duration)

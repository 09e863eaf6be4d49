"""From a query to its matches: scan the corpora for the move, then settle on places that do not overlap."""

import bisect
from collections.abc import Iterable, Sequence

from mwes.find import scoring
from mwes.find.candidates import durations, suggested_corpora, whole_corpus
from mwes.find.corpus import Corpus, Move, Places, Scan, stretch_of
from mwes.index.queries import MAX_RESULTS, Query, Request, versions_of
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_SHIFT
from mwes.results import Match
from mwes.stores.protocol import EVERYTHING, Filter

_FIRST_COUNT = 100
_SURPLUS = 3  # times the matches wanted are scored, since some will overlap


def find(
    snapshot: Snapshot,
    query: Query,
    start: float | None,
    end: float | None,
    request: Request,
    scan: Scan = scoring.scan,
) -> list[Match]:
    most = request.count(MAX_RESULTS + 1)
    moves = moves_of(snapshot, query, start, end, request.mirror)
    own = Match(query, moves[0].start, moves[0].end, 1.0) if isinstance(query, str) else None
    count = min(most, _FIRST_COUNT) if request.min_score else most
    while True:
        found = _places_in(snapshot, scan, moves, count, own, request.where)
        matches = settled(snapshot, found, count, request.min_score, own)
        if count == most or 2 * len(matches) < count:
            return matches
        count = min(most, 10 * count)  # So many reach the least score that more may.


def moves_of(
    snapshot: Snapshot, query: Query, start: float | None, end: float | None, mirror: bool
) -> list[Move]:
    """The queried stretch and, if asked, its mirror image."""
    if (
        isinstance(query, str)
        and not mirror
        and (corpus := whole_corpus(snapshot))
        and query in corpus.numbers
    ):
        tracks = [corpus.track(corpus.numbers[query][0])]  # which spares reading a long recording again
    else:
        tracks = versions_of(snapshot, query, mirror)
    duration = durations(snapshot, [query]).get(query, 0.0) if isinstance(query, str) else query.duration
    stretch = stretch_of(tracks[0].name, duration, start, end)
    return [Move.of(track, *stretch) for track in tracks]


def _places_in(
    snapshot: Snapshot, scan: Scan, moves: Sequence[Move], count: int, own: Match | None, where: Filter
) -> list[Match]:
    """`scanned`, on the collection."""
    if corpus := whole_corpus(snapshot):
        return scanned(
            [corpus], scan, moves, count, own, None if where == EVERYTHING else snapshot.names(where)
        )
    return scanned(suggested_corpora(snapshot, moves, count, where), scan, moves, count, own)


def scanned(
    corpora: Iterable[Corpus],
    scan: Scan,
    moves: Sequence[Move],
    count: int,
    own: Match | None,
    only: Sequence[str] | None = None,
) -> list[Match]:
    """Enough places to choose `count` from: outside the stretch `own`, in the recordings `only`."""
    found: list[Match] = []
    for corpus in corpora:
        mask = corpus.mask(only)
        if own:
            corpus.exclude(mask, own.name, own.start, own.end)
        for move in moves:
            found += matches_of(corpus, scan(corpus, move, mask, _SURPLUS * count))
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


_LEFT = 0.7  # A match is trimmed where a better one lies, if this share of it is left.


def matches_of(corpus: Corpus, places: Places) -> list[Match]:
    """In the seconds of their recordings."""
    cuts, names = corpus.cuts[places.tracks], corpus.tracks.names
    starts, ends = (
        ((cuts + times.clip(0)) * SEGMENT_SHIFT).round(3) for times in (places.starts, places.ends)
    )
    named = [names[track] for track in places.tracks.tolist()]
    return list(map(Match, named, starts.tolist(), ends.tolist(), places.scores.clip(0, 1).tolist()))


class Claims:
    """The stretches that have been given out."""

    def __init__(self) -> None:
        self._stretches: dict[str, list[tuple[float, float]]] = {}

    def claim(self, match: Match) -> Match | None:
        """The part of a match that is still free, unless that is too little."""
        name, start, end, score = match
        stretches = self._stretches.setdefault(name, [])
        after = bisect.bisect(stretches, ((start + end) / 2,))
        free_start = max(start, stretches[after - 1][1]) if after else start
        free_end = min(end, stretches[after][0]) if after < len(stretches) else end
        if free_end <= free_start or free_end - free_start < _LEFT * (end - start):
            return None
        stretches.insert(after, (free_start, free_end))
        return Match(name, free_start, free_end, score)

    def best(self, matches: Iterable[Match], count: int, min_score: float) -> list[Match]:
        """Claim up to `count`, best first; of equal scores, the first by name and time."""
        chosen: list[Match] = []
        for match in sorted(matches, key=lambda match: (-match.score, match)):
            if len(chosen) == count or match.score < min_score:
                break
            if claimed := self.claim(match):
                chosen.append(claimed)
        return chosen

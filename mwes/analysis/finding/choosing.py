"""From scored places to matches that do not overlap."""

import bisect
from collections.abc import Iterable

from mwes.analysis.finding.reels import Places, Reel
from mwes.motion import SEGMENT_SHIFT
from mwes.results import Match

_LEFT = 0.7  # A match is trimmed where a better one lies, if this share of it is left.


def matches_of(reel: Reel, places: Places) -> list[Match]:
    """In the seconds of their recordings."""
    cuts, names = reel.cuts[places.tracks], reel.tracks.names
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

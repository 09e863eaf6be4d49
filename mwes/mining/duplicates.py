"""Duplicates: join the recordings that prove to be copies into groups, and pair each with its group's first.

`fingerprints` proposes pairs and `copies` decides on them. Both see the stored poses alone, so the two sides
may be collections with different vocabularies.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from more_itertools import map_reduce
from scipy.cluster.hierarchy import DisjointSet

from mwes._util.progress import progress
from mwes.body.parts import PATH
from mwes.errors import MismatchError, UsageError
from mwes.index.snapshot import Snapshot, Summary
from mwes.mining.copies import Mask, Overlap, Signal, TimeMap, bones_of, compare
from mwes.mining.fingerprints import Fingerprints, Proposal
from mwes.results import Duplicate
from mwes.stores.protocol import Filter

Item = TypeVar("Item")
Side = tuple[Snapshot, dict[str, Summary]]

_SECONDS_AT_ONCE, _RECORDINGS_AT_ONCE = 10_000, 512  # that are read
_CROWDED = 3  # In a group of so many, the members may have hidden other copies from each other,
_SEARCHED_AGAIN = 8  # so its longest few look again.
_LONG, _LONG_PARTNERS = 120.0, 4  # seconds; and how many others that long one of them proposes
_AS_LONG = 0.9  # Stretches whose lengths have this ratio are about as long.
_CLEANER = 2.0  # A noisy copy has at least so many times the jitter of its original.
_SLACK = 0.1  # seconds, beside a frame, by which a stretch may miss an end and still reach it
_IDENTICAL = Overlap(TimeMap())


class _Content(NamedTuple):
    """The recordings of one side that are identical. The first name stands for all."""

    side: int
    names: list[str]
    duration: float
    digest: str


def duplicates(
    snapshot: Snapshot, where: Filter, against: Filter | Snapshot | None, parts: int
) -> list[Duplicate]:
    if parts == PATH:
        raise UsageError("copies are told by their poses, wherever they go: choose other parts than the path")
    sides = _sides(snapshot, where, against)
    if not all(listing for _, listing in sides):
        return []
    own, other = snapshot.vocabulary.kind, sides[-1][0].vocabulary.kind
    if own != other:
        raise MismatchError(f"{snapshot.store.location} holds {own}, but the other collection holds {other}")
    if parts and not snapshot.vocabulary.coordinates:
        raise MismatchError("motion words alone have no body parts: choosing parts needs poses")
    return sorted(set(_Forest(sides, bones_of(parts)).pairs()))


def among(snapshot: Snapshot, listing: dict[str, Summary], parts: int) -> list[Duplicate]:
    """Of some recordings with poses. Each pair comes after those whose first is its second."""
    return list(_Forest([(snapshot, listing)], bones_of(parts)).pairs())[::-1]


def identical(listing: dict[str, Summary]) -> list[list[str]]:
    """The names by content, shortest first: a copy's name is seldom shorter than its original's."""
    names = sorted(listing, key=lambda name: (len(name), name))
    return list(map_reduce(names, lambda name: listing[name].digest).values())


def _sides(snapshot: Snapshot, where: Filter, against: Filter | Snapshot | None) -> list[Side]:
    """A recording that passes both filters is on the smaller side; if all do, there is one side."""
    first = snapshot.listing(where)
    if isinstance(against, Snapshot):
        return [(snapshot, first), (against, against.listing())]
    both = [first, first if against is None else snapshot.listing(against)]
    if first.keys() == both[1].keys():
        return [(snapshot, first)]
    larger = int(len(both[1]) > len(first))
    both[larger] = {name: each for name, each in both[larger].items() if name not in both[1 - larger]}
    return [(snapshot, listing) for listing in both]


class _Forest:
    """Each group of copies is a tree, so that no pair is compared that is in one group already."""

    def __init__(self, sides: list[Side], bones: Mask) -> None:
        self._snapshots, self._bones = [snapshot for snapshot, _ in sides], bones
        self._all = [
            _Content(side, names, *listing[names[0]])
            for side, (_, listing) in enumerate(sides)
            for names in identical(listing)
        ]
        self._sides = np.array([content.side for content in self._all])
        self._trees = DisjointSet(range(len(self._all)))
        self._links: dict[int, dict[int, Overlap]] = defaultdict(dict)
        self._frames: dict[int, tuple[float, float]] = {}  # seconds: between two, and of the last
        self._jitters: dict[int, float] = {}
        self._explained: dict[int, list[TimeMap]] = {}  # a noisy copy's stretches whose original is known
        seen: dict[str, int] = {}
        for number, content in enumerate(self._all):
            if (same := seen.setdefault(content.digest, number)) != number:
                self._join(same, number, _IDENTICAL)
        self._grow()

    def _grow(self) -> None:
        everyone, last = range(len(self._all)), len(self._snapshots) - 1
        batches = self._batches(progress(everyone, "Reading", "recordings"), lambda number: [number])
        fingerprints = Fingerprints(
            (read.get(number) for batch, read in batches for number in batch), self._bones
        )
        asking, asked = np.ones((2, len(self._all)), np.bool_)
        found_noisy: set[frozenset[int]] = set()
        while asking.any():
            roots, proposals = np.array([self._trees[number] for number in everyone]), []
            for side in range(last + 1):
                askers, others = asking & (self._sides == side), asked & (self._sides == last - side)
                proposals += fingerprints.proposals(np.flatnonzero(askers), np.flatnonzero(others), roots)
            for _, some in sorted(map_reduce(self._affordable(proposals), lambda each: each.rank).items()):
                self._join_all(some, found_noisy)
            asking[:] = False
            for group in (group for group in self._trees.subsets() if len(group) >= _CROWDED):
                grew = len(set(roots[list(group)])) > 1
                for members in map_reduce(self._longest_first(group), self._sides.item).values():
                    longest = members[:_SEARCHED_AGAIN]
                    asked[members], asked[longest], asking[longest] = False, True, grew

    def pairs(self) -> Iterator[Duplicate]:
        """Identical recordings pair with the first of them; between two sides, with that one's partner."""
        best: dict[int, Duplicate] = {}
        for member, (partner, overlap) in self._partners().items():
            if self._sides[member] < self._sides[partner]:
                best[member] = self._described(member, partner, overlap)
            else:
                best[member] = self._described(partner, member, overlap.inverse())
            best.setdefault(partner, best[member])
            yield best[member]
        for number, (side, names, _, _) in enumerate(self._all):
            if len(names) > 1 and len(self._snapshots) == 1:
                yield from (
                    self._described(number, number, _IDENTICAL)._replace(second=name) for name in names[1:]
                )
            elif number in best:
                yield from (
                    best[number]._replace(second=name) if side else best[number]._replace(first=name)
                    for name in names[1:]
                )

    def _partners(self) -> dict[int, tuple[int, Overlap]]:
        """For all but a group's first: that one, or the other side's, unless its parent shares more."""
        partners, proposals = dict[int, tuple[int, Overlap]](), []
        for group in (group for group in self._trees.subsets() if len(group) > 1):
            firsts = self._firsts(group)
            partners |= {
                member: (parent, self._links[member][parent]) for member, parent, _ in self._walk(firsts[0])
            }
            for side, first in enumerate(reversed(firsts)):
                proposals += [
                    Proposal(member, first, times.inverse())
                    for member, _, times in self._walk(first)
                    if self._sides[member] == side and times.start < times.end
                    if member != firsts[0] and partners[member][0] != first
                ]
        for member, first, overlap in self._compared(proposals, lambda *_: False):
            both, duration = (overlap.times, partners[member][1].times), self._all[member].duration
            new, old = (min(times.end, duration) - times.start for times in both)
            if new >= _AS_LONG * old:
                partners[member] = first, overlap
        return partners

    def _firsts(self, group: set[int]) -> list[int]:
        """For each side, the shortest name that is no noisy copy, of those with about the most motion."""
        scales = {min(group): 1.0} | {member: times.scale for member, _, times in self._walk(min(group))}
        lengths, firsts = {member: self._all[member].duration / scales[member] for member in group}, []
        for _, members in sorted(map_reduce(group, self._sides.item).items()):
            least = _AS_LONG * max(lengths[member] for member in members)
            firsts.append(
                min((each in self._explained, each) for each in members if lengths[each] >= least)[1]
            )
        return firsts

    def _walk(self, root: int) -> list[tuple[int, int, TimeMap]]:
        """Every other member of the tree, with its parent and the map from the root's time to its own."""
        reached = [(root, root, TimeMap())]
        for member, parent, times in reached:
            links = self._links[member].items()
            reached.extend(
                (other, member, times.then(link.times)) for other, link in links if other != parent
            )
        return reached[1:]

    def _join(self, first: int, second: int, overlap: Overlap) -> None:
        self._trees.merge(first, second)
        self._links[first][second], self._links[second][first] = overlap, overlap.inverse()

    def _affordable(self, proposals: list[Proposal]) -> list[Proposal]:
        """Comparing two takes means reading both whole, so a long one keeps to its best few long partners."""
        partners, kept = defaultdict[int, set[int]](set), []
        for proposal in sorted(proposals, key=lambda proposal: -proposal.score):
            first, second = proposal[:2]
            if min(self._all[first].duration, self._all[second].duration) > _LONG:
                if len(partners[first] | {second}) > _LONG_PARTNERS:
                    continue
                partners[first].add(second)
            kept.append(proposal)
        return kept

    def _join_all(self, proposals: list[Proposal], found_noisy: set[frozenset[int]]) -> None:
        """Those that hold. Noisy ones wait, so that the best fit is first; no pair is found twice."""

        def is_needless(first: int, second: int) -> bool:
            return self._trees.connected(first, second) or frozenset((first, second)) in found_noisy

        noisy = []
        for link in self._compared(proposals, is_needless):
            if link[2].noisy:
                noisy.append(link)
                found_noisy.add(frozenset(link[:2]))
            else:
                self._join(*link)
        for link in sorted(noisy, key=lambda link: link[2].misfit / self._share(*link) ** 2):
            self._join_noisy(*link)

    def _join_noisy(self, first: int, second: int, overlap: Overlap) -> None:
        """Noise can hide the difference between close takes. But a copy has one original: its best fit."""
        if self._jitters[first] < self._jitters[second]:
            first, second, overlap = second, first, overlap.inverse()
        is_cleaner = self._jitters[first] > _CLEANER * self._jitters[second]
        if self._is_explained(first, overlap.times) and (
            is_cleaner or self._is_explained(second, overlap.times.inverse())
        ):
            return
        if is_cleaner:
            self._explained.setdefault(first, []).append(overlap.times)
        if not self._trees.connected(first, second):
            self._join(first, second, overlap)

    def _is_explained(self, number: int, times: TimeMap) -> bool:
        middle = (times.start + times.end) / 2
        return any(known.start <= middle <= known.end for known in self._explained.get(number, ()))

    def _share(self, first: int, second: int, overlap: Overlap) -> float:
        """Of the shorter."""
        shorter = min(self._all[first].duration, self._all[second].duration / overlap.times.scale)
        return (overlap.times.end - overlap.times.start) / shorter

    def _longest_first(self, group: Iterable[int]) -> list[int]:
        return sorted(group, key=lambda number: (-self._all[number].duration, number))

    def _compared(
        self, proposals: list[Proposal], is_needless: Callable[[int, int], bool]
    ) -> Iterator[tuple[int, int, Overlap]]:
        """Those that hold. They are taken by their longer recording, so that it is read once."""
        proposals.sort(key=lambda proposal: self._longest_first(proposal[:2]))
        wanted = (each for each in progress(proposals, "Checking", "pairs") if not is_needless(*each[:2]))
        for batch, read in self._batches(wanted, lambda proposal: proposal[:2]):
            for first, second, guess, *_ in batch:
                is_wanted = first in read and second in read and not is_needless(first, second)
                if is_wanted and (overlap := compare(read[first], read[second], guess, self._bones)):
                    for number in (
                        each for each in (first, second) if overlap.noisy and each not in self._jitters
                    ):
                        self._jitters[number] = read[number].jitter
                    yield first, second, overlap

    def _batches(
        self, items: Iterable[Item], numbers_of: Callable[[Item], Sequence[int]]
    ) -> Iterator[tuple[list[Item], dict[int, Signal]]]:
        """The items, some at a time, with the recordings that they need, less those removed meanwhile."""
        batch, needed, seconds = list[Item](), set[int](), 0.0
        for item in items:
            new = set(numbers_of(item)) - needed
            if new and (len(needed) >= _RECORDINGS_AT_ONCE or seconds >= _SECONDS_AT_ONCE):
                yield batch, self._read(needed)
                batch, needed, seconds, new = [], set(), 0.0, set(numbers_of(item))
            batch.append(item)
            needed |= new
            # One long take must not end every batch that it is in.
            seconds += sum(min(self._all[number].duration, _SECONDS_AT_ONCE / 3) for number in new)
        yield batch, self._read(needed)

    def _read(self, numbers: Iterable[int]) -> dict[int, Signal]:
        signals: dict[int, Signal] = {}
        for side, members in map_reduce(sorted(numbers), self._sides.item).items():
            named = {self._all[number].names[0]: number for number in members}
            signals |= {
                named[each.name]: Signal.of(each) for each in self._snapshots[side].recordings(list(named))
            }
        self._frames |= {number: (1 / signal.fps, signal.last) for number, signal in signals.items()}
        return signals

    def _described(self, first: int, second: int, overlap: Overlap) -> Duplicate:
        a, b, times = self._all[first], self._all[second], overlap.times
        if a.digest == b.digest:
            duration = round(a.duration, 3)
            return Duplicate(a.names[0], b.names[0], "identical", 0.0, duration, 0.0, duration, 1.0)
        frame, stretches, whole = max(self._frames[first][0], self._frames[second][0]), [], 0
        for number, own in ((first, times), (second, times.inverse())):
            duration = self._all[number].duration
            end = own.end + duration - self._frames[number][1]
            whole += own.start <= _SLACK + frame and end >= duration - _SLACK - frame
            stretches += [round(max(0.0, own.start), 3), round(min(end, duration), 3)]
        retimed = abs(times.scale - 1) * (times.end - times.start) > frame
        kinds = {"overlapping": whole == 0, "trimmed": whole == 1, "retimed": retimed}
        kinds |= {"mirrored": times.mirrored, "noisy": overlap.noisy}
        kind = ", ".join(word for word, holds in kinds.items() if holds) or "re-encoded"
        speed = round(1 / times.scale, 3) if retimed else 1.0
        return Duplicate._make([a.names[0], b.names[0], kind, *stretches, speed])

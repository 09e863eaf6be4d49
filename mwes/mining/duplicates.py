"""Duplicates: join the recordings that prove to be copies into groups, and pair each with its group's first.

`fingerprints` proposes pairs and `copies` decides on them. Both see the stored poses alone, so the two sides
may be collections with different vocabularies.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import constrained_batches, map_reduce
from scipy.cluster.hierarchy import DisjointSet

from mwes._util.progress import progress
from mwes.errors import MismatchError
from mwes.index.snapshot import Snapshot
from mwes.mining.copies import BONE_PARTS, Copy, Mask, Signal, TimeMap, compare
from mwes.mining.fingerprints import Fingerprints, Proposal
from mwes.results import Duplicate
from mwes.stores.protocol import Entry, Filter

_SECONDS_AT_ONCE, _RECORDINGS_AT_ONCE = 10_000, 512  # that are read
_CROWDED = 3  # A group of so many may have kept its members from seeing other copies,
_SEARCHED_AGAIN = 8  # so its longest few look again.
_AS_LONG = 0.9  # Stretches whose lengths have this ratio are about as long.
_SLACK = 0.1  # seconds, beside a frame, by which a stretch may miss an end and still reach it
_IDENTICAL = Copy(TimeMap(), noisy=False)


class _Original(NamedTuple):
    """The recordings of one side that have the same content. The first stands for all."""

    side: int
    entry: Entry
    names: list[str]


def duplicates(
    snapshot: Snapshot, where: Filter, against: Filter | Snapshot | None, parts: Sequence[str] | None
) -> list[Duplicate]:
    sides = _sides(snapshot, where, against)
    if not all(entries for _, entries in sides):
        return []
    if (own := snapshot.vocabulary.kind) != (other := sides[-1][0].vocabulary.kind):
        raise MismatchError(f"{snapshot.store.location} holds {own}, but the other collection holds {other}")
    groups = _Groups(sides, np.array([parts is None or part in parts for part in BONE_PARTS]))
    groups.search()
    return sorted(groups.listed())


def _sides(
    snapshot: Snapshot, where: Filter, against: Filter | Snapshot | None
) -> list[tuple[Snapshot, list[Entry]]]:
    """A recording that passes both filters is on the smaller side; if all do, there is one side."""
    first = list(snapshot.store.catalogue(where))
    if against is None:
        return [(snapshot, first)]
    if isinstance(against, Snapshot):
        return [(snapshot, first), (against, list(against.store.catalogue()))]
    both = [first, list(snapshot.store.catalogue(against))]
    if first == both[1]:
        return [(snapshot, first)]
    larger = int(len(both[1]) > len(first))
    taken = {entry.name for entry in both[1 - larger]}
    both[larger] = [entry for entry in both[larger] if entry.name not in taken]
    return [(snapshot, entries) for entries in both]


def _plainest(name: str) -> tuple[int, str]:
    """A copy's name is seldom shorter than its original's."""
    return len(name), name


class _Groups:
    """A spanning forest of copies: a pair that is already in one tree is not compared."""

    def __init__(self, sides: list[tuple[Snapshot, list[Entry]]], bones: Mask) -> None:
        self._snapshots, self._bones = [snapshot for snapshot, _ in sides], bones
        self._all = [
            _Original(side, same[0], [entry.name for entry in same])
            for side, (_, entries) in enumerate(sides)
            for same in map_reduce(sorted(entries, key=lambda e: _plainest(e.name)), lambda e: e.digest).values()
        ]
        self._trees = DisjointSet(range(len(self._all)))
        self._links: dict[int, dict[int, Copy]] = defaultdict(dict)
        self._rates: dict[int, float] = {}  # frames a second
        seen: dict[str, int] = {}
        for number, original in enumerate(self._all):
            if (same := seen.setdefault(original.entry.digest, number)) != number:
                self._join(same, number, _IDENTICAL)

    def search(self) -> None:
        everyone = range(len(self._all))
        batches = self._batches(progress(everyone, "Reading", "recordings"), lambda number: [number])
        signals = (read.get(number) for batch, read in batches for number in batch)
        fingerprints = Fingerprints(signals, self._bones)
        sides = np.array([original.side for original in self._all])
        asking, asked = np.ones((2, len(self._all)), np.bool_)
        while asking.any():
            roots = np.array([self._trees[number] for number in everyone])
            proposals = [
                proposal
                for side, other in zip(range(len(self._snapshots)), reversed(range(len(self._snapshots))), strict=True)
                for proposal in fingerprints.proposals(
                    np.flatnonzero(asking & (sides == side)), np.flatnonzero(asked & (sides == other)), roots
                )
            ]
            for (first, second, _), copy in self._compared(proposals, self._trees.connected):
                self._join(first, second, copy)
            asking[:] = False
            for group in self._trees.subsets():
                if len(group) >= _CROWDED:
                    for members in map_reduce(self._longest_first(group), sides.__getitem__).values():
                        asked[members] = False
                        asked[members[:_SEARCHED_AGAIN]] = True
                        asking[members[:_SEARCHED_AGAIN]] = len(set(roots[list(group)])) > 1

    def listed(self) -> Iterator[Duplicate]:
        """Each recording is paired once: with the first of its group's other side, or of its one side.

        Where those two share less than it does with its neighbour in the tree, it is paired with that one.
        """
        partners: dict[int, tuple[int, Copy]] = {}
        proposals = []
        for group in (group for group in self._trees.subsets() if len(group) > 1):
            firsts = self._firsts(group)
            for member, parent, times in self._walk(firsts[0]):
                partners[member] = parent, self._links[member][parent]
            for side, first in enumerate(reversed(firsts)):
                proposals += [
                    Proposal(member, first, times.inverse())
                    for member, parent, times in self._walk(first)
                    if self._all[member].side == side and member != firsts[0] and parent != first
                    if times.start < times.end
                ]
        for (member, first, _), copy in self._compared(proposals, lambda *_: False):
            if self._shared(member, copy) >= _AS_LONG * self._shared(member, partners[member][1]):
                partners[member] = first, copy
        for member, (partner, copy) in partners.items():
            first, names = self._all[partner], self._all[member].names
            if self._all[member].side < first.side:
                pair = self._described(member, partner, copy)
                yield from (pair._replace(first=name) for name in names)
            else:
                pair = self._described(partner, member, copy._replace(times=copy.times.inverse()))
                yield from (pair._replace(second=name) for name in names[: None if first.side < self._all[member].side else 1])
        for number, (side, _, names) in enumerate(self._all):
            if len(self._snapshots) == 1:
                pair = self._described(number, number, _IDENTICAL) if names[1:] else None
                yield from (pair._replace(second=name) for name in names[1:] if pair)
            elif number not in partners and self._links[number]:
                partner, copy = max(self._links[number].items(), key=lambda link: self._shared(number, link[1]))
                pair = self._described(number, partner, copy)
                yield from (pair._replace(first=name) for name in names[1:])

    def _join(self, first: int, second: int, copy: Copy) -> None:
        self._trees.merge(first, second)
        self._links[first][second], self._links[second][first] = copy, copy._replace(times=copy.times.inverse())

    def _walk(self, root: int) -> Iterator[tuple[int, int, TimeMap]]:
        """Every other member of the tree, with its parent and the map from the root's time to its own."""
        waiting = [(root, root, TimeMap())]
        for member, parent, times in waiting:
            links = self._links[member].items()
            waiting += [(other, member, times.then(copy.times)) for other, copy in links if other != parent]
        return iter(waiting[1:])

    def _longest_first(self, group: Iterable[int]) -> list[int]:
        return sorted(group, key=lambda number: (-self._all[number].entry.duration, number))

    def _firsts(self, group: set[int]) -> list[int]:
        """For each side, of those that hold about the most motion, at any speed, the plainest name."""
        scales = {min(group): 1.0} | {member: times.scale for member, _, times in self._walk(min(group))}
        lengths = {member: self._all[member].entry.duration / scales[member] for member in group}
        firsts = []
        for _, members in sorted(map_reduce(group, lambda member: self._all[member].side).items()):
            least = _AS_LONG * max(lengths[member] for member in members)
            firsts.append(min(member for member in members if lengths[member] >= least))
        return firsts

    def _shared(self, number: int, copy: Copy) -> float:
        return min(copy.times.end, self._all[number].entry.duration) - copy.times.start

    def _compared(
        self, proposals: list[Proposal], is_needless: Callable[[int, int], bool]
    ) -> Iterator[tuple[Proposal, Copy]]:
        """Those that hold. They are taken by their longer recording, so that it is read once."""
        proposals.sort(key=lambda proposal: self._longest_first(proposal[:2]))
        wanted = (each for each in progress(proposals, "Checking", "pairs") if not is_needless(*each[:2]))
        for batch, read in self._batches(wanted, lambda proposal: proposal[:2]):
            for proposal in batch:
                first, second, guess = proposal
                if first in read and second in read and not is_needless(first, second):
                    if copy := compare(read[first], read[second], guess, self._bones):
                        yield proposal, copy

    def _batches(self, items, numbers_of):
        """The items, some at a time, with the recordings that they need, less those removed meanwhile."""
        batch, needed, seconds = [], set(), 0.0
        for item in items:
            new = set(numbers_of(item)) - needed
            if new and len(needed) > 2 and (len(needed) >= _RECORDINGS_AT_ONCE or seconds >= _SECONDS_AT_ONCE):
                yield batch, self._read(needed)
                batch, needed, seconds, new = [], set(), 0.0, set(numbers_of(item))
            batch.append(item)
            needed |= new
            seconds += sum(self._all[number].entry.duration for number in new)
        yield batch, self._read(needed)

    def _read(self, numbers: Iterable[int]) -> dict[int, Signal]:
        signals = {}
        for side, members in map_reduce(sorted(numbers), lambda number: self._all[number].side).items():
            named = {self._all[number].entry.name: number for number in members}
            signals |= {named[each.name]: Signal.of(each) for each in self._snapshots[side].recordings(list(named))}
        self._rates |= {number: signal.fps for number, signal in signals.items()}
        return signals

    def _described(self, first: int, second: int, copy: Copy) -> Duplicate:
        a, b = self._all[first].entry, self._all[second].entry
        if a.digest == b.digest:
            return Duplicate(a.name, b.name, "identical", 0.0, a.duration, 0.0, b.duration, 1.0)
        times, frame = copy.times, 1 / min(self._rates[first], self._rates[second])
        stretches, whole = [], 0
        for number, entry, (_, _, start, end, _) in ((first, a, times), (second, b, times.inverse())):
            end += 1 / self._rates[number]
            whole += start <= _SLACK + frame and end >= entry.duration - _SLACK - frame
            stretches += [round(max(0.0, start), 3), round(min(end, entry.duration), 3)]
        retimed = abs(times.scale - 1) * (times.end - times.start) > frame
        found = {"overlapping": whole == 0, "trimmed": whole == 1, "retimed": retimed}
        found |= {"mirrored": times.mirrored, "noisy": copy.noisy}
        kind = ", ".join(word for word, holds in found.items() if holds) or "re-encoded"
        return Duplicate._make([a.name, b.name, kind, *stretches, round(1 / times.scale, 3) if retimed else 1.0])

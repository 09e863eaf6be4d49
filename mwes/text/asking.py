"""Search, find and classify by a text.

The stored poses are embedded when they are first asked about, and stay in the cache. Of a large collection
only candidates are: those with the motion words that, in a sample of it, go with the text.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from more_itertools import flatten
from numpy.typing import NDArray

from mwes._simd.compiling import kernel
from mwes._simd.vectors import WIDTH, add_up, load, spread
from mwes._util.sampling import hash_rank
from mwes._util.threads import in_parallel_with_blas
from mwes.encoding.features import in_groups
from mwes.encoding.track import UNIT, Offsets, Track, offsets_of
from mwes.errors import MismatchError, ReadError, UsageError
from mwes.find.matching import settled
from mwes.index.batches import Batch, in_chunks
from mwes.index.queries import MAX_RESULTS, Query, Request, recording_for
from mwes.index.snapshot import Snapshot
from mwes.motion import SEGMENT_LENGTH, SEGMENT_SHIFT, Floats, Motion, Text, Words
from mwes.results import Guess, Hit, Match
from mwes.search.candidates import retrieve, terms_of
from mwes.stores.protocol import EVERYTHING
from mwes.text.catalogue import Catalogue
from mwes.text.model import DIMENSIONS, SHARPNESS, STEP, shipped
from mwes.text.stems import clauses_in, words_in

log = logging.getLogger("mwes")

CACHED_SECONDS = 12 * 3600.0  # Up to so much motion, all of a collection is embedded.


@dataclass(frozen=True)
class Asking:
    # A cosine becomes a score along a logistic curve.
    middle: float = 0.35
    softness: float = 0.12
    # The most that each kind of evidence gives alone, so that the user's own word outranks our guess.
    motion: float = 0.9
    mention: float = 0.92
    mention_nearby: float = 0.5  # for a stretch, where it is its recording that has the words
    most_clauses: int = 6
    least_drop: float = 0.2  # A stretch ends where the cosine falls to half of its peak, and by this much.
    # Classifying
    temperature: float = 0.09
    none_of_these: float = 0.25  # as a cosine
    # Candidates
    sampled: int = 600  # recordings,
    sampled_seconds: float = 7200.0  # of which excerpts are taken that last so long together
    telling_steps: int = 100  # of the sample, whose words are asked for
    word_temperature: float = 0.04
    candidates: int = 320
    candidate_seconds: float = 7200.0


ASKING = Asking()


class Embedded(NamedTuple):
    """Recordings end to end."""

    names: list[str]
    vectors: NDArray[np.int8]  # (steps, DIMENSIONS)
    offsets: Offsets

    @classmethod
    def of(cls, names: list[str], vectors: Sequence[NDArray[np.int8]]) -> "Embedded":
        joined = np.concatenate([np.zeros((0, DIMENSIONS), np.int8), *vectors])
        return cls(names, joined, offsets_of(list(map(len, vectors))))

    @classmethod
    def read(cls, snapshot: Snapshot, names: list[str]) -> "Embedded":
        return cls.of(names, _steps(snapshot, names))

    def cosines(self, text: Floats) -> Floats:
        """(steps,)"""
        cosines = np.empty(len(self.vectors), np.float32)
        _cosines(self.vectors, text / np.float32(UNIT), cosines)
        return cosines

    def smoothed(self, text: Floats) -> Floats:
        """(steps,): each cosine with half of its neighbours', so that one odd step makes no peak."""
        cosines, firsts, lasts = self.cosines(text), self.offsets[:-1], self.offsets[1:] - 1
        before, after = np.roll(cosines, 1), np.roll(cosines, -1)
        before[firsts], after[lasts] = cosines[firsts], cosines[lasts]
        return (cosines + cosines + before + after) / np.float32(4)

    def pooled(self, text: Floats) -> Floats:
        """(recordings,)"""
        return _pooled(self.cosines(text), self.offsets[:-1], self.offsets[1:])


def _pooled(cosines: Floats, firsts: Offsets, stops: Offsets) -> Floats:
    """The mean cosine of each run of steps, in which those that fit best count most."""
    padded, bounds = np.append(cosines, np.float32(0)), np.stack([firsts, stops], axis=1).ravel()
    weights = np.exp(np.float32(SHARPNESS) * padded)
    return np.divide(*(np.add.reduceat(each, bounds)[::2] for each in (weights * padded, weights)))


def _steps(snapshot: Snapshot, names: list[str]) -> list[NDArray[np.int8]]:
    """A recording that has no poses, or has just been removed, is one step that tells nothing."""
    found: dict[str, NDArray[np.int8]] = {}
    for some in in_chunks(snapshot, names) if snapshot.vocabulary.coordinates else ():
        motions = [each for each in snapshot.recordings(some) if isinstance(each, Motion)]
        found.update(zip([motion.name for motion in motions], _embed(motions), strict=True))
    return [found.get(name, np.zeros((1, DIMENSIONS), np.int8)) for name in names]


def _embed(motions: Sequence[Motion]) -> list[NDArray[np.int8]]:
    return list(flatten(in_parallel_with_blas(shipped().embed_motions, in_groups(motions))))


class Question:
    """A text, as the networks and the collection's catalogue understand it."""

    def __init__(self, snapshot: Snapshot, text: Text, request: Request) -> None:
        self.snapshot, self.request, model = snapshot, request, shipped()
        words = words_in(text.text)
        self.vector = model.embed_words(words)
        clauses = clauses_in(text.text)[: ASKING.most_clauses]
        vectors = [model.embed_words(words_in(each)) for each in clauses if len(clauses) > 1]
        self.clauses = [each for each in vectors if each.any()]
        self.catalogue = snapshot.memoize(
            "text catalogue", lambda: Catalogue.of(snapshot.store.catalogue(), model)
        )
        self.mentions = self.catalogue.mentions(words, model)
        has_poses = snapshot.vocabulary.coordinates > 0
        known = [model.confidence(word) * has_poses for word in words]
        self.confidence = math.sqrt(max(known) * sum(known) / len(known)) if words else 0.0
        unknown = [
            w for w, own in zip(words, known, strict=True) if own < 0.5 and w not in self.mentions.words
        ]
        if not has_poses:
            log.warning("the collection has no poses, so only its names, labels and fields were searched")
        elif len(unknown) == len(words):
            log.warning("nothing is known about %r, so these results mean little", text.text)
        elif unknown:
            log.warning("nothing is known about %s", ", ".join(map(repr, dict.fromkeys(unknown))))

    def scores(self, cosines: Floats, mentions: Floats) -> Floats:
        motion = ASKING.motion * self.confidence / (1 + np.exp((ASKING.middle - cosines) / ASKING.softness))
        return motion + (1 - motion) * ASKING.mention * mentions

    def mentioned(self) -> Floats:
        """(catalogue's recordings,): on the whole, or on any stretch."""
        best = self.mentions.recordings.copy()
        np.maximum.at(best, self.catalogue.owners, self.mentions.stretches)
        return best

    def batches(self) -> Iterator[tuple[Embedded, Offsets, NDArray[np.bool_]]]:
        """The recordings to be scored, their numbers in the catalogue, and which of them pass the filter."""
        snapshot, where = self.snapshot, self.request.where
        if everything := Batch.of_all(snapshot, CACHED_SECONDS):
            whole = everything.memoize("text", lambda: Embedded.read(snapshot, list(snapshot.listing())))
            numbers, known = snapshot.memoize("text numbers", lambda: self._numbers(whole))
            if where != EVERYTHING:
                known = known & np.fromiter(map(snapshot.listing(where).__contains__, whole.names), bool)
            yield whole, numbers, known
        elif self.request.method.name == "scan":
            for some in in_chunks(snapshot, list(snapshot.listing(where))):
                yield (batch := Embedded.read(snapshot, list(some))), *self._numbers(batch)
        else:
            names = self._candidates()
            steps = snapshot.memoize_each(
                "text", names, lambda new: _steps(snapshot, [names[at] for at in new])
            )
            yield (batch := Embedded.of(names, steps)), *self._numbers(batch)

    def _numbers(self, batch: Embedded) -> tuple[Offsets, NDArray[np.bool_]]:
        """A recording that another writer has just added is not in the catalogue yet."""
        numbers = np.array([self.catalogue.numbers.get(name, -1) for name in batch.names], np.int64)
        return numbers, numbers >= 0

    def _candidates(self) -> list[str]:
        snapshot, request = self.snapshot, self.request
        wanted = request.count(snapshot.state.size)
        count = min(MAX_RESULTS, max(request.method.candidates, ASKING.candidates, 3 * wanted))
        mentioned = self.mentioned()
        numbers = mentioned.nonzero()[0]
        named = [self.catalogue.names[at] for at in numbers[np.argsort(-mentioned[numbers], kind="stable")]]
        if named and request.where != EVERYTHING:
            named = list(filter(snapshot.listing(request.where).__contains__, named))
        terms = []
        if self.confidence:
            sample, words = snapshot.memoize("text sample", lambda: _sample(snapshot), of_motion=True)
            cosines = sample.cosines(self.vector)
            best = np.argpartition(-cosines, min(ASKING.telling_steps, len(cosines) - 1))[
                : ASKING.telling_steps
            ]
            weights = np.exp((cosines[best] - cosines.max()) / ASKING.word_temperature)
            terms = [terms_of(snapshot, Track("", words[best], sample.vectors[best], weights))]
        moving = retrieve(snapshot, terms, count, wanted, request.where)
        known = snapshot.summaries([*named[:count], *moving])

        def affordable(names: list[str]) -> list[str]:
            names = [name for name in names if name in known]
            seconds = np.cumsum([known[name].duration for name in names])
            return names[: max(wanted, int(np.searchsorted(seconds, ASKING.candidate_seconds)))]

        return sorted({*affordable(named[:count]), *affordable(moving)})


def _sample(snapshot: Snapshot) -> tuple[Embedded, Words]:
    """Excerpts from all over the collection, and the (steps, overlays) words in the middle of their steps."""
    names, vectors, words = snapshot.sample(ASKING.sampled), [], []
    seconds = ASKING.sampled_seconds / len(names)
    for some in in_chunks(snapshot, names):
        tracks, excerpts, starts = {each.name: each for each in snapshot.tracks(some).split()}, [], []
        for motion in snapshot.recordings(some):
            if isinstance(motion, Motion) and motion.name in tracks:
                frames = math.ceil(seconds * motion.fps)
                first = hash_rank(motion.name, 1) % max(1, len(motion.positions) - frames)
                excerpts.append(
                    Motion(motion.positions[first : first + frames], fps=motion.fps, name=motion.name)
                )
                starts.append(first / motion.fps)
        for excerpt, start, own in zip(excerpts, starts, _embed(excerpts), strict=True):
            segments = (start + STEP * (np.arange(len(own)) + 0.5) - SEGMENT_LENGTH / 2) / SEGMENT_SHIFT
            words.append(tracks[excerpt.name].words.take(np.rint(segments).astype(int), axis=0, mode="clip"))
            vectors.append(own)
    return Embedded.of([], vectors), np.concatenate(words)


def _require_plain(request: Request, *times: float | None) -> None:
    if request.method.name not in ("default", "scan") or request.method.features != "default":
        raise UsageError("a text is answered by the methods default and scan only")
    if request.mirror or request.parts:
        raise UsageError(
            "a text takes no mirror or parts: name the side or the limb in it, or leave them out"
        )
    if request.in_order or request.at or any(time is not None for time in times):
        raise UsageError("a text has no order, start or end: those are for a query by example")


def search(snapshot: Snapshot, text: Text, request: Request) -> list[Hit]:
    """A sentence of several clauses counts half as a whole, and half by its clauses, wherever each occurs."""
    _require_plain(request)
    if not snapshot.state.size:
        return []
    question, names, scores = Question(snapshot, text, request), list[str](), [np.zeros(0, np.float32)]
    mentioned = question.mentioned()
    for batch, numbers, passes in question.batches():
        cosines = batch.pooled(question.vector)
        if len(question.clauses) > 1:
            cosines = (cosines + np.mean(list(map(batch.pooled, question.clauses)), axis=0)) / 2
        names += batch.names
        scores.append(np.where(passes, question.scores(cosines, mentioned[numbers]), -1))
    return request.best(names, np.concatenate(scores), snapshot.state.size)


def find(
    snapshot: Snapshot, text: Text, start: float | None, end: float | None, request: Request
) -> list[Match]:
    """The stretches around the cosine's peaks, and those whose labels have the text's words."""
    _require_plain(request, start, end)
    if not snapshot.state.size:
        return []
    question, count, found = Question(snapshot, text, request), request.count(MAX_RESULTS + 1), list[Match]()
    catalogue, mentions = question.catalogue, question.mentions
    labelled = mentions.stretches.nonzero()[0]
    for batch, numbers, passes in question.batches():
        cosines = batch.smoothed(question.vector)
        peaks = np.empty((len(cosines), 3), np.int64)
        floors = np.minimum(cosines / 2, cosines - ASKING.least_drop)
        owners, firsts, stops = peaks[: _peaks(cosines, floors, batch.offsets, peaks)].T
        times = (np.stack([firsts, stops], axis=1) - batch.offsets[owners, None]) * STEP
        times[stops == batch.offsets[owners + 1], 1] = np.inf  # to the recording's end
        evidence = ASKING.mention_nearby * mentions.recordings[numbers[owners]]
        if len(labelled):
            places = np.full(len(catalogue.names), -1)
            places[numbers[passes]] = passes.nonzero()[0]
            own = labelled[places[catalogue.owners[labelled]] >= 0]
            holders = places[catalogue.owners[own]]
            steps = batch.offsets[holders, None] + (catalogue.times[own] / STEP).astype(np.int64)
            steps = np.minimum(steps, batch.offsets[holders + 1, None] - 1)
            owners, firsts, stops = (
                np.r_[owners, holders],
                np.r_[firsts, steps[:, 0]],
                np.r_[stops, steps[:, 1] + 1],
            )
            times, evidence = np.r_[times, catalogue.times[own]], np.r_[evidence, mentions.stretches[own]]
        scores = question.scores(_pooled(cosines, firsts, stops), evidence)
        best = [at for at in _greatest(np.where(passes[owners], scores, -1), 3 * count) if passes[owners[at]]]
        known = snapshot.summaries([batch.names[owner] for owner in owners[best]])
        for at in best:
            if summary := known.get(name := batch.names[owners[at]]):
                first, last = (min(round(time, 3), summary.duration) for time in times[at].tolist())
                found.append(Match(name, first, last, float(scores[at])))
    return settled(snapshot, found, count, request.min_score, None)


def _greatest(values: Floats, count: int) -> list[int]:
    return np.argpartition(-values, min(count, len(values) - 1))[:count].tolist()


def classify(snapshot: Snapshot, query: Query, among: str | Sequence[str]) -> list[Guess]:
    """Each of the texts with its probability, best first. What is left to 1 is "none of these"."""
    listed = among.replace(";", ",").replace("\n", ",").split(",") if isinstance(among, str) else among
    labels = list(dict.fromkeys(Text(label).text.strip() for label in listed if str(label).strip()))
    if not labels:
        raise UsageError('among takes the names of some actions, such as "walk, run, wave"')
    motion, model = recording_for(snapshot, query) if isinstance(query, str) else query, shipped()
    if not isinstance(motion, Motion):
        raise MismatchError("motion words alone cannot be named from a text: that needs poses")
    clip = Embedded.of([motion.name], model.embed_motions([motion]))
    if not clip.vectors.any():
        raise ReadError(f"{motion.name or 'the query'}: nobody was tracked in it")
    odds = []
    for label in labels:
        words = words_in(label)
        if (confidence := max(map(model.confidence, words), default=0.0)) < 0.5:
            log.warning("nothing is known about %r", label)
        cosine = float(clip.pooled(model.embed_words(words))[0])
        odds.append(confidence**2 * math.exp((cosine - ASKING.none_of_these) / ASKING.temperature))
    guesses = [Guess(label, own / (1 + sum(odds))) for label, own in zip(labels, odds, strict=True)]
    return sorted(guesses, key=lambda guess: -guess.probability)


@kernel
def _cosines(vectors: NDArray[np.int8], text: Floats, cosines: Floats) -> None:
    for step in range(len(cosines)):
        total = spread(0.0)
        for at in range(0, DIMENSIONS, WIDTH):
            total = total + load(vectors, step * DIMENSIONS + at) * load(text, at)
        cosines[step] = add_up(total)


@kernel
def _peaks(values: Floats, floors: Floats, offsets: Offsets, found: Offsets) -> int:
    """Each run of steps that stay above the floor of the first greatest among them, and can go no further.

    Fills `found` with their recording, first step and the step after their last, and returns their number.
    """
    count = 0
    for recording in range(len(offsets) - 1):
        start, end = offsets[recording], offsets[recording + 1]
        peak = start
        while peak < end:
            first, stop, top, floor = peak, peak + 1, values[peak], floors[peak]
            while stop < end and floor < values[stop] <= top:
                stop += 1
            if stop == end or values[stop] <= top:
                while first > start and floor < values[first - 1] < top:
                    first -= 1
                if first == start or values[first - 1] < top:
                    found[count, 0], found[count, 1], found[count, 2] = recording, first, stop
                    count += 1
            peak = stop  # Those passed over are no higher, and reach this one.
    return count

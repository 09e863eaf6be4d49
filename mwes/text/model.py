"""Two small networks that put texts, and steps of motion, into one space. training/text.py makes them.

Nothing that they make is stored, so new weights need no rebuild and can never mix with old ones.
"""

import difflib
import functools
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from mwes.body.canonical import FPS, normalised
from mwes.body.lifting import lifted
from mwes.body.loops import repeated
from mwes.encoding.features import CHANNELS, PoseParameters, measure
from mwes.encoding.track import UNIT, Offsets, offsets_of
from mwes.motion import Floats, Motion
from mwes.text.stems import stem

STEP_FRAMES = 6
STEP = STEP_FRAMES / FPS  # seconds
INPUTS, DIMENSIONS = 2 * (len(CHANNELS) + 4), 64
DILATIONS = (1, 1, 2)  # A step's vector tells of so many steps on each side, in all.
SHARPNESS = 6.0  # A recording scores as the mean of its steps' cosines, each weighted by exp(this * cosine).
# All that bears on the channels' values is fixed here, as the weights were trained with it.
_MEASURING = PoseParameters(
    noise_speed=0.4,
    compression=0.4,
    above_sharpness=6.0,
    turning_seconds=1.0,
    turning_rate=0.25,
    walking_speed=0.5,
)
_UNRELATED, _SYNONYMOUS = 0.5, 0.75  # cosines between word vectors
_NEIGHBOURS = 3
_MISSPELT = 0.85  # difflib's ratio


def steps_of(motion: Motion) -> tuple[Floats, NDArray[np.bool_]]:
    """(steps, INPUTS): the channels' means over each half of a step. And (steps,): was anyone tracked?"""
    body = normalised(motion)
    count = max(1, round(len(body.tracked) / STEP_FRAMES))
    frames = np.arange(count * STEP_FRAMES).reshape(-1, STEP_FRAMES // 2).T
    values = np.concatenate([measure(body, _MEASURING)[0], np.tanh(body.travel / 2)], axis=1)
    halves = values.take(frames, axis=0, mode="clip").mean(axis=0)
    return halves.reshape(count, INPUTS), body.tracked.take(frames[0, 1::2], mode="clip") > 0


def neighbours(offsets: Offsets, distance: int) -> NDArray[np.int64]:
    """(rows, 3): each row between those `distance` before and after it, within its own sequence."""
    firsts, lasts = (np.repeat(ends, np.diff(offsets))[:, None] for ends in (offsets[:-1], offsets[1:] - 1))
    return np.minimum(np.maximum(np.arange(offsets[-1])[:, None] + [-distance, 0, distance], firsts), lasts)


class Meaning(NamedTuple):
    """Of one word."""

    vector: Floats  # the text network's input
    confidence: float  # 1 for a word of the training captions, down to 0 for one that is like none of them


class Model:
    def __init__(self, content: bytes) -> None:
        arrays = load(content)
        # The stems of the training captions come first, and only they have an embedding.
        self._stems = arrays.pop("stems").tobytes().decode().split()
        self._rows = {each: row for row, each in enumerate(self._stems)}
        self._word_vectors = arrays.pop("word_vectors")  # int8 (stems, numbers), distilled
        self._weights = {name: array.astype(np.float32) for name, array in arrays.items()}
        self._trained = self._stems[: len(self._weights["embeddings"])]
        self._trained_vectors = self.word_vectors(self._trained)
        self.embed_word = functools.lru_cache(4096)(lambda word: self.embed_words([word]))
        self.meanings = functools.lru_cache(4096)(self._meanings)

    def embed_motions(self, motions: Sequence[Motion]) -> list[NDArray[np.int8]]:
        """For each, (steps, DIMENSIONS) of length UNIT; zero where nobody was tracked."""
        inputs, tracked = zip(*(steps_of(repeated(lifted(each))) for each in motions), strict=True)
        offsets = offsets_of(list(map(len, inputs)))
        state = self._linear("first", np.concatenate(inputs))
        for block, distance in enumerate(DILATIONS):
            context = np.maximum(_unit(state), 0).take(neighbours(offsets, distance), axis=0)
            state += self._linear(f"block{block}", context.reshape(len(state), -1))
        vectors = _unit(self._linear("last", np.maximum(_unit(state), 0))) * np.concatenate(tracked)[:, None]
        return np.split(np.rint(vectors * UNIT).astype(np.int8), offsets[1:-1])

    def embed_words(self, words: Sequence[str]) -> Floats:
        """(DIMENSIONS,): of unit length, or zero if none of the words is known."""
        known = [each.vector * each.confidence for word in words for each in self.meanings(word)]
        if not known:
            return np.zeros(DIMENSIONS, np.float32)
        padded = np.array([known[0], *known, known[-1]])
        context = np.concatenate([padded[:-2], padded[1:-1], padded[2:]], axis=1)
        state = (padded[1:-1] + np.maximum(self._linear("phrase", context), 0)).sum(axis=0) / len(
            known
        ) ** 0.5
        state += self._linear("down", np.maximum(self._linear("up", state), 0))
        return _unit(self._linear("text", state))

    def confidence(self, word: str) -> float:
        return max((each.confidence for each in self.meanings(word)), default=0.0)

    def is_english(self, word: str) -> bool:
        return stem(word) in self._rows

    def word_vectors(self, stems: Sequence[str]) -> Floats:
        """(stems, numbers): of unit length, or zero for what is no English word."""
        rows = np.array([self._rows.get(each, -1) for each in stems], np.int64)
        return _unit(self._word_vectors[rows].astype(np.float32)) * (rows >= 0)[:, None]

    def pieces(self, word: str) -> list[str]:
        """Its stem; or those of the two trained words that it joins, as "walkforward" does."""
        if not self.is_english(word):
            for cut in range(3, min(len(word) - 1, 16)):
                halves = [stem(word[:cut]), stem(word[cut:])]
                if all(self._rows.get(half, len(self._trained)) < len(self._trained) for half in halves):
                    return halves
        return [stem(word)]

    def _meanings(self, word: str) -> list[Meaning]:
        """A word that training never saw borrows from those that mean, or else are spelt, nearly the same."""
        embeddings, pieces = self._weights["embeddings"], self.pieces(word)
        if pieces[0] not in self._rows:
            close = difflib.get_close_matches(pieces[0], self._trained, 1, _MISSPELT)
            return [Meaning(embeddings[self._rows[each]], 0.8) for each in close]
        if self._rows[pieces[0]] < len(embeddings):
            return [Meaning(embeddings[self._rows[each]], 1.0) for each in pieces]
        cosines = self._trained_vectors @ self.word_vectors(pieces)[0]
        nearest = np.argsort(-cosines)[:_NEIGHBOURS]
        shares = np.exp(20 * cosines[nearest])
        confidence = min(1.0, float(cosines[nearest[0]] - _UNRELATED) / (_SYNONYMOUS - _UNRELATED))
        return [Meaning(shares @ embeddings[nearest] / shares.sum(), confidence)] if confidence > 0 else []

    def _linear(self, layer: str, rows: Floats) -> Floats:
        return rows @ self._weights[f"{layer}.weight"].T + self._weights[f"{layer}.bias"]


def _unit(rows: Floats) -> Floats:
    return rows / np.sqrt(np.vecdot(rows, rows) + np.float32(1e-12))[..., None]


@functools.cache
def shipped() -> Model:
    return Model(resources.files("mwes").joinpath("weights", "text.safetensors").read_bytes())

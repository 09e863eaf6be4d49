"""The paper's order-free scores, on bags of hard words and on sets of multi-overlay words."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mwes.baselines.dtw import mismatches
from mwes.motion import Floats, Words


def paper_idf(frequencies: NDArray[np.int64], documents: int) -> Floats:
    """ln(N / df), kept just above 0 so that a collection of one recording still ranks."""
    return np.log(documents / frequencies.clip(1, documents)).clip(min=1e-6).astype(np.float32)


def rarest(idf: Floats, share: float) -> NDArray[np.intp]:
    """The positions of the given share of the words, by falling IDF: the paper's query reduction."""
    return np.argsort(-idf, kind="stable")[: max(1, round(share * len(idf)))]


def bag(hard_words: Words, idf: Floats, weights: str, share: float = 1.0) -> Floats:
    """(len(idf),): each word's weight by "none", "tf", "idf" or "tf-idf"; 0 if absent or reduced away."""
    counts = np.bincount(hard_words, minlength=len(idf))[: len(idf)]
    held = np.flatnonzero(counts)
    kept = held[rarest(idf[held], share)]
    result = np.zeros(len(idf), np.float32)
    result[kept] = (counts[kept] if "tf" in weights else 1) * (idf[kept] if "idf" in weights else 1)
    return result


def bag_scores(query: Floats, bags: Floats, score: str) -> Floats:
    """(len(bags),) in 0..1. "dice" is twice the score of the paper's section 5.1, so that a copy gets 1."""
    if score == "cosine":
        return bags @ query / (np.linalg.norm(bags, axis=1) * np.linalg.norm(query) + 1e-12)
    return 2 * np.minimum(bags, query).sum(axis=1) / (bags.sum(axis=1) + query.sum() + 1e-12)


class OverlayWords:
    """The IDF of multi-overlay words: by how many of `documents` hold any word that matches."""

    def __init__(self, documents: Sequence[Words], agreeing: int) -> None:
        self._agreeing, self._count = agreeing, len(documents)
        keys = [np.unique(self._keys(words)) for words in documents]
        self._known, rows = np.unique(np.concatenate(keys), return_inverse=True)
        owners = np.repeat(np.arange(len(documents)), list(map(len, keys)))
        # A bit a document for each key, and a last row of zeros for keys that none has.
        self._holders = np.zeros((len(self._known) + 1, -(-len(documents) // 64)), np.uint64)
        np.bitwise_or.at(self._holders, (rows, owners // 64), np.uint64(1) << (owners % 64).astype(np.uint64))

    def weigh(self, words: Words, share: float) -> tuple[Words, Floats]:
        """A document's distinct words, reduced to the rarest `share`, and their IDF."""
        _, firsts = np.unique(_hashes(words), return_index=True)
        keys = self._keys(words[firsts])
        rows = np.searchsorted(self._known, keys).clip(max=len(self._known) - 1)
        rows[self._known[rows] != keys] = len(self._known)
        holders = np.bitwise_or.reduce(self._holders[rows], axis=0)
        idf = paper_idf(np.bitwise_count(holders).sum(axis=1, dtype=np.int64), self._count)
        kept = rarest(idf, share)
        return words[firsts[kept]], idf[kept]

    def score(self, first: tuple[Words, Floats], second: tuple[Words, Floats]) -> float:
        """The IDF of the words of either side that have a match, over the IDF of both."""
        matched, unmatched_columns = 0.0, np.ones(len(second[0]), np.float32)
        for start in range(0, len(first[0]), 256):
            costs = mismatches(first[0][start : start + 256], second[0], self._agreeing)
            matched += float(first[1][start : start + 256] @ (1 - costs.min(axis=1)))
            np.minimum(unmatched_columns, costs.min(axis=0), out=unmatched_columns)
        matched += float(second[1] @ (1 - unmatched_columns))
        return float(matched / (first[1].sum() + second[1].sum()))

    def _keys(self, words: Words) -> NDArray[np.uint64]:
        """(choices, segments): two words match if they share a key, one for each choice of overlays."""
        choices = itertools.combinations(range(words.shape[1]), self._agreeing)
        return np.stack([_hashes(words[:, choice], number) for number, choice in enumerate(choices)])


def _hashes(words: Words, salt: int = 0) -> NDArray[np.uint64]:
    hashes = np.full(len(words), salt, np.uint64)
    for column in words.T:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + column
    return hashes

"""Any number of episodes spliced from real ones, and bm25s over their hard words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mwes import WordDocument

PIECES = 4
_CHUNK = 20_000  # splices at a time


class Splices:
    """Each splice joins four random quarters of random real episodes, so it is about as long as one."""

    def __init__(self, real: Sequence[WordDocument], count: int, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        lengths = np.array([len(episode.words) for episode in real])
        episodes = random.integers(len(real), size=(count, PIECES))
        quarters = lengths[episodes] // PIECES
        self._words = np.concatenate([episode.words for episode in real])
        self._starts = (lengths.cumsum() - lengths)[episodes]  # (splices, PIECES), rows of `_words`
        self._starts += random.integers(lengths[episodes] - quarters + 1)
        self._ends = self._starts + quarters

    def __iter__(self) -> Iterator[WordDocument]:
        for number, (starts, ends) in enumerate(zip(self._starts, self._ends, strict=True)):
            pieces = [self._words[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
            yield WordDocument(np.concatenate(pieces), f"spliced/{number:07}")

    def hard_words(self) -> NDArray[np.bool_]:
        """(words, splices): which splice holds which hard word."""
        hard = self._words[:, 0]
        seen = np.zeros((len(hard) + 1, hard.max() + 1), np.uint16)  # counts before each row; they may wrap
        seen[np.arange(len(hard)) + 1, hard] = 1
        seen = seen.cumsum(axis=0, dtype=np.uint16)
        holds = np.empty((seen.shape[1], len(self._starts)), np.bool_)
        for first in range(0, len(self._starts), _CHUNK):
            part = slice(first, first + _CHUNK)
            holds[:, part] = (seen[self._starts[part]] != seen[self._ends[part]]).any(axis=1).T
        return holds


def bm25s_index(real: Sequence[WordDocument], splices: Splices) -> Any:
    """bm25s, with its numba back end, over the distinct hard words of the real episodes and the splices.

    Its own indexer takes minutes for a million, so this fills in the score matrix that it would make.
    """
    import bm25s

    spliced = splices.hard_words()
    originals = np.stack([np.bincount(each.words[:, 0], minlength=len(spliced)) > 0 for each in real], axis=1)
    holds = np.concatenate([originals, spliced], axis=1)
    retriever = bm25s.BM25(backend="numba")
    sizes, frequencies = holds.sum(axis=0), holds.sum(axis=1)
    idf = np.log(1 + (len(sizes) - frequencies + 0.5) / (frequencies + 0.5))
    saturation = 1 / (1 + retriever.k1 * (1 - retriever.b + retriever.b * sizes / sizes.mean()))
    postings = [row.nonzero()[0].astype(np.int32) for row in holds]
    scores = [(idf[word] * saturation[holders]).astype(np.float32) for word, holders in enumerate(postings)]
    retriever.scores = {
        "data": np.concatenate(scores),
        "indices": np.concatenate(postings),
        "indptr": np.concatenate([[0], frequencies.cumsum()]),
        "num_docs": len(sizes),
    }
    retriever.vocab_dict = {word: word for word in range(len(holds))}
    retriever.unique_token_ids_set = set(retriever.vocab_dict)
    retriever.nonoccurrence_array = None
    return retriever


def check_bm25s_index() -> None:
    """That `bm25s_index` holds what the peer's own indexer makes, on a few episodes."""
    import bm25s

    random = np.random.default_rng(0)
    real = [WordDocument(random.integers(60, size=(length, 2), dtype=np.uint16)) for length in range(20, 50)]
    splices = Splices(real, 200)
    own = bm25s.BM25()
    corpus = [np.unique(episode.words[:, 0]).tolist() for episode in [*real, *splices]]
    tokens = bm25s.tokenization.Tokenized(corpus, {str(word): word for word in range(60)})
    own.index(tokens, show_progress=False)

    for part, values in bm25s_index(real, splices).scores.items():
        np.testing.assert_allclose(values, own.scores[part], rtol=1e-5)

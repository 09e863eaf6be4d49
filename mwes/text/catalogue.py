"""What the user's own names, labels and fields say about a text."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats
from mwes.stores.protocol import Entry
from mwes.text.model import Model
from mwes.text.stems import stem, words_in

_RELATED = 0.75  # Above this cosine, two words describe much the same motion, as "jog" and "run" do.


class Mentions(NamedTuple):
    """How fully a text's words occur, in 0..1."""

    recordings: Floats  # (recordings,): in its name, fields and labels on the whole
    stretches: Floats  # (labelled stretches,)
    words: set[str]  # those that occur anywhere


@dataclass(frozen=True)
class Catalogue:
    """An inverted index. Its rows are the recordings, and then the labelled stretches."""

    names: list[str]
    numbers: dict[str, int]  # of each name
    owners: NDArray[np.int64]  # (stretches,): each one's recording
    times: NDArray[np.float64]  # (stretches, 2) seconds
    rows: dict[str, NDArray[np.int32]]  # by stem
    described: list[str]  # the stems that describe a motion,
    vectors: Floats  # and their (stems, DIMENSIONS)

    @classmethod
    def of(cls, entries: Iterable[Entry], model: Model) -> "Catalogue":
        names, texts, stretches = [], [], []
        for number, entry in enumerate(entries):
            whole = [label.label for label in entry.labels if label.start is None]
            names.append(entry.name)
            texts.append([entry.name, *whole, *(v for v in entry.fields.values() if isinstance(v, str))])
            stretches += [(number, *label) for label in entry.labels if label.start is not None]
        texts += [[label] for _, label, _, _ in stretches]
        by_word: dict[str, list[int]] = {}
        words_of = functools.lru_cache(4096)(words_in)
        for row, own in enumerate(texts):
            for text in own:
                for word in words_of(text):
                    by_word.setdefault(word, []).append(row)
        rows: dict[str, list[int]] = {}
        for word, own_rows in by_word.items():
            for piece in model.pieces(word):
                rows.setdefault(piece, []).extend(own_rows)
        described = {
            stem(word): word for word in by_word if model.is_english(word) and model.confidence(word) == 1
        }
        return cls(
            names,
            {name: number for number, name in enumerate(names)},
            np.array([each[0] for each in stretches], np.int64),
            np.array([each[2:] for each in stretches], np.float64).reshape(-1, 2),
            {piece: np.array(own_rows, np.int32) for piece, own_rows in rows.items()},
            list(described),
            np.array([model.embed_word(word) for word in described.values()], np.float32),
        )

    def mentions(self, words: Sequence[str], model: Model) -> Mentions:
        """The square of the share of the words that a row has, the rarer counting more."""
        count = len(self.names) + len(self.owners)
        shares, total, found = np.zeros(count, np.float32), 1e-9, set()
        for word in dict.fromkeys(words):
            related = self._related(word, model)
            for piece in model.pieces(word):
                has = np.zeros(count, np.float32)
                for other, likeness in [*related, (piece, 1.0)]:
                    has[self.rows.get(other, [])] = likeness
                holders = np.count_nonzero(has)
                weight = 1 + np.log((count + 1) / (holders + 1)) / np.log(count + 2)
                shares, total = shares + np.float32(weight) * has, total + float(weight)
                found |= {word} if holders else set()
        shares = np.square(shares / total)
        return Mentions(shares[: len(self.names)], shares[len(self.names) :], found)

    def _related(self, word: str, model: Model) -> list[tuple[str, float]]:
        """Each stem with what it counts for in the word's place, the closest last."""
        if not self.described:
            return []
        cosines = self.vectors @ model.embed_word(word) * model.confidence(word)
        close = sorted((cosines > _RELATED).nonzero()[0], key=cosines.__getitem__)
        return [(self.described[at], 0.8 * float(cosines[at])) for at in close]

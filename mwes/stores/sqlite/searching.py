"""The part of the inverted index that queries have needed so far, in memory."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Words
from mwes.stores.bitmaps import LANES, BitmapScorer
from mwes.stores.protocol import EVERYTHING, MAX_QUERY_WORDS, Filter, Terms
from mwes.stores.sqlite import tables
from mwes.stores.sqlite.database import View
from mwes.stores.sqlite.tables import condition

_BITMAP_BUDGET = 512 << 20  # bytes; past it the cache starts afresh
_FILTERS_KEPT = 8
_NAMES_KEPT = 100_000
_SURPLUS = 3  # times the candidates asked for are tested against a new filter


class Searcher:
    """Its caller holds the reading session, so one thread uses it at a time."""

    def __init__(self, view: View) -> None:
        self.content, self._revision = view.content, view.revision
        width = -(-view.slots // LANES)
        norms = tables.read_norms(view)[: width * LANES]
        self._sizes = norms["size"].clip(max=0xFFFF).astype(np.uint16)
        capacity = min(max(_BITMAP_BUDGET // (8 * width), MAX_QUERY_WORDS), 1 << 16)
        self._bitmaps = np.empty((capacity, width), np.uint64)  # Rows take memory only once they are used.
        self._scorer = BitmapScorer(self._bitmaps, np.ascontiguousarray(norms["tiebreak"], np.uint32))
        self._rows_used = 0
        self._row_of_word = np.full(1 << 16, -1, np.intp)
        self._filtered_sizes: dict[Filter, Words] = {}  # 0 where a recording is ruled out
        self._names: dict[int, str] = {}
        self.slots: dict[str, int] = {}  # of recent candidates, whose documents are asked for next

    def candidates(self, view: View, terms: Terms, count: int, where: Filter) -> list[str]:
        rows = self._row_of_word.take(terms.words)
        if -1 in rows.tolist():
            self._load(view, terms.words.tolist())
            rows = self._row_of_word.take(terms.words)
        count, best = min(count, view.size), partial(self._scorer.best, rows, terms.weights, terms.offset)
        if where is EVERYTHING or where == EVERYTHING:
            return self._names_of(view, best(self._sizes, count))
        if view.revision != self._revision:  # Labels and fields may have changed.
            self._revision, self._filtered_sizes = view.revision, {}
        if where not in self._filtered_sizes:
            # Listing all that a broad filter admits takes long, and is needless if enough of the best pass.
            if (asked := _SURPLUS * count) <= view.size // 100:
                slots = best(self._sizes, asked)
                passing = set(_admitted(view, where, among=slots).tolist())
                if len(passing) >= count or len(slots) < asked:
                    return self._names_of(view, [slot for slot in slots if slot in passing][:count])
            self._keep_filter(view, where)
        return self._names_of(view, best(self._filtered_sizes[where], count))

    def _load(self, view: View, words: list[int]) -> None:
        if self._rows_used + len(words) > len(self._bitmaps):
            self._rows_used = 0
            self._row_of_word[:] = -1
        for word in words:
            if self._row_of_word[word] < 0:
                bitmap = self._bitmaps[self._rows_used]
                bitmap[:] = 0
                tables.read_bitmap(view, word, bitmap.view(np.uint8))
                self._row_of_word[word] = self._rows_used
                self._rows_used += 1

    def _keep_filter(self, view: View, where: Filter) -> None:
        slots = _admitted(view, where)
        sizes = np.zeros_like(self._sizes)
        sizes[slots] = self._sizes[slots]
        if len(self._filtered_sizes) == _FILTERS_KEPT:
            del self._filtered_sizes[next(iter(self._filtered_sizes))]
        self._filtered_sizes[where] = sizes

    def _names_of(self, view: View, slots: list[int]) -> list[str]:
        names = self._names
        try:
            return list(map(names.__getitem__, slots))
        except KeyError:
            if len(names) > _NAMES_KEPT:
                names.clear()
                self.slots.clear()
            unknown = [slot for slot in slots if slot not in names]
            for slot, name in view.matching("SELECT slot, name FROM entries WHERE slot IN ({})", unknown):
                names[slot], self.slots[name] = name, slot
            return [names[slot] for slot in slots if slot in names]


def _admitted(view: View, where: Filter, among: list[int] | None = None) -> NDArray[np.intp]:
    """The slots that pass a filter. They travel as one text, which is far quicker than a row each."""
    test, values = condition(where)
    if among is not None:
        test += f" AND slot IN ({','.join(map(str, among))})"
    query = f"SELECT ifnull(group_concat(slot), '') FROM entries WHERE {test}"
    return np.fromstring(view.sql.execute(query, values).fetchone()[0], np.intp, sep=",")


def _compile() -> None:
    scorer = BitmapScorer(np.zeros((1, 1), np.uint64), np.zeros(LANES, np.uint32))
    scorer.best(np.zeros(1, np.intp), np.zeros(1, np.uint16), 0, np.ones(LANES, np.uint16), 1)


_compile()  # on import, which is before any transaction, so that no writer has to wait for the compiler

"""Kernel ridge regression with a Gaussian kernel on a bounded number of landmarks, and scaling for it."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats
from mwes.recognition.examples import Indices
from mwes.recognition.saving import Saved

_ROWS = 1024  # At a time, which bounds the memory.
_JITTER = 1e-3  # Keeps the equations solvable when landmarks coincide.


@dataclasses.dataclass(frozen=True, eq=False)
class Points(Saved, tags="Points: stored"):
    """Feature vectors to measure distances to. Half precision halves a model's size."""

    stored: NDArray[np.float16]  # (points, features)

    @cached_property
    def _prepared(self) -> tuple[Floats, Floats]:
        points = self.stored.astype(np.float32)
        return points, np.vecdot(points, points)

    def squared_distances(self, features: Floats) -> Floats:
        """(len(features), points)."""
        points, energies = self._prepared
        squares = features @ points.T
        squares *= -2
        squares += energies
        squares += np.vecdot(features, features)[:, None]
        return np.maximum(squares, 0, out=squares)

    def likeness(self, features: Floats) -> Iterator[tuple[slice, Floats]]:
        """exp(-squared distance), some rows at a time."""
        for first in range(0, len(features), _ROWS):
            rows = slice(first, first + _ROWS)
            # The cap keeps out numbers too small for the processor's fast path.
            yield rows, np.exp(-np.minimum(self.squared_distances(features[rows]), 30))

    def kernel(self, features: Floats) -> Floats:
        """(len(features), points): all of `likeness`."""
        return np.concatenate([part for _, part in self.likeness(features)])


@dataclasses.dataclass(frozen=True, eq=False)
class Ridge(Saved, tags="Ridge: landmarks weights"):
    """Far from every landmark, it predicts 0."""

    landmarks: Points
    weights: Floats  # (landmarks, outputs)

    def predict(self, features: Floats) -> Floats:
        """(len(features), outputs)."""
        return np.concatenate([kernel @ self.weights for _, kernel in self.landmarks.likeness(features)])


def fit_ridge(features: Floats, targets: Floats, chosen: Indices, penalty: float) -> Ridge:
    """Minimises the squared error plus `penalty` times the function's squared norm.

    The landmarks are the ascending rows `chosen`. With every row chosen this is exact. With fewer, the time
    grows only in line with the rows.
    """
    from scipy.linalg import cho_factor, cho_solve

    # The chosen rows are rounded in place, so that their kernel is the landmarks' own.
    features[chosen] = rounded = features[chosen].astype(np.float16)
    landmarks = Points(rounded)
    system, right = penalty * _JITTER * np.eye(len(chosen)), np.zeros((len(chosen), targets.shape[1]))
    for rows, kernel in landmarks.likeness(features):
        precise, own = kernel.astype(float), slice(*np.searchsorted(chosen, [rows.start, rows.stop]))
        system += precise.T @ precise
        system[own] += penalty * precise[chosen[own] - rows.start]
        right += precise.T @ targets[rows]
    factor = cho_factor(system, lower=True, overwrite_a=True, check_finite=False)
    return Ridge(landmarks, cho_solve(factor, right, check_finite=False).astype(np.float32))


class CrossValidation:
    """Exact ridge regression on some rows, which tells at little cost how it would do without any of them."""

    def __init__(self, features: Floats, targets: Floats, penalty: float) -> None:
        points = Points(features.astype(np.float16))
        self.kernel = points.kernel(points.stored.astype(np.float32))
        self._inverse = np.linalg.inv(self.kernel + penalty * np.eye(len(features)))
        self._targets, self._weights = targets, self._inverse @ targets
        self.ridge = Ridge(points, self._weights.astype(np.float32))

    def held_out(self, groups: NDArray[np.integer]) -> Floats:
        """(rows, outputs): what each row is predicted as by the rows outside its group."""
        predicted = self._targets.copy()
        for rows in _members(groups):
            predicted[rows] -= np.linalg.solve(self._inverse[np.ix_(rows, rows)], self._weights[rows])
        return predicted


def _members(groups: NDArray[np.integer]) -> list[Indices]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def balanced_choice(groups: NDArray[np.integer], count: int) -> Indices:
    """At most `count` rows, ascending: all of a small group, and an even spread of a large one."""
    if len(groups) <= count:
        return np.arange(len(groups))
    members, chosen, left = _members(groups), [], count
    for done, rows in enumerate(sorted(members, key=len)):
        share = min(len(rows), left // (len(members) - done))
        chosen.append(rows[np.linspace(0, len(rows) - 1, share).astype(np.intp)])
        left -= share
    return np.sort(np.concatenate(chosen))


def spread_of(rows: Floats) -> float:
    """The root mean squared length of centred `rows`; 1 if they are all the same."""
    spread = float(np.sqrt(np.vecdot(rows, rows).mean()))
    return spread if spread > 1e-4 else 1.0


def equalising(blocks: Sequence[Floats]) -> Floats:
    """(all columns,): the factors that give each block of (rows, columns) a spread of 1."""
    factors = [1 / spread_of(block - block.mean(axis=0)) for block in blocks]
    return np.repeat(np.array(factors, np.float32), [block.shape[1] for block in blocks])

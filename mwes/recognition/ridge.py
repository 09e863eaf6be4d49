"""Kernel ridge regression with a Gaussian kernel on a bounded number of landmarks, and scaling for it."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mwes.motion import Floats
from mwes.recognition.examples import Indices
from mwes.recognition.protocol import Saved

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
    landmarks = _landmarks(features, chosen)
    return Ridge(landmarks, _solved(landmarks.likeness(features), targets, chosen, penalty)[0])


def fit_ridge_checked(
    features: Floats, targets: Floats, chosen: Indices, penalty: float
) -> tuple[Ridge, Floats]:
    """The same, and (rows, outputs): what each row would be predicted as, had it not been learnt from."""
    from scipy.linalg import solve_triangular

    landmarks = _landmarks(features, chosen)
    kernels, left_out = list(landmarks.likeness(features)), np.empty_like(targets)
    weights, factor = _solved(kernels, targets, chosen, penalty)
    for rows, kernel in kernels:
        leverage = np.square(solve_triangular(factor, kernel.T, lower=True, check_finite=False)).sum(axis=0)
        errors = targets[rows] - kernel @ weights
        left_out[rows] = targets[rows] - errors / np.maximum(1 - leverage[:, None], 1e-4)
    return Ridge(landmarks, weights), left_out


def _landmarks(features: Floats, chosen: Indices) -> Points:
    """The chosen rows are rounded in place, so that their kernel is the landmarks' own."""
    features[chosen] = rounded = features[chosen].astype(np.float16)
    return Points(rounded)


def _solved(
    kernels: Iterable[tuple[slice, Floats]], targets: Floats, chosen: Indices, penalty: float
) -> tuple[Floats, NDArray[np.float64]]:
    """The weights, and the Cholesky factor of the equations."""
    from scipy.linalg import cho_solve, cholesky

    system, right = penalty * _JITTER * np.eye(len(chosen)), np.zeros((len(chosen), targets.shape[1]))
    for rows, kernel in kernels:
        precise, own = kernel.astype(float), slice(*np.searchsorted(chosen, [rows.start, rows.stop]))
        system += precise.T @ precise
        system[own] += penalty * precise[chosen[own] - rows.start]
        right += precise.T @ targets[rows]
    factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve((factor, True), right, check_finite=False).astype(np.float32), factor


def balanced_choice(groups: NDArray[np.integer], count: int) -> Indices:
    """At most `count` rows, ascending: all of a small group, and an even spread of a large one."""
    if len(groups) <= count:
        return np.arange(len(groups))
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    chosen, left = [], count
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

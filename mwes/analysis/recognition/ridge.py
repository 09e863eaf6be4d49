"""Kernel ridge regression with a Gaussian kernel, on a bounded number of landmarks."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mwes.analysis.recognition.parts import Part
from mwes.motion import Floats

_ROWS = 1024  # At a time, which bounds the memory.
_JITTER = 1e-3  # Keeps the equations solvable when landmarks coincide.


@dataclasses.dataclass(frozen=True, eq=False)
class Points(Part):
    """Feature vectors to measure distances to. Half precision halves a model's size."""

    stored: NDArray[np.float16]  # (points, features)

    @cached_property
    def _prepared(self) -> tuple[Floats, Floats]:
        points = self.stored.astype(np.float32)
        return np.multiply(points.T, -2, order="C"), np.vecdot(points, points)

    def squared_distances(self, features: Floats) -> Floats:
        """(len(features), points)."""
        doubled, energies = self._prepared
        squares = features @ doubled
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
class Ridge(Part):
    """Far from every landmark, it predicts 0."""

    landmarks: Points
    weights: Floats  # (landmarks, outputs)

    def predict(self, features: Floats) -> Floats:
        """(len(features), outputs)."""
        return np.concatenate([kernel @ self.weights for _, kernel in self.landmarks.likeness(features)])


class RidgeFit:
    """Minimises the squared error plus `penalty` times the function's squared norm.

    With every row as a landmark this is exact. With fewer, the time grows only in line with the rows.
    """

    def __init__(self, features: Floats, targets: Floats, landmarks: Floats, penalty: float) -> None:
        from scipy.linalg import cho_factor, cho_solve

        points = Points(landmarks.astype(np.float16))
        system = np.concatenate(
            [k for _, k in points.likeness(points.stored.astype(np.float32))], dtype=float
        )
        system[np.diag_indices(len(system))] += _JITTER
        system *= penalty
        right = np.zeros((len(system), targets.shape[1]))
        for rows, kernel in points.likeness(features):
            precise = kernel.astype(float)
            system += precise.T @ precise
            right += precise.T @ targets[rows]
        self._factor = cho_factor(system, lower=True, overwrite_a=True, check_finite=False)
        self._features, self._targets = features, targets
        self.ridge = Ridge(points, cho_solve(self._factor, right, check_finite=False).astype(np.float32))

    def left_out(self) -> Floats:
        """(rows, outputs): what each row would be predicted as, had it not been learnt from."""
        from scipy.linalg import solve_triangular

        predictions = np.empty_like(self._targets)
        for rows, kernel in self.ridge.landmarks.likeness(self._features):
            solved = solve_triangular(self._factor[0], kernel.T, lower=True, check_finite=False)
            leverage = np.square(solved).sum(axis=0)[:, None]
            errors = self._targets[rows] - kernel @ self.ridge.weights
            predictions[rows] = self._targets[rows] - errors / np.maximum(1 - leverage, 1e-4)
        return predictions


def balanced_choice(groups: NDArray[np.integer], count: int) -> NDArray[np.intp]:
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


def principal_axes(rows: Floats, count: int) -> Floats:
    """(features, at most count) of centred `rows`, the widest first."""
    return np.linalg.eigh((rows.T @ rows).astype(float))[1][:, ::-1][:, :count].astype(np.float32)


def spread_of(rows: Floats) -> float:
    """The root mean squared length of centred `rows`; 1 if they are all the same."""
    spread = float(np.sqrt(np.vecdot(rows, rows).mean()))
    return spread if spread > 1e-4 else 1.0


def equalising(blocks: Sequence[Floats]) -> Floats:
    """(all columns,): the factors that give each block of (rows, columns) a spread of 1."""
    factors = [1 / spread_of(block - block.mean(axis=0)) for block in blocks]
    return np.repeat(np.array(factors, np.float32), [block.shape[1] for block in blocks])

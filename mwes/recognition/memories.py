"""Fading means of the steps around each step: the context in which an annotator judges it."""

import numpy as np
from more_itertools import sliced

from mwes.motion import Floats

FADING = np.array([0.01, 2.5, 8, 30])  # steps in which each memory falls to 1/e; the first is the step itself
_BLOCK = 32  # steps that one product takes in
_AGES = np.subtract.outer(np.arange(_BLOCK), np.arange(_BLOCK))[:, None]


def _left_after(steps: np.ndarray) -> Floats:
    """(len(steps), memories, ...). What is too small for the processor's fast path is nothing."""
    shares = np.exp(-np.maximum(steps, 0) / FADING[:, None])
    return np.where((steps >= 0) & (shares > 1e-12), shares, 0).astype(np.float32)


_KEPT = _left_after(_AGES[:, :, :1] + 1)  # (steps, memories, 1): of the means before the block
_TAKEN = _left_after(_AGES) * (1 - _KEPT[0])  # (steps, memories, steps): of each step in the block


class Memory:
    """Means of the steps so far, fading at several paces."""

    def __init__(self) -> None:
        self._means: Floats | float = 0.0

    def add(self, steps: Floats) -> Floats:
        """(steps, memories * dimensions)."""
        history = []
        for block in sliced(steps, _BLOCK):
            count = len(block)
            taken = _TAKEN[:count, :, :count].reshape(-1, count) @ block
            history.append(_KEPT[:count] * self._means + taken.reshape(count, len(FADING), -1))
            self._means = history[-1][-1]
        return np.concatenate(history).reshape(len(steps), -1)


def both_ways(steps: Floats) -> Floats:
    """Each step with the memories of its past and of its future."""
    future = Memory().add(np.ascontiguousarray(steps[::-1]))[::-1, steps.shape[1] :]
    return np.hstack([Memory().add(steps), future])

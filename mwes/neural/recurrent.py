"""The one recurrent network, which classifies a clip or scores every step."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from mwes.motion import Floats
from mwes.neural.networks import Weights, restored

Memory = tuple[Tensor, Tensor]

_WIDTH = 128  # of the layer before the LSTM
_STATE_EACH_WAY, _STATE_ONE_WAY = 128, 160
_INPUT_DROPOUT, _DROPOUT = 0.1, 0.3
_LEAST_SPREAD = 0.02  # An input that hardly varies in training is not blown up.
_RARELY = -3.0  # The logit from which each class starts: at most steps it is not under way.


class Recurrent(nn.Module):
    """Inputs are (runs, steps, inputs). Outputs are logits: for each run if `pooled`, else for each step."""

    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int, classes: int, both_ways: bool, pooled: bool) -> None:
        super().__init__()
        self.pooled = pooled
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.entry = nn.Sequential(
            nn.Dropout(_INPUT_DROPOUT),
            nn.Linear(inputs, _WIDTH),
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
        )
        state = _STATE_EACH_WAY if both_ways else _STATE_ONE_WAY
        self.lstm = nn.LSTM(_WIDTH, state, batch_first=True, bidirectional=both_ways)
        self.dropout = nn.Dropout(_DROPOUT)
        self.head = nn.Linear(state * (1 + both_ways) * (1 + pooled), classes)
        if not pooled:
            nn.init.constant_(self.head.bias, _RARELY)

    @classmethod
    def suiting(cls, inputs: Floats, classes: int, both_ways: bool, pooled: bool) -> Self:
        """An untrained network that scales its inputs as these need."""
        network = cls(inputs.shape[2], classes, both_ways, pooled)
        network.centre[:] = torch.tensor(inputs.mean(axis=(0, 1)))
        network.spread[:] = torch.tensor(np.maximum(inputs.std(axis=(0, 1)), _LEAST_SPREAD))
        return network

    @classmethod
    def restore(cls, weights: Weights, both_ways: bool, pooled: bool) -> Self:
        inputs, classes = len(weights["centre"]), len(weights["head.bias"])
        return restored(lambda: cls(inputs, classes, both_ways, pooled), weights)

    def states(self, inputs: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        """(runs, steps, state), and the memory from which the same runs can go on."""
        return self.lstm(self.entry((inputs - self.centre) / self.spread), memory)

    def features(self, inputs: Tensor) -> Tensor:
        """What the last layer sees: each step's state or, if pooled, the states' mean and maximum."""
        states, _ = self.states(inputs)
        return torch.cat([states.mean(dim=1), states.amax(dim=1)], dim=1) if self.pooled else states

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.dropout(self.features(inputs)))

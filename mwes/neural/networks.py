"""Between the plain arrays that a collection keeps and networks on PyTorch's best device."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from mwes.motion import Floats

Network = TypeVar("Network", bound=nn.Module)
Weights = dict[str, np.ndarray]

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=DEVICE)


def array(values: Tensor) -> Floats:
    return values.numpy(force=True)


def weights_of(network: nn.Module) -> Weights:
    return {name: array(values).copy() for name, values in network.state_dict().items()}


def restored(build: Callable[[], Network], weights: Weights) -> Network:
    """The network that `build` makes, with these weights, ready to answer."""
    # Building draws random weights; the caller's seed must not feel it.
    with torch.random.fork_rng(devices=[]):
        network = build()
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.to(DEVICE).eval()

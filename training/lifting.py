"""Train the lifting network: `python -m training.lifting DATA`, where DATA holds cmu/ and ui-prmd/.

It needs PyTorch and one core. A tenth of cmu's performers are held back, and the errors shown are theirs.
"""

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from mwes.body.lifting import ANSWER, BONES, INPUTS, PARTNERS, SIGNS
from training.filming import Filming, Library

WIDTH, HIDDEN, BLOCKS = 128, 128, 4
BATCH, STEPS = 1024, 8000
RATE, WARMING, COOLING, DECAY = 3e-3, 40, 4000, 0.02
# What an error counts for: in each bone, in the pelvis's velocity and in the heading
_IMPORTANCE = torch.tensor([2.0, 0.7, 0.7, 0.5, *(1.0,) * 4, *(1.3, 0.9) * 2, 1.0, 0.7])
_CROSS = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)


class Network(torch.nn.Module):
    """The twin of the one in mwes/body/lifting.py, which describes it."""

    def __init__(self) -> None:
        super().__init__()
        shapes = {"first": (INPUTS, WIDTH), "last": (WIDTH, math.prod(ANSWER))}
        for block in range(BLOCKS):
            shapes |= {f"up{block}": (WIDTH, 2 * HIDDEN), f"down{block}": (HIDDEN, WIDTH)}
        gains = {"first": 1.0, "up": 1.0, "down": 0.3, "last": 0.05}
        self.weights = torch.nn.ParameterDict(
            [
                (name, torch.randn(2, *shape) * gains[name.rstrip("0123456789")] / math.sqrt(shape[0]))
                for name, shape in shapes.items()
            ]
        )

    def forward(self, inputs: Tensor) -> Tensor:
        state = inputs @ self.weights["first"]
        for block in range(BLOCKS):
            size = (state.square().mean(dim=(0, 2), keepdim=True) + 1e-6).rsqrt()
            gates, values = _crossed(state * size @ self.weights[f"up{block}"]).chunk(2, dim=2)
            state = torch.baddbmm(state, _crossed(gates.relu() * values), self.weights[f"down{block}"])
        own, mirrored = _crossed(state @ self.weights["last"]).reshape(2, -1, *ANSWER)
        return own + mirrored.index_select(2, torch.from_numpy(PARTNERS)) * torch.from_numpy(SIGNS)


def _crossed(halves: Tensor) -> Tensor:
    return (_CROSS @ halves.flatten(1)).view_as(halves)


def loss_of(answers: Tensor, truth: Tensor) -> Tensor:
    """Distances, not their squares, so that it takes one of a picture's two readings. Movement counts too."""
    errors = answers - truth
    errors = torch.cat([errors, 2 * (errors[:, 3:] - errors[:, :2])], dim=1)
    return ((errors.square() @ torch.ones(3) + 1e-3).sqrt() * _IMPORTANCE).mean()


class Soap:
    """Adam along the principal axes of a matrix's gradients (Vyas et al. 2024), for (2, rows, columns)."""

    def __init__(self, weights: Tensor) -> None:
        self._weights = weights
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._spreads = [torch.zeros(2, size, size) for size in weights.shape[1:]]
        self._axes = [torch.eye(size).expand(2, -1, -1) for size in weights.shape[1:]]

    @torch.no_grad()
    def step(self, step: int, rate: float) -> None:
        gradient, self._weights.grad = self._weights.grad, None
        if step < 20 or step % 3 == 0:
            for spread, side in zip(self._spreads, (gradient, gradient.mT), strict=True):
                spread.baddbmm_(side, side.mT, beta=0.97)
        if step in (1, 4, 10, 20) or step % 60 == 0:
            left, right = self._axes
            self._axes = [torch.linalg.eigh(spread.double())[1].float() for spread in self._spreads]
            left, right = self._axes[0].mT @ left, right.mT @ self._axes[1]
            self._mean, self._square = (
                left @ self._mean @ right,
                left.square() @ self._square @ right.square(),
            )
        left, right = self._axes
        gradient = left.mT @ gradient @ right
        self._mean.lerp_(gradient, 0.07)
        self._square.lerp_(gradient.square(), 0.01)
        change = self._mean / ((self._square / (1 - 0.99**step)).sqrt() + 1e-9)
        self._weights.baddbmm_(left @ change, right.mT, beta=1 - rate * DECAY, alpha=-rate / (1 - 0.93**step))


def rate_at(step: int, steps: int) -> float:
    return RATE * min(step / WARMING, 1, (steps + 1 - step) / COOLING)


def batches(filming: Filming) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        inputs, truth = map(torch.from_numpy, filming.examples())
        yield from zip(inputs.split(BATCH, dim=1), truth.split(BATCH), strict=True)


def train(data: Path, output: Path, steps: int, seed: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    held_inputs, held_truth = map(torch.from_numpy, Filming(Library.read(data, held_back=True), 0).examples())
    network = Network()
    optimisers = [Soap(weights) for weights in network.parameters()]
    examples = batches(Filming(Library.read(data), seed))
    for step in range(1, steps + 1):
        inputs, truth = next(examples)
        loss_of(network(inputs), truth).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        rate = rate_at(step, steps)
        for optimiser in optimisers:
            optimiser.step(step, rate)
        if step % 250 == 0 or step == steps:
            with torch.no_grad():
                answers = network(held_inputs)
            cosines = torch.cosine_similarity(answers, held_truth, dim=3)[..., : len(BONES)]
            degrees, loss = cosines.clamp(-1, 1).acos().rad2deg().mean(), loss_of(answers, held_truth)
            print(
                f"step {step}, {time.process_time():.0f} s: loss {loss:.4f}, {degrees:.2f} degrees",
                flush=True,
            )
            save_file({name: each.detach().half() for name, each in network.weights.items()}, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("mwes/weights/lifting.safetensors"))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=1)
    train(**vars(parser.parse_args()))

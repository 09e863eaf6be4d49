"""The one training loop: learn until held-out examples stop improving, then settle on all of them."""

import copy
import math
from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mwes._util.progress import counter
from mwes.errors import UsageError
from mwes.motion import Floats
from mwes.neural.networks import DEVICE, Network, tensor
from mwes.recognition.examples import Indices
from mwes.recognition.protocol import Options

Batch = tuple[Floats, Floats]  # inputs, and targets with the classes on the last axis
Draw = Callable[[np.random.Generator], Batch]

_HELD_OUT = 1 / 8  # of the examples
_MOST_OF_A_CLASS = 1 / 4  # that is held out
_CHECK_BATCHES = 4
_CHECKS = 16  # in a run that never stops early
_FEWEST_BETWEEN = 15  # steps between two checks
_PATIENCE = 5  # checks
_SETTLING = 1 / 3  # of the steps
_WARMING = 30  # steps
_WEIGHT_DECAY = 0.05


class Course(NamedTuple):
    """What a network is to learn."""

    title: str  # for the progress bar
    holds: NDArray[np.bool_]  # (examples, classes): which classes occur in each example
    source: Callable[[Indices], Draw]  # of augmented batches, made of these examples alone
    loss: Callable[[Tensor, Tensor], Tensor]  # of the network's output and the targets
    rate: float  # of learning


def fit(build: Callable[[Floats], Network], course: Course, options: Options) -> Network:
    """Train the network that `build` makes when shown some inputs, for at most `options["steps"]` batches."""
    steps, seed = _whole(options, "steps", 1), _whole(options, "seed", 0)
    random = np.random.default_rng(seed)
    everything = course.source(np.arange(len(course.holds)))
    settling = math.ceil(steps * _SETTLING)
    with torch.random.fork_rng(), counter(course.title, "steps", steps) as advance:
        torch.manual_seed(seed)
        network = build(np.concatenate([everything(random)[0] for _ in range(_CHECK_BATCHES)])).to(DEVICE)
        learner = _Learner(network, course, random, advance)
        if (held := held_out(course.holds, random)).any():
            learner.learn_while_improving(held, steps - settling)
        else:
            learner.learn(everything, np.ones(steps - settling))
        learner.learn(everything, np.linspace(1, 0, settling, endpoint=False))
    return network.eval()


def held_out(holds: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.bool_]:
    """(examples,): a random part that leaves each class most of its examples, and a rare class all."""
    held = np.zeros(len(holds), bool)
    spare, wanted = np.floor(holds.sum(axis=0) * _MOST_OF_A_CLASS), int(len(holds) * _HELD_OUT)
    for place in random.permutation(len(holds)):
        if wanted and spare[holds[place]].all():
            held[place] = True
            spare, wanted = spare - holds[place], wanted - 1
    return held


class _Learner:
    def __init__(
        self,
        network: nn.Module,
        course: Course,
        random: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self.network, self.course, self.random, self.advance = network, course, random, advance
        self.optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        self.steps = 0

    def learn(self, draw: Draw, paces: NDArray[np.float64]) -> None:
        """One batch for each pace, which is a share of the full learning rate."""
        self.network.train()
        for pace in paces.tolist():
            self.steps += 1
            self.optimiser.param_groups[0]["lr"] = self.course.rate * min(pace, self.steps / _WARMING)
            self.optimiser.zero_grad()
            self._loss(draw(self.random)).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optimiser.step()
            self.advance(1)

    def learn_while_improving(self, held: NDArray[np.bool_], steps: int) -> None:
        """Ends with the weights that did best on the `held` examples, which it does not learn from."""
        draw, check = (self.course.source(np.flatnonzero(part)) for part in (~held, held))
        batches = [check(self.random) for _ in range(_CHECK_BATCHES)]
        losses: list[float] = []
        for paces in np.array_split(np.ones(steps), max(1, min(_CHECKS, steps // _FEWEST_BETWEEN))):
            self.learn(draw, paces)
            self.network.eval()
            with torch.no_grad():
                losses.append(sum(self._loss(batch).item() for batch in batches))
            since_best = len(losses) - 1 - np.argmin(losses)
            if since_best == 0:
                best = copy.deepcopy(self.network.state_dict())
            elif since_best == _PATIENCE:
                break
        self.network.load_state_dict(best)

    def _loss(self, batch: Batch) -> Tensor:
        inputs, targets = map(tensor, batch)
        return self.course.loss(self.network(inputs), targets)


def _whole(options: Options, name: str, least: int) -> int:
    value = options[name]
    if not (isinstance(value, Integral) and least <= int(value) < 2**32):
        raise UsageError(f"{name} must be a whole number from {least} to {2**32 - 1}, not {value!r}")
    return int(value)

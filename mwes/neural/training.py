"""The one training loop, and the way between networks and the plain arrays that a collection keeps.

A network learns until held-out examples stop improving, then settles on all of them.
"""

import copy
import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mwes._util.progress import counter
from mwes.methods import Method
from mwes.motion import Floats
from mwes.recognition.examples import Indices

Network = TypeVar("Network", bound=nn.Module)
Weights = dict[str, np.ndarray]
Batch = tuple[Floats, Floats]  # inputs, and targets with the classes on the last axis
Draw = Callable[[np.random.Generator], Batch]

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@dataclasses.dataclass(frozen=True)
class Schedule:
    held_out: float = 1 / 8  # of the examples
    most_of_a_class: float = 1 / 4  # that is held out
    check_batches: int = 4
    checks: int = 16  # in a run that never stops early
    fewest_between: int = 15  # steps between two checks
    patience: int = 5  # checks
    settling: float = 1 / 3  # of the steps
    warming: int = 30  # steps
    weight_decay: float = 0.05


PARAMETERS = Schedule()


class Task(NamedTuple):
    """What a network is to learn."""

    title: str  # for the progress bar
    holds: NDArray[np.bool_]  # (examples, classes): which classes occur in each example
    source: Callable[[Indices], Draw]  # of augmented batches, made of these examples alone
    loss: Callable[[Tensor, Tensor], Tensor]  # of the network's output and the targets
    rate: float  # of learning


def train(build: Callable[[Floats], Network], task: Task, method: Method) -> Network:
    """Train the network that `build` makes when shown some inputs, for at most `method.steps` batches."""
    steps, seed = method.steps, method.seed
    random = np.random.default_rng(seed)
    everything = task.source(np.arange(len(task.holds)))
    settling = math.ceil(steps * PARAMETERS.settling)
    with torch.random.fork_rng(), counter(task.title, "steps", steps) as advance:
        torch.manual_seed(seed)
        network = build(np.concatenate([everything(random)[0] for _ in range(PARAMETERS.check_batches)])).to(
            DEVICE
        )
        learner = _Learner(network, task, random, advance)
        if (held := held_out(task.holds, random)).any():
            learner.learn_while_improving(held, steps - settling)
        else:
            learner.learn(everything, np.ones(steps - settling))
        learner.learn(everything, np.linspace(1, 0, settling, endpoint=False))
    return network.eval()


def held_out(holds: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.bool_]:
    """(examples,): a random part that leaves each class most of its examples, and a rare class all."""
    held = np.zeros(len(holds), bool)
    spare, wanted = (
        np.floor(holds.sum(axis=0) * PARAMETERS.most_of_a_class),
        int(len(holds) * PARAMETERS.held_out),
    )
    for place in random.permutation(len(holds)):
        if wanted and spare[holds[place]].all():
            held[place] = True
            spare, wanted = spare - holds[place], wanted - 1
    return held


class _Learner:
    def __init__(
        self,
        network: nn.Module,
        task: Task,
        random: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self.network, self.task, self.random, self.advance = network, task, random, advance
        self.optimiser = torch.optim.AdamW(
            network.parameters(), weight_decay=PARAMETERS.weight_decay, fused=True
        )
        self.steps = 0

    def learn(self, draw: Draw, paces: NDArray[np.float64]) -> None:
        """One batch for each pace, which is a share of the full learning rate."""
        self.network.train()
        for pace in paces.tolist():
            self.steps += 1
            self.optimiser.param_groups[0]["lr"] = self.task.rate * min(pace, self.steps / PARAMETERS.warming)
            self.optimiser.zero_grad()
            self._loss(draw(self.random)).backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optimiser.step()
            self.advance(1)

    def learn_while_improving(self, held: NDArray[np.bool_], steps: int) -> None:
        """Ends with the weights that did best on the `held` examples, which it does not learn from."""
        draw, check = (self.task.source(np.flatnonzero(part)) for part in (~held, held))
        batches = [check(self.random) for _ in range(PARAMETERS.check_batches)]
        losses: list[float] = []
        for paces in np.array_split(
            np.ones(steps), max(1, min(PARAMETERS.checks, steps // PARAMETERS.fewest_between))
        ):
            self.learn(draw, paces)
            self.network.eval()
            with torch.no_grad():
                losses.append(sum(self._loss(batch).item() for batch in batches))
            since_best = len(losses) - 1 - np.argmin(losses)
            if since_best == 0:
                best = copy.deepcopy(self.network.state_dict())
            elif since_best == PARAMETERS.patience:
                break
        self.network.load_state_dict(best)

    def _loss(self, batch: Batch) -> Tensor:
        inputs, targets = map(tensor, batch)
        return self.task.loss(self.network(inputs), targets)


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

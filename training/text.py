"""Train the text networks: `python -m training.text DATA`, where DATA holds cmu/ and ui-prmd/.

It needs PyTorch, transformers and one core. A tenth of cmu's performers are held back, and the precision
shown is theirs.
"""

import argparse
import csv
import itertools
import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize, relu

from mwes.encoding.track import UNIT, offsets_of
from mwes.motion import Floats
from mwes.text.model import DILATIONS, DIMENSIONS, INPUTS, SHARPNESS, Model, neighbours
from mwes.text.stems import stem, stems_in, words_in
from training.captions import ACTIONS, Example, Examples, cmu, descriptions
from training.distilling import NUMBERS, word_vectors

WIDTH, TEXT_WIDTH = 160, 128
EXAMPLES, BATCH, STEPS = 36_000, 192, 1400
RATE, MATRIX_RATE, DECAY, TEMPERATURE = 4e-3, 0.015, 0.03, 0.07
JOINED = 0.3  # the share of clips that run on into the next, so that a step does not lean on its context


class Networks(nn.Module):
    """The twins of those in mwes/text/model.py. Here rows have the length that keeps their numbers near 1."""

    def __init__(self, distilled: Floats, steps: Floats) -> None:
        super().__init__()
        self.distilled = torch.from_numpy(distilled) * NUMBERS**0.5
        self.mean, self.spread = (
            torch.from_numpy(steps.mean(axis=0)),
            torch.from_numpy(steps.std(axis=0) + 0.05),
        )
        self.own = nn.Parameter(torch.zeros(len(distilled), TEXT_WIDTH))
        self.project = nn.Linear(NUMBERS, TEXT_WIDTH, bias=False)
        shapes = {
            "first": (INPUTS, WIDTH),
            **{f"block{block}": (3 * WIDTH, WIDTH) for block in range(len(DILATIONS))},
            "last": (WIDTH, DIMENSIONS),
            "phrase": (3 * TEXT_WIDTH, TEXT_WIDTH),
            "up": (TEXT_WIDTH, 2 * TEXT_WIDTH),
            "down": (2 * TEXT_WIDTH, TEXT_WIDTH),
            "text": (TEXT_WIDTH, DIMENSIONS),
        }
        self.layers = nn.ModuleDict({name: nn.Linear(*shape) for name, shape in shapes.items()})

    def motions(self, steps: Tensor, offsets: np.ndarray) -> Tensor:
        state = self.layers["first"]((steps - self.mean) / self.spread)
        for block, distance in enumerate(DILATIONS):
            context = _around(relu(normalize(state) * WIDTH**0.5), offsets, distance)
            state = state + self.layers[f"block{block}"](context)
        return normalize(self.layers["last"](relu(normalize(state) * WIDTH**0.5)))

    def texts(self, texts: Sequence[Sequence[int]]) -> Tensor:
        rows, lengths = torch.tensor([row for text in texts for row in text]), list(map(len, texts))
        words = dropout(self.project(self.distilled[rows]) + self.own[rows], 0.1, self.training)
        words = words + relu(self.layers["phrase"](_around(words, offsets_of(lengths), 1)))
        state = _members(lengths) @ words / torch.tensor(lengths)[:, None] ** 0.5
        state = state + self.layers["down"](relu(self.layers["up"](state)))
        return normalize(self.layers["text"](state))

    @torch.no_grad()
    def arrays(self) -> dict[str, np.ndarray]:
        """With the scaling of the inputs and rows folded into the weights."""
        own = {name: value.clone() for name, value in self.layers.state_dict().items()}
        own["first.weight"] /= self.spread
        own["first.bias"] -= own["first.weight"] @ self.mean
        for name in own:
            if name.startswith(("block", "last")) and name.endswith("weight"):
                own[name] *= WIDTH**0.5
        own["embeddings"] = self.project(self.distilled) + self.own
        return {name: value.half().numpy() for name, value in own.items()}


def _around(rows: Tensor, offsets: np.ndarray, distance: int) -> Tensor:
    return rows.index_select(0, torch.from_numpy(neighbours(offsets, distance).ravel())).view(len(rows), -1)


def _members(lengths: list[int]) -> Tensor:
    """(sequences, rows): 1 where the row lies in the sequence."""
    return torch.eye(len(lengths)).repeat_interleave(torch.tensor(lengths), dim=1)


def loss_of(networks: Networks, batch: list[Example], rows: dict[str, int], draw: random.Random) -> Tensor:
    """Each caption should pick the clips of which it is true, and each clip its true captions."""
    captions, lengths = (
        [example.caption(draw) for example in batch],
        [len(example.steps) for example in batch],
    )
    texts = []
    for caption in captions:
        text = [rows[each] for each in stems_in(caption.text) if each in rows] or [0]
        if draw.random() < 0.15:  # People say more than is needed.
            text.insert(draw.randrange(len(text) + 1), draw.randrange(len(rows)))
        texts.append(text)
    offsets = offsets_of(lengths)
    offsets = offsets[[True, *(draw.random() > JOINED for _ in batch[1:]), True]]
    steps = torch.from_numpy(np.concatenate([example.steps for example in batch])).float()
    cosines = networks.motions(steps, offsets) @ networks.texts(texts).T
    members, weights = _members(lengths), torch.exp(SHARPNESS * cosines)
    logits = members @ (weights * cosines) / (members @ weights) / TEMPERATURE
    truth = torch.from_numpy(
        np.array([[each.claims <= own.claims for each in captions] for own in batch])
    ).float()
    # Half of the target is a clip's own caption, so that "walk" prefers a walk with no more to say of it.
    targets = [(truth / truth.sum(axis, keepdim=True) + torch.eye(len(batch))) / 2 for axis in (0, 1)]
    return -sum((logits.log_softmax(axis) * targets[axis]).sum() for axis in (0, 1)) / (2 * len(batch))


@torch.no_grad()
def orthogonal_step(matrix: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024), for a wide matrix. PyTorch's own uses bfloat16, which many CPUs lack."""
    change = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.1), 0.9)
    change /= change.norm() + 1e-9
    for _ in range(4):
        gram = change @ change.T
        change = torch.addmm(
            change, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), change, beta=3.4445
        )
    matrix.mul_(1 - rate * DECAY).sub_(change, alpha=rate)


def held_back_precision(model: Model, data: Path, performers: set[str]) -> float:
    """Mean average precision of each phrase of their descriptions, as a query among their trials."""
    phrases = descriptions(data)
    motions = [motion for motion in cmu(data, performers.__contains__) if phrases.get(motion.name)]
    own, vectors = {motion.name: phrases[motion.name] for motion in motions}, model.embed_motions(motions)
    precisions = []
    for phrase in sorted(set(itertools.chain(*own.values()))):
        cosines = [each @ model.embed_words(words_in(phrase)) / UNIT for each in vectors]
        scores = np.array([np.average(each, weights=np.exp(SHARPNESS * each)) for each in cosines])
        right = np.array([set(stems_in(phrase)) <= set(stems_in(" ".join(each))) for each in own.values()])
        ranks = right[np.argsort(-scores)].nonzero()[0] + 1
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return 100 * float(np.mean(precisions))


def train(data: Path, output: Path, cache: Path, steps: int, seed: int, without: Path | None) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    draw, phrases = random.Random(seed), descriptions(data)
    held_back = {f"{number:02}" for number in range(3, 150, 10)}
    left_out = set(held_back)
    if without:
        with without.open() as file:
            left_out |= {row["performer"] for row in csv.DictReader(file)}
    examples = Examples(data, left_out, seed).drawn(EXAMPLES * steps // STEPS)
    said = [action["says"] for action in ACTIONS.values()] + ["both two one hand hands arm arms leg foot"]
    said += [" ".join(each) for name, each in phrases.items() if name.partition("_")[0] not in left_out]
    words = words_in(" ".join(said))
    distilled = word_vectors(words, cache)
    rows = {each: row for row, each in enumerate(sorted(set(map(stem, words))))}
    sample = np.concatenate([example.steps for example in examples[::10]]).astype(np.float32)
    networks = Networks(np.array([distilled[each] for each in rows]), sample)
    matrices = [
        layer.weight for name, layer in networks.layers.items() if name.startswith(("first", "block"))
    ]
    momenta = list(map(torch.zeros_like, matrices))
    rest = [each for each in networks.parameters() if all(each is not matrix for matrix in matrices)]
    adam = torch.optim.AdamW(rest, RATE, (0.9, 0.98), weight_decay=DECAY, fused=True)
    for step in range(steps):
        networks.zero_grad()
        loss = loss_of(networks, draw.sample(examples, BATCH), rows, draw)
        loss.backward()
        share = min((step + 1) / 30, 1, 1.5 * (1 - step / steps))
        adam.param_groups[0]["lr"] = RATE * share
        adam.step()
        for matrix, momentum in zip(matrices, momenta, strict=True):
            orthogonal_step(matrix, momentum, MATRIX_RATE * share)
        if step % 100 == 0:
            print(f"step {step}, {time.process_time():.0f} s: loss {loss.item():.3f}", flush=True)
    stems = [*rows, *(each for each in distilled if each not in rows)]
    vectors = np.array([distilled[each] for each in stems])
    content = save(
        {
            **networks.arrays(),
            "stems": np.frombuffer(" ".join(stems).encode(), np.uint8),
            "word_vectors": np.rint(vectors * UNIT / abs(vectors).max(axis=1, keepdims=True)).astype(np.int8),
        }
    )
    output.write_bytes(content)
    precision = held_back_precision(Model(content), data, held_back)
    print(f"{time.process_time():.0f} s; held-back performers' mean average precision: {precision:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("mwes/weights/text.safetensors"))
    parser.add_argument("--cache", type=Path, default=Path("build/word-vectors.npz"))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--without", type=Path, help="a table whose column `performer` names more to leave out"
    )
    train(**vars(parser.parse_args()))

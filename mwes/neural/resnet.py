"""Residual image networks in timm's layout, from the Hugging Face hub or a folder. Never a pickle.

The weights' shapes say which network it is. timm would build them too, but it needs torchvision, which
imports only beside the very build of PyTorch that it was made for.
"""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from mwes.errors import NotFoundError, ReadError
from mwes.motion import Floats
from mwes.neural.training import Weights, restored

ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
STAGES = 4


def first_stages(weights: Weights, count: int) -> Weights:
    """A checkpoint without its classifier and its later stages."""
    kept = ("conv1.", "bn1.", *(f"layer{stage + 1}." for stage in range(count)))
    return {name: values for name, values in weights.items() if name.startswith(kept)}


class ResNet(nn.Sequential):
    """From normalised images (images, 3, height, width) to maps (images, channels, rows, columns)."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.conv1 = _convolution(weights["conv1.weight"], stride=2)
        self.bn1 = nn.BatchNorm2d(self.conv1.out_channels)
        self.act1 = nn.ReLU()
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        for stage in range(1, STAGES + 1):
            prefixes = (f"layer{stage}.{number}." for number in itertools.count())
            blocks = [
                _Block(weights, prefix, stride=2 if stage > 1 and prefix.endswith(".0.") else 1)
                for prefix in itertools.takewhile(lambda prefix: f"{prefix}conv1.weight" in weights, prefixes)
            ]
            self.add_module(f"layer{stage}", nn.Sequential(*blocks))


class _Block(nn.Module):
    """Two 3 x 3 convolutions, or one between two 1 x 1, beside a shortcut. The first 3 x 3 strides."""

    def __init__(self, weights: Weights, prefix: str, stride: int) -> None:
        super().__init__()
        self.depth = 3 if f"{prefix}conv3.weight" in weights else 2
        for number in range(1, self.depth + 1):
            kernels = weights[f"{prefix}conv{number}.weight"]
            self.add_module(f"conv{number}", _convolution(kernels, stride if number == self.depth - 1 else 1))
            self.add_module(f"bn{number}", nn.BatchNorm2d(len(kernels)))
        self.downsample = nn.Sequential()
        if (shortcut := weights.get(f"{prefix}downsample.0.weight")) is not None:
            self.downsample.extend([_convolution(shortcut, stride), nn.BatchNorm2d(len(shortcut))])

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = self.downsample(maps)
        for number in range(1, self.depth + 1):
            maps = self.get_submodule(f"bn{number}")(self.get_submodule(f"conv{number}")(maps))
            maps = torch.relu(maps + shortcut if number == self.depth else maps)
        return maps


def _convolution(kernels: Floats, stride: int) -> nn.Conv2d:
    outputs, inputs, size, _ = kernels.shape
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class Pretrained(NamedTuple):
    """Weights, and the statistics by which colours in 0..1 were normalised when they were learnt."""

    weights: Weights
    mean: Floats  # (3,)
    spread: Floats  # (3,)


def pretrained(name: str) -> Pretrained:
    """A folder wins over a namesake on the hub."""
    try:
        config = json.loads(_fetch(name, "config.json").read_bytes())
        if (architecture := config.get("architecture")) not in ARCHITECTURES:
            raise ReadError(
                f"the network {name} must be one of timm's {', '.join(ARCHITECTURES)}, "
                f"but its config.json names {architecture or 'no such architecture'}"
            )
        mean, spread = (
            np.array(config["pretrained_cfg"][key], np.float32).reshape(3) for key in ("mean", "std")
        )
        tensors = load_file(_fetch(name, "model.safetensors"))  # numpy cannot read bfloat16.
        weights = {key: values.to(torch.float32).numpy() for key, values in tensors.items()}
        whole = first_stages(weights, STAGES)
        restored(lambda: ResNet(whole), whole)
    except (ValueError, LookupError, AttributeError, TypeError, RuntimeError, SafetensorError) as error:
        raise ReadError(f"the network {name} is damaged, or not in timm's layout: {_cause(error)}") from None
    return Pretrained(weights, mean, spread)


def _fetch(name: str, file: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / file).is_file():
            raise NotFoundError(f"the network's folder {name} has no {file}")
        return folder / file
    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:  # The client's own errors and its HTTP library's share no base.
        raise NotFoundError(
            f"the network {name} is no folder, and the model hub gave no {file} for it: {_cause(error)}"
        ) from None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

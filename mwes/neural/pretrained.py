"""Pretrained image networks in timm's layout, from the Hugging Face hub or a folder. Never a pickle."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from mwes.errors import NotFoundError, ReadError
from mwes.motion import Floats
from mwes.neural.networks import Weights, restored
from mwes.neural.resnet import ARCHITECTURES, STAGES, ResNet, first_stages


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

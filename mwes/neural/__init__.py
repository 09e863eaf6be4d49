"""The PyTorch models. Importing this package does not import PyTorch; asking for a method does."""

import importlib
from typing import TYPE_CHECKING

from mwes.errors import MissingExtraError

if TYPE_CHECKING:
    from mwes.recognition.protocol import Method

METHODS = {"lstm": "lstm", "motion-image": "motion_image"}  # and their modules
_EXTRA = ("torch", "huggingface_hub")


def method(name: str) -> "Method":
    """How to train `lstm` or `motion-image`. From then on its stored models can be read too."""
    try:
        return importlib.import_module(f"mwes.neural.{METHODS[name]}").METHOD
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        raise MissingExtraError(
            f'the method {name} needs PyTorch and huggingface-hub: run `pip install ".[learn]"` '
            "in your clone of mwes"
        ) from None

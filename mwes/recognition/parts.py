"""Trained models as plain arrays, kept in the safetensors format."""

import dataclasses
import json
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load, save

_OUTLINE = "outline"


class Part:
    """A piece of a model: a dataclass of arrays, numbers, text, other parts, and lists and dicts of these."""

    kinds: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls) -> None:
        Part.kinds[cls.__name__] = cls


def to_bytes(part: Part) -> bytes:
    """Each array is a tensor, once. One more tensor holds the JSON outline that joins them."""
    tensors: dict[str, np.ndarray] = {}
    keys: dict[int, str] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            key = keys.setdefault(id(value), str(len(keys)))
            tensors[key] = np.asarray(value, order="C")
            return {"tensor": key}
        if isinstance(value, Part):
            assert dataclasses.is_dataclass(value)
            fields = {field.name: outline(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"part": type(value).__name__, "fields": fields}
        if isinstance(value, dict):
            return {"fields": {key: outline(item) for key, item in value.items()}}
        return list(map(outline, value)) if isinstance(value, list) else value

    text = json.dumps(outline(part))
    return save({**tensors, _OUTLINE: np.frombuffer(text.encode(), np.uint8)})


def from_bytes(content: bytes) -> Any:
    """The reverse. It builds only parts that are already imported, and imports nothing itself."""
    tensors = load(content)

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(build, value))
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return tensors[value["tensor"]]
        fields = {key: build(item) for key, item in value["fields"].items()}
        return Part.kinds[value["part"]](**fields) if "part" in value else fields

    return build(json.loads(tensors[_OUTLINE].tobytes()))

"""Trained models as plain arrays, kept in the safetensors format."""

import dataclasses
import json
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load, save


class Saved:
    """A piece of a model: a dataclass of arrays, numbers, text, other pieces, and lists and dicts of these.

    Its `tags` are the names under which it and its fields, in their order, are saved. They never change,
    so classes and fields may be renamed.
    """

    by_tag: ClassVar[dict[str, type["Saved"]]] = {}
    tag: ClassVar[str]
    field_tags: ClassVar[list[str]]

    def __init_subclass__(cls, tags: str) -> None:
        cls.tag, *cls.field_tags = tags.replace(":", "").split()
        Saved.by_tag[cls.tag] = cls

    @classmethod
    def field_names(cls) -> dict[str, str]:
        """By their tags."""
        assert dataclasses.is_dataclass(cls)
        return dict(zip(cls.field_tags, (field.name for field in dataclasses.fields(cls)), strict=True))


def to_bytes(model: Saved) -> bytes:
    """Each array is a tensor, once. One more tensor holds the JSON outline that joins them."""
    tensors: dict[str, np.ndarray] = {}
    keys: dict[int, str] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            key = keys.setdefault(id(value), str(len(keys)))
            tensors[key] = np.asarray(value, order="C")
            return {"tensor": key}
        if isinstance(value, Saved):
            fields = {tag: getattr(value, name) for tag, name in value.field_names().items()}
            return {"part": value.tag, **outline(fields)}
        if isinstance(value, dict):
            return {"fields": {key: outline(item) for key, item in value.items()}}
        return list(map(outline, value)) if isinstance(value, list) else value

    text = json.dumps(outline(model))
    return save({**tensors, "outline": np.frombuffer(text.encode(), np.uint8)})


def from_bytes(content: bytes) -> Any:
    """The reverse. It builds only classes that are already imported, and imports nothing itself."""
    tensors = load(content)

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(build, value))
        if not isinstance(value, dict):
            return value
        if "tensor" in value:
            return tensors[value["tensor"]]
        fields = {key: build(item) for key, item in value["fields"].items()}
        if "part" not in value:
            return fields
        kind = Saved.by_tag[value["part"]]
        return kind(**{kind.field_names()[tag]: item for tag, item in fields.items()})

    return build(json.loads(tensors["outline"].tobytes()))


def fields_of(content: bytes) -> dict[str, Any]:
    """The outline of a saved model's fields, by their tags. It needs none of the model's classes."""
    return json.loads(load(content)["outline"].tobytes())["fields"]

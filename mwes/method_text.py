"""A method with its parameters as people type it, such as `paper:factor=2,refine=dtw`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from mwes.errors import UsageError

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def split_method(text: str) -> tuple[str, dict[str, str]]:
    """The name, as in `knn-tcs`, and each parameter's text by its key, as in `hard_share`."""
    name, _, rest = text.partition(":")
    written = (item.partition("=") for item in rest.split(",") if item.strip())
    return _spelled(name, "-"), {_spelled(key, "_"): value.strip() for key, _, value in written}


def typed_parameters(name: str, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Each given value as its default's type. Only what has a default may be given."""
    require_parameters(name, given, defaults)
    values = {}
    for key, value in given.items():
        kind = type(defaults[key])
        try:
            values[key] = _SWITCHES[str(value).lower()] if kind is bool else kind(str(value))
        except (KeyError, ValueError):
            raise UsageError(f"{key} takes a value like {defaults[key]}, not {value!r}") from None
    return values


def require_parameters(name: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            taken = ", ".join(known) or "none"
            raise UsageError(f"the method {name} has no parameter {key!r}; it takes {taken}")


def _spelled(word: str, joiner: str) -> str:
    return "".join(word.lower().split()).replace("-", joiner).replace("_", joiner)

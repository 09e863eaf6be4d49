"""The ways to rank recordings: the default, and each method of the paper."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from mwes.errors import UsageError

NAMES = ("default", "paper", "bag", "hard-dtw", "overlay-dtw", "pose-dtw", "lstm")
ORDERS = ("free", "sensitive")
_CHOICES = {
    "name": NAMES,
    "weights": ("none", "tf", "idf", "tf-idf"),
    "score": ("dice", "cosine"),
    "refine": ("by-order", "cosine", "dtw"),
    "reduce": ("query", "both"),
}
_PARAMETERS = {
    "default": ("candidates",),
    "paper": ("factor", "refine", "agreeing", "hard_share", "overlay_share", "reduce", "downsample"),
    "bag": ("weights", "score", "hard_share"),
    "hard-dtw": ("downsample",),
    "overlay-dtw": ("agreeing", "downsample"),
    "pose-dtw": ("downsample",),
}


@dataclasses.dataclass(frozen=True)
class Method:
    """A method with its parameters. As text: `paper`, or `paper:factor=2,refine=dtw`."""

    name: str = "default"
    candidates: int = 112  # that are aligned in full; more find more in a large collection, and take longer
    weights: str = "idf"  # of the words in a bag
    score: str = "dice"  # of two bags: "dice" is that of the paper's section 5.1
    factor: float = 3.0  # candidates = factor * k
    refine: str = "by-order"  # "cosine" when order is free, "dtw" when it counts
    agreeing: int = 1  # multi-overlay words match if so many overlays do
    hard_share: float = 1.0  # of the query's hard words, the rarest, that find candidates
    overlay_share: float = 1.0  # of the multi-overlay words, the rarest, that the cosine refinement sees
    reduce: str = "query"  # whose multi-overlay words are reduced
    downsample: int = 1  # DTW sees every so-manyth word or pose

    def __post_init__(self) -> None:
        for field, choices in _CHOICES.items():
            if (value := getattr(self, field)) not in choices:
                subject = "the method" if field == "name" else field
                raise UsageError(f"{subject} must be one of {', '.join(choices)}, not {value!r}")
        changed = {key for key, value in vars(self).items() if value != getattr(Method, key)} - {"name"}
        require_parameters(self.name, changed, _PARAMETERS.get(self.name, ()))
        if not (0 < self.hard_share <= 1 and 0 < self.overlay_share <= 1):
            raise UsageError("hard_share and overlay_share must be above 0 and at most 1")
        if not (1 <= self.factor < math.inf and min(self.candidates, self.agreeing, self.downsample) >= 1):
            raise UsageError("candidates, factor, agreeing and downsample must be at least 1")

    @classmethod
    def parse(cls, text: "str | Method | None") -> "Method":
        if isinstance(text, Method):
            return text
        if text is None or text == "default":
            return DEFAULT
        name, given = split_method(text.lower())
        defaults = {key: getattr(cls, key) for key in _PARAMETERS.get(cls(name).name, ())}
        return cls(name, **typed_parameters(name, given, defaults))


def is_in_order(order: str) -> bool:
    if order not in ORDERS:
        raise UsageError(f"order must be 'free' or 'sensitive', not {order!r}")
    return order == "sensitive"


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


DEFAULT = Method()

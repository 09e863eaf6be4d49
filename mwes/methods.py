"""The ways to rank recordings: the default, and each method of the paper."""

import dataclasses
import math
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
        for field, value in vars(self).items():
            if field != "name" and value != getattr(Method, field):
                self._require_parameter(self.name, field)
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
        name, _, rest = text.lower().replace(" ", "").partition(":")
        name = cls(name.replace("_", "-")).name
        parameters: dict[str, Any] = {}
        for item in filter(None, rest.split(",")):
            field, _, value = item.partition("=")
            field = field.replace("-", "_")
            cls._require_parameter(name, field)
            try:
                parameters[field] = type(getattr(cls, field))(value)
            except ValueError:
                raise UsageError(
                    f"{field} takes a number like {getattr(cls, field)}, not {value!r}"
                ) from None
        return cls(name, **parameters)

    @staticmethod
    def _require_parameter(name: str, field: str) -> None:
        if field not in _PARAMETERS.get(name, ()):
            known = ", ".join(_PARAMETERS.get(name, ())) or "none"
            raise UsageError(f"the method {name} has no parameter {field!r}; it takes {known}")


DEFAULT = Method()


def is_in_order(order: str) -> bool:
    if order not in ORDERS:
        raise UsageError(f"order must be 'free' or 'sensitive', not {order!r}")
    return order == "sensitive"

"""The ways to find a move, as people name them."""

import functools
from typing import NamedTuple

from mwes.analysis.finding import elastic, multilevel
from mwes.analysis.finding.reels import Scan
from mwes.errors import UsageError


class FindMethod(NamedTuple):
    """As text: `default`, `multi-level`, or `multi-level:cf=0.3,features=lstm`."""

    multi_level: bool = False
    elasticity: float = 0.2
    features: str = ""  # a trained network that describes the segments

    @classmethod
    def parse(cls, text: str | None) -> "FindMethod":
        name, _, options = str(text or "default").lower().replace(" ", "").replace("_", "-").partition(":")
        if name == "default" and not options:
            return cls()
        if name not in ("multi-level", "multilevel"):
            raise UsageError(f"find's method must be default or multi-level, not {text!r}")
        method = cls(multi_level=True)
        for key, _, value in (option.partition("=") for option in options.split(",") if option):
            if key not in ("cf", "elasticity", "features"):
                raise UsageError(f"the method multi-level has no option {key!r}; it takes cf and features")
            try:
                method = (
                    method._replace(features=value)
                    if key == "features"
                    else method._replace(elasticity=float(value))
                )
            except ValueError:
                raise UsageError(f"{key} takes a number like 0.2, not {value!r}") from None
        if not 0.05 <= method.elasticity <= 0.9:
            raise UsageError(f"cf must lie between 0.05 and 0.9, not {method.elasticity}")
        return method

    @property
    def scan(self) -> Scan:
        return (
            functools.partial(multilevel.scan, elasticity=self.elasticity)
            if self.multi_level
            else elastic.scan
        )

"""The ways to find a move, as people name them."""

import functools
from typing import NamedTuple

from mwes.baselines import multilevel
from mwes.errors import UsageError
from mwes.find import scoring
from mwes.find.corpus import Scan
from mwes.methods import split_method, typed_parameters


class FindMethod(NamedTuple):
    """As text: `default`, `multi-level`, or `multi-level:cf=0.3,features=lstm`."""

    multi_level: bool = False
    elasticity: float = 0.2
    features: str = ""  # a trained network that describes the segments

    @classmethod
    def parse(cls, text: str | None) -> "FindMethod":
        name, given = split_method(str(text or "default").lower())
        if name == "default" and not given:
            return cls()
        if name not in ("multi-level", "multilevel"):
            raise UsageError(f"find's method must be default or multi-level, not {text!r}")
        usual = cls().elasticity
        values = typed_parameters(name, given, {"cf": usual, "elasticity": usual, "features": ""})
        elasticity = values.get("cf", values.get("elasticity", usual))
        method = cls(True, elasticity, values.get("features", "").replace("_", "-"))
        if not 0.05 <= method.elasticity <= 0.9:
            raise UsageError(f"cf must lie between 0.05 and 0.9, not {method.elasticity}")
        return method

    @property
    def scan(self) -> Scan:
        if self.multi_level:
            return functools.partial(multilevel.scan, elasticity=self.elasticity)
        return scoring.scan

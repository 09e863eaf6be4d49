"""The recognition methods by name, and their options. A method is imported only when asked for."""

import importlib
from typing import Any, NamedTuple

from mwes.errors import UsageError
from mwes.methods import split_method, typed_parameters
from mwes.recognition.examples import Examples
from mwes.recognition.protocol import Extractor, Method, Options

_BUILT_IN = "mwes.recognition.built_in"
# Each of these modules has a function `method`, from a name to its `Method`.
_HOMES = {
    **dict.fromkeys(("default", "1nn", "knn", "knn-wd", "knn-tcs", "confusion", "segments"), _BUILT_IN),
    **dict.fromkeys(("lstm", "motion-image"), "mwes.neural"),
}
_RANGES = {"k": (1, 10_000), "elasticity": (0.05, 0.9)}


class Choice(NamedTuple):
    """A method with a value for each of its options."""

    name: str
    method: Method
    options: Options

    def require(self, job: str) -> None:
        if job not in self.method.jobs:
            raise UsageError(f"the method {self.name} cannot {job}; it can {', '.join(self.method.jobs)}")

    def fit(self, job: str, examples: Examples) -> Any:
        self.require(job)
        return self.method.jobs[job](examples, self.options)


def choose(text: str, options: Options | None = None) -> Choice:
    """From a name, or a name with options: `knn-tcs:k=5,features=lstm`. `options` add to those."""
    name, written = split_method(text)
    method, given = _method(name), {**written, **(options or {})}
    defaults = dict(method.defaults)
    if "features" in defaults:
        given["features"] = split_method(str(given.get("features", defaults["features"])))[0]
        source = _method(given["features"])
        if "describe" not in source.jobs:
            raise UsageError(f"the method {given['features']} makes no features")
        defaults = {**source.defaults, **defaults}
    values = typed_parameters(name, given, defaults)
    for key, (least, most) in _RANGES.items():
        if key in values and not least <= values[key] <= most:
            raise UsageError(f"{key} must lie between {least} and {most}, not {values[key]}")
    return Choice(name, method, defaults | values)


def fit_extractor(examples: Examples, options: Options) -> Extractor:
    """The one that the option `features` names."""
    source = _method(options["features"])
    own = {key: options[key] for key in source.defaults}
    return examples.memoize(
        ("extractor", options["features"], repr(own)), lambda: source.jobs["describe"](examples, own)
    )


def _method(name: str) -> Method:
    if name not in _HOMES:
        raise UsageError(f"the method must be one of {', '.join(_HOMES)}, not {name!r}")
    return importlib.import_module(_HOMES[name]).method(name)

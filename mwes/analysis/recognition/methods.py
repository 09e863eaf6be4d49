"""The recognition methods by name, and their options. A method is imported only when asked for."""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from mwes.analysis.recognition.examples import Examples
from mwes.analysis.recognition.protocol import Extractor, Method, Options
from mwes.errors import UsageError

_BUILT_IN = "mwes.analysis.recognition.built_in"
# Each of these modules has a function `method`, from a name to its `Method`.
_HOMES = {
    **dict.fromkeys(("default", "1nn", "knn", "knn-wd", "knn-tcs", "confusion", "segments"), _BUILT_IN),
    **dict.fromkeys(("lstm", "motion-image"), "mwes.learn"),
}
_RANGES = {"k": (1, 10_000), "elasticity": (0.05, 0.9)}
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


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


def name_of(text: str) -> str:
    """The method that a text such as `kNN_TCS:k=5` names."""
    name = text.partition(":")[0].strip().lower().replace("_", "-")
    if name not in _HOMES:
        raise UsageError(f"the method must be one of {', '.join(_HOMES)}, not {name!r}")
    return name


def choose(text: str, options: Options | None = None) -> Choice:
    """From a name, or a name with options: `knn-tcs:k=5,features=lstm`. `options` add to those."""
    name = name_of(text)
    method = _method(name)
    written = (item.partition("=") for item in text.partition(":")[2].split(",") if item.strip())
    given = {key.strip().lower().replace("-", "_"): value.strip() for key, _, value in written}
    given |= options or {}
    defaults = dict(method.defaults)
    if "features" in defaults:
        given["features"] = name_of(str(given.get("features", defaults["features"])))
        source = _method(given["features"])
        if "describe" not in source.jobs:
            raise UsageError(f"the method {given['features']} makes no features")
        defaults = {**source.defaults, **defaults}
    return Choice(name, method, defaults | {key: _checked(name, key, given[key], defaults) for key in given})


def fit_extractor(examples: Examples, options: Options) -> Extractor:
    """The one that the option `features` names."""
    source = _method(options["features"])
    own = {key: options[key] for key in source.defaults}
    return examples.remember(
        ("extractor", options["features"], repr(own)), lambda: source.jobs["describe"](examples, own)
    )


def _method(name: str) -> Method:
    return importlib.import_module(_HOMES[name]).method(name)


def _checked(name: str, key: str, value: Any, defaults: Mapping[str, Any]) -> Any:
    if key not in defaults:
        raise UsageError(f"the method {name} has no option {key!r}; it takes {', '.join(defaults) or 'none'}")
    kind = type(defaults[key])
    try:
        value = _SWITCHES[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError):
        raise UsageError(f"{key} takes a value like {defaults[key]}, not {value!r}") from None
    if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
        raise UsageError(f"{key} must lie between {_RANGES[key][0]} and {_RANGES[key][1]}, not {value}")
    return value

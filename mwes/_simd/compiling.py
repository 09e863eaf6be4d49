"""Compiling a function with numba, and keeping its machine code on disk for as long as it is true.

numba freezes into a kernel the constants that it reads and the kernels that it calls, yet its own cache
looks only at the kernel's file. Here the code is filed under a digest of all that went into it.
"""

import contextlib
import functools
import hashlib
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Fast-math that still respects NaN and infinity.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}  # known by their versions
# A constant passed from kernel to kernel would compile a version of its own, unless wrapped in this.
variable = cast(Callable[[int], int], np.int64)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        try:
            dispatcher._cache = _exact_cache()(dispatcher)
        except (ImportError, AttributeError, TypeError):  # numba has changed its private classes.
            # The public cache names its files after the function, so any edit must change that name.
            function.__qualname__ += "_" + _package_digest(function.__module__.partition(".")[0])
            dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Part of the kernels that call it. It may return a SIMD vector, which Python cannot hold."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


@functools.cache
def _exact_cache() -> Any:
    """The only use of numba's private classes. Its instances fail at once if those have changed."""
    from numba.core.caching import FunctionCache, IndexDataCacheFile
    from numba.core.runtime import rtsys

    class ExactCache(FunctionCache):
        def __init__(self, dispatcher: Any) -> None:
            super().__init__(dispatcher.py_func)
            self._function = dispatcher.py_func
            needed = dispatcher._cache, self._load_overload, self._guard_against_spurious_io_errors
            if not (all(needed) and rtsys.initialize and type(self._cache_file) is type(self._file(""))):
                raise TypeError("numba's cache has changed")

        def load_overload(self, signature: Any, context: Any) -> Any:
            # numba would first import all that compiling needs, SciPy included: half of a command's time.
            rtsys.initialize(context)
            self._choose_file(signature, context.codegen())
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)

        def save_overload(self, signature: Any, compiled: Any) -> None:
            self._choose_file(signature, compiled.codegen)
            super().save_overload(signature, compiled)

        def _choose_file(self, signature: Any, codegen: Any) -> None:
            """Each version has files of its own, so no kill or race can leave old code under a new index."""
            inputs = _ingredients((self._function, signature, codegen.magic_tuple()), (), set())
            self._cache_file = self._file(_digest([_package_digest(__package__), *inputs]))

        def _file(self, digest: str) -> Any:
            name = f"{self._function.__name__}-{digest}"
            return IndexDataCacheFile(cache_path=self.cache_path, filename_base=name, source_stamp=digest)

    return ExactCache


def _ingredients(value: Any, names: tuple[str, ...], seen: set[FunctionType]) -> Iterator[object]:
    """All that compiled code takes from a value. `names` are those that the code which reads it uses."""
    parts: Any = ()
    if is_jitted(value):
        parts = value.py_func, value.targetoptions
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and not _is_known(value.__module__):
            seen.add(value)
            names = _names_in(value.__code__)
            read = {name: value.__globals__[name] for name in names if name in value.__globals__}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, cells, read
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount, value.co_exceptiontable
        parts = value.co_consts
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_known(value.__name__):
            for name in filter(vars(value).__contains__, names):
                # Without its own name, so that modules which import each other come to an end.
                yield from _ingredients(vars(value)[name], tuple(n for n in names if n != name), seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.descr, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, tuple | list | numba.types.BaseTuple):
        kind = getattr(value, "instance_class", type(value))
        yield len(value), kind, getattr(kind, "_fields", ())
        parts = value
    elif isinstance(value, type):
        yield value, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
    elif isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType):  # an intrinsic
        parts = [wrapped]
    else:
        yield value
    for part in parts:
        yield from _ingredients(part, names, seen)


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return (*code.co_names, *inner)


def _is_known(module: str) -> bool:
    """Every digest covers this package whole, since its operators are used without being named."""
    return module.partition(".")[0] in _LIBRARIES or module.startswith(f"{__package__}.")


@functools.cache
def _package_digest(package: str) -> str:
    """Of its sources and tables, and of the compiler's versions."""
    folder = Path(str(sys.modules[package].__file__)).parent
    files = sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")])
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return _digest([versions, *(hashlib.sha256(path.read_bytes()).digest() for path in files)])


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class _CompileNotice(event.Listener):
    """Explains the wait, once a process."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("mwes."):
            self.said = True
            logging.getLogger("mwes").info("Compiling for this machine; later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
_package_digest(__package__)  # Now, since the files may be replaced while the program runs.

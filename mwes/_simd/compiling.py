"""The one way that mwes compiles a function."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Fast-math that still respects NaN and infinity.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# A constant passed from kernel to kernel would compile a version of its own, unless wrapped in this.
variable = cast(Callable[[int], int], np.int64)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the interpreter lock."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Part of the kernels that call it. It may return lanes, which Python cannot hold."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _QuickCache(FunctionCache):
    """numba's cache, less its first step: importing all that compiling needs, SciPy included.

    That would be half of a one-off command's time, and finished code needs only the runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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

"""Intercepts the system calls by which SQLite changes files, through its own `xSetSystemCall`."""

import _sqlite3
import ctypes
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_size_t, c_ssize_t, c_void_p

import pytest

_WRITE = (c_ssize_t, c_int, c_void_p, c_size_t)
_SIGNATURES = {
    b"write": _WRITE,
    b"pwrite": (*_WRITE, c_int64),
    b"pwrite64": (*_WRITE, c_int64),
    b"ftruncate": (c_int, c_int, c_int64),
    b"unlink": (c_int, c_char_p),
}


class _FileSystem(ctypes.Structure):
    """`sqlite3_vfs`, version 3."""

    _fields_ = (
        ("numbers", c_int * 3),
        ("other_members", c_void_p * 16),
        ("set_call", CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)),
        ("get_call", CFUNCTYPE(c_void_p, c_void_p, c_char_p)),
    )


@contextmanager
def before_each_write(hook):
    """Call `hook()` before each write. If it returns an errno, the write fails with that."""
    try:
        find = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_vfs_find
    except AttributeError:
        pytest.skip("this Python hides SQLite's C interface")
    find.restype = c_void_p
    address = find(None)
    system = _FileSystem.from_address(address)

    def intercepted(real):
        def call(*arguments):
            if failure := hook():
                ctypes.set_errno(failure)
                return -1
            return real(*arguments)

        return type(real)(call)

    originals = {name: system.get_call(address, name) for name in _SIGNATURES}
    replacements = {
        name: intercepted(CFUNCTYPE(*_SIGNATURES[name], use_errno=True)(original))
        for name, original in originals.items()
        if original
    }
    try:
        for name, replacement in replacements.items():
            system.set_call(address, name, ctypes.cast(replacement, c_void_p))
        yield
    finally:
        for name in replacements:
            system.set_call(address, name, originals[name])

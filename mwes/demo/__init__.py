"""A small synthetic library: procedurally animated people who perform routines of a few actions."""

from mwes.demo.actions import ACTIONS
from mwes.demo.library import ROUTINES, perform, write_library

__all__ = ["ACTIONS", "ROUTINES", "perform", "write_library"]

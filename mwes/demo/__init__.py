"""A small synthetic library: procedurally animated people who perform routines of a few actions."""

from mwes.demo.actions import ACTIONS
from mwes.demo.library import ROUTINES, film, perform, write_library

__all__ = ["ACTIONS", "ROUTINES", "film", "perform", "write_library"]

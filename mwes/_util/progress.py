"""Progress bars on standard error. They show only once the command line has switched them on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

shown: ContextVar[bool] = ContextVar("shown", default=False)


def progress(items: Iterable[Item], action: str, unit: str, total: int | None = None) -> Iterable[Item]:
    """Pass `items` through, drawing a bar if the work lasts."""
    if not shown.get():
        return items
    return _bar(items, action, unit, total)


@contextmanager
def counter(action: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """The same for work that is no loop: gives a function to call with each amount done."""
    if not shown.get():
        yield lambda amount: None
        return
    with _bar(None, action, unit, total) as bar:
        yield bar.update


def _bar(items: Iterable[Item] | None, action: str, unit: str, total: int | None) -> Any:
    from tqdm import tqdm

    return tqdm(items, desc=action, unit=f" {unit}", total=total, delay=0.5, leave=False)

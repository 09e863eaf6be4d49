"""Progress bars on standard error. They show only once the command line has switched them on."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

shown: ContextVar[bool] = ContextVar("shown", default=False)


def progress(items: Iterable[Item], action: str, unit: str, total: int | None = None) -> Iterable[Item]:
    """Pass `items` through, drawing a bar if the work lasts."""
    if not shown.get():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=action, unit=f" {unit}", total=total, delay=0.5, leave=False)

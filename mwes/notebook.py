"""Results as the HTML that a notebook shows."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

_ROWS = 200
_ITEMS = 8  # of a list in a cell


def as_table(rows: Sequence[NamedTuple]) -> str:
    """The classes keep Jupyter from setting a name with dollar signs as a formula."""
    header = "".join(f"<th>{field}</th>" for field in rows[0]._fields)
    lines = ("".join(f"<td>{html.escape(_text(value))}</td>" for value in row) for row in rows[:_ROWS])
    rest = f"<p>and {len(rows) - _ROWS:,} more</p>" if len(rows) > _ROWS else ""
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{header}</tr></thead>'
        f"<tbody>{''.join(f'<tr>{line}</tr>' for line in lines)}</tbody></table>{rest}"
    )


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if hasattr(value, "_fields"):
        return " ".join(_text(field) for field in value if field is not None)
    if isinstance(value, list | tuple):
        rest = [f"and {len(value) - _ITEMS:,} more"] if len(value) > _ITEMS else []
        return ", ".join([*map(_text, value[:_ITEMS]), *rest])
    return str(value)

"""The mappings and saved objects, which lie inside the package in a wheel and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[2]


def shipped(path: str) -> str:
    inside = _PACKAGE / path
    return (inside if inside.exists() else _PACKAGE.parent / path).read_text(encoding="utf-8")

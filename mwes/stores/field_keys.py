"""Fields and the conditions on them, as keys: texts that a store only has to look up or compare.

So every store filters alike. A value has two keys. One is for equality, whatever the letter case. The other
sorts among values of its kind: numbers by size, ISO dates by time, and other text with S2 before S10.
"""

import datetime
import math
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from mwes.errors import UsageError

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")

_CHARACTERS = 500  # of a name or value that count
_LAST = "\U0010ffff"  # follows every other character
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?\d+,(?!\d{3}$)\d+", re.ASCII)
_DATE = re.compile(r"(\d{4})-(\d\d?)(?:-(\d\d?)(?:[t ](\d\d:.*))?)?", re.ASCII)
_AMBIGUOUS = re.compile(r"\d+[./-]\d+[./-]\d+|\d+,\d{3}")


class Condition(NamedTuple):
    """`field` compares so with one of the `values`."""

    field: str
    comparison: str
    values: tuple[str, ...]

    def keys(self) -> tuple[list[str], list[tuple[str, str]]]:
        """A recording matches by having one of the keys, or a key in one of the ranges [low, high).

        With "!=" it must not match.
        """
        prefix, exact, ranges = _prefix(self.field), [], []
        for value in map(_folded, self.values):
            key = _sort_key(value)
            keys = [key, "d" + value] if re.fullmatch(r"\d{4}", value) else [key]  # It may be a year.
            if self.comparison in ("=", "!="):
                exact.append(prefix + _equality_key(value))
                keys = [key for key in keys if key[0] == "d"]
            for key in keys:
                past = key + (_LAST if key[0] == "d" else "\x01")  # A month or a day holds all its moments.
                first, last = key[0], key[0] + _LAST
                bounds = {"<": (first, key), "<=": (first, past), ">": (past, last), ">=": (key, last)}
                low, high = bounds.get(self.comparison, (key, past))
                ranges.append((prefix + low, prefix + high))
        return exact, ranges


def conditions_of(fields: Mapping[str, Any] | Iterable[Condition]) -> tuple[Condition, ...]:
    """For each field a value, a list of values, or a mapping of comparisons to values."""
    if isinstance(fields, Mapping):
        fields = [each for field, wanted in fields.items() for each in _conditions(str(field), wanted)]
    conditions = tuple(fields)
    if not all(isinstance(each, Condition) for each in conditions):
        raise UsageError("fields must map names to values, as in {'subject': 'S1'}")
    return conditions


def keys_of(fields: Mapping[str, str | float]) -> list[str]:
    """What a recording with these fields is listed under."""
    values = [(_prefix(field), _folded(_text(value))) for field, value in fields.items()]
    return sorted({prefix + key(value) for prefix, value in values for key in (_equality_key, _sort_key)})


def _conditions(field: str, wanted: Any) -> Iterator[Condition]:
    if isinstance(wanted, tuple) and len(wanted) == 2 and not all(isinstance(end, str) for end in wanted):
        raise UsageError(
            f"for {field} write {list(wanted)} to take either value, "
            f"or {{'>=': {wanted[0]!r}, '<=': {wanted[1]!r}}} for the range"
        )
    for comparison, given in wanted.items() if isinstance(wanted, Mapping) else [("=", wanted)]:
        if comparison not in COMPARISONS:
            raise UsageError(f"{field} cannot be compared by {comparison!r}: use {' '.join(COMPARISONS)}")
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        values = tuple(map(_text, [given] if is_one else given))
        for value in map(_folded, values if comparison[0] in "<>" else ()):
            if _AMBIGUOUS.fullmatch(value) and not _DATE.fullmatch(value):
                raise UsageError(f"{field} {comparison} {value} is ambiguous: write 2024-03-05, 1200 or 1.2")
        yield Condition(field, comparison, values)


def _text(value: Any) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not isinstance(value, str | Real) or value != value:
        raise UsageError(f"a field's value is text, a number or a date, not {value!r}")
    return str(value)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())[:_CHARACTERS].encode(errors="replace").decode()


def _prefix(field: str) -> str:
    return _folded(field.replace("_", " ")) + "\n"


def _number(value: str) -> float | None:
    number = float(value.replace(",", ".")) + 0.0 if _NUMBER.fullmatch(value) else math.inf
    return number if math.isfinite(number) else None


def _equality_key(value: str) -> str:
    """2, 2.0 and 2,0 are equal. Digits alone may be an id such as 007, and stay as they are."""
    number = None if value.isdigit() else _number(value)
    return "=" + (value if number is None else repr(number).removesuffix(".0"))


def _sort_key(value: str) -> str:
    """Its first letter is the kind."""
    if (number := _number(value)) is not None:
        (bits,) = struct.unpack(">Q", struct.pack(">d", number))
        return f"n{bits ^ (2**64 - 1 if number < 0 else 2**63):016x}"
    if (date := _DATE.fullmatch(value)) and int(date[2]) <= 12:
        day = "-".join(part.zfill(2) for part in date.groups()[:3] if part)
        return f"d{day}t{date[4]}" if date[4] else f"d{day}"
    return "t" + re.sub(r"0*([0-9]+)", lambda digits: f"{len(digits[1]):03}{digits[1]}", value)

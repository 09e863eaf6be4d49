"""The query string of a request, as checked values."""

from starlette.datastructures import QueryParams

from mwes.errors import UsageError
from mwes.formats.labels import parse_seconds
from mwes.stores.protocol import Filter

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Parameters:
    """An empty value counts as none."""

    def __init__(self, given: QueryParams) -> None:
        self._given = given

    def text(self, key: str, default: str = "") -> str:
        return self._given.get(key) or default

    def required(self, key: str) -> str:
        if not self.text(key):
            raise UsageError(f"{key} is missing")
        return self.text(key)

    def flag(self, key: str) -> bool:
        value = self.text(key, "false").lower()
        if value not in _FLAGS:
            raise UsageError(f"{key} must be true or false, not {value!r}")
        return _FLAGS[value]

    def whole(self, key: str, default: int, least: int, most: int) -> int:
        value = self.text(key, str(default))
        if not (value.isdecimal() and len(value) < 20 and least <= int(value) <= most):
            raise UsageError(f"{key} must be a whole number from {least} to {most:,}, not {value!r}")
        return int(value)

    def seconds(self, key: str) -> float | None:
        return parse_seconds(self.text(key)) if self.text(key) else None

    def filter(self) -> Filter:
        def every(key: str) -> tuple[str, ...]:
            return tuple(filter(None, self._given.getlist(key)))

        return Filter(
            within=every("within"),
            outside=every("outside"),
            labels=every("label"),
            without_labels=every("without_label"),
            min_duration=self.seconds("min_duration"),
            max_duration=self.seconds("max_duration"),
            name_contains=self.text("contains").strip(),
        )

"""Times as people write them: in a cell or an option, and what a column's heading says of their unit."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from mwes.errors import ReadError
from mwes.formats.sheets import NO_VALUE, Cell, as_text, decimal_mark, parse_number

FRAMES = 0.0  # as a unit
_UNITS = {
    word: seconds
    for seconds, words in {
        1.0: "s ss sec secs second seconds sek sekunden с сек 秒",  # noqa: RUF001
        1e-3: "ms msec msecs millis millisecond milliseconds мс",
        1e-6: "us \u03bcs usec microseconds",
        1e-9: "ns nanoseconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        FRAMES: "frame frames fr frm f",
    }.items()
    for word in words.split()
}
_ROLES = {
    word: role
    for role, words in {
        "start": "start started starting begin beginning from onset first xmin tmin anfang beginn von début "
        "debut inicio início inizio начало 開始 开始",
        "end": "end ended ending stop finish to until offset last xmax tmax ende bis fin fim fine eind einde "
        "конец 終了 结束",
        "duration": "duration dur length len dauer durée duración длительность",
    }.items()
    for word in words.split()
}
_OF_TIME = "time timestamp timecode tc zeit temps tiempo время 時間 时间"
_FILLERS = (
    f"{_OF_TIME} t in out of at point number num no nr n idx index id hh mm m ff sss fff smpte fps pal ntsc "
    "action activity segment event label annotation clip gesture"
)
_WORD = re.compile("|".join(sorted({*_UNITS, *_ROLES, *_FILLERS.split()}, key=len, reverse=True)))
_VIDEO_RATES = {"pal": 25.0, "ntsc": 30_000 / 1001}

_PLAIN = re.compile(r"\d{1,9}(?:\.\d*)?")
_CLOCK = re.compile(r"(?:0 days )?(?:(\d{1,9}):)?(\d{1,9}):(\d\d?(?:[.,]\d*)?)")
_TIMECODE = re.compile(r"(\d\d?):(\d\d):(\d\d)([:;])(\d{1,3})")
_AMOUNT = re.compile(r"(\+?[\d.,][\d.,' \u2019]*(?:e[-+]?\d+)?)\s*([^\W\d]*)")
_SPELLED = re.compile(r"(?:(\d{1,9}) ?h ?)?(\d{1,9}) ?m(?:in)? ?(\d\d?(?:[.,]\d+)?) ?s")


class Time(NamedTuple):
    """Seconds, and then frames at the recording's own rate."""

    seconds: float
    frames: float = 0.0


class Heading(NamedTuple):
    """What a column's heading says about time."""

    role: str  # "start", "end", "duration" or ""
    unit: float | None = None  # seconds in one, or FRAMES
    rate: float | None = None  # of its frames
    is_clear: bool = True  # Every word of it is known.
    is_time: bool = False  # It speaks of a moment, be it clear or not.
    in_hours: bool = False  # Its 1:30 is an hour and a half.


def understand(heading: str) -> Heading:
    """Such as start_ms, tStart, first frame, end (25 fps), or ELAN's Begin Time - ss.msec."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading[:200])).casefold()
    words, is_clear = [], "%" not in spaced
    for run in re.findall(r"[^\W\d_]+", spaced):  # starttime and endms are two words each.
        known = _WORD.findall(run)
        is_whole = "".join(known) == run and (len(known) == 1 or any(len(word) > 2 for word in known))
        words += known if is_whole else []
        is_clear &= is_whole
    roles = {_ROLES[word] for word in words if word in _ROLES}
    roles = roles or {role for word, role in (("in", "start"), ("out", "end")) if _is_edit_point(word, words)}
    units = [_UNITS[word] for word in words if word in _UNITS]
    if len(units) > 1 and 1.0 in units:  # ss.msec and min:sec are seconds, but "starts_ms" is not.
        units = [1.0] if "ss" in words or ":" in spaced else [unit for unit in units if unit != 1] or [1.0]
    stated = re.search(r"(\d+(?:\.\d+)?) ?fps", spaced)
    rate = (
        float(stated[1])
        if stated
        else next((_VIDEO_RATES[word] for word in words if word in _VIDEO_RATES), None)
    )
    role = next(iter(roles)) if len(roles) == 1 else ""
    is_moment = bool(roles - {"duration"}) or not {*_OF_TIME.split(), "frame"}.isdisjoint(words)
    return Heading(
        role,
        units[0] if units else FRAMES if rate else None,
        rate or None,
        is_clear and len(set(units)) < 2 and not ("m" in words and not units),
        (is_moment and role != "duration" and "rate" not in spaced)
        or bool(re.fullmatch(r"t\W?_?\d?", spaced)),
        "hh" in words and "ss" not in words,
    )


def _is_edit_point(word: str, words: list[str]) -> bool:
    """In and Out, as video editors call them; but not "time in seconds"."""
    return word in words and not any(_UNITS.get(other) for other in words[words.index(word) + 1 :][:1])


def parse_seconds(text: str) -> float:
    """Seconds from `62.5`, `62,5`, `62.5 s`, `500 ms`, `1:02.5` or `0:01:02.5`."""
    time = parse_time(text, Heading(""), "," if "," in text else ".")
    if time is None or time.frames:
        raise _not_a_time(text)
    return time.seconds


def parse_time(cell: Cell, heading: Heading, mark: str | None) -> Time | None:
    """None for an empty cell. A cell's own unit overrules its column's. `mark` is the decimal mark."""
    if heading.unit in (None, 1) and mark == "." and isinstance(cell, str) and _PLAIN.fullmatch(cell):
        return Time(float(cell))  # as nearly all are
    text = unicodedata.normalize("NFKC", as_text(cell)[:100]).strip().casefold()
    if text in NO_VALUE:
        return None
    if code := _TIMECODE.fullmatch(text):
        return _timecode(code, heading.rate)
    if clock := _CLOCK.fullmatch(text) or _SPELLED.fullmatch(text):
        hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in clock.groups())
        if seconds >= 60:
            raise _not_a_time(cell)
        return Time(
            (hours * 3600 + minutes * 60 + seconds) * (60 if heading.in_hours and not clock[1] else 1)
        )
    amount = _AMOUNT.fullmatch(text)
    number = parse_number(amount[1].strip(), mark if isinstance(cell, str) else ".") if amount else None
    if not amount or number is None or not math.isfinite(number) or amount[2] not in ("", *_UNITS):
        raise _not_a_time(cell)
    unit = _UNITS[amount[2]] if amount[2] else 1.0 if heading.unit is None else heading.unit
    if unit == FRAMES:
        return Time(number / heading.rate) if heading.rate else Time(0.0, number)
    return Time(number * unit if unit >= 1 else number / round(1 / unit))


def _timecode(code: re.Match[str], rate: float | None) -> Time:
    """Hours, minutes, seconds and frames. NTSC's skips two numbers a minute, except in each tenth minute."""
    minutes, seconds, frames = 60 * int(code[1]) + int(code[2]), int(code[3]), int(code[5])
    rate = rate or (_VIDEO_RATES["ntsc"] if code[4] == ";" else None)
    if rate is None:
        return Time(60.0 * minutes + seconds, frames)
    if frames >= round(rate):
        raise ReadError(f"{code[0]} is no timecode at {rate:.4g} fps")
    drops = code[4] == ";" or rate == _VIDEO_RATES["ntsc"]
    skipped = round(rate / 15) * (minutes - minutes // 10) if drops else 0
    return Time(((60 * minutes + seconds) * round(rate) + frames - skipped) / rate)


def mark_of_times(cells: Sequence[Cell], heading: Heading, separator: str) -> str | None:
    """The decimal mark of some columns of times, as far as 1,200 or 1.200 in them needs one."""
    distinct = {cell[:100] for cell in cells if isinstance(cell, str)}
    if heading.unit in (None, 1) and all(map(_PLAIN.fullmatch, distinct)):
        return "."
    texts = [re.sub(r"^.*:|\s*[^\W\d]+$", "", cell) for cell in distinct]
    if mark := decimal_mark(texts):
        return mark
    has_comma = any("," in text for text in texts)
    if heading.unit is None or heading.unit >= 1:
        return "." if not has_comma else "," if separator == ";" else None
    if all(re.search(r"[.,]000$", text) for text in texts if text):  # They may be printed with 3 decimals.
        return None
    return "." if has_comma else ","  # Frames and milliseconds are whole, so the mark sets off thousands.


def looks_like_time(cell: Cell) -> bool:
    """A number, a clock's reading or a range of them, with any unit. A date is none."""
    text = as_text(cell)
    return bool(
        re.fullmatch(
            r"[\[(]?\d[\d.,:; ]*[a-z]{0,7}(?:\s*[-\u2013,]\s*\d[\d.,:;]*[ a-z]{0,8})?[\])]?", text[:100]
        )
    )


def is_timecode(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_TIMECODE.fullmatch(cell))


def _not_a_time(cell: Cell) -> ReadError:
    return ReadError(f"{as_text(cell)!r} is not a time: write seconds (62.5) or minutes and seconds (1:02.5)")

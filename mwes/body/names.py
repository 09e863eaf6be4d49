"""What a joint's or marker's name says: its side, and its part of the body."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_ACCENT = re.compile("[\u0300-\u036f]")

Parts = dict[str, tuple[int, ...]]  # such as "left_knee" or "head": its points, likeliest first


@cache
def table(name: str) -> dict[str, Any]:
    """One of the data files beside this module."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def words(name: str) -> list[str]:
    """`mixamorig:LeftUpLeg` gives left, up, leg."""
    name = re.split(r"[:|]", name)[-1].replace("ß", "ss")
    name = re.sub(r"(?<![A-Za-z\d])[23][dD](?![a-z])", "", name)
    if not name.isascii():
        name = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", name)))
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=256)
def find_parts(names: tuple[str, ...], vocabulary: str = "names") -> Parts:
    """The points that each part's names fit."""
    ranked: dict[str, list[tuple[float, int]]] = {}
    for index, name in enumerate(names):
        if found := _part(name, vocabulary):
            ranked.setdefault(found[0], []).append((found[1], index))
    return {part: tuple(index for _, index in sorted(points)) for part, points in ranked.items()}


def side_of(name: str) -> str | None:
    """The side that a whole word of the name gives. In `left_knee_d`, the plainer word wins."""
    sides = _sides()
    found = [word for word in reversed(words(name)) if word in sides]
    return (
        sides[min(found, key=lambda word: (word not in ("left", "right"), word not in "lr"))]
        if found
        else None
    )


@cache
def _sides() -> dict[str, str]:
    return {word: side for side, listed in table("names")["sides"].items() for word in listed.split()}


@cache
def _spellings(vocabulary: str) -> dict[tuple[str | None, str], tuple[str, float]]:
    """(side named by a word of its own, the other words joined) to the part, and how poor a fit it is."""
    spellings: dict[tuple[str | None, str], tuple[str, float]] = {}
    for part, listed in table(vocabulary)["paired"].items():
        for rank, spelling in enumerate(listed.split()):
            for word, side in _sides().items():
                found = (f"{side}_{part}", rank / 100)
                spellings[side, spelling] = found
                if word in ("l", "r", "left", "right", "左", "右"):
                    spellings.setdefault((None, word + spelling), found)
                    spellings.setdefault((None, spelling + word), found)
    for part, listed in table(vocabulary)["single"].items():
        for rank, spelling in enumerate(listed.split()):
            spellings[None, spelling] = (part, rank / 100)
    return spellings


@lru_cache(maxsize=8192)
def _part(name: str, vocabulary: str) -> tuple[str, float] | None:
    """Try the whole name, then without digits and filler, then without a prefix, one word at a time."""
    everything = words(name)[-12:]
    if not set(everything).isdisjoint(table("names")["helper"].split()):
        return None
    side, filler = side_of(name), table("names")["filler"].split()
    unsided = [word for word in everything if word not in _sides()]
    plain = [word for word in unsided if not word.isdigit() and word not in filler]
    for doubt, kept in ((0, unsided), (1, [word for word in unsided if word not in filler]), (2, plain)):
        if found := _spellings(vocabulary).get((side, "".join(kept))):
            return found[0], found[1] + doubt
    for start in range(1, len(unsided)):
        tail = unsided[start:]
        for kept in (tail, [word for word in tail if word not in filler], [w for w in tail if w in plain]):
            if found := _spellings(vocabulary).get((side, "".join(kept))):
                return found[0], found[1] + 3
    return None

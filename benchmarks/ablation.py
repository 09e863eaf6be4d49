"""What each constant of search is worth, and each set's precision with the constants chosen on the others.

Each constant is in turn switched off or changed. One that moves no set by IDLE points is idle. Then, for each
set, every change that raises the mean of the other sets by GAIN is made, and that set is measured.
"""

import argparse
import contextlib
import csv
import dataclasses
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import mwes
from benchmarks.common import DATA, collection_of, print_table
from benchmarks.laws import across_sources, precision_across
from benchmarks.precision import precision
from mwes.encoding import poses
from mwes.search import diffusion, ranking

IDLE, GAIN = 0.3, 0.1
SETS = ("game-clips", "msrc12", "precog", "hdm05-cuts", "nw-ucla", "msr-action3d", "utd-mhad", "across")


class Change(NamedTuple):
    module: Any
    holder: str  # the module's frozen dataclass
    constant: str
    value: float


_WEIGHTS = (
    "head elbow wrist knee ankle pelvis spine upper_arm forearm thigh shin position distance above effort "
    "velocity turning posture_change effort_change one_sided compression resting_speed rarity whitening"
)
CHANGES = [
    *(Change(poses, "PARAMETERS", constant, 0.0) for constant in _WEIGHTS.split()),
    *(
        Change(poses, "PARAMETERS", constant, 1.0)
        for constant in ("sideways", "forward", "which_side", "centring")
    ),
    Change(ranking, "POSES", "jump", 4.0),
    Change(ranking, "POSES", "leniency", 0.0),
    Change(ranking, "POSES", "steps", 32),
    Change(diffusion, "DIFFUSION", "pull", 0.0),
    Change(diffusion, "DIFFUSION", "one_way", 1.0),
    Change(diffusion, "DIFFUSION", "neighbours", 20),
]


@contextlib.contextmanager
def changed(changes: Sequence[Change]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module, holder, constant, value in changes:
            other = dataclasses.replace(getattr(module, holder), **{constant: value})
            stack.enter_context(mock.patch.object(module, holder, other))
        yield


def measure_of(name: str) -> Callable[[Sequence[Change]], float]:
    """Of a set that has a split, only the training part is used."""
    if name == "across":
        motions, labels = across_sources()
    else:
        with (DATA / name / "labels.csv").open() as table:
            rows = [row for row in csv.DictReader(table) if row.get("split", "train") == "train"]
        labels = {row["name"]: row["label"] for row in rows}
        motions = [motion for motion in mwes.read_all(DATA / name / "recordings") if motion.name in labels]

    def measure(changes: Sequence[Change]) -> float:
        with changed(changes), collection_of(motions) as collection:
            if name == "across":
                return precision_across(collection, labels)
            return precision(collection, labels, "sensitive" if name == "precog" else "free", "default")[0]

    return measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    measures = {name: measure_of(name) for name in parser.parse_args().sets}
    defaults, gains = {name: measure([]) for name, measure in measures.items()}, {}

    def ablations() -> Iterator[list[object]]:
        for change in CHANGES:
            gains[change] = own = {
                name: measure([change]) - defaults[name] for name, measure in measures.items()
            }
            verdict = "idle" if max(map(abs, own.values())) < IDLE else ""
            yield [
                f"`{change.constant}` = {change.value:g}",
                *own.values(),
                statistics.fmean(own.values()),
                verdict,
            ]

    def held_out() -> Iterator[list[object]]:
        for name, measure in measures.items():
            others = [other for other in measures if other != name]
            chosen = [
                c for c, own in gains.items() if statistics.fmean(own[other] for other in others) > GAIN
            ]
            yield [name, defaults[name], measure(chosen), ", ".join(change.constant for change in chosen)]

    print_table(["Change", *measures, "Mean", ""], ablations())
    print_table(["Set", "Defaults", "Chosen on the others", "Changed"], held_out())


if __name__ == "__main__":
    main()

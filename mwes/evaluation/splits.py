"""Which rows of a label table train a model, and which test it."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from mwes.errors import UsageError
from mwes.formats.labels import LabelRow
from mwes.stores.protocol import Label

_TRAINING, _TESTING = ("train", "training"), ("test", "testing")
_VALIDATION = ("val", "valid", "validation", "dev")


class Round(NamedTuple):
    training: list[LabelRow]
    testing: list[LabelRow]


def rounds_of(rows: Sequence[LabelRow]) -> list[Round]:
    """By the `split` column, one round. By the `fold` column, each fold trains in turn and the others test.

    Without either, the recordings of each class are dealt into two folds.
    """
    if any(_cell(row, "split") for row in rows):
        rounds = [_by_split(rows)]
    else:
        folds = [_cell(row, "fold") for row in rows]
        if not any(folds):
            folds = _dealt(rows)
        elif not all(folds):
            raise UsageError(f"{rows[folds.index('')].name} has no fold, though other rows have")
        placed = list(zip(rows, folds, strict=True))
        rounds = [
            Round([row for row, own in placed if own == fold], [row for row, own in placed if own != fold])
            for fold in sorted(set(folds))
        ]
    if not rounds or not all(training and testing for training, testing in rounds):
        raise UsageError("the table leaves nothing to train on or nothing to test on")
    return rounds


def by_recording(rows: Sequence[LabelRow]) -> dict[str, list[Label]]:
    labels: dict[str, list[Label]] = {}
    for row in rows:
        labels.setdefault(row.name, []).append(Label(row.label, row.start, row.end))
    return labels


def _cell(row: LabelRow, heading: str) -> str:
    return row.other.get(heading, "").strip().lower()


def _by_split(rows: Sequence[LabelRow]) -> Round:
    """Validation rows are tested on only where there are no test rows."""
    splits = [_cell(row, "split") for row in rows]
    for row, split in zip(rows, splits, strict=True):
        if split not in (*_TRAINING, *_TESTING, *_VALIDATION):
            raise UsageError(f"the split of {row.name} must be train, test or validation, not {split!r}")
    tested = _TESTING if set(splits) & set(_TESTING) else _VALIDATION
    training, testing = ([row for row in rows if _cell(row, "split") in part] for part in (_TRAINING, tested))
    if unused := len(rows) - len(training) - len(testing):
        logging.getLogger("mwes").info("%d validation rows are not used.", unused)
    return Round(training, testing)


def _dealt(rows: Sequence[LabelRow]) -> list[str]:
    """A recording's rows stay together, so that none is tested on what trained it."""
    folds: dict[str, str] = {}
    for row in sorted(rows, key=lambda row: (row.label, row.name)):
        folds.setdefault(row.name, str(len(folds) % 2))
    return [folds[row.name] for row in rows]

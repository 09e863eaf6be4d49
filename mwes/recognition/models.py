"""Training models, keeping them in the collection, and knowing when they are outdated."""

import dataclasses
import hashlib
import json
import logging
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from safetensors import SafetensorError

from mwes._util.progress import progress
from mwes.errors import NotFoundError, OutdatedError
from mwes.index.snapshot import Index, Snapshot
from mwes.recognition import parts
from mwes.recognition.examples import Examples, Take, load_series
from mwes.recognition.methods import choose
from mwes.results import Training
from mwes.stores.protocol import MODEL_ASSETS, Entry, Filter

_HISTORY = "trained"  # The asset that lists each model's method and jobs, the oldest first.
_FORMAT = 1  # Raise it when stored models would be misread.


@dataclasses.dataclass(frozen=True, eq=False)
class Model(parts.Part):
    classes: list[str]
    basis: dict[str, str]  # a digest of each thing that it was learnt from
    jobs: dict[str, Any]
    format: int = _FORMAT


class Trained(NamedTuple):
    """A model for one job."""

    classes: list[str]
    model: Any


def train(index: Index, method: str = "default", *, jobs: Iterable[str] = (), **options: Any) -> Training:
    """Learn from the collection's labels, and keep the model in place of the method's last.

    It is trained for all the method's jobs, unless `jobs` names some.
    """
    started = time.perf_counter()
    choice = choose(method, options)
    jobs = list(dict.fromkeys([jobs] if isinstance(jobs, str) else jobs)) or list(choice.method.jobs)
    for job in jobs:
        choice.require(job)

    def read(snapshot: Snapshot) -> tuple[Examples, dict[str, str]]:
        entries = _labelled(snapshot)
        series = load_series(snapshot, [entry.name for entry in entries])
        takes = [Take(series[entry.name], entry.labels) for entry in entries if entry.name in series]
        return Examples(takes), _basis(snapshot, entries)

    examples, basis = index.read(read)
    if len(examples.classes) == 1 and "classify" in jobs:
        logging.getLogger("mwes").warning(
            "all labels are %r, so classify can answer nothing else", *examples.classes
        )
    model = Model(
        examples.classes,
        basis,
        {job: choice.fit(job, examples) for job in progress(jobs, "Training", "jobs")},
    )
    content = parts.to_bytes(model)
    store = index.store
    with store.writing():
        history = [
            line for line in json.loads(store.asset(_HISTORY) or "[]") if line["method"] != choice.name
        ]
        history.append({"method": choice.name, "options": choice.options, "jobs": jobs})
        store.put_asset(MODEL_ASSETS + choice.name, content)
        store.put_asset(_HISTORY, json.dumps(history).encode())
    seconds = time.perf_counter() - started
    return Training(
        choice.name, jobs, len(examples.classes), len(examples.clips), len(examples.takes), seconds
    )


def trained_for(snapshot: Snapshot, job: str, method: str | None) -> Trained:
    """The named method's model, or the one trained last of those that do the job."""
    history = snapshot.memoize(_HISTORY, lambda: json.loads(snapshot.store.asset(_HISTORY) or "[]"))
    able = [line for line in history if job in line["jobs"]]
    if method is not None:
        asked = choose(method)
        asked.require(job)
        able = [line for line in able if line["method"] == asked.name]
        if able and ":" in method and able[-1]["options"] != asked.options:
            able = []
    if not able:
        raise NotFoundError(f"{snapshot.store.location} has no model to {job} with: {_advice(method)}")
    model = snapshot.memoize(("model", able[-1]["method"]), lambda: _load(snapshot, able[-1]))
    return Trained(model.classes, model.jobs[job])


def _load(snapshot: Snapshot, line: dict[str, Any]) -> Model:
    name = line["method"]
    choose(name, line["options"])  # Imports the classes that the model is made of.
    try:
        model: Model = parts.from_bytes(snapshot.store.asset(MODEL_ASSETS + name) or b"")
        # The two assets disagree if a training was cut short between writing them.
        usable = model.format == _FORMAT and list(model.jobs) == line["jobs"]
    except (SafetensorError, LookupError, TypeError, ValueError):
        usable = False
    if not usable:
        raise OutdatedError(f"the {name} model is damaged or from another version of mwes: {_advice(name)}")
    for subject, digest in _basis(snapshot, _labelled(snapshot)).items():
        if model.basis.get(subject) != digest:
            raise OutdatedError(f"the {subject} changed after the {name} model was trained: {_advice(name)}")
    return model


def _advice(method: str | None) -> str:
    return "run `mwes train`" if method in (None, "default") else f"run `mwes train --method {method}`"


def _labelled(snapshot: Snapshot) -> list[Entry]:
    return list(snapshot.store.catalogue(Filter(labelled=True)))


def _basis(snapshot: Snapshot, entries: list[Entry]) -> dict[str, str]:
    """Models of poses use no words, so a rebuild leaves them valid."""

    def digest(lines: list[Any]) -> str:
        return hashlib.sha256(json.dumps(lines).encode()).hexdigest()

    vocabulary = snapshot.vocabulary
    return {
        "labels": digest([(entry.name, sorted(map(json.dumps, entry.labels))) for entry in entries]),
        "labelled recordings": digest([entry.digest for entry in entries]),
        "vocabulary": "" if vocabulary.coordinates else vocabulary.digest,
    }

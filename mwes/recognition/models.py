"""Training models, keeping them in the collection, and knowing when they are outdated."""

import dataclasses
import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from safetensors import SafetensorError

from mwes._util.progress import progress
from mwes.errors import NotFoundError, OutdatedError, UsageError
from mwes.index.snapshot import Index, Snapshot
from mwes.methods import METHODS, MODEL_JOBS, Method
from mwes.recognition.examples import Examples, LabelledSeries, load_series
from mwes.recognition.protocol import Saved, from_bytes, to_bytes
from mwes.results import Training
from mwes.stores.protocol import MODEL_ASSETS, Entry, Filter

_HISTORY = "trained"  # The asset that lists each model's method and jobs, the oldest first.
_FORMAT = 1  # Raise it when stored models would be misread.

# Gives the function that fits a method's model for a job, and imports the classes that it is made of.
Trainer = Callable[[Method, str], Callable[[Examples], Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Model(Saved, tags="Model: classes basis jobs format"):
    classes: list[str]
    basis: dict[str, str]  # a digest of each thing that it was learnt from
    jobs: dict[str, Any]
    format: int = _FORMAT


class Trained(NamedTuple):
    """A model for one job."""

    classes: list[str]
    model: Any


def train(index: Index, trainer: Trainer, text: str, jobs: Iterable[str] = (), **options: Any) -> Training:
    """Learn from the collection's labels, and keep the model in place of the method's last.

    It is trained for all the method's jobs, unless `jobs` names some.
    """
    started = time.perf_counter()
    method = Method.parse(text, *MODEL_JOBS, **options)
    jobs = list(dict.fromkeys([jobs] if isinstance(jobs, str) else jobs))
    able = [job for job in METHODS[method.name] if job in MODEL_JOBS]
    for job in jobs:
        if job not in able:
            raise UsageError(f"the method {method.name} cannot {job}; it can {', '.join(able)}")
    jobs = jobs or able
    fits = {job: trainer(method, job) for job in jobs}

    def read(snapshot: Snapshot) -> tuple[Examples, dict[str, str]]:
        entries = _labelled(snapshot)
        series = load_series(snapshot, [entry.name for entry in entries])
        recordings = [
            LabelledSeries(series[entry.name], entry.labels) for entry in entries if entry.name in series
        ]
        return Examples(recordings), _basis(snapshot, entries)

    examples, basis = index.read(read)
    if len(examples.classes) == 1 and "classify" in jobs:
        logging.getLogger("mwes").warning(
            "all labels are %r, so classify can answer nothing else", *examples.classes
        )
    model = Model(
        examples.classes, basis, {job: fits[job](examples) for job in progress(jobs, "Training", "jobs")}
    )
    content = to_bytes(model)
    store = index.store
    with store.writing():
        history = [
            line for line in json.loads(store.asset(_HISTORY) or "[]") if line["method"] != method.name
        ]
        history.append({"method": method.name, "options": method.options(*jobs), "jobs": jobs})
        store.put_asset(MODEL_ASSETS + method.name, content)
        store.put_asset(_HISTORY, json.dumps(history).encode())
    seconds = time.perf_counter() - started
    return Training(
        method.name, jobs, len(examples.classes), len(examples.clips), len(examples.recordings), seconds
    )


def load(snapshot: Snapshot, job: str, method: str | None, trainer: Trainer) -> Trained:
    """The named method's model, or the one trained last of those that do the job."""
    history = snapshot.memoize(_HISTORY, lambda: json.loads(snapshot.store.asset(_HISTORY) or "[]"))
    able = [line for line in history if job in line["jobs"]]
    if method is not None:
        asked = Method.parse(method, job)
        able = [line for line in able if line["method"] == asked.name]
        if able and ":" in method and able[-1]["options"] != asked.options(job):
            able = []
    if not able:
        raise NotFoundError(f"{snapshot.store.location} has no model to {job} with: {_advice(method)}")
    model = snapshot.memoize(("model", able[-1]["method"]), lambda: _load(snapshot, able[-1], trainer))
    return Trained(model.classes, model.jobs[job])


def _load(snapshot: Snapshot, line: dict[str, Any], trainer: Trainer) -> Model:
    name = line["method"]
    trainer(Method(name, **line["options"]), line["jobs"][0])
    try:
        model: Model = from_bytes(snapshot.store.asset(MODEL_ASSETS + name) or b"")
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

"""Classifying, annotating and watching: the default beside the tutorial's methods, and a stream's pace."""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table

CLASSIFIERS = ["default", "1nn", "knn", "knn-wd", "knn-tcs", "confusion"]
SEGMENTS = "segments:elasticity=0.3"
_TIMED_FRAMES = 100_000
_HOUR = 30 * 3600  # frames


def classification(collection: mwes.Collection, name: str, labels: Path) -> list[object]:
    rows = collection.evaluate(labels, "classify", methods=CLASSIFIERS)
    return [name, *(row["accuracy"] for row in rows)]


def annotation(collection: mwes.Collection, name: str, labels: Path) -> Iterator[list[object]]:
    for job, methods in (("annotate", ["default", SEGMENTS]), ("watch", ["default"])):
        for row in collection.evaluate(labels, job, methods=methods):
            figures = (row[key] for key in ("f1", "precision", "recall", "training_seconds"))
            yield [name, job, row["method"], *figures, round(row["times_real_time"])]


def costs(collection: mwes.Collection, labels: Path) -> Iterator[list[object]]:
    collection.label(labels)
    done = collection.train()
    yield [f"train, all jobs, on {done.labels} labels of nw-ucla (s)", done.seconds]
    yield ["the model (MB)", len(collection._index.store.asset("model/default") or b"") / 1e6]
    yield ["classify one clip (ms)", median_ms(collection.classify, collection.names()[::10])]


def streaming(collection: mwes.Collection, motions: Sequence[mwes.Motion]) -> Iterator[list[object]]:
    """Real routines, end to end and over again."""
    frames = np.concatenate([motion.positions for motion in motions])
    started = time.perf_counter()
    assert list(collection.watch(itertools.islice(itertools.cycle(frames), _TIMED_FRAMES)))
    yield [
        "watch in Python, frame by frame (frames/s)",
        round(_TIMED_FRAMES / (time.perf_counter() - started)),
    ]
    yield from _ten_hours(collection.location, frames)


def _ten_hours(location: str, frames: np.ndarray) -> Iterator[list[object]]:
    """Through the command, with its start and its JSON. The memory is read from /proc, so on Linux only."""
    lines = itertools.cycle(
        [f"{json.dumps(frame)}\n".encode() for frame in frames.astype(float).round(4).tolist()]
    )
    command = [sys.executable, "-m", "mwes", "watch", "--json", "-c", location]
    megabytes, started = [], time.perf_counter()
    with (
        tempfile.TemporaryFile() as events,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=events) as process,
    ):
        for _ in range(10):
            process.stdin.writelines(itertools.islice(lines, _HOUR))
            status = Path(f"/proc/{process.pid}/status").read_text()
            megabytes.append(int(status.partition("VmRSS:")[2].split()[0]) / 1000)
    assert process.returncode == 0
    yield ["mwes watch, ten hours (frames/s)", round(10 * _HOUR / (time.perf_counter() - started))]
    yield ["its memory after one hour (MB)", megabytes[0]]
    yield ["and after ten (MB)", megabytes[-1]]


def main() -> None:
    accuracies, spans, paces = [], [], []
    for name in ("nw-ucla", "msr-action3d", "jhmdb-2d"):
        with collection_of(DATA / name / "recordings") as collection:
            accuracies.append(classification(collection, name, DATA / name / "labels.csv"))
            if name == "nw-ucla":
                paces += costs(collection, DATA / name / "labels.csv")
    words = DATA / "hdm05-words"
    with collection_of(words / "original.data") as collection:
        accuracies.append(classification(collection, "actions-130, words alone", words / "actions-130.csv"))
        print_table(["Accuracy (%)", *CLASSIFIERS], accuracies)
        spans += annotation(collection, "actions-15, words alone", words / "actions-15.csv")
    motions = mwes.read_all(DATA / "precog" / "recordings")
    with collection_of(motions) as collection:
        spans += annotation(collection, "precog", DATA / "precog" / "actions.csv")
        print_table(
            ["Set", "Job", "Method", "F1", "Precision", "Recall", "Training (s)", "x real time"], spans
        )
        collection.label(DATA / "precog" / "actions.csv")
        collection.train(jobs=["watch"])
        print_table(["Cost", "Measured"], itertools.chain(paces, streaming(collection, motions)))


if __name__ == "__main__":
    main()

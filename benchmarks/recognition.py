"""Classifying, annotating and watching: `python -m benchmarks.recognition [accuracy] [gaits] [unknown]`.

`accuracy` sets the default beside the tutorial's methods, and times a stream. The others are the laws of the
default classifier. A set without a split trains on every second recording.
"""

import csv
import dataclasses
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import mwes
from benchmarks.common import DATA, collection_of, median_ms, print_table
from mwes import demo

CLASSIFIERS = ["default", "1nn", "knn", "knn-wd", "knn-tcs", "confusion"]
SEGMENTS = "segments:elasticity=0.3"
_TIMED_FRAMES = 100_000
_HOUR = 30 * 3600  # frames
_ROUNDS = 10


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


def accuracy() -> None:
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


Example = tuple[mwes.Motion, str]  # and its label


def examples_of(name: str) -> tuple[list[Example], list[Example]]:
    """Those that train, and those that test."""
    sides: tuple[list[Example], list[Example]] = ([], [])
    with (
        (DATA / name / "labels.csv").open(newline="") as table,
        collection_of(DATA / name / "recordings") as stored,
    ):
        for number, row in enumerate(row for row in csv.DictReader(table) if row["name"] in stored):
            tests = row["split"] == "test" if "split" in row else number % 2
            sides[tests].append((stored.recording(row["name"]), row["label"]))
    return sides


@contextmanager
def trained_on(examples: Sequence[Example], method: str = "default") -> Iterator[mwes.Collection]:
    with collection_of([motion for motion, _ in examples]) as collection:
        collection.label({motion.name: label for motion, label in examples})
        collection.train(method, jobs=["classify"])
        yield collection


def verdicts(collection: mwes.Collection, examples: Sequence[Example]) -> np.ndarray:
    """(examples, 2): whether the best guess is right, and whether its probability is over a half."""
    best = [(collection.classify(motion)[0], label) for motion, label in examples]
    return np.array([(guess.label == label, guess.probability > 0.5) for guess, label in best])


def changed(examples: Sequence[Example], change: Callable[[np.ndarray], np.ndarray]) -> list[Example]:
    return [
        (dataclasses.replace(motion, positions=change(motion.positions)), label) for motion, label in examples
    ]


def in_place(poses: np.ndarray) -> np.ndarray:
    return poses - poses[:, :1] * np.float32([1, 0, 1])


def one_cycle(poses: np.ndarray) -> np.ndarray:
    """From the middle of a straight gait at 30 fps: the stride is the main beat of the ankles' lead."""
    lead = (poses[:, 11] - poses[:, 14]) @ (poses[-1, 0] - poses[0, 0])
    spectrum = np.abs(np.fft.rfft((lead - lead.mean()) * np.hanning(len(lead)), 4096))
    frames = round(4096 / spectrum.argmax())
    return in_place(poses[(len(poses) - frames) // 2 :][:frames])


def only(*endings: str) -> Callable[[np.ndarray], np.ndarray]:
    kept = np.array([joint.endswith(endings) for joint in mwes.JOINTS])
    return lambda poses: np.where(kept[:, None], poses, np.float32(np.nan))


def gait_rows() -> Iterator[list[object]]:
    def row(title: str, collection: mwes.Collection, examples: Sequence[Example]) -> list[object]:
        right, sure = verdicts(collection, examples).T
        return [title, len(examples), 100 * right.mean(), 100 * (right & sure).mean()]

    training, testing = examples_of("game-clips")
    gaits = [example for example in testing if example[1].startswith(("walk", "run"))]
    straight = [example for example in gaits if "turn" not in example[1]]
    with trained_on(training) as collection:
        yield row("All ten classes", collection, testing)
        yield row("Walks and runs", collection, gaits)
        yield row("with their travel removed", collection, changed(gaits, in_place))
        yield row("as one cycle in place (the straight ones)", collection, changed(straight, one_cycle))
        yield row("by the legs alone", collection, changed(gaits, only("pelvis", "hip", "knee", "ankle")))
        upper = only("head", "neck", "shoulder", "elbow", "wrist")
        yield row("by the upper body alone", collection, changed(gaits, upper))
    with trained_on(changed(training, in_place)) as collection:
        yield row("travelling, after training in place", collection, gaits)
    cycles = changed([example for example in training if example[1] in ("walk", "run")], one_cycle)
    hands = [example for example in training if "hand" in example[1]]
    with trained_on(cycles + hands) as collection:
        yield row("whole, after training on single cycles (the straight ones)", collection, straight)


def unknown_rows() -> Iterator[list[object]]:
    """Each of ten rounds leaves out a tenth of the classes, and tests on them and on a tenth of the rest."""
    training, testing = examples_of("game-clips")
    alike = ("jog", "sneak", "walk", "run", "wave")
    others = [(demo.perform([action], seed), action) for action in demo.ACTIONS for seed in range(3)]
    others += itertools.chain(*examples_of("hdm05-cuts"))
    with trained_on(training) as collection:
        sure = verdicts(collection, [example for example in others if not example[1].startswith(alike)])[:, 1]
        yield ["game-clips, against the demo and hdm05-cuts", "default", 100 * sure.mean(), None]
    for name in ("game-clips", "penn-action", "msr-action3d", "utd-mhad", "jhmdb-2d", "nw-ucla"):
        training, testing = examples_of(name)
        classes = sorted({label for _, label in training})
        for method in ["default", *["default:strict=true"] * (name in ("msr-action3d", "jhmdb-2d"))]:
            unknown, known = [], []
            for turn in range(_ROUNDS):
                out = classes[turn::_ROUNDS]
                with trained_on(
                    [example for example in training if example[1] not in out], method
                ) as collection:
                    unknown += list(
                        verdicts(collection, [example for example in testing if example[1] in out])[:, 1]
                    )
                    rest = [example for example in testing[turn::_ROUNDS] if example[1] not in out]
                    known += [sure for right, sure in verdicts(collection, rest) if right]
            yield [name, method, 100 * np.mean(unknown), 100 * np.mean(known)]


PARTS = {
    "accuracy": accuracy,
    "gaits": lambda: print_table(["game-clips", "Clips", "Right, %", "Right and over 0.5, %"], gait_rows()),
    "unknown": lambda: print_table(
        ["Classes left out of", "Method", "Unknown over 0.5, %", "Right answers over 0.5, %"], unknown_rows()
    ),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

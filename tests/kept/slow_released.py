"""Collections that the first release makes on the spot, with their models, give the same answers today.

Run this file by name. It needs PyTorch, and takes the release from the folder MWES_RELEASED or from Git.
"""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import mwes
from mwes.demo import film, perform
from mwes.stores import open_store

RELEASED = "5a5788d"
ANSWERS = """
def answers(collection):
    return {
        "labels": [[entry.name, entry.duration, entry.labels] for entry in collection.entries()],
        "guesses": [
            dict(collection.classify(name, method=method))
            for method in ("default", "lstm") for name in collection
        ],
    }
"""
MAKE = """
import json, pathlib, sys
import numpy as np
import mwes
from mwes.demo import perform

location, kind, folder = sys.argv[1], sys.argv[2], pathlib.Path(sys.argv[3])
for number, action in enumerate(["kick", "wave", "bow"] * 2):
    name, motion = f"{action}-{number}", perform([action], seed=number)
    if kind == "words":
        words = np.random.default_rng(number).integers(10, size=(30, 3)) + 10 * (number % 3)
        head = f"#objectKey messif.objects.keys.AbstractObjectKey {name}\\n"
        head += "30;mcdr.objects.impl.ObjectMotionWord"
        np.savetxt(folder / f"{name}.data", words, "%d", ",", header=head, comments="")
    elif kind == "image":
        mwes.write(mwes.Motion(motion.positions[..., :2] * 300, fps=motion.fps), folder / f"{name}.npz")
    else:
        mwes.write(motion, folder / f"{name}.bvh")
with mwes.open(location) as collection:
    collection.add(folder)
    collection.label({name: name.split("-")[0] for name in collection})
    collection.label([("kick-0", "kick", 0.5, 2.0)], append=True)
    collection.train(jobs=["classify"])
    collection.train("lstm", jobs=["classify"], steps=5)
    print(json.dumps(answers(collection)))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    if given := os.environ.get("MWES_RELEASED"):
        return given
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.check_output(["git", "archive", RELEASED], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return str(folder)


@pytest.mark.parametrize("kind", ["3D", "image", "words"])
def test_a_collection_of_the_release_opens_whole(released, location, tmp_path, kind):
    (takes := tmp_path / "takes").mkdir()
    command = [sys.executable, "-c", ANSWERS + MAKE, location, kind, takes]
    before = json.loads(
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": released})
    )
    with closing(open_store(location, create=False)) as store, pytest.raises(ZeroDivisionError):
        store.upgrade(lambda: store.rebuild(b"", lambda records: 1 / 0))
    # An upgrade that failed leaves a collection that the release still reads.
    command = [sys.executable, "-m", "mwes", "check", "-c", location]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": released})
    exec(ANSWERS, shared := {})
    with mwes.open(location, create=False) as collection:
        assert collection.check() == []
        after = json.loads(json.dumps(shared["answers"](collection)))
        assert after["labels"] == before["labels"]
        assert [max(each, key=each.get) for each in after["guesses"]] == [
            max(each, key=each.get) for each in before["guesses"]
        ]
        for name in collection:
            assert collection.search(collection.recording(name), 1)[0].name == name
        done = collection.add(takes)
        assert (done.added, done.unplaced) == (0, [])
        assert json.loads(json.dumps(shared["answers"](collection)))["labels"] == before["labels"]
        assert {collection.source(name).state for name in collection} == {"unchanged"}
        if kind != "words":  # Its models still know what they learnt from once the other kind has come.
            collection.add(film(perform(["run"])) if kind == "3D" else perform(["run"]))
            assert collection.classify("wave-1")[0].label == "wave"

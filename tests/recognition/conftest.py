import shutil

import pytest

import mwes
from mwes import demo


@pytest.fixture(scope="package")
def trained_file(demo_library, tmp_path_factory):
    """Two performers' routines, with the default model of their labelled stretches."""
    path = tmp_path_factory.mktemp("trained") / "motions.mwes"
    with mwes.open(path) as collection:
        collection.add(sorted(demo_library.glob("*_0[12].bvh")))
        collection.label(demo_library / "actions.csv")
        collection.train()
    return path


@pytest.fixture
def trained(trained_file, tmp_path):
    """A copy that a test may change."""
    with mwes.open(shutil.copy(trained_file, tmp_path)) as collection:
        yield collection


@pytest.fixture(scope="package")
def routine():
    """An order of actions that the library lacks, by a performer whom it lacks."""
    return demo.perform(["walk", "kick", "wave", "squat"], seed=77)

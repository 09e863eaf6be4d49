import importlib.util
import os
import shutil

import pytest

import mwes

BRIEFLY = 90  # steps


@pytest.fixture(scope="session")
def torch():
    """PyTorch, on one thread: with networks this small, more only wait for each other."""
    if not all(map(importlib.util.find_spec, ("torch", "huggingface_hub"))):
        reason = 'the learned models need PyTorch: pip install ".[learn]"'
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture(scope="session")
def learned_file(torch, demo_library, tmp_path_factory):
    """Two performers' routines, with both models of their labelled stretches."""
    path = tmp_path_factory.mktemp("learned") / "motions.mwes"
    with mwes.open(path) as collection:
        collection.add(sorted(demo_library.glob("*_0[12].bvh")))
        collection.label(demo_library / "actions.csv")
        collection.train("motion-image", fine_tune=False)
        collection.train("lstm", steps=BRIEFLY)
    return path


@pytest.fixture
def learned(learned_file, tmp_path):
    """A copy that a test may change."""
    with mwes.open(shutil.copy(learned_file, tmp_path)) as collection:
        yield collection

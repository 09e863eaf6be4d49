import pytest

import mwes
from tests.samples import library


@pytest.fixture
def empty(tmp_path):
    with mwes.open(tmp_path / "empty.mwes") as collection:
        yield collection


@pytest.fixture(scope="module")
def routines(tmp_path_factory):
    """Three of each synthetic routine, labelled. Tests must not change it."""
    with mwes.open(tmp_path_factory.mktemp("routines") / "routines.mwes") as collection:
        collection.add(library())
        collection.label({name: name.split("/")[0] for name in collection})
        yield collection

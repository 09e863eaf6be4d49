import os
from pathlib import Path

import pytest
from hypothesis import settings

import mwes
from mwes import demo
from tests.samples import library

pytest_plugins = ["tests.opensearch_fixtures"]

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where CI has the recordings it has everything, so a skip would hide a fault."""
    report = yield
    is_complete = os.environ.get("CI") == "true" and (SHARED.exists() or "MWES_DATA" in os.environ)
    if is_complete and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here. {report.longrepr[2]}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = Path(os.environ.get("MWES_DATA", SHARED / "data"))
    if not folder.is_dir():
        pytest.skip(f"no recordings at {folder}: set MWES_DATA")
    return folder


@pytest.fixture(scope="session")
def demo_library(tmp_path_factory):
    """The demo's folder. Tests must not change it."""
    folder = tmp_path_factory.mktemp("library")
    demo.write_library(folder)
    return folder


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

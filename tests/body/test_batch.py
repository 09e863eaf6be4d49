import subprocess
import sys

import numpy as np
import pytest

from mwes import Error
from mwes.body import reading
from mwes.body.fitting import ReadOptions
from mwes.formats.sources import find_sources
from mwes.motion import JOINTS
from tests.formats.files import close, messif, saved, walk


@pytest.fixture
def folder(tmp_path):
    for number in range(70):
        np.savez(tmp_path / f"{number:02}.npz", positions=walk(), joints=JOINTS, fps=30)
    saved(tmp_path / "40.npz", "broken")
    np.savez(tmp_path / "50.npz", matrix=np.eye(3), distortion=np.zeros(5))
    return tmp_path


@pytest.mark.parametrize("seconds_alone", [0, 1000])
def test_sources_come_in_order_with_their_errors_and_skips(folder, monkeypatch, seconds_alone):
    saved(folder / "60.data", messif({"key": [[1]]}))
    monkeypatch.setattr(reading, "SECONDS_ALONE", seconds_alone)
    outcomes = list(reading.read_many(find_sources(folder), ReadOptions(fps=60)))
    assert [source for source, _ in outcomes] == list(find_sources(folder))
    assert [source.name for source, found in outcomes if isinstance(found, Error)] == ["40"]
    assert [document.name for document in outcomes[60][1]] == ["key"]
    (last,) = outcomes[-1][1]
    assert (last.motion.name, last.motion.fps) == ("69", 60)
    close(last.motion.positions, walk())
    assert "no array called positions" in outcomes[50][1].reason


def test_a_script_needs_no_main_guard_and_imports_little(folder):
    script = saved(
        folder / "script.py",
        f"""
import sys
from mwes.body import reading
from mwes.formats.sources import find_sources
print("started")
reading.SECONDS_ALONE = 0
print(len(list(reading.read_many(find_sources({str(folder)!r}), reading.ReadOptions()))))
print([name for name in ("numba", "scipy", "sklearn", "matplotlib", "pandas") if name in sys.modules])
""",
    )
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert finished.stdout.split() == ["started", "70", "[]"]

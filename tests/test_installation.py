"""The package as users get it: built, and installed outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_built_wheel_holds_its_data_and_runs_the_demo(tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, ROOT]
    subprocess.run(install, check=True)
    for folder, shipped in (
        ("mappings", "mappings"),
        ("dashboards", "dashboards"),
        ("mwes/viewer", "viewer"),
        ("mwes/weights", "weights"),
    ):
        files = {path.name for path in (ROOT / folder).rglob("*.*") if "__pycache__" not in path.parts}
        assert files and files <= {path.name for path in (site / "mwes" / shipped).rglob("*")}
    work.mkdir()
    environment = {**os.environ, "PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    program = "import mwes, mwes.cli.main; print(mwes.__file__); mwes.cli.main.main(['demo'])"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=work, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site)) and "boxing_02" in done.stdout
    assert "Compiling" in done.stderr

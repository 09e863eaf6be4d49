"""What a command costs before it does anything: the first run's compiling, and every run's imports."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from benchmarks.common import DATA, in_turns, print_table


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*words: object) -> float:
            environment = {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}
            started = time.perf_counter()
            command = [sys.executable, *map(str, words)]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started

        first = seconds("-m", "mwes", "demo")
        indexing = seconds("-m", "mwes", "index", DATA / "msrc12/recordings", "-c", "msrc12.mwes")
        commands = {
            '`python -c "import numba"`': ["-c", "import numba"],
            "`mwes search FILE`": ["-m", "mwes", "search", "mwes-demo/boxing_01.bvh"],
            "`mwes list`": ["-m", "mwes", "list"],
            "`mwes --help`": ["-m", "mwes", "--help"],
        }
        medians = in_turns(*(partial(seconds, *words) for words in commands.values()))
    rows = [[title, median, median / medians[0]] for title, median in zip(commands, medians, strict=True)]
    rows += [
        ["The first `mwes demo`, which compiles", first, None],
        ["`mwes index` of msrc12", indexing, None],
    ]
    print_table(["Command", "Seconds", "Times the first"], rows)


if __name__ == "__main__":
    main()

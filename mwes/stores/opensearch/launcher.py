"""Installs OpenSearch, and starts, finds and stops the node that lives in one folder."""

import asyncio
import logging
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
import psutil
import rattler
import urllib3
from filelock import FileLock

from mwes.errors import StoreError, UsageError
from mwes.stores.opensearch import DEFAULT_HEAP_MB, DEFAULT_PORT, DEFAULT_VERSION

HOST = "127.0.0.1"
_NOBODY = 65534  # OpenSearch refuses to run as root.
_START_SECONDS = 240
_STOP_SECONDS = 60
_SETTINGS = {
    "network.host": HOST,
    # The defaults are shares of the disk, and would block writes on a large disk with gigabytes free.
    "cluster.routing.allocation.disk.watermark.low": "400mb",
    "cluster.routing.allocation.disk.watermark.high": "300mb",
    "cluster.routing.allocation.disk.watermark.flood_stage": "200mb",
}
_ALONE = {"discovery.type": "single-node", "transport.port": "0"}

_JAVA = "openjdk 21.*"  # OpenSearch 2.19 does not start on newer ones.


class Server:
    """One node on loopback, with no sign-in. Its folder keeps its collections from run to run."""

    def __init__(self, folder: Path | None = None) -> None:
        default = Path("/var/lib/mwes") if is_root() else platformdirs.user_data_path("mwes")
        self.folder = (folder or default / "server").expanduser().resolve()
        self.log = self.folder / "opensearch.log"
        self._pid_file = self.folder / "opensearch.pid"
        self._node = self.folder / "opensearch-node"  # All that the node itself may write.
        self._mark = f"-Epath.data={self._node / 'data'}"

    def process(self) -> psutil.Process | None:
        """The running node. A process that has merely inherited its number is not it."""
        return self._find()[0]

    def url(self) -> str | None:
        """Where the node listens, if it runs."""
        ports = (word.partition("=")[2] for word in self._find()[1] if word.startswith("-Ehttp.port="))
        return next((f"http://{HOST}:{port}" for port in ports), None)

    def version(self) -> str | None:
        """The version of the running node, once it answers."""
        about = self._get("/")
        return about["version"]["number"].removesuffix("-SNAPSHOT") if about else None

    def start(
        self, port: int = DEFAULT_PORT, version: str = DEFAULT_VERSION, heap_mb: int = DEFAULT_HEAP_MB
    ) -> str:
        """Start the node unless it runs, wait until it serves, and give its URL."""
        self.launch(port, version, heap_mb)
        return self.wait()

    def launch(self, port: int, version: str, heap_mb: int, discovery: Mapping[str, str] = _ALONE) -> None:
        """Start the node unless it runs, without waiting. `discovery` says how it finds its peers."""
        # The node's user must be able to read what root installs.
        umask = os.umask(0o022) if is_root() else None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "opensearch.lock"):
                if self.process() is None:
                    _require_free(port)
                    self._spawn(
                        installed(version), heap_mb, {**_SETTINGS, **discovery, "http.port": str(port)}
                    )
        finally:
            if umask is not None:
                os.umask(umask)

    def wait(self) -> str:
        """Wait until the node serves all its collections, and give its URL."""
        deadline = time.monotonic() + _START_SECONDS
        while url := self.url():
            if self._get("/_cluster/health?wait_for_status=yellow&timeout=1s"):
                return url
            if time.monotonic() > deadline:
                raise StoreError(f"OpenSearch runs but is not ready after {_START_SECONDS} s: see {self.log}")
            time.sleep(0.2)
        causes = re.findall(
            r"^.*(?:Exception|Error)\b.*$", self.log.read_text(errors="replace"), re.MULTILINE
        )
        cause = f" ({causes[0].strip()[:300]})" if causes else ""
        raise StoreError(f"OpenSearch ended while starting{cause}: see {self.log}")

    def stop(self) -> bool:
        """End the node. False if it was not running."""
        process = self.process()
        if process is None:
            return False
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            process.terminate()
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    process.kill()  # What it acknowledged is in its transaction log.
                time.sleep(0.1)
        except psutil.NoSuchProcess:
            pass
        except psutil.AccessDenied:
            raise StoreError(f"the server in {self.folder} belongs to another user") from None
        self._pid_file.unlink(missing_ok=True)
        return True

    def _find(self) -> tuple[psutil.Process | None, list[str]]:
        """The node and its command line."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            for _ in range(20):  # The line is empty for a moment while the start script becomes Java.
                if words := process.cmdline():
                    return (process, words) if self._mark in words else (None, [])
                time.sleep(0.05)
        return None, []

    def _spawn(self, prefix: Path, heap_mb: int, settings: Mapping[str, str]) -> None:
        self._lay_out(prefix)
        arguments = [f"-E{key}={value}" for key, value in settings.items()]
        identity: dict[str, Any] = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        with self.log.open("wb") as log:
            process = psutil.Popen(
                [
                    home(prefix) / "bin" / "opensearch",
                    self._mark,
                    f"-Epath.logs={self._node / 'logs'}",
                    *arguments,
                ],
                env={
                    "PATH": os.environ.get("PATH", os.defpath),
                    "LC_ALL": "C.UTF-8",
                    "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
                    "OPENSEARCH_JAVA_OPTS": f"-Xms{heap_mb}m -Xmx{heap_mb}m",
                    "OPENSEARCH_PATH_CONF": str(self._node / "config"),
                    "OPENSEARCH_TMPDIR": str(self._node / "tmp"),
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **(identity if is_root() else {}),
            )
        self._pid_file.write_text(str(process.pid))

    def _lay_out(self, prefix: Path) -> None:
        """Make the node's folders, with a fresh copy of the version's configuration."""
        if is_root() and (closed := [p for p in self._node.parents if not p.stat().st_mode & 0o001]):
            raise StoreError(f"root's server runs as the user nobody, who cannot enter {closed[0]}")
        config = self._node / "config"
        shutil.rmtree(config, ignore_errors=True)
        shutil.copytree(home(prefix) / "config", config)
        # These options would write garbage collection logs and heap dumps into the shared installation.
        options = config / "jvm.options"
        options.write_text(re.sub(r"(?m)^.*(logs/|HeapDump).*$", "", options.read_text()))
        folders = [self._node / name for name in ("data", "logs", "tmp")]
        for folder in folders:
            folder.mkdir(mode=0o700, exist_ok=True)
        if is_root():
            for path in (*folders, config, *config.rglob("*")):
                os.chown(path, _NOBODY, _NOBODY, follow_symlinks=False)

    def _get(self, path: str) -> Any:
        """The node's answer, or None while it has none."""
        with suppress(urllib3.exceptions.HTTPError):
            if url := self.url():
                response = urllib3.request("GET", url + path, retries=False, timeout=5)
                return response.json() if response.status == 200 else None
        return None


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise StoreError(f"cannot listen on port {port} ({cause}): choose another with --port") from None


def is_root() -> bool:
    return os.geteuid() == 0


def installed(version: str) -> Path:
    """The conda prefix that holds this version of OpenSearch."""
    if not re.fullmatch(r"\d+(\.\d+){0,2}", version):
        raise UsageError(f"{version!r} is not an OpenSearch version, such as 3.5.0 or 2.19")
    # Root's server runs as another user, who cannot enter root's home.
    cache = platformdirs.site_cache_path("mwes") if is_root() else platformdirs.user_cache_path("mwes")
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / f"opensearch-{version}"
    complete = prefix / ".complete"
    with FileLock(cache / "install.lock"):
        if not complete.exists():
            logging.getLogger("mwes").info(
                "Installing OpenSearch %s from conda-forge into %s", version, prefix
            )
            try:
                asyncio.run(_install(version, prefix))
            except Exception as error:  # rattler's exceptions share no base class
                cause = " ".join(str(error).split())
                raise StoreError(f"cannot install OpenSearch {version} from conda-forge: {cause}") from error
            (home(prefix) / "plugins").mkdir(exist_ok=True)  # The package leaves out this empty folder.
            complete.touch()
    return prefix


def home(prefix: Path) -> Path:
    return prefix / "libexec" / "opensearch"


async def _install(version: str, prefix: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"opensearch {version}.*", _JAVA],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=False)

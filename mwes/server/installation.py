"""Fetches OpenSearch and a Java for it from conda-forge, once for each version."""

import asyncio
import logging
import os
import re
from pathlib import Path

import platformdirs
import rattler
from filelock import FileLock

from mwes.errors import StoreError, UsageError

_JAVA = "openjdk 21.*"  # OpenSearch 2.19 does not start on newer ones.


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

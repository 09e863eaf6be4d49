"""`mwes server`: a local OpenSearch without Docker."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mwes.cli.options import json_option, unused_collection_option
from mwes.cli.output import show
from mwes.errors import Error, MissingExtraError
from mwes.stores.opensearch import DEFAULT_HEAP_MB, DEFAULT_PORT, DEFAULT_VERSION

if TYPE_CHECKING:
    from mwes.stores.opensearch.launcher import Server

_folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="MWES_SERVER_FOLDER",
    show_envvar=True,
    help="Where the server keeps its collections and log.  [default: your data folder]",
)


@click.group("server")
def command() -> None:
    """Run a local OpenSearch on loopback, without Docker."""


@command.command()
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_PORT, help="The port on 127.0.0.1.")
@click.option("--version", default=DEFAULT_VERSION, help="The OpenSearch version, as conda-forge has it.")
@click.option(
    "--heap", type=click.IntRange(min=256), default=DEFAULT_HEAP_MB, metavar="MB", help="Java's heap."
)
@_folder_option
@unused_collection_option
@json_option
def start(port: int, version: str, heap: int, folder: Path | None, as_json: bool) -> None:
    """Start the server and wait until it is ready. The first start downloads it."""
    server = _server(folder)
    running = server.url()
    click.echo(
        f"Already running at {running}; left as it is." if running else "Starting OpenSearch...", err=True
    )
    url = server.start(port, version, heap)
    _describe(server, as_json)
    click.echo(f"Try: mwes index FOLDER -c {url}/motions", err=True)


@command.command()
@_folder_option
@unused_collection_option
def stop(folder: Path | None) -> None:
    """Stop the server. Its collections stay."""
    click.echo("Stopped." if _server(folder).stop() else "No server is running.", err=True)


@command.command()
@_folder_option
@unused_collection_option
@json_option
def status(folder: Path | None, as_json: bool) -> None:
    """Say where the server listens. The exit status is 1 if it is not running."""
    _describe(_server(folder), as_json)


def _describe(server: "Server", as_json: bool) -> None:
    process = server.process()
    if process is None:
        raise Error(f"no server is running in {server.folder}: start one with `mwes server start`")
    version = server.version()
    row = {"url": server.url(), "state": "ready" if version else "starting", "version": version}
    show([row | {"pid": process.pid, "folder": str(server.folder)}], as_json)


def _server(folder: Path | None) -> "Server":
    if os.name != "posix":
        raise Error("`mwes server` needs Linux or macOS: use docker-compose.yml instead")
    try:
        from mwes.stores.opensearch.launcher import Server
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"`mwes server` needs {error.name}: run `pip install '.[server]'` in the checkout"
        ) from None
    return Server(folder)

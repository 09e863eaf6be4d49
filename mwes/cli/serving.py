"""Verbs that run or feed a server: serve, server and dashboards."""

import contextlib
import logging
import sys
import threading
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import mwes
from mwes.cli.options import collection_option, json_option, unused_collection_option
from mwes.cli.output import plural, report, show
from mwes.errors import Error


@click.command()
@collection_option
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 takes any free one.  [default: 8765, if it is free]"
)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--token",
    envvar="MWES_TOKEN",
    show_envvar=True,
    help="The secret that each client must send.  [default: a new one, in the printed address]",
)
@click.option("--browser/--no-browser", default=None, help="Open the page.  [default: from a terminal]")
@json_option
def serve(
    location: str, port: int | None, host: str, token: str | None, browser: bool | None, as_json: bool
) -> None:
    """Browse, search and label the collection in a browser."""
    from mwes.viewer.serving import Viewer

    if click.get_current_context().get_parameter_source("token") is ParameterSource.COMMANDLINE:
        logging.getLogger("mwes").warning(
            "this machine's other users can see --token: set MWES_TOKEN instead"
        )
    with mwes.open(location, create=False) as collection, contextlib.suppress(KeyboardInterrupt):
        viewer = Viewer(collection, host, port, token)
        viewer.warm_up()
        sentence = f"Serving {plural(len(collection), 'recording')} at {viewer.url} (Ctrl+C stops it)"
        report(sentence, {"url": viewer.url, "token": viewer.token}, as_json)
        if sys.stdout.isatty() if browser is None else browser:
            threading.Thread(target=viewer.open_browser, daemon=True).start()
        viewer.run_until_interrupted()


_folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="MWES_SERVER_FOLDER",
    show_envvar=True,
    help="Where the server keeps its collections and log.  [default: your data folder]",
)


@click.group()
def server() -> None:
    """Run a local OpenSearch on loopback, without Docker."""


@server.command()
@click.option("--port", type=click.IntRange(1, 65535), help="The port on 127.0.0.1.  [default: 9200]")
@click.option("--version", help="The OpenSearch version, as conda-forge has it.  [default: 3.5.0]")
@click.option(
    "--heap", "heap_mb", type=click.IntRange(min=256), metavar="MB", help="Java's heap.  [default: 1024]"
)
@_folder_option
@unused_collection_option
@json_option
def start(folder: Path | None, as_json: bool, **options: Any) -> None:
    """Start the server and wait until it is ready. The first start downloads it."""
    node = mwes.local_server(folder)
    running = node.url()
    click.echo(
        f"Already running at {running}; left as it is." if running else "Starting OpenSearch...", err=True
    )
    url = node.start(**{key: value for key, value in options.items() if value is not None})
    _describe(node, as_json)
    click.echo(f"Try: mwes index FOLDER -c {url}/motions", err=True)


@server.command()
@_folder_option
@unused_collection_option
def stop(folder: Path | None) -> None:
    """Stop the server. Its collections stay."""
    click.echo("Stopped." if mwes.local_server(folder).stop() else "No server is running.", err=True)


@server.command()
@_folder_option
@unused_collection_option
@json_option
def status(folder: Path | None, as_json: bool) -> None:
    """Say where the server listens. The exit status is 1 if it is not running."""
    _describe(mwes.local_server(folder), as_json)


def _describe(node: Any, as_json: bool) -> None:
    process = node.process()
    if process is None:
        raise Error(f"no server is running in {node.folder}: start one with `mwes server start`")
    version = node.version()
    row = {"url": node.url(), "state": "ready" if version else "starting", "version": version}
    show([row | {"pid": process.pid, "folder": str(node.folder)}], as_json)


@click.command()
@collection_option
@click.option(
    "--url",
    envvar="MWES_DASHBOARDS",
    show_envvar=True,
    default="http://localhost:5601",
    help="Where OpenSearch Dashboards listens.",
)
@click.option("--print", "only_print", is_flag=True, help="Print the saved objects, to import by hand.")
@json_option
def dashboards(location: str, url: str, only_print: bool, as_json: bool) -> None:
    """Import a collection's charts into OpenSearch Dashboards."""
    if only_print:
        click.echo(mwes.dashboard_objects(location), nl=False)
    else:
        show([{"dashboard": mwes.import_dashboard(location, url)}], as_json)

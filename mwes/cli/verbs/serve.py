import contextlib
import sys
import threading
import webbrowser

import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import plural, report


@click.command()
@collection_option
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 takes any free one.  [default: 8765, if it is free]"
)
@click.option(
    "--host", default="127.0.0.1", help="The address to listen on. Beyond this machine, give --token."
)
@click.option("--token", envvar="MWES_TOKEN", show_envvar=True, help="A secret that each client must send.")
@click.option("--browser/--no-browser", default=None, help="Open the page.  [default: from a terminal]")
@json_option
def command(
    location: str, port: int | None, host: str, token: str | None, browser: bool | None, as_json: bool
) -> None:
    """Browse, search and label the collection in a browser."""
    from mwes.viewer.serving import Viewer

    with mwes.open(location, create=False) as collection, contextlib.suppress(KeyboardInterrupt):
        viewer = Viewer(collection, host, port, token)
        viewer.warm_up()
        sentence = f"Serving {plural(len(collection), 'recording')} at {viewer.url} (Ctrl+C stops it)"
        report(sentence, {"url": viewer.url}, as_json)
        if sys.stdout.isatty() if browser is None else browser:
            threading.Thread(target=_open, args=[viewer.url], daemon=True).start()
        viewer.run_until_interrupted()


def _open(url: str) -> None:
    with contextlib.suppress(webbrowser.Error):
        browser = webbrowser.get()
        if type(browser) is not webbrowser.GenericBrowser:  # A text browser would take over the terminal.
            browser.open(url)

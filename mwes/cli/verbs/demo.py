import shlex
from pathlib import Path

import click
from click.core import ParameterSource

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import show
from mwes.errors import UsageError


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="mwes-demo")
@collection_option
@json_option
def command(folder: Path, location: str, as_json: bool) -> None:
    """Write, index and search a FOLDER of synthetic routines."""
    from mwes.demo import ROUTINES, write_library

    def say(text: str) -> None:
        click.echo(text, err=as_json)

    if folder.exists() and any(folder.iterdir()) and not (folder / "boxing_01.bvh").exists():
        raise UsageError(f"{folder} holds other files: give the demo a folder of its own")
    source = click.get_current_context().get_parameter_source("location")
    if source is not ParameterSource.COMMANDLINE:
        with mwes.open(location) as collection:  # The user's own recordings get no synthetic company.
            if any(entry.name.partition("_0")[0] not in ROUTINES for entry in collection.entries(limit=100)):
                location, source = str(folder / "demo.mwes"), ParameterSource.COMMANDLINE
    paths = write_library(folder)
    say(f"Wrote {len(paths)} synthetic recordings (animated by a program, not captured) to {folder}.")
    with mwes.open(location) as collection:
        collection.add(folder)
        collection.label(folder / "labels.csv")
        collection.label(folder / "actions.csv")
        shown = collection.index.store.location
        say(f"Indexed and labelled them in {shown}.\n\nThe recordings most like boxing_01:")
        show([hit._asdict() for hit in collection.search("boxing_01", k=7)], as_json)
    where = ["-c", shown] if source is ParameterSource.COMMANDLINE else []
    say("\nTry next:")
    for words in (
        ["search", str(folder / "greeting_02.bvh"), "--order", "sensitive", *where],
        ["find", "boxing_01", "--start", "1", "--end", "3", *where],
        ["evaluate", str(folder / "labels.csv"), "--method", "default", "--method", "paper", *where],
        ["index", "YOUR-FOLDER", "-c", "mine.mwes"],
    ):
        say(f"  mwes {shlex.join(words)}")
    say(f"\nOr watch them move in your browser:\n  mwes {shlex.join(['serve', *where])}")

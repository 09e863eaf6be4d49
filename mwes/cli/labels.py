"""Verbs for labels and files: label, clip and demo."""

import os
import shlex
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import mwes
from mwes.cli.options import Seconds, collection_option, json_option, reading_options
from mwes.cli.output import plural, report, show
from mwes.errors import UsageError


@click.command()
@click.argument("table")
@collection_option
@click.option("--append", is_flag=True, help="Keep the labels that these recordings already have.")
@json_option
def label(table: str, location: str, append: bool, as_json: bool) -> None:
    """Label recordings from a table.

    TABLE has the columns name and label and, for stretches, start and end.
    """
    with mwes.open(location, create=False) as collection:
        done = collection.label(table, append=append)
    report(
        f"Put {plural(done.labels, 'label')} on {plural(done.recordings, 'recording')}.",
        done._asdict(),
        as_json,
    )
    if done.unknown:
        raise SystemExit(1)


@click.command()
@click.argument("query")
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@collection_option
@click.option("--start", type=Seconds(), help="Where the clip starts in QUERY, such as 2.5 or 1:02.5.")
@click.option("--end", type=Seconds(), help="Where it ends.")
@click.option("--force", is_flag=True, help="Write over OUTPUT if it exists.")
@reading_options
@json_option
def clip(
    query: str,
    output: Path,
    location: str,
    start: float | None,
    end: float | None,
    force: bool,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Save a stretch of a recording.

    QUERY is a file or a stored name. OUTPUT is a .bvh or an .npz file.
    """
    if output.exists() and not force:
        raise mwes.Error(f"{output} exists: choose another name, or give --force")
    if os.path.isfile(query):  # noqa: PTH113 (it never raises, whatever the text)
        motion = mwes.read_clip(query, start, end, **reading)
    else:
        with mwes.open(location, create=False) as collection:
            motion = collection.clip(collection.resolve(query, **reading), start, end)
    mwes.write(motion, output)
    frames = len(motion.positions)
    sentence = f"Wrote {plural(frames, 'frame')} at {motion.fps:g} a second to {output}."
    report(sentence, {"path": str(output), "frames": frames, "fps": motion.fps}, as_json)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="mwes-demo")
@collection_option
@json_option
def demo(folder: Path, location: str, as_json: bool) -> None:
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
        shown = collection.location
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

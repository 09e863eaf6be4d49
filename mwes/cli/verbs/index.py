import dataclasses
from pathlib import Path
from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, json_option, reading_options, settings_options
from mwes.cli.output import plural, show


@click.command()
@click.argument("paths", nargs=-1, required=True)
@collection_option
@click.option("--replace", is_flag=True, help="Replace a stored namesake that came from another file.")
@reading_options
@settings_options
@json_option
def command(
    paths: tuple[str, ...],
    location: str,
    replace: bool,
    reading: dict[str, Any],
    changes: dict[str, Any],
    as_json: bool,
) -> None:
    """Add the files that are new or changed to a collection."""
    from mwes.index.scan import sources_in

    mwes.Settings(**changes)
    if len(paths) == 1 or not any(Path(path).expanduser().exists() for path in paths):
        sources_in(paths[0])  # A mistyped path leaves no empty collection behind.
    with mwes.open(location) as collection:
        settings = dataclasses.replace(collection.settings, **changes) if changes else None
        done = collection.add(paths, settings=settings, replace=replace, **reading)
        size = len(collection)
    if as_json:
        show([{**done._asdict(), "recordings": size}], as_json)
    else:
        counts = {**done._asdict(), "failed": len(done.failed)}
        parts = [f"{count:,} {what}" for what, count in counts.items() if count or what == "added"]
        click.echo(f"{', '.join(parts)}; the collection holds {plural(size, 'recording')}.")
    if done.failed:
        raise SystemExit(1)

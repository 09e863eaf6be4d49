"""Verbs that keep a collection: index, list, info, remove, rebuild, check and copy."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, filter_options, json_option, reading_options, settings_options
from mwes.cli.output import cell, plural, report, show


@click.command()
@click.argument("paths", nargs=-1, required=True)
@collection_option
@click.option("--replace", is_flag=True, help="Replace a stored namesake that came from another file.")
@reading_options
@settings_options
@json_option
def index(
    paths: tuple[str, ...],
    location: str,
    replace: bool,
    reading: dict[str, Any],
    changes: dict[str, Any],
    as_json: bool,
) -> None:
    """Add the files that are new or changed to a collection."""
    mwes.Settings(**changes)
    if len(paths) == 1 or not any(Path(path).expanduser().exists() for path in paths):
        mwes.motion_files(paths[0])  # A mistyped path leaves no empty collection behind.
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


@click.command("list")
@collection_option
@filter_options
@json_option
def list_recordings(location: str, where: "mwes.Filter", as_json: bool) -> None:
    """List the recordings, with their formats, durations and labels."""
    with (
        mwes.open(location, create=False) as collection,
        contextlib.closing(collection.iter_entries(where)) as entries,
    ):
        show((_row(entry, as_json) for entry in entries), as_json, "No recordings.")


def _row(entry: "mwes.Entry", as_json: bool) -> dict[str, Any]:
    texts = dict.fromkeys(label.label for label in entry.labels)
    labels = [label._asdict() for label in entry.labels] if as_json else list(texts)
    return {"name": entry.name, "format": entry.format, "duration": entry.duration, "labels": labels}


@click.command()
@collection_option
@json_option
def info(location: str, as_json: bool) -> None:
    """Describe a collection."""
    with mwes.open(location, create=False) as collection:
        about = collection.info()
    info = {**about._asdict(), "behind": list(about.behind)}
    if as_json:
        show([info], as_json)
        return
    info["size"] = f"{info.pop('bytes') / 1e6:,.1f} MB"
    for field, value in info.items():
        if value or field == "recordings":
            click.echo(f"{field:<12}{cell(value)}")


@click.command()
@click.argument("names", nargs=-1, required=True)
@collection_option
@json_option
def remove(names: tuple[str, ...], location: str, as_json: bool) -> None:
    """Remove recordings by name. Their source files are not touched."""
    with mwes.open(location, create=False) as collection:
        collection.remove(names)
    count = len(set(names))
    report(f"Removed {plural(count, 'recording')}.", {"removed": count}, as_json)


@click.command()
@collection_option
@settings_options
@json_option
def rebuild(location: str, changes: dict[str, Any], as_json: bool) -> None:
    """Train the vocabulary anew from the stored poses. Searches go on meanwhile."""
    with mwes.open(location, create=False) as collection:
        collection.rebuild(dataclasses.replace(collection.settings, **changes))
        info = collection.info()
    sentence = f"Rebuilt {plural(info.recordings, 'recording')} with {plural(info.words, 'word')} an overlay."
    report(sentence, info._asdict(), as_json)


@click.command()
@collection_option
@json_option
def check(location: str, as_json: bool) -> None:
    """Verify a collection, and list its faults."""
    with mwes.open(location, create=False) as collection:
        faults = collection.check()
    show([{"fault": fault} for fault in faults], as_json, "No faults.")
    if faults:
        raise SystemExit(1)


@click.command()
@click.argument("locations", metavar="[FROM] TO", nargs=-1, required=True)
@collection_option
@json_option
def copy(locations: tuple[str, ...], location: str, as_json: bool) -> None:
    """Copy a collection to another file or OpenSearch URL.

    Without FROM, it is the one that -c names. Labels and trained models go with it. TO must be new, or
    hold nothing that FROM lacks. If a copy is cut short, run it again to finish it.
    """
    if len(locations) > 2:
        raise click.UsageError("give one collection to copy from, and one to copy to")
    source, target = (location, *locations)[-2:]
    if len(locations) == 1 and os.path.realpath(source) == os.path.realpath(target):
        raise click.UsageError("that is the collection itself: name another to copy it to")
    with mwes.open(source, create=False) as collection:
        show([collection.copy(target)._asdict()], as_json)

from typing import TYPE_CHECKING, Any

import click

import mwes
from mwes.cli.options import collection_option, filter_options, json_option
from mwes.cli.output import show

if TYPE_CHECKING:
    from mwes.stores.protocol import Entry, Filter


@click.command()
@collection_option
@filter_options
@json_option
def command(location: str, where: "Filter", as_json: bool) -> None:
    """List the recordings, with their formats, durations and labels."""
    with mwes.open(location, create=False) as collection, collection.index.store.reading():
        entries = collection.index.store.catalogue(where)
        show((_row(entry, as_json) for entry in entries), as_json, "No recordings.")


def _row(entry: "Entry", as_json: bool) -> dict[str, Any]:
    texts = dict.fromkeys(label.label for label in entry.labels)
    labels = [label._asdict() for label in entry.labels] if as_json else list(texts)
    return {"name": entry.name, "format": entry.format, "duration": entry.duration, "labels": labels}

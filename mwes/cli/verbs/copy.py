import os

import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import show


@click.command()
@click.argument("locations", metavar="[FROM] TO", nargs=-1, required=True)
@collection_option
@json_option
def command(locations: tuple[str, ...], location: str, as_json: bool) -> None:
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

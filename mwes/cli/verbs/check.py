import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import show


@click.command()
@collection_option
@json_option
def command(location: str, as_json: bool) -> None:
    """Verify a collection, and list its faults."""
    with mwes.open(location, create=False) as collection:
        faults = collection.check()
    show([{"fault": fault} for fault in faults], as_json, "No faults.")
    if faults:
        raise SystemExit(1)

from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, filter_options, json_option, order_option
from mwes.cli.output import show


@click.command()
@collection_option
@click.option(
    "--count", type=click.IntRange(min=1), help="How many groups. By default, as many as stand out."
)
@order_option
@filter_options
@json_option
def command(location: str, as_json: bool, **options: Any) -> None:
    """Group like recordings, each group with its most typical."""
    with mwes.open(location, create=False) as collection:
        clusters = collection.clusters(**options)
    if as_json:
        show((cluster._asdict() for cluster in clusters), as_json)
        return
    rows = (
        {"cluster": number, "representative": representative, "size": len(members), "member": member}
        for number, (representative, members) in enumerate(clusters, 1)
        for member in members
    )
    show(rows, as_json)

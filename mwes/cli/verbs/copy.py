from contextlib import closing

import click

from mwes.cli.options import json_option
from mwes.cli.output import show


@click.command("copy")
@click.argument("source_location", metavar="FROM")
@click.argument("target_location", metavar="TO")
@json_option
def command(source_location: str, target_location: str, as_json: bool) -> None:
    """Copy a collection to another file or OpenSearch URL.

    Labels and trained models go with it. TO must be new, or hold nothing that FROM lacks.
    If a copy is cut short, run it again to finish it.
    """
    from mwes.stores import open_store
    from mwes.stores.copying import copy

    with (
        closing(open_store(source_location, create=False)) as source,
        closing(open_store(target_location, create=True)) as target,
    ):
        copied = copy(source, target)
        with target.reading() as state:
            show([{"collection": target.location, "copied": copied, "recordings": state.size}], as_json)

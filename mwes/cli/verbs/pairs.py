from typing import Any

import click

import mwes
from mwes.cli.options import (
    collection_option,
    filter_options,
    json_option,
    k_option,
    min_score_option,
    wanted,
)
from mwes.cli.output import show


@click.command()
@collection_option
@k_option
@min_score_option
@filter_options
@json_option
def command(location: str, k: int, as_json: bool, **options: Any) -> None:
    """List the closest pairs of recordings. Copies come first.

    With --min-score and no -k, every pair that reaches the score is listed.
    """
    with mwes.open(location, create=False) as collection:
        pairs = collection.pairs(wanted(k, options["min_score"]), **options)
    show((pair._asdict() for pair in pairs), as_json)

from typing import Any

import click
from click.core import ParameterSource

import mwes
from mwes.cli.options import collection_option, filter_options, json_option, k_option, min_score_option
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
    unlimited = click.get_current_context().get_parameter_source("k") is ParameterSource.DEFAULT
    with mwes.open(location, create=False) as collection:
        pairs = collection.pairs(None if options["min_score"] and unlimited else k, **options)
    show((pair._asdict() for pair in pairs), as_json)

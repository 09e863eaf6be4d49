from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, filter_options, json_option, k_option
from mwes.cli.output import show


@click.command()
@collection_option
@k_option
@filter_options
@json_option
def command(location: str, as_json: bool, **options: Any) -> None:
    """List the recordings least like any others.

    The score is 1 less the mean score of a recording's nearest neighbours, so higher is stranger.
    """
    with mwes.open(location, create=False) as collection:
        outliers = collection.outliers(**options)
    show((outlier._asdict() for outlier in outliers), as_json, "An outlier needs others to differ from.")

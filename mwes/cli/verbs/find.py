from pathlib import Path
from typing import Any

import click

import mwes
from mwes.cli.options import (
    Seconds,
    collection_option,
    filter_options,
    html_option,
    json_option,
    k_option,
    min_score_option,
    mirror_option,
    reading_options,
    wanted,
)
from mwes.cli.output import show


@click.command()
@click.argument("query")
@collection_option
@click.option("--start", type=Seconds(), help="Where the move starts in QUERY, such as 2.5 or 1:02.5.")
@click.option("--end", type=Seconds(), help="Where it ends.")
@k_option
@click.option(
    "--method", default="default", help="default, or multi-level; with elasticity, multi-level:cf=0.3."
)
@mirror_option
@min_score_option
@filter_options
@html_option
@reading_options
@json_option
def command(
    query: str,
    location: str,
    k: int,
    html: Path | None,
    reading: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Find where a move occurs.

    QUERY is a file or a stored name.
    With --min-score and no -k, every place that reaches the score is listed.
    """
    count = wanted(k, options["min_score"])
    with mwes.open(location, create=False) as collection:
        asked = collection.resolve(query, **reading)
        matches = collection.find(asked, k=count, **options)
        if html:
            from mwes.viewer.page import save_matches

            save_matches(html, collection, asked, matches, options["start"], options["end"])
    show((match._asdict() for match in matches), as_json)

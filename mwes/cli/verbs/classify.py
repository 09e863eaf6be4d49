from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, json_option, model_option, reading_options
from mwes.cli.output import show


@click.command()
@click.argument("queries", metavar="QUERY...", nargs=-1, required=True)
@collection_option
@click.option("-k", "--k", "k", type=click.IntRange(min=1), help="Only the likeliest so many classes.")
@model_option
@reading_options
@json_option
def command(
    queries: tuple[str, ...],
    location: str,
    k: int | None,
    method: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Say which labelled action a recording shows.

    Each QUERY is a file or a stored name.
    """
    rows = []
    with mwes.open(location, create=False) as collection:
        for query in queries:
            guesses = collection.classify(collection.resolve(query, **reading), method=method)
            rows += [
                {**({"query": query} if len(queries) > 1 else {}), **guess._asdict()} for guess in guesses[:k]
            ]
    show(rows, as_json)

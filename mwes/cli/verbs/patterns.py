from typing import Any

import click

import mwes
from mwes.cli.options import Seconds, collection_option, filter_options, json_option, k_option
from mwes.cli.output import show

_PLACES_SHOWN = 3


@click.command()
@collection_option
@k_option
@click.option("--seconds", type=Seconds(), default=2.0, help="About how long a move lasts.")
@filter_options
@json_option
def command(location: str, as_json: bool, **options: Any) -> None:
    """List the moves that recur, and where. The table shows the best places of each; --json has all."""
    with mwes.open(location, create=False) as collection:
        patterns = collection.patterns(**options)
    rows: list[dict[str, Any]] = []
    for score, occurrences in patterns:
        if as_json:
            rows.append({"score": score, "occurrences": [each._asdict() for each in occurrences]})
        else:
            places = [
                f"{each.name} {each.start:.1f}-{each.end:.1f} s" for each in occurrences[:_PLACES_SHOWN]
            ]
            rows.append({"score": score, "count": len(occurrences), "occurrences": places})
    show(rows, as_json, "No move recurs.")

import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import plural, report


@click.command()
@click.argument("names", nargs=-1, required=True)
@collection_option
@json_option
def command(names: tuple[str, ...], location: str, as_json: bool) -> None:
    """Remove recordings by name. Their source files are not touched."""
    with mwes.open(location, create=False) as collection:
        collection.remove(names)
    count = len(set(names))
    report(f"Removed {plural(count, 'recording')}.", {"removed": count}, as_json)

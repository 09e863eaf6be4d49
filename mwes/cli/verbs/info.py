import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import cell, show


@click.command()
@collection_option
@json_option
def command(location: str, as_json: bool) -> None:
    """Describe a collection."""
    with mwes.open(location, create=False) as collection:
        info = collection.info()._asdict()
    if as_json:
        show([info], as_json)
        return
    info["size"] = f"{info.pop('bytes') / 1e6:,.1f} MB"
    for field, value in info.items():
        if value or field == "recordings":
            click.echo(f"{field:<12}{cell(value)}")

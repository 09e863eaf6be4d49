import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import plural, report


@click.command()
@click.argument("table")
@collection_option
@click.option("--append", is_flag=True, help="Keep the labels that these recordings already have.")
@json_option
def command(table: str, location: str, append: bool, as_json: bool) -> None:
    """Label recordings from a table.

    TABLE has the columns name and label and, for stretches, start and end.
    """
    with mwes.open(location, create=False) as collection:
        done = collection.label(table, append=append)
    report(
        f"Put {plural(done.labels, 'label')} on {plural(done.recordings, 'recording')}.",
        done._asdict(),
        as_json,
    )
    if done.unknown:
        raise SystemExit(1)

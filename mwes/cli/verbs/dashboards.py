"""`mwes dashboards`: charts of a collection in OpenSearch Dashboards."""

import click

from mwes.cli.options import collection_option, json_option
from mwes.cli.output import show
from mwes.errors import UsageError


@click.command("dashboards")
@collection_option
@click.option(
    "--url",
    envvar="MWES_DASHBOARDS",
    show_envvar=True,
    default="http://localhost:5601",
    help="Where OpenSearch Dashboards listens.",
)
@click.option("--print", "only_print", is_flag=True, help="Print the saved objects, to import by hand.")
@json_option
def command(location: str, url: str, only_print: bool, as_json: bool) -> None:
    """Import a collection's charts into OpenSearch Dashboards."""
    if "://" not in location:
        raise UsageError(
            f"Dashboards cannot show a file. Move it first: mwes copy {location} http://localhost:9200/motions"
        )
    from mwes.stores import open_store
    from mwes.stores.opensearch.cluster import parse_address
    from mwes.stores.opensearch.dashboards import import_saved_objects, saved_objects

    open_store(location, create=False).close()
    name = parse_address(location).name
    if only_print:
        click.echo(saved_objects(name), nl=False)
    else:
        show([{"dashboard": import_saved_objects(name, url)}], as_json)

"""Options that several verbs share, so that each is spelled one way."""

import click

collection_option = click.option(
    "-c",
    "--collection",
    "location",
    envvar="MWES_COLLECTION",
    default="motions.mwes",
    show_envvar=True,
    metavar="FILE|URL",
    help="A collection file, or an OpenSearch URL such as http://localhost:9200/motions.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of a table.")
k_option = click.option("-k", "--k", "k", type=click.IntRange(min=1), default=10, help="How many results.")

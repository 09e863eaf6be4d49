from pathlib import Path
from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, json_option, model_option, reading_options
from mwes.cli.output import show
from mwes.cli.span_files import WRITERS
from mwes.errors import UsageError


@click.command()
@click.argument("queries", metavar="QUERY...", nargs=-1, required=True)
@collection_option
@model_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a new .jsonl, .csv or .vtt file instead of printing.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="JSON Lines, CSV or WebVTT, whatever the output is called.",
)
@click.option("--force", is_flag=True, help="Replace the output file if there is one.")
@reading_options
@json_option
def command(
    queries: tuple[str, ...],
    location: str,
    method: str | None,
    output: Path | None,
    form: str | None,
    force: bool,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Say which labelled action is where.

    Each QUERY is a file or a stored name.
    """
    if output is not None:
        form = form or ("jsonl" if as_json else output.suffix.lower().removeprefix("."))
        if form not in WRITERS:
            raise UsageError(f"{output} must end in .jsonl, .csv or .vtt, or --format must say which it is")
        if output.exists() and not force:
            raise UsageError(f"{output} exists, and may hold your own labels: add --force to replace it")
    if form == "vtt" and len(queries) > 1:
        raise UsageError("WebVTT holds the subtitles of one recording")
    rows: list[dict[str, Any]] = []
    with mwes.open(location, create=False) as collection:
        for text in queries:
            query = collection.resolve(text, **reading)
            name = query if isinstance(query, str) else query.name
            named = {"name": name} if form or len(queries) > 1 else {}
            rows += [{**named, **span._asdict()} for span in collection.annotate(query, method=method)]
    if form is None:
        show(rows, as_json, "No labelled action was found.")
    elif output is None:
        click.echo(WRITERS[form](rows).encode(), nl=False)
    else:
        output.write_bytes(WRITERS[form](rows).encode())

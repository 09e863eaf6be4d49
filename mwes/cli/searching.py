"""Verbs that search by example or in words: search and find."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    order_option,
    parts_option,
    reading_options,
    wanted,
)
from mwes.cli.output import show, with_paths

if TYPE_CHECKING:
    from mwes.results import Correspondence

_text_option = click.option("--text", help='Ask in words instead, such as "kick with the left leg".')


def _check_text(text: str | None, has_query: bool, **for_examples: object) -> None:
    if has_query == (text is not None):
        raise click.UsageError('give a QUERY or --text "some words", but not both')
    for option, value in for_examples.items():
        if text is not None and value is not None and value is not False:
            raise click.UsageError(f"--{option} needs a QUERY by example, not --text")


@click.command()
@click.argument("queries", metavar="[QUERY]...", nargs=-1)
@_text_option
@collection_option
@k_option
@order_option
@click.option(
    "--method",
    default="default",
    help="default, scan, paper, bag, hard-dtw, overlay-dtw, pose-dtw or lstm; with options, paper:factor=2.",
)
@mirror_option
@parts_option
@min_score_option
@filter_options
@click.option("--pose", type=Seconds(), help="Ask with the query's pose at this time.")
@click.option("--starts-in", "at", flag_value="start", help="Compare only each recording's first pose.")
@click.option("--ends-in", "at", flag_value="end", help="Compare only each recording's last pose.")
@click.option("--explain", is_flag=True, help="Show which stretches matched.")
@html_option
@reading_options
@json_option
def search(
    queries: tuple[str, ...],
    text: str | None,
    location: str,
    k: int,
    order: str,
    mirror: bool,
    pose: float | None,
    explain: bool,
    html: Path | None,
    reading: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Find the recordings most like an example, or that a text describes.

    Each QUERY is a file or a stored name.
    With --min-score and no -k, every recording that reaches the score is listed.
    """
    count = wanted(k, options["min_score"])
    mwes.Method.parse(options["method"])
    _check_text(text, bool(queries), pose=pose, explain=explain, html=html)
    if html and len(queries) > 1:
        raise click.UsageError("--html saves the results of one query")
    rows: list[dict[str, Any]] = []
    with mwes.open(location, create=False) as collection:
        if text is not None:
            hits = collection.search(mwes.Text(text), count, order, mirror=mirror, **options)
            show(with_paths(collection, (hit._asdict() for hit in hits), as_json), as_json)
            return
        asked = [collection.resolve(query, **reading) for query in queries]
        if pose is not None:
            asked = [collection.clip(query, pose, pose + 1e-6) for query in asked]
        results = collection.search_many(asked, count, order, mirror=mirror, **options)
        for typed, query, hits in zip(queries, asked, results, strict=True):
            for hit in hits:
                row = {**({"query": typed} if len(queries) > 1 else {}), **hit._asdict()}
                if explain:
                    stretches = collection.explain(
                        query, hit.name, order, mirror=mirror, parts=options["parts"]
                    )
                    row["stretches"] = [each._asdict() if as_json else _brief(each) for each in stretches]
                rows.append(row)
        if html:
            from mwes.viewer.page import save_hits

            save_hits(html, collection, asked[0], results[0], order, mirror, options["parts"])
        show(with_paths(collection, rows, as_json), as_json)


def _brief(stretch: "Correspondence") -> str:
    return f"{stretch.query_start:.1f}-{stretch.query_end:.1f} s ~ {stretch.start:.1f}-{stretch.end:.1f} s"


@click.command()
@click.argument("query", required=False)
@_text_option
@collection_option
@click.option("--start", type=Seconds(), help="Where the move starts in QUERY, such as 2.5 or 1:02.5.")
@click.option("--end", type=Seconds(), help="Where it ends.")
@k_option
@click.option(
    "--method", default="default", help="default, scan or multi-level; with elasticity, multi-level:cf=0.3."
)
@mirror_option
@parts_option
@min_score_option
@filter_options
@html_option
@reading_options
@json_option
def find(
    query: str | None,
    text: str | None,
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
    _check_text(text, query is not None, html=html)
    with mwes.open(location, create=False) as collection:
        asked = mwes.Text(text or "") if query is None else collection.resolve(query, **reading)
        matches = collection.find(asked, k=count, **options)
        if html and not isinstance(asked, mwes.Text):
            from mwes.viewer.page import save_matches

            save_matches(html, collection, asked, matches, options["start"], options["end"])
        show(with_paths(collection, (match._asdict() for match in matches), as_json), as_json)

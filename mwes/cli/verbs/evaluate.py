from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, json_option, k_option, order_option
from mwes.cli.output import show


@click.command()
@click.argument("table")
@collection_option
@click.option(
    "--job",
    type=click.Choice(["search", "find", "classify", "annotate", "watch"], case_sensitive=False),
    help="What to measure. By default search, or find where the table marks stretches.",
)
@click.option("--method", "methods", multiple=True, default=["default"], help="Repeat it to compare methods.")
@k_option
@order_option
@click.option("--plot", type=click.Path(dir_okay=False), help="Draw search's precision curves to this image.")
@json_option
def command(
    table: str,
    location: str,
    job: str | None,
    methods: tuple[str, ...],
    k: int,
    order: str,
    plot: str | None,
    as_json: bool,
) -> None:
    """Measure a job against a TABLE of labels, in percent. The collection is not changed."""
    if plot and job not in (None, "search"):
        raise click.UsageError("--plot draws the curves of --job search")
    with mwes.open(location, create=False) as collection:
        rows = collection.evaluate(table, "search" if plot else job, methods, k=k, order=order)
    if "precision_at" not in rows[0] or as_json:
        show(rows, as_json)
    else:
        show(_side_by_side(rows), as_json)
    if plot:
        _draw(rows, plot)


def _side_by_side(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    figures = {
        "precision at k*": [row["precision"] for row in rows],
        "mean average precision": [row["mean_average_precision"] for row in rows],
        **{
            f"precision at {k}": list(values)
            for k, values in enumerate(zip(*(row["precision_at"] for row in rows), strict=True), 1)
        },
        "milliseconds a query": [row["query_ms"] for row in rows],
        "queries": [row["queries"] for row in rows],
    }
    methods = [row["method"] for row in rows]
    return [{"": name, **dict(zip(methods, values, strict=True))} for name, values in figures.items()]


def _draw(rows: list[dict[str, Any]], path: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        label = f"{row['method']} ({row['precision']:.1f} at k*)"
        axes.plot(range(1, len(row["precision_at"]) + 1), row["precision_at"], marker="o", label=label)
    axes.set(xlabel="results, k", ylabel="precision at k, %", ylim=(0, 102))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        figure.savefig(path, dpi=150)
    except ValueError as error:  # an unknown ending
        raise click.UsageError(f"--plot: {error}") from None

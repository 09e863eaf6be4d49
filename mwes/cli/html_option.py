"""The option that also saves results as a page."""

from pathlib import Path

import click


def _checked(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """With its file left out, `--html take.bvh` would write over the query."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} must end in .html")
    return path


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_checked,
    help="Also save the results as one page that plays them in any browser.",
)

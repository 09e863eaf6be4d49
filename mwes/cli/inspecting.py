"""The verb inspect: what was understood of a file, and why."""

import json
from pathlib import Path
from typing import Any

import click

from mwes.cli.options import json_option, reading_options, unused_collection_option
from mwes.cli.output import printable
from mwes.errors import Error, ReadError

_MOST_PLOTTED = 16


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    is_flag=False,
    flag_value="poses.png",
    metavar="[PICTURE]",
    help="Draw a strip of poses, to poses.png or to this file.",
)
@click.option(
    "--motion-image",
    type=click.Path(dir_okay=False, path_type=Path),
    is_flag=False,
    flag_value="motion-image.png",
    metavar="[PICTURE]",
    help="Draw joints by time, with position as colour, to motion-image.png or to this file.",
)
@unused_collection_option
@reading_options
@json_option
def inspect(
    path: Path, plot: Path | None, motion_image: Path | None, reading: dict[str, Any], as_json: bool
) -> None:
    """Show how files are read: joints, axis, units, rate, gaps."""
    from mwes.body.fitting import ReadOptions
    from mwes.body.reading import fits
    from mwes.body.report import describe, lines
    from mwes.formats.sources import find_sources
    from mwes.motion import Motion, WordDocument

    options = ReadOptions(**reading)
    motions: list[Motion] = []
    room = _MOST_PLOTTED if plot or motion_image else 0
    shown, failed = 0, False
    for source in find_sources(path):
        try:
            for item in fits(source, options):
                facts = describe(source, item)
                text = (
                    json.dumps(facts)
                    if as_json
                    else "\n" * bool(shown) + "\n".join(map(printable, lines(facts)))
                )
                click.echo(text)
                shown += 1
                if len(motions) < room and not isinstance(item, WordDocument):
                    motions.append(item.motion)
        except Error as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            failed = True
    if not shown and not failed:
        raise ReadError(f"{path}: no motion file is in this folder")
    if plot and shown:
        from mwes.body.report import draw_strips

        draw_strips(motions, plot)
        click.echo(
            f"Drew {len(motions)} of {shown} recordings in {plot}; the left limbs are orange.", err=True
        )
    if motion_image and shown:
        from mwes.neural.inputs import draw_motion_images

        draw_motion_images(motions, motion_image)
        click.echo(f"Drew {len(motions)} of {shown} recordings in {motion_image}.", err=True)
    if failed:
        raise SystemExit(1)

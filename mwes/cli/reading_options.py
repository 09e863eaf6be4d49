"""The options that overrule how a file is read."""

import click

from mwes.cli.options import Command, gathering

_OPTIONS = {
    "fps": click.option(
        "--fps",
        type=click.FloatRange(min=0, min_open=True),
        help="Frames a second, where a file has none or a wrong one.",
    ),
    "up": click.option("--up", metavar="AXIS", help="The axis that points up in the files, such as Z or -Y."),
    "layout": click.option(
        "--layout", metavar="NAME", help="The order of unnamed joints, such as coco, h36m, smpl or kinect25."
    ),
    "joints": click.option(
        "--joints",
        type=click.Path(exists=True, dir_okay=False),
        help="A JSON or CSV file that gives the files' name for each body joint.",
    ),
}


def reading_options(command: Command) -> Command:
    """Add the options, and pass them to the command as one dict, `reading`."""
    return gathering(command, "reading", _OPTIONS, dict)

import json
import sys
from io import BufferedIOBase
from typing import Any, cast

import click

import mwes
from mwes.cli.options import collection_option, json_option, model_option
from mwes.cli.output import printable
from mwes.errors import UsageError


@click.command()
@collection_option
@model_option
@click.option("--fps", type=float, help="Frames a second (30, unless the first line says).")
@click.option("--joints", metavar="NAME,...", help="The frames' joints in order (those of the common body).")
@click.option("--layout", metavar="NAME", help="A known order of joints instead, such as coco or kinect25.")
@click.option("--up", metavar="AXIS", help="The axis that points up, if the person does not start upright.")
@json_option
def command(
    location: str,
    method: str | None,
    fps: float | None,
    joints: str | None,
    layout: str | None,
    up: str | None,
    as_json: bool,
) -> None:
    """Name actions live, in poses on standard input.

    Each line is one frame in JSON, [[x, y, z], ...], or null if nobody is seen. A first line such as
    {"joints": ["Hips", ...], "fps": 30} may describe the stream.
    """
    from mwes.cli.frame_lines import FrameLines
    from mwes.formats.layouts import layout_name, layouts

    given: dict[str, Any] = {} if fps is None else {"fps": fps}
    if joints and layout:
        raise UsageError("give --joints or --layout, not both")
    if joints:
        given["joints"] = [name.strip() for name in joints.split(",")]
    elif layout:
        given["joints"] = layouts()[layout_name(layout)].joints
    with mwes.open(location, create=False) as collection:
        collection.watch([], method=method, up=up, **given)  # Fails now, not once the first frame has come.
        lines = FrameLines(cast(BufferedIOBase, sys.stdin.buffer))
        for event in collection.watch(lines, method=method, up=up, **(lines.header | given)):
            if as_json:
                click.echo(json.dumps(event._asdict()))
            elif event.end is None:
                click.echo(f"{event.start:9.2f}  {printable(event.label)} starts")
            else:
                click.echo(f"{event.end:9.2f}  {printable(event.label)} ends")

import os
from pathlib import Path
from typing import Any

import click

import mwes
from mwes.cli.options import Seconds, collection_option, json_option, reading_options
from mwes.cli.output import plural, report


@click.command()
@click.argument("query")
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@collection_option
@click.option("--start", type=Seconds(), help="Where the clip starts in QUERY, such as 2.5 or 1:02.5.")
@click.option("--end", type=Seconds(), help="Where it ends.")
@click.option("--force", is_flag=True, help="Write over OUTPUT if it exists.")
@reading_options
@json_option
def command(
    query: str,
    output: Path,
    location: str,
    start: float | None,
    end: float | None,
    force: bool,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Save a stretch of a recording.

    QUERY is a file or a stored name. OUTPUT is a .bvh or an .npz file.
    """
    if output.exists() and not force:
        raise mwes.Error(f"{output} exists: choose another name, or give --force")
    if os.path.isfile(query):  # noqa: PTH113 (it never raises, whatever the text)
        from mwes.index.validation import clip, recording_in

        motion = clip(recording_in(query, **reading), start, end)
    else:
        with mwes.open(location, create=False) as collection:
            motion = collection.clip(collection.resolve(query, **reading), start, end)
    mwes.write(motion, output)
    frames = len(motion.positions)
    sentence = f"Wrote {plural(frames, 'frame')} at {motion.fps:g} a second to {output}."
    report(sentence, {"path": str(output), "frames": frames, "fps": motion.fps}, as_json)

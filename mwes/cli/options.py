"""Options that several verbs share, so that each is spelled one way."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import mwes
from mwes.errors import Error

Command = Callable[..., Any]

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
# Every verb takes the collection, so that a script may always give it.
unused_collection_option = click.option("-c", "--collection", hidden=True, expose_value=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of a table.")
encoding_option = click.option(
    "--encoding", help="The table's encoding, such as cp1251. By default it is worked out."
)
k_option = click.option("-k", "--k", "k", type=click.IntRange(min=1), default=10, help="How many results.")
order_option = click.option(
    "--order",
    type=click.Choice(["free", "sensitive"], case_sensitive=False),
    default="free",
    help="Whether the moves must come in the same order.",
)
mirror_option = click.option("--mirror", is_flag=True, help="Also match the left-right mirror image.")
min_score_option = click.option(
    "--min-score", type=click.FloatRange(0, 1), default=0.0, help="Only results that score at least this."
)
model_option = click.option("--method", help="Use this method's model, rather than the one trained last.")


def _html_path(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """With its file left out, `--html take.bvh` would write over the query."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} must end in .html")
    return path


html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_html_path,
    help="Also save the results as one page that plays them in any browser.",
)


def wanted(k: int, min_score: float) -> int | None:
    """A least score without `-k` asks for all that reach it."""
    typed = click.get_current_context().get_parameter_source("k") is not ParameterSource.DEFAULT
    return k if typed or not min_score else None


class Seconds(click.ParamType):
    """A time as people type it: 62.5, 62,5 or 1:02.5."""

    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return mwes.parse_seconds(str(value))
        except Error as error:
            self.fail(str(error), param, ctx)


def filter_options(command: Command) -> Command:
    """Add the options that choose recordings, and pass them to the command as one `Filter`, `where`."""

    def gather(**given: Any) -> Any:
        where = mwes.Filter(**given)
        _warn_of_unknown_values(where, click.get_current_context().params["location"])
        return where

    many = functools.partial(click.option, multiple=True)
    options = {
        "within": many("--within", metavar="FOLDER", help="Only recordings in this folder."),
        "outside": many("--outside", metavar="FOLDER", help="No recordings in this folder."),
        "labels": many("--label", "labels", help="Only recordings with this label."),
        "without_labels": many("--without-label", "without_labels", help="No recordings with this label."),
        "min_duration": click.option("--min-duration", type=Seconds(), help="No shorter recordings."),
        "max_duration": click.option("--max-duration", type=Seconds(), help="No longer recordings."),
    }
    return _gathering(command, "where", options, gather)


def _warn_of_unknown_values(where: "mwes.Filter", location: str) -> None:
    """A mistyped folder or label would silently let nothing through, or keep nothing out."""
    folders, labels = (*where.within, *where.outside), (*where.labels, *where.without_labels)
    if not folders and not labels:
        return
    warn = logging.getLogger("mwes").warning
    with mwes.open(location, create=False) as collection:
        for folder in folders:
            if not collection.entries(mwes.Filter(within=(folder,)), limit=1):
                warn("no name starts with %s/: `mwes list` shows the names", folder)
        for label in labels:
            if not collection.entries(mwes.Filter(labels=(label,)), limit=1):
                warn("no recording has the label %r: `mwes list` shows the labels", label)


def reading_options(command: Command) -> Command:
    """Add the options that overrule how a file is read, and pass them as one dict, `reading`."""
    options = {
        "fps": click.option(
            "--fps",
            type=click.FloatRange(min=0, min_open=True),
            help="Frames a second, where a file has none or a wrong one.",
        ),
        "up": click.option("--up", metavar="AXIS", help="The axis that points up, such as Z or -Y."),
        "layout": click.option(
            "--layout",
            metavar="NAME",
            help="The order of unnamed joints, such as coco, smpl or kinect25.",
        ),
        "joints": click.option(
            "--joints",
            type=click.Path(exists=True, dir_okay=False),
            help="A JSON or CSV file that gives the files' name for each body joint.",
        ),
    }
    return _gathering(command, "reading", options, dict)


def settings_options(command: Command) -> Command:
    """Add the vocabulary's options, and pass those that were given as one dict, `changes`."""
    options = {
        "features": click.option(
            "--features",
            type=click.Choice(["rich", "plain"], case_sensitive=False),
            help="What describes a segment: posture and movement, or the paper's joint positions.",
        ),
        "normalise": click.option(
            "--normalise",
            type=click.Choice(["pose", "motion"], case_sensitive=False),
            help="Centre and turn each pose, or the whole motion once.",
        ),
        "overlays": click.option("--overlays", type=int, help="Independent clusterings (5)."),
        "words": click.option("--words", type=int, help="Words an overlay (follows the collection's size)."),
        "seed": click.option("--seed", type=int, help="Of the vocabulary's training (0)."),
    }
    return _gathering(
        command, "changes", options, lambda **given: {k: v for k, v in given.items() if v is not None}
    )


def _gathering(command: Command, name: str, options: dict[str, Any], gather: Command) -> Command:
    """Add `options` to a command, and pass it `gather` of their values under `name`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **keywords: Any) -> Any:
        value = gather(**{key: keywords.pop(key) for key in options})
        return command(*arguments, **{name: value}, **keywords)

    decorated: Command = gathered
    for option in reversed(options.values()):
        decorated = option(decorated)
    return decorated

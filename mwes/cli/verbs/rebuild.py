import dataclasses
from typing import Any

import click

import mwes
from mwes.cli.options import collection_option, json_option, settings_options
from mwes.cli.output import plural, report


@click.command()
@collection_option
@settings_options
@json_option
def command(location: str, changes: dict[str, Any], as_json: bool) -> None:
    """Train the vocabulary anew from the stored poses. Searches go on meanwhile."""
    with mwes.open(location, create=False) as collection:
        collection.rebuild(dataclasses.replace(collection.settings, **changes))
        info = collection.info()
    sentence = f"Rebuilt {plural(info.recordings, 'recording')} with {plural(info.words, 'word')} an overlay."
    report(sentence, info._asdict(), as_json)

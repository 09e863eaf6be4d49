"""Many files at once."""

from collections.abc import Iterable, Iterator

from mwes.body.options import ReadOptions
from mwes.body.reading import recordings
from mwes.errors import Error
from mwes.formats.sources import Source
from mwes.motion import Recording


def read_many(
    sources: Iterable[Source], options: ReadOptions
) -> Iterator[tuple[Source, Iterable[Recording] | Error]]:
    """Each source in order, with its recordings or its error. Word documents stream, and may raise later."""
    for source in sources:
        try:
            found = recordings(source, options)
            yield source, found if source.format == "messif" else list(found)
        except Error as error:
            yield source, error

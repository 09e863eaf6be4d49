"""Telling the user of a folder or label in a filter that no recording has."""

import logging

import mwes
from mwes.stores.protocol import Filter

_log = logging.getLogger("mwes")


def warn_of_idle_parts(where: Filter, location: str) -> None:
    """Mistyped, such a part would silently let nothing through, or keep nothing out."""
    folders, labels = (*where.within, *where.outside), (*where.labels, *where.without_labels)
    if not folders and not labels:
        return
    with mwes.open(location, create=False) as collection:
        for folder in folders:
            if not collection.entries(Filter(within=(folder,)), limit=1):
                _log.warning("no name starts with %s/: `mwes list` shows the names", folder)
        for label in labels:
            if not collection.entries(Filter(labels=(label,)), limit=1):
                _log.warning("no recording has the label %r: `mwes list` shows the labels", label)

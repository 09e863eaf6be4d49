"""Failures that a user can mend. Each message is one line that names the cause."""


class Error(Exception):
    """The base of every failure that mwes reports."""


class ReadError(Error):
    """A file, folder or array cannot be understood as motion or as labels."""


class NotFoundError(Error):
    """A collection, recording, file or model is not there."""


class MismatchError(Error):
    """A recording does not fit the collection, such as motion words among poses."""


class OutdatedError(Error):
    """A model cannot be used any more, and must be trained again."""


class UsageError(Error, ValueError):
    """An argument is out of range or contradicts another."""


class MissingExtraError(Error):
    """An optional dependency is needed; the message says what to install."""


class StoreError(Error):
    """The file or server that keeps a collection failed or refused."""


class BusyError(StoreError):
    """Another writer holds the collection."""


class ReadOnlyError(StoreError):
    """The collection may be read, but not changed."""


class StaleError(StoreError):
    """Another client rebuilt the collection during a read. Reading again succeeds."""

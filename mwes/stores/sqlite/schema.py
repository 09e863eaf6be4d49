"""The tables of the file. A recording has one slot, a small whole number, in all of them."""

APPLICATION_ID = int.from_bytes(b"MWES")

SHARED = (
    """CREATE TABLE state (
        generation TEXT NOT NULL, revision TEXT NOT NULL, size INTEGER NOT NULL,
        slots INTEGER NOT NULL, side INTEGER NOT NULL)""",
    "INSERT INTO state VALUES ('', '', 0, 0, 0)",
    """CREATE TABLE entries (
        slot INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, format TEXT NOT NULL, duration REAL NOT NULL,
        added REAL NOT NULL, digest TEXT NOT NULL, origin TEXT NOT NULL, stamp TEXT NOT NULL,
        part TEXT NOT NULL, labels TEXT)""",
    "CREATE INDEX entries_by_origin ON entries (origin)",
    "CREATE INDEX entries_by_duration ON entries (duration)",
    "CREATE TABLE labels (slot INTEGER, label TEXT, PRIMARY KEY (slot, label)) WITHOUT ROWID",
    "CREATE INDEX labels_by_label ON labels (label)",
    "CREATE TABLE vacancies (slot INTEGER PRIMARY KEY)",
    "CREATE TABLE poses (slot INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, content BLOB NOT NULL)",
    "CREATE TABLE assets (key TEXT PRIMARY KEY, checksum INTEGER NOT NULL, content BLOB NOT NULL)",
)

# What depends on the vocabulary exists twice, as `documents_0` and `documents_1`: a rebuild fills the
# side that readers do not use.
SIDES = (0, 1)
SIDED = {
    "vocabulary": "checksum INTEGER NOT NULL, content BLOB NOT NULL",
    "documents": """slot INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, overlays INTEGER NOT NULL,
        words BLOB NOT NULL, vectors BLOB NOT NULL""",
    "postings": "key INTEGER PRIMARY KEY, content BLOB NOT NULL",
    "norms": "page INTEGER PRIMARY KEY, content BLOB NOT NULL",
    "frequencies": "content BLOB NOT NULL",
}

STATEMENTS = (
    *SHARED,
    *(f"CREATE TABLE {table}_{side} ({columns})" for side in SIDES for table, columns in SIDED.items()),
)

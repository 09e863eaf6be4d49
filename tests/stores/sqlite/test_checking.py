import sqlite3
from contextlib import closing

import pytest

from mwes.errors import StoreError
from mwes.stores.protocol import Label
from mwes.stores.sqlite.store import SqliteStore
from tests.stores.sqlite.samples import contents, filled, record, terms, unchanged

INDEX_DAMAGE = [
    ("DELETE FROM postings_1 WHERE key = 2", "postings of 1 words"),
    ("INSERT INTO postings_1 VALUES (9, x'0000')", "postings of 1 words"),
    ("UPDATE postings_1 SET content = x'0100' WHERE key = 1", "postings of 1 words"),
    ("UPDATE postings_1 SET content = x'010203'", "cannot be read"),
    ("UPDATE norms_1 SET content = x'0102'", "cannot be read"),
    ("DELETE FROM norms_1", "document sizes"),
    ("UPDATE frequencies_1 SET content = zeroblob(16)", "frequencies"),
]
OTHER_DAMAGE = [
    ("UPDATE poses SET content = x'00'", "checksum on the poses of a"),
    ("UPDATE documents_1 SET vectors = x'00' WHERE slot = 1", "checksum on the words of b"),
    ("UPDATE assets SET content = x'00'", "checksum on the asset model"),
    ("UPDATE vocabulary_1 SET content = x'00'", "checksum on the vocabulary"),
    ("DELETE FROM vocabulary_1", "vocabulary is missing"),
    ("DELETE FROM documents_1 WHERE slot = 1", "words of b are missing"),
    ("DELETE FROM entries WHERE name = 'a'", "lists 1 recordings, where 2"),
    ("DELETE FROM labels", "index of labels"),
    ("INSERT INTO vacancies VALUES (0)", "vacant slots"),
]


@pytest.fixture
def path(tmp_path):
    records = [record("a", [1, 2], poses=b"poses", labels=[Label("walk")]), record("b", [2, 3])]
    with closing(filled(tmp_path / "c.mwes", records)) as store:
        store.put_asset("model", b"weights")
        assert store.check() == []
    return tmp_path / "c.mwes"


def damaged(path, statement):
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript(statement)
    return SqliteStore(path, create=False)


@pytest.mark.parametrize(("statement", "finding"), INDEX_DAMAGE + OTHER_DAMAGE)
def test_check_names_the_damage(path, statement, finding):
    assert finding in " ".join(damaged(path, statement).check())


@pytest.mark.parametrize(("statement", "finding"), INDEX_DAMAGE)
def test_a_rebuild_mends_the_inverted_index(path, statement, finding):
    store = damaged(path, statement)
    store.rebuild(b"another", unchanged)
    assert store.check() == []


def test_a_search_of_malformed_postings_is_a_clear_error(path):
    with pytest.raises(StoreError, match="damaged"):
        damaged(path, "UPDATE postings_1 SET content = x'010203'").candidates(terms([1]), 5)


def test_no_wiped_page_goes_unnoticed(path):
    whole, page = path.read_bytes(), 16384
    for start in range(0, len(whole), page):
        path.write_bytes(whole[:start] + bytes(page) + whole[start + page :])
        try:
            with closing(SqliteStore(path, create=False)) as store:
                if store.check():
                    continue
                assert len(contents(store)[1]) == 2, "a page in use was wiped"
        except StoreError:
            continue

import pickle
import sqlite3
from functools import partial

import pytest

from nbspam.store.database import Database

ROWS = [(1, "a\0b", b"\0\xff"), (2, 0.1 + 0.2, None)]


@pytest.fixture(autouse=True)
def sqlite_that_cannot_serialize(monkeypatch):
    class Connection(sqlite3.Connection):
        serialize = deserialize = None

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))


@pytest.fixture
def database():
    with Database() as made:
        made.execute("PRAGMA application_id = 7")
        made.execute("PRAGMA user_version = 3")
        made.execute('CREATE TABLE "odd ""name" (id INTEGER PRIMARY KEY AUTOINCREMENT, a, b)')
        made.execute('CREATE INDEX by_a ON "odd ""name" (a)')
        made.execute("CREATE TABLE empty (name TEXT PRIMARY KEY) WITHOUT ROWID")
        yield made


def by_copying(database):
    copy = Database()
    copy.execute("CREATE TABLE replaced (a)")
    database.copy_to(copy)
    return copy


def by_pickling(database):
    return pickle.loads(pickle.dumps(database))


@pytest.mark.parametrize("copy_of", [by_copying, by_pickling])
@pytest.mark.parametrize("is_committed", [True, False])
def test_a_copy_holds_all_that_its_source_sees(database, copy_of, is_committed):
    database.begin()
    database.execute_many('INSERT INTO "odd ""name" VALUES (?, ?, ?)', [*ROWS, (9, "", "")])
    database.execute('DELETE FROM "odd ""name" WHERE id = 9')
    if is_committed:
        database.commit()
    with copy_of(database) as copy:
        assert copy.execute('SELECT * FROM "odd ""name"') == ROWS
        for query in (
            "PRAGMA application_id",
            "PRAGMA user_version",
            "SELECT name, sql FROM sqlite_master ORDER BY name",
            "SELECT * FROM sqlite_sequence",
        ):
            assert copy.execute(query) == database.execute(query)


@pytest.mark.parametrize("copy_of", [by_copying, by_pickling])
def test_copying_commits_nothing(database, copy_of):
    database.begin()
    database.execute("INSERT INTO empty VALUES ('a')")
    copy_of(database).close()
    database.execute("ROLLBACK")
    assert database.execute("SELECT * FROM empty") == []

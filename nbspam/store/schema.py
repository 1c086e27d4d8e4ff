"""The journal's tables, and how to bring those of an earlier release up to date."""

from collections.abc import Callable
from types import UnionType

from nbspam.labels import HAM, SPAM
from nbspam.store.database import Database, quoted

VERSION = 2
APPLICATION_ID = int.from_bytes(b"nbsp")
OWN_TABLES = ("settings", "features", "lessons", "to_erase")
SETTINGS: dict[str, type | UnionType] = {
    **dict.fromkeys(["id", "tokenizer", "choices", "held_back"], str),
    **dict.fromkeys(["last_entry", "saved_entry", "erased_entry"], int),
    **dict.fromkeys(["untrained", "needs_vacuum"], int),
    "salt": bytes,
    "replaces": str | None,
}

_SCHEMA_1 = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE features (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE lessons (
    entry INTEGER PRIMARY KEY, identity BLOB NOT NULL, features INTEGER NOT NULL,
    label TEXT NOT NULL, teacher TEXT NOT NULL, time REAL NOT NULL,
    source TEXT NOT NULL, sender TEXT NOT NULL, subject TEXT NOT NULL, date TEXT NOT NULL,
    verdict TEXT, score REAL, ended INTEGER, confirmed_by TEXT, confirmed_time REAL
);
CREATE INDEX lessons_by_identity ON lessons (identity);
CREATE INDEX ended_lessons ON lessons (ended) WHERE ended IS NOT NULL;
CREATE TABLE forgotten (
    mark BLOB PRIMARY KEY, teacher TEXT NOT NULL, time REAL NOT NULL, was_held INTEGER NOT NULL
);
CREATE TABLE to_erase (features INTEGER PRIMARY KEY, identity BLOB NOT NULL)
"""
_TO_SCHEMA_2 = """
ALTER TABLE lessons ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE lessons ADD COLUMN relabelled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN implied INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN aside INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN turned INTEGER NOT NULL DEFAULT 0;
CREATE INDEX turned_lessons ON lessons (turned) WHERE turned > 0;
UPDATE lessons SET relabelled = 1 WHERE features != entry;
INSERT INTO settings VALUES ('held_back', '[]');
INSERT INTO settings SELECT 'saved_entry', value FROM settings WHERE name = 'last_entry';
PRAGMA user_version = 2
"""
# How a copy came to its folder, as `sort` numbered it beside schema 1.
_MOVED_BY_SORT, _RESCUED = 2, 3


def create(database: Database) -> None:
    """Make the tables in a blank database."""
    _run(database, f"PRAGMA application_id = {APPLICATION_ID};{_SCHEMA_1};{_TO_SCHEMA_2}")


def upgrade(database: Database, salted: Callable[[bytes], bytes]) -> None:
    """From schema 1, which did not say which of `sort`'s lessons the user had only implied."""
    _run(database, _TO_SCHEMA_2)
    copies = set()
    if database.value("SELECT 1 FROM sqlite_master WHERE name = 'sort_copies'"):
        copies = set(database.execute("SELECT identity, origin FROM sort_copies"))
    taught_by_sort_alone = database.execute(
        "SELECT entry, identity, label FROM lessons "
        "WHERE teacher = 'sort' AND coalesce(confirmed_by, teacher) = 'sort' AND NOT relabelled"
    )
    implied = [
        [entry]
        for entry, identity, label in taught_by_sort_alone
        if (label == HAM and (salted(identity), _RESCUED) not in copies)
        or (label == SPAM and (salted(identity), _MOVED_BY_SORT) in copies)
    ]
    database.execute_many("UPDATE lessons SET implied = 1 WHERE entry = ?", implied)


def damage(database: Database) -> str | None:
    """The first fault in the file's structure, or value of the wrong type, in any table."""
    if database.value("PRAGMA integrity_check(1)") != "ok":
        return "SQLite's own check fails"
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        for _, column, kind, *_ in database.execute(f"PRAGMA table_info({quoted(table)})"):
            odd = f"SELECT 1 FROM {quoted(table)} WHERE typeof({quoted(column)}) NOT IN (?, 'null')"
            if kind and database.value(odd, [kind.lower()]):
                return f"{table} holds an impossible {column}"
    return None


def _run(database: Database, script: str) -> None:
    # One by one, since `executescript` would commit the caller's transaction.
    for statement in script.split(";"):
        database.execute(statement)

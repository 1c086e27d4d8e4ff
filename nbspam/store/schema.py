"""A journal's file: its tables and settings, upgrading an earlier release's, and damage."""

import json
import os
from collections.abc import Callable
from hashlib import blake2s
from types import UnionType
from typing import Any, Self, TypeVar

from nbspam.errors import BadJournalError, NbspamError
from nbspam.labels import HAM, SPAM
from nbspam.store.database import Database, quoted
from nbspam.tokenizers import VERSIONS, Tokenizer
from nbspam.verdict.model import Choices, Model

_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"nbsp")
OWN_TABLES = ("settings", "features", "lessons", "to_erase")
_SETTINGS: dict[str, type | UnionType] = {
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

_Decoded = TypeVar("_Decoded")


class JournalFile(Database):
    """All of a journal but its lessons."""

    def start(self, tokenizer: Tokenizer) -> Self:
        """Make the tables in a blank database."""
        with self.transaction():
            self._run(f"PRAGMA application_id = {_APPLICATION_ID};{_SCHEMA_1};{_TO_SCHEMA_2}")
            self.set(id=new_id(), salt=os.urandom(16), tokenizer=json.dumps(tokenizer))
            self.set(choices="{}", last_entry=0, saved_entry=0, erased_entry=0)
            self.set(replaces=None, untrained=0, needs_vacuum=0)
        return self

    def check(self) -> None:
        """Refuse a database that is not a journal, or is a newer one."""
        version = self.value("PRAGMA user_version")
        if self.value("PRAGMA application_id") != _APPLICATION_ID or version < 1:
            raise self.damaged("it is another program's database")
        if version > _VERSION:
            raise BadJournalError(
                f"{self.path} has journal schema {version}, newer than this nbspam's "
                f"{_VERSION}; upgrade nbspam"
            )

    @property
    def is_old(self) -> bool:
        """Whether it needs `upgrade` before its lessons can be read."""
        return bool(self.value("PRAGMA user_version") < _VERSION)

    def upgrade(self) -> None:
        """From schema 1, which did not say which of `sort`'s lessons the user had only implied."""
        if not self.is_old:
            return
        with self.transaction():
            if not self.is_old:  # another writer got the lock first
                return
            self._run(_TO_SCHEMA_2)
            copies = set()
            if self.value("SELECT 1 FROM sqlite_master WHERE name = 'sort_copies'"):
                copies = set(self.execute("SELECT identity, origin FROM sort_copies"))
            taught_by_sort_alone = self.execute(
                "SELECT entry, identity, label FROM lessons WHERE teacher = 'sort' "
                "AND coalesce(confirmed_by, teacher) = 'sort' AND NOT relabelled"
            )
            implied = [
                [entry]
                for entry, identity, label in taught_by_sort_alone
                if (label == HAM and (self.salted(identity), _RESCUED) not in copies)
                or (label == SPAM and (self.salted(identity), _MOVED_BY_SORT) in copies)
            ]
            self.execute_many("UPDATE lessons SET implied = 1 WHERE entry = ?", implied)

    def get(self, name: str) -> Any:
        """A setting."""
        rows = self.execute("SELECT value FROM settings WHERE name = ?", [name])
        if not rows:
            raise self.damaged(f"it has no {name}")
        if not isinstance(rows[0][0], _SETTINGS[name]):
            raise self.damaged(f"its {name} is unreadable")
        return rows[0][0]

    def set(self, **settings: object) -> None:
        """Change settings."""
        self.execute_many("REPLACE INTO settings VALUES (?, ?)", settings.items())

    @property
    def last_entry(self) -> int:
        """The number of the latest change."""
        return int(self.get("last_entry"))

    @property
    def tokenizer(self) -> Tokenizer:
        """The one that made the features."""
        found = self.decoded(lambda text: Tokenizer(*json.loads(text)), self.get("tokenizer"))
        self.decoded(VERSIONS.index, found.version)
        return found

    @property
    def choices(self) -> Choices:
        """A copy of the model's, in case the model is lost."""
        return self.decoded(lambda text: Choices(**json.loads(text)), self.get("choices"))

    @choices.setter
    def choices(self, choices: Choices) -> None:
        if choices != self.choices:
            self.set(choices=json.dumps(choices._asdict()))

    def note_saved(self, model: Model) -> None:
        """Record that this model is about to be saved."""
        self.choices = model.choices
        self.set(saved_entry=max(self.get("saved_entry"), model.journal.last_entry))

    @property
    def held_back(self) -> list[str]:
        """The sources that the last refit found to be mostly spam."""
        return list(self.decoded(json.loads, self.get("held_back")))

    def salted(self, identity: bytes) -> bytes:
        """A hash that recognises a message, and tells nothing about it."""
        return blake2s(identity, key=self.get("salt"), digest_size=16).digest()

    def __exit__(self, *failure: object) -> None:
        """Flipped bits can show as any error, so an unexpected one makes us look for them."""
        try:
            error = failure[1]
            is_unexpected = isinstance(error, Exception) and not isinstance(error, NbspamError)
            if is_unexpected and (damage := self._damage()):
                raise self.damaged(damage)
        finally:
            self.close()

    def decoded(self, decode: Callable[[Any], _Decoded], stored: object) -> _Decoded:
        """What a stored value or row stands for. That it stands for nothing is damage."""
        try:
            return decode(stored)
        except (ValueError, TypeError, LookupError) as error:
            raise self.damaged("a value in it is unreadable") from error

    def _damage(self) -> str | None:
        """The first fault in the file's structure, or value of the wrong type, in any table."""
        if self.value("PRAGMA integrity_check(1)") != "ok":
            return "SQLite's own check fails"
        for (table,) in self.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            for _, column, kind, *_ in self.execute(f"PRAGMA table_info({quoted(table)})"):
                odd = f"FROM {quoted(table)} WHERE typeof({quoted(column)}) NOT IN (?, 'null')"
                if kind and self.value(f"SELECT 1 {odd}", [kind.lower()]):
                    return f"{table} holds an impossible {column}"
        return None

    def _run(self, script: str) -> None:
        # One by one, since `executescript` would commit the caller's transaction.
        for statement in script.split(";"):
            self.execute(statement)


def new_id() -> str:
    """A name for a journal that no other has."""
    return os.urandom(16).hex()

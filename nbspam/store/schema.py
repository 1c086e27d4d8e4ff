"""A journal's file: its tables, its settings, its allow and block rules, and checks for damage."""

import json
import os
import time
from collections.abc import Callable, Mapping
from hashlib import blake2s
from types import UnionType
from typing import Any, NamedTuple, Self, TypeVar

from nbspam.errors import BadJournalError, NbspamError
from nbspam.model.model import Choices
from nbspam.store.database import Database, quoted
from nbspam.store.model_file import VERSION
from nbspam.store.sort_tables import SORT_TABLES
from nbspam.tokenizer import Tokenizer

_APPLICATION_ID = int.from_bytes(b"nbsp")
# The type of each setting that describes the training examples. `train` replaces these with them.
EXAMPLE_SETTINGS: dict[str, type | UnionType] = {
    "revision": str,  # A random id, which is new after every change to what is counted.
    "last_entry": int,  # The stored name of `last_row_id`.
    "words_only": int,
    "choices": str,
    "held_back": str,
    "look_wrong": int,  # How many examples seemed mislabelled at the last refit.
    "untrained": int,  # Whether any mail that was trained on has been forgotten.
}
_SETTINGS: dict[str, type | UnionType] = {
    **EXAMPLE_SETTINGS,
    "id": str,
    "salt": bytes,
    "training": str,  # A random id, which is new whenever `train` replaces all the examples.
    # The journal id in the model that `train` is replacing, until the new model has been saved.
    "replaces": str | None,
    "needs_vacuum": int,
}

_EXAMPLE_TABLES = """
CREATE TABLE lessons (
    entry INTEGER PRIMARY KEY, identity BLOB NOT NULL, features INTEGER NOT NULL,
    label TEXT NOT NULL, teacher TEXT NOT NULL, time REAL NOT NULL,
    source TEXT NOT NULL, sender TEXT NOT NULL, subject TEXT NOT NULL, date TEXT NOT NULL,
    origin TEXT NOT NULL, verdict TEXT, score REAL, relabelled INTEGER NOT NULL,
    implied INTEGER NOT NULL, aside INTEGER NOT NULL, filed INTEGER NOT NULL,
    salted BLOB NOT NULL, ended INTEGER, confirmed_by TEXT, confirmed_time REAL
);
CREATE INDEX lessons_by_identity ON lessons (identity);
CREATE INDEX lessons_by_salted ON lessons (salted);
CREATE INDEX ended_lessons ON lessons (ended) WHERE ended IS NOT NULL;
CREATE TABLE learn_runs (
    first INTEGER PRIMARY KEY, last INTEGER NOT NULL, started REAL NOT NULL, ended REAL NOT NULL,
    confirmed TEXT NOT NULL
)
"""
_OTHER_TABLES = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE features (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE forgotten (
    mark BLOB PRIMARY KEY, teacher TEXT NOT NULL, time REAL NOT NULL, was_held INTEGER NOT NULL
)
"""

_Decoded = TypeVar("_Decoded")


class SenderRule(NamedTuple):
    """An allow or block rule, and how often it has applied. Times are in seconds since 1970."""

    text: str
    kind: str
    added: float
    fired: int = 0
    last_fired: float | None = None
    switched_off: float | None = None


class JournalFile(Database):
    """The parts of a journal other than its training examples, which `Journal` adds."""

    def start(self, tokenizer: Tokenizer) -> Self:
        """Create the tables in a blank database, and return the journal."""
        with self.transaction():
            self.run_script(f"{_OTHER_TABLES};{_EXAMPLE_TABLES};{SORT_TABLES}")
            self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.execute(f"PRAGMA user_version = {VERSION}")
            self.set(id=new_id(), salt=os.urandom(16), training="", replaces=None, needs_vacuum=0)
            self.set(revision=new_id(), last_entry=0, words_only=tokenizer.words_only)
            self.set(choices="{}", held_back="[]", look_wrong=0, untrained=0)
        return self

    def check(self) -> None:
        """Raise `BadJournalError` if the database is not a journal, or is from a newer release."""
        version = self.value("PRAGMA user_version")
        if self.value("PRAGMA application_id") != _APPLICATION_ID or version < 1:
            raise self.damaged("it is another program's database")
        if version > VERSION:
            raise BadJournalError(
                f"{self.path} has journal schema {version}, newer than this nbspam's {VERSION}",
                "upgrade nbspam",
            )

    @property
    def is_old(self) -> bool:
        """Whether the journal needs `upgrade` before its examples can be read."""
        return bool(self.value("PRAGMA user_version") < VERSION)

    def upgrade(self) -> None:
        """Migrate the journal to today's schema, if an earlier release wrote it."""
        if not self.is_old:
            return
        # Imported here, so that only the one run that migrates has to load the migrations.
        from nbspam.store.migrations.journals import migrate_journal

        with self.transaction():
            if self.is_old:  # Another writer may have migrated it while we waited for the lock.
                self.decoded(lambda old: migrate_journal(old, _EXAMPLE_TABLES, self.salted), self)
                self.execute(f"PRAGMA user_version = {VERSION}")

    def get(self, name: str) -> Any:
        """Return a setting. Raise `BadJournalError` if it is missing or has the wrong type."""
        rows = self.execute("SELECT value FROM settings WHERE name = ?", [name])
        if not rows:
            raise self.damaged(f"it has no {name}")
        if not isinstance(rows[0][0], _SETTINGS[name]):
            raise self.damaged(f"its {name} is unreadable")
        return rows[0][0]

    def set(self, **settings: object) -> None:
        """Store settings, which are given by name."""
        self.execute_many("REPLACE INTO settings VALUES (?, ?)", settings.items())

    @property
    def last_row_id(self) -> int:
        """The latest row id. Every change takes one, even a change that adds no row."""
        return int(self.get("last_entry"))

    @property
    def revision(self) -> str:
        """The current revision. A model with the same one holds exactly the counted examples."""
        return str(self.get("revision"))

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that made the stored features."""
        return Tokenizer(words_only=bool(self.get("words_only")))

    @property
    def choices(self) -> Choices:
        """The user's training options, which every refit uses again."""
        return self.decoded(lambda text: Choices(**json.loads(text)), self.get("choices"))

    @choices.setter
    def choices(self, choices: Choices) -> None:
        if choices != self.choices:
            self.set(choices=json.dumps(choices._asdict()))

    @property
    def sender_rules(self) -> dict[str, str]:
        """The rules that are switched on, as a map from their text to "allow" or "block"."""
        return {rule.text: rule.kind for rule in self.all_sender_rules() if not rule.switched_off}

    def all_sender_rules(self) -> list[SenderRule]:
        """Return all the allow and block rules, including those that are switched off."""
        return [SenderRule(*row) for row in self.execute("SELECT * FROM sort_lists ORDER BY text")]

    def set_sender_rules(self, kinds: Mapping[str, str | None]) -> None:
        """Add rules or switch them on, given a map from their text to their kind.

        A kind of None removes the rule. A rule whose kind does not change keeps its statistics.
        """
        self.execute_many("DELETE FROM sort_lists WHERE text = ? AND kind IS NOT ?", kinds.items())
        self.execute_many(
            "INSERT INTO sort_lists (text, kind, added) VALUES (?, ?, ?) "
            "ON CONFLICT (text) DO UPDATE SET switched_off = NULL",
            [(text, kind, time.time()) for text, kind in kinds.items() if kind],
        )

    def count_sender_rule(self, text: str) -> None:
        """Record that a rule has decided where a message goes."""
        fired = "UPDATE sort_lists SET fired = fired + 1, last_fired = ? WHERE text = ?"
        self.execute(fired, [time.time(), text])

    def switch_off_sender_rule(self, text: str) -> None:
        """Switch a rule off. It stays listed until it is added again or removed."""
        self.execute("UPDATE sort_lists SET switched_off = ? WHERE text = ?", [time.time(), text])

    @property
    def held_back(self) -> list[str]:
        """The sources that the last refit found to be mostly spam."""
        return list(self.decoded(json.loads, self.get("held_back")))

    def salted(self, identity: bytes) -> bytes:
        """Return a salted hash, by which a message or address can be recognised but not read."""
        return self.salting()(identity)

    def salting(self) -> Callable[[bytes], bytes]:
        """Return a function that does what `salted` does, without reading the salt each time."""
        salt = self.get("salt")
        return lambda identity: blake2s(identity, key=salt, digest_size=16).digest()

    def __exit__(self, *failure: object) -> None:
        """Close the file. After an unexpected error, look for flipped bits as its cause."""
        try:
            error = failure[1]
            is_unexpected = isinstance(error, Exception) and not isinstance(error, NbspamError)
            if is_unexpected and (damage := self._damage()):
                raise self.damaged(damage)
        finally:
            self.close()

    def decoded(self, decode: Callable[[Any], _Decoded], stored: object) -> _Decoded:
        """Return `decode(stored)`. Raise `BadJournalError` if the value cannot be decoded."""
        try:
            return decode(stored)
        except (ValueError, TypeError, LookupError) as error:
            raise self.damaged("a value in it is unreadable") from error

    def _damage(self) -> str | None:
        """Describe the first fault in the file's structure or its values' types, if any."""
        if self.value("PRAGMA integrity_check(1)") != "ok":
            return "SQLite's own check fails"
        for table in self.tables():
            for _, column, kind, *_ in self.execute(f"PRAGMA table_info({quoted(table)})"):
                odd = f"FROM {quoted(table)} WHERE typeof({quoted(column)}) NOT IN (?, 'null')"
                if kind and self.value(f"SELECT 1 {odd}", [kind.lower()]):
                    return f"{table} holds an impossible {column}"
        return None


def new_id() -> str:
    """Return a new random id."""
    return os.urandom(16).hex()

"""A journal's file: its tables and settings, upgrading an earlier release's, and damage."""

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
from nbspam.tokenizer import Tokenizer

_APPLICATION_ID = int.from_bytes(b"nbsp")
# These describe the lessons, and are replaced together with them.
EXAMPLE_SETTINGS: dict[str, type | UnionType] = {
    "revision": str,  # random, and new with every change to what is counted
    "last_entry": int,  # each such change takes the next number
    "words_only": int,
    "choices": str,
    "held_back": str,
    "look_wrong": int,  # how many lessons did at the last refit
    "untrained": int,  # whether any mail that was trained on has been forgotten
}
_SETTINGS: dict[str, type | UnionType] = {
    **EXAMPLE_SETTINGS,
    "id": str,
    "salt": bytes,
    "training": str,  # random, and new whenever training replaces all the lessons
    "replaces": str | None,  # the id in the model that training found, until its own is saved
    "needs_vacuum": int,
}

_LESSON_TABLES = """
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
_SORT_TABLES = """
CREATE TABLE sort_mailboxes (
    id INTEGER PRIMARY KEY, address BLOB UNIQUE NOT NULL, last_moving_run REAL NOT NULL DEFAULT 0,
    last_run REAL NOT NULL DEFAULT 0, model_stamp TEXT, judged_by TEXT,
    lists_stamp TEXT NOT NULL DEFAULT '', clock REAL NOT NULL DEFAULT 0,
    last_digest REAL NOT NULL DEFAULT 0
);
CREATE TABLE sort_folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox INTEGER NOT NULL, name BLOB NOT NULL,
    role TEXT NOT NULL, validity TEXT NOT NULL, stamp TEXT, is_listed INTEGER NOT NULL,
    first_name BLOB NOT NULL
);
CREATE TABLE sort_copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox INTEGER, folder INTEGER, role TEXT, key BLOB,
    arrived REAL, placed REAL, size INTEGER, sent_to TEXT, found REAL, marks INTEGER, came TEXT,
    was_opened INTEGER, gone REAL, identity BLOB, route BLOB, word TEXT, why TEXT, score REAL,
    bound TEXT, is_copied INTEGER, run REAL, "left" INTEGER, home INTEGER, taught TEXT,
    changed REAL, is_listed INTEGER, retry REAL DEFAULT 0
);
CREATE INDEX sort_by_folder ON sort_copies (folder, gone);
CREATE INDEX sort_twins ON sort_copies (identity, route, gone, bound) WHERE identity IS NOT NULL;
CREATE INDEX sort_changed ON sort_copies (mailbox) WHERE changed IS NOT NULL;
CREATE INDEX sort_moving ON sort_copies (mailbox) WHERE bound IS NOT NULL OR is_copied;
CREATE INDEX sort_unjudged ON sort_copies (arrived) WHERE why IS NULL AND gone = 0;
CREATE INDEX sort_digests ON sort_copies (mailbox, is_listed) WHERE came = 'digest';
CREATE INDEX sort_gone ON sort_copies (arrived) WHERE gone > 0;
CREATE TABLE sort_judged (
    identity BLOB, mailbox INTEGER, time REAL, sender TEXT, subject TEXT, date TEXT, score REAL,
    verdict TEXT, place TEXT, folder TEXT, why TEXT, entry TEXT, is_asked INTEGER,
    source TEXT, packed BLOB, origin TEXT, wrapped BLOB, head BLOB,
    PRIMARY KEY (identity, mailbox)
);
CREATE INDEX sort_judged_by_time ON sort_judged (time);
CREATE INDEX sort_asked ON sort_judged (mailbox) WHERE is_asked;
CREATE TABLE sort_people (
    salted BLOB PRIMARY KEY, own REAL, written REAL, dismissed REAL
) WITHOUT ROWID;
CREATE TABLE sort_moves (at REAL NOT NULL, action TEXT NOT NULL);
CREATE TABLE sort_lists (
    text TEXT PRIMARY KEY, kind TEXT NOT NULL, added REAL NOT NULL,
    fired INTEGER NOT NULL DEFAULT 0, last_fired REAL, switched_off REAL
)
"""

_Decoded = TypeVar("_Decoded")


class SenderRule(NamedTuple):
    """An allow or block entry, and how often it has decided. Times are in seconds since 1970."""

    text: str
    kind: str
    added: float
    fired: int = 0
    last_fired: float | None = None
    switched_off: float | None = None


class JournalFile(Database):
    """All of a journal but its lessons."""

    def start(self, tokenizer: Tokenizer) -> Self:
        """Make the tables in a blank database."""
        with self.transaction():
            self.run_script(f"{_OTHER_TABLES};{_LESSON_TABLES};{_SORT_TABLES}")
            self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.execute(f"PRAGMA user_version = {VERSION}")
            self.set(id=new_id(), salt=os.urandom(16), training="", replaces=None, needs_vacuum=0)
            self.set(revision=new_id(), last_entry=0, words_only=tokenizer.words_only)
            self.set(choices="{}", held_back="[]", look_wrong=0, untrained=0)
        return self

    def check(self) -> None:
        """Refuse a database that is not a journal, or is a newer one."""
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
        """Whether it needs `upgrade` before its lessons can be read."""
        return bool(self.value("PRAGMA user_version") < VERSION)

    def upgrade(self) -> None:
        """Convert the journal from an earlier release's schema, if it has one."""
        if not self.is_old:
            return
        from nbspam.store.migrations.journals import migrate_journal

        with self.transaction():
            if self.is_old:  # unless another writer got the lock first
                self.decoded(lambda it: migrate_journal(it, _LESSON_TABLES, _SORT_TABLES), self)
                self.execute(f"PRAGMA user_version = {VERSION}")

    def get(self, name: str) -> Any:
        """A setting's value. One that is missing or of the wrong type is damage."""
        rows = self.execute("SELECT value FROM settings WHERE name = ?", [name])
        if not rows:
            raise self.damaged(f"it has no {name}")
        if not isinstance(rows[0][0], _SETTINGS[name]):
            raise self.damaged(f"its {name} is unreadable")
        return rows[0][0]

    def set(self, **settings: object) -> None:
        self.execute_many("REPLACE INTO settings VALUES (?, ?)", settings.items())

    @property
    def last_entry(self) -> int:
        """The number of the latest change."""
        return int(self.get("last_entry"))

    @property
    def revision(self) -> str:
        """A model that has noted this holds exactly the lessons that are counted."""
        return str(self.get("revision"))

    @property
    def tokenizer(self) -> Tokenizer:
        """The one that made the features."""
        return Tokenizer(words_only=bool(self.get("words_only")))

    @property
    def choices(self) -> Choices:
        """What the user chose, for every fit to choose again."""
        return self.decoded(lambda text: Choices(**json.loads(text)), self.get("choices"))

    @choices.setter
    def choices(self, choices: Choices) -> None:
        if choices != self.choices:
            self.set(choices=json.dumps(choices._asdict()))

    @property
    def sender_rules(self) -> dict[str, str]:
        """The kind of each allow and block entry that is on, by its text."""
        return {each.text: each.kind for each in self.all_sender_rules() if not each.switched_off}

    def all_sender_rules(self) -> list[SenderRule]:
        """The allow and block entries, those that are switched off too."""
        return [SenderRule(*row) for row in self.execute("SELECT * FROM sort_lists ORDER BY text")]

    def set_sender_rules(self, kinds: Mapping[str, str | None]) -> None:
        """Switch entries on, or with None remove them. One that keeps its kind keeps its counts."""
        self.execute_many("DELETE FROM sort_lists WHERE text = ? AND kind IS NOT ?", kinds.items())
        self.execute_many(
            "INSERT INTO sort_lists (text, kind, added) VALUES (?, ?, ?) "
            "ON CONFLICT (text) DO UPDATE SET switched_off = NULL",
            [(text, kind, time.time()) for text, kind in kinds.items() if kind],
        )

    def count_sender_rule(self, text: str) -> None:
        """Note that an entry has decided where a message goes."""
        fired = "UPDATE sort_lists SET fired = fired + 1, last_fired = ? WHERE text = ?"
        self.execute(fired, [time.time(), text])

    def switch_off_sender_rule(self, text: str) -> None:
        """Stop an entry. It stays listed until it is added again or removed."""
        self.execute("UPDATE sort_lists SET switched_off = ? WHERE text = ?", [time.time(), text])

    @property
    def held_back(self) -> list[str]:
        """The sources that the last refit found to be mostly spam."""
        return list(self.decoded(json.loads, self.get("held_back")))

    def salted(self, identity: bytes) -> bytes:
        """A hash that recognises a message, and tells nothing about it."""
        return blake2s(identity, key=self.get("salt"), digest_size=16).digest()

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
        """What a stored value or row stands for. That it stands for nothing is damage."""
        try:
            return decode(stored)
        except (ValueError, TypeError, LookupError) as error:
            raise self.damaged("a value in it is unreadable") from error

    def _damage(self) -> str | None:
        """The first fault in the file's structure, or value of the wrong type, in any table."""
        if self.value("PRAGMA integrity_check(1)") != "ok":
            return "SQLite's own check fails"
        for table in self.tables():
            for _, column, kind, *_ in self.execute(f"PRAGMA table_info({quoted(table)})"):
                odd = f"FROM {quoted(table)} WHERE typeof({quoted(column)}) NOT IN (?, 'null')"
                if kind and self.value(f"SELECT 1 {odd}", [kind.lower()]):
                    return f"{table} holds an impossible {column}"
        return None


def new_id() -> str:
    """A name that nothing else has."""
    return os.urandom(16).hex()

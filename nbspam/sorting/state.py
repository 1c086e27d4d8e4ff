"""What `sort` has seen and moved, in tables of its own in the journal.

They hold hashes, folders and file names, and no word of any message, so they can outlast `forget`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam.errors import BadJournalError
from nbspam.mailboxes.roles import Role
from nbspam.sorting import rules, tracing
from nbspam.sorting.copies import LISTED, Copy, Was
from nbspam.sorting.tracing import DAY
from nbspam.store.journal import Journal

VERSION = 2
SCHEMA = """
CREATE TABLE IF NOT EXISTS sort_mailboxes (
    id INTEGER PRIMARY KEY, address BLOB UNIQUE NOT NULL, version INTEGER NOT NULL,
    last_moving_run REAL NOT NULL DEFAULT 0, model_stamp TEXT,
    tick REAL NOT NULL DEFAULT 0, judged_by TEXT, lists_stamp TEXT NOT NULL DEFAULT ''
);
CREATE TABLE IF NOT EXISTS sort_folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox INTEGER NOT NULL, name BLOB NOT NULL,
    role TEXT NOT NULL, validity TEXT NOT NULL, stamp TEXT, is_listed INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE IF NOT EXISTS sort_copies (
    id INTEGER PRIMARY KEY, folder INTEGER, role TEXT, key BLOB, arrived REAL, placed REAL,
    size INTEGER, found REAL, was INTEGER, gone REAL, identity BLOB, route BLOB, bound TEXT,
    run REAL, score REAL, rule TEXT, owed REAL,
    mailbox INTEGER, changed INTEGER DEFAULT 0, retry REAL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS sort_by_folder ON sort_copies (folder, gone);
CREATE INDEX IF NOT EXISTS sort_by_rule ON sort_copies (rule);
CREATE INDEX IF NOT EXISTS sort_by_identity ON sort_copies (identity) WHERE identity IS NOT NULL;
CREATE INDEX IF NOT EXISTS sort_owing ON sort_copies (owed) WHERE owed IS NOT NULL;
CREATE INDEX IF NOT EXISTS sort_changed ON sort_copies (changed) WHERE changed;
CREATE INDEX IF NOT EXISTS sort_gone ON sort_copies (arrived) WHERE gone > 0;
CREATE TABLE IF NOT EXISTS sort_people (
    salted BLOB PRIMARY KEY, own REAL, written REAL, dismissed REAL, junked REAL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sort_moves (at REAL NOT NULL, action TEXT NOT NULL)
"""
_COLUMNS = ", ".join(Copy._fields)
_AFTER_ID = ", ".join(Copy._fields[1:])
_PLACES = ", ".join("?" * len(Copy._fields))
# A copy that has gone is remembered this long, in case it comes back from Trash.
_MEMORY = 90 * DAY
_RETRY = DAY / 4
_LEAST_TICK = 0.001


class Seen(NamedTuple):
    """A folder, as of its last listing."""

    id: int
    role: Role
    validity: str = ""
    stamp: str | None = None
    is_listed: bool = True  # False while its first listing is unfinished


def _blob(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file's name need not be UTF-8


def _text(blob: bytes) -> str:
    return blob.decode(errors="surrogateescape")


def _row(copy: Copy) -> list[object]:
    key = None if copy.key is None else _blob(copy.key)
    return [copy.id or None, copy.folder, copy.role, key, *copy[4:]]


def _copy(row: Sequence[Any]) -> Copy:
    copy = Copy(*row)
    return copy._replace(
        key=None if row[3] is None else _text(row[3]),
        role=Role(copy.role),
        was=Was(copy.was),
        bound=Role(copy.bound) if copy.bound else None,
        rule=rules.RULES[copy.rule].name,
    )


def has_tables(journal: Journal) -> bool:
    """Whether any release has sorted with this journal."""
    return bool(journal.value("SELECT 1 FROM sqlite_master WHERE name = 'sort_moves'"))


def has_stamp(journal: Journal, stamp: str) -> bool:
    """Whether some run left the model and its journal as they are now. Writes nothing."""
    find = "SELECT 1 FROM sort_mailboxes WHERE model_stamp = ?"
    return has_tables(journal) and bool(journal.value(find, [stamp]))


def follow_port(journal: Journal, address: str, inbox_validity: Callable[[], str]) -> None:
    """Recognise an account that was last reached on another port of its host."""
    account = re.match(rb"imap://.*:", _blob(address))
    if not account or not has_tables(journal):
        return
    rows = journal.execute(
        "SELECT address, validity FROM sort_mailboxes AS m JOIN sort_folders ON mailbox = m.id "
        "WHERE role = 'inbox' AND NOT EXISTS (SELECT 1 FROM sort_mailboxes WHERE address = ?)",
        [_blob(address)],
    )
    for known, validity in rows:
        if known.startswith(account[0]) and validity == inbox_validity():
            rename = "UPDATE sort_mailboxes SET address = ? WHERE address = ?"
            journal.execute(rename, [_blob(address), known])
            return


def insert(journal: Journal, mailbox: int, copies: Iterable[Copy]) -> None:
    """Store copies as they are."""
    journal.execute_many(
        f"INSERT INTO sort_copies ({_COLUMNS}, mailbox) VALUES ({_PLACES}, ?)",
        ([*_row(copy), mailbox] for copy in copies),
    )


class State:
    """One mailbox's part of the tables, for a run that started at `now`."""

    def __init__(self, journal: Journal, address: str, now: float) -> None:
        self._journal = journal
        self._now = now
        find = "SELECT id, version FROM sort_mailboxes WHERE address = ?", [_blob(address)]
        if not has_tables(journal) or not journal.execute(*find):
            with journal.transaction():
                for statement in SCHEMA.split(";"):
                    journal.execute(statement)
                journal.execute(
                    "INSERT OR IGNORE INTO sort_mailboxes (address, version) VALUES (?, ?)",
                    [_blob(address), VERSION],
                )
        [(self._mailbox, version)] = journal.execute(*find)
        if version > VERSION:
            raise BadJournalError(f"a newer nbspam has sorted {address}; upgrade nbspam")
        self.tick: float = max(now, self.get("tick") + _LEAST_TICK)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's writes or none."""
        with self._journal.transaction():
            self.set("tick", self.tick)
            yield

    def get(self, name: str) -> Any:
        """A column of the mailbox's own row."""
        return self._journal.value(
            f"SELECT {name} FROM sort_mailboxes WHERE id = ?", [self._mailbox]
        )

    def set(self, name: str, value: object) -> None:
        """Change such a column. Writes nothing if it has that value."""
        if self.get(name) != value:
            self._journal.execute(
                f"UPDATE sort_mailboxes SET {name} = ? WHERE id = ?", [value, self._mailbox]
            )

    def folders(self) -> dict[str, Seen]:
        """By name."""
        rows = self._journal.execute(
            f"SELECT name, {', '.join(Seen._fields)} FROM sort_folders WHERE mailbox = ?",
            [self._mailbox],
        )
        return {
            _text(name): Seen(number, self._journal.decoded(Role, role), *rest)
            for name, number, role, *rest in rows
        }

    def save_folder(self, name: str, seen: Seen) -> int:
        """Gives the folder's id, which is new if `seen` has 0."""
        self._journal.execute(
            "REPLACE INTO sort_folders VALUES (?, ?, ?, ?, ?, ?, ?)",
            [seen.id or None, self._mailbox, _blob(name), *seen[1:]],
        )
        return int(self._journal.value("SELECT last_insert_rowid()"))

    def list_again(self, folder: int) -> None:
        """Have a folder listed by the next survey, even if it does not change."""
        self._journal.execute("UPDATE sort_folders SET stamp = NULL WHERE id = ?", [folder])

    def drop_folder(self, folder: int) -> None:
        """Forget a folder, but not its copies."""
        self._journal.execute("DELETE FROM sort_folders WHERE id = ?", [folder])

    def keys(self, folder: int) -> dict[str, tuple[int, int]]:
        """The id of each copy in a folder, and what the folder last said of it."""
        rows = self._journal.execute(
            "SELECT key, id, was & ? FROM sort_copies WHERE folder = ? AND gone = 0",
            [LISTED, folder],
        )
        return {_text(key): (number, listed) for key, number, listed in rows}

    def find(self, where: str, *values: object) -> list[Copy]:
        """Copies, the newest first."""
        rows = self._journal.execute(
            f"SELECT {_COLUMNS} FROM sort_copies WHERE mailbox = ? AND {where} "
            "ORDER BY arrived DESC, id DESC",
            [self._mailbox, *values],
        )
        return [self._journal.decoded(_copy, row) for row in rows]

    def ready(self, where: str, *values: object) -> list[Copy]:
        """`find`, without the copies that are known to be unreadable."""
        return self.find(f"retry <= ? AND {where}", self._now, *values)

    def waiting(self, do: rules.Do) -> list[Copy]:
        """The copies whose rule calls for something."""
        names = rules.names(do)
        return self.ready(f"rule IN ({', '.join('?' * len(names))})", *names)

    def twins(self, copy: Copy) -> list[Copy]:
        """The other copies of a message."""
        return (
            self.find("identity = ? AND id != ?", copy.identity, copy.id) if copy.identity else []
        )

    def unfetched_twins(self, copy: Copy) -> list[Copy]:
        """Copies that went without ever being fetched, and that by date and size were this one."""
        found = self.find(
            "gone > 0 AND arrived = ? AND size = ? AND identity IS NULL", copy.arrived, copy.size
        )
        return [twin._replace(route=copy.route) for twin in found]

    def add(self, copies: Iterable[Copy]) -> None:
        """Store copies that have just been listed."""
        insert(self._journal, self._mailbox, (self._staged(copy, []) for copy in copies))

    def save(self, copies: Iterable[Copy], changed: bool = False) -> list[Copy]:
        """Store what is now known of some copies, each at the stage that follows from it.

        With `changed`, the stage of one that may have twins waits until `review`.
        """
        saved = [c if changed and c.identity else self._staged(c, self.twins(c)) for c in copies]
        self._journal.execute_many(
            f"UPDATE sort_copies SET ({_AFTER_ID}) = ({_PLACES[3:]}), changed = changed OR ? "
            "WHERE id = ?",
            ([*_row(copy)[1:], changed, copy.id] for copy in saved),
        )
        return saved

    def _staged(self, copy: Copy, twins: Sequence[Copy]) -> Copy:
        return rules.follow(tracing.review(copy, twins, self._now), self._now)

    def review(self) -> None:
        """Stage the copies that have changed and their twins, and forget those long gone."""
        self.save(self.find("identity IN (SELECT identity FROM sort_copies WHERE changed)"))
        self._journal.execute(
            "UPDATE sort_copies SET changed = 0 WHERE changed AND mailbox = ?", [self._mailbox]
        )
        self._journal.execute(
            "DELETE FROM sort_copies WHERE gone > 0 AND gone < ?", [self._now - _MEMORY]
        )

    def postpone(self, copy: Copy) -> None:
        """Leave an unreadable copy alone for some hours, and longer each time."""
        retry = self._now + max(_RETRY, self._now - copy.found)
        self._journal.execute("UPDATE sort_copies SET retry = ? WHERE id = ?", [retry, copy.id])

    def remove(self, copies: Iterable[Copy]) -> None:
        """Forget copies."""
        self._journal.execute_many(
            "DELETE FROM sort_copies WHERE id = ?", ([copy.id] for copy in copies)
        )

    def log(self, action: str) -> None:
        """Count a move, for `nbspam report`."""
        self._journal.execute("INSERT INTO sort_moves VALUES (?, ?)", [self._now, action])

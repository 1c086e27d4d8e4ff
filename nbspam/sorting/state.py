"""What `sort` has seen and moved, in the journal's tables.

They hold hashes, folders and file names, and no word of any message, so they can outlast `forget`.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Came, Copy, Sign
from nbspam.sorting.reasons import Why
from nbspam.sorting.rules import RECENT
from nbspam.store import judged
from nbspam.store.journal import Journal
from nbspam.util.times import DAY

_COLUMNS = ", ".join(f'"{name}"' for name in Copy._fields)
_PLACES = ", ".join("?" * len(Copy._fields))
_STORED_AS: dict[str, Any] = {
    **dict.fromkeys(["role", "sent_to", "bound"], Role),
    "key": os.fsdecode,
    "marks": Marks,
    "came": Came,
    "why": Why,
    "taught": Sign,
}
_DECODERS = [_STORED_AS.get(name) for name in Copy._fields]
# A copy that has gone is remembered this long, in case it comes back from Trash.
_MEMORY = 90 * DAY
_RETRY = DAY / 4
_LEAST_STEP = 0.001
_MOST_COPIES = 20  # so that a flood of one message costs no more than as many different ones


class Seen(NamedTuple):
    """A folder, as of its last listing."""

    id: int
    role: Role
    validity: str = ""
    stamp: str | None = None
    is_listed: bool = False  # whether its first listing was finished
    first_name: str = ""  # if it has been renamed


def _row(copy: Copy) -> Copy:
    """A file's name need not be UTF-8, so keys are stored as bytes."""
    stored: Any = {"id": copy.id or None, "key": copy.key and os.fsencode(copy.key)}
    return copy._replace(**stored)


def _copy(row: Sequence[Any]) -> Copy:
    pairs = zip(_DECODERS, row, strict=True)
    return Copy._make(
        each if each is None or not decode else decode(each) for decode, each in pairs
    )


def addresses(journal: Journal) -> list[str]:
    """The addresses of the mailboxes that have been sorted."""
    return [os.fsdecode(row[0]) for row in journal.execute("SELECT address FROM sort_mailboxes")]


class State:
    """One mailbox's part of the tables, for a run that started at `now`."""

    def __init__(self, journal: Journal, address: str, now: float) -> None:
        self._journal = journal
        self.now = now
        stored = [os.fsencode(address)]
        if address not in addresses(journal):
            journal.execute("INSERT OR IGNORE INTO sort_mailboxes (address) VALUES (?)", stored)
        self.mailbox: int = journal.value("SELECT id FROM sort_mailboxes WHERE address = ?", stored)
        self.this_run: float = max(now, self.get("last_run") + _LEAST_STEP)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all of a block's writes or none, and note that this run has written."""
        with self._journal.transaction():
            self.set("last_run", self.this_run)
            yield

    def get(self, name: str) -> Any:
        """A column of the mailbox's own row."""
        find = f"SELECT {name} FROM sort_mailboxes WHERE id = ?"
        return self._journal.value(find, [self.mailbox])

    def set(self, name: str, value: object) -> None:
        """Change a column of the mailbox's own row. Writes nothing if it has that value."""
        if self.get(name) != value:
            change = f"UPDATE sort_mailboxes SET {name} = ? WHERE id = ?"
            self._journal.execute(change, [value, self.mailbox])

    def folders(self) -> dict[str, Seen]:
        """The folders that are known, by name."""
        rows = self._journal.execute(
            f"SELECT name, {', '.join(Seen._fields)} FROM sort_folders WHERE mailbox = ?",
            [self.mailbox],
        )
        return {
            os.fsdecode(name): Seen._make(
                [number, self._journal.decoded(Role, role), *listing, os.fsdecode(first_name)]
            )
            for name, number, role, *listing, first_name in rows
        }

    def save_folder(self, name: str, seen: Seen) -> None:
        """Store what is known of a folder. It is a new one if its id is 0."""
        names = os.fsencode(name), os.fsencode(seen.first_name)
        self._journal.execute(
            "REPLACE INTO sort_folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [seen.id or None, self.mailbox, names[0], *seen[1:-1], names[1]],
        )

    def list_again(self, folder: int) -> None:
        """Have a folder listed by the next survey, even if it does not change."""
        self._journal.execute("UPDATE sort_folders SET stamp = NULL WHERE id = ?", [folder])

    def drop_folder(self, folder: int) -> None:
        """Forget a folder, but not its copies."""
        self._journal.execute("DELETE FROM sort_folders WHERE id = ?", [folder])

    def keys(self, folder: int) -> dict[str, tuple[int, int]]:
        """The id of each copy in a folder, and its marks."""
        rows = self._journal.execute(
            "SELECT key, id, marks FROM sort_copies WHERE folder = ? AND gone = 0", [folder]
        )
        return {os.fsdecode(key): (number, marks) for key, number, marks in rows}

    def find(self, where: str, *values: object) -> list[Copy]:
        """This mailbox's copies, the newest first."""
        order = "ORDER BY arrived DESC, id DESC"
        return self._select(f"mailbox = ? AND {where} {order}", self.mailbox, *values)

    def ready(self, where: str, *values: object) -> list[Copy]:
        """This mailbox's copies, the newest first, less those that are known to be unreadable."""
        return self.find(f"retry <= ? AND {where}", self.now, *values)

    def other_copies(self, copy: Copy) -> list[Copy]:
        """The other copies of a message here, and those of the same delivery in any mailbox."""
        if not copy.identity:
            return []
        most = f"LIMIT {_MOST_COPIES}"
        same = f"identity = ? AND route = ? ORDER BY gone DESC, bound DESC {most}"
        found = self._select(same, copy.identity, copy.route) + [
            other
            for other in self._select(f"identity = ? {most}", copy.identity)
            if other.mailbox == copy.mailbox or copy.route.startswith(other.route)
        ]
        return [other for other in dict.fromkeys(found) if other.id != copy.id]

    def unfetched_copies(self, copy: Copy) -> list[Copy]:
        """Copies that went without ever being fetched, and that by date and size were this one."""
        unfetched = "gone > 0 AND arrived = ? AND size = ? AND identity IS NULL"
        return self.find(unfetched, copy.arrived, copy.size)

    def save(self, copies: Iterable[Copy]) -> None:
        """Store what is now known of some copies. One whose id is 0 is a new one."""
        self._journal.execute_many(
            f"REPLACE INTO sort_copies ({_COLUMNS}) VALUES ({_PLACES})", map(_row, copies)
        )

    def save_changed(self, copies: Sequence[Copy]) -> None:
        """Store copies, and have what all copies of their messages teach looked at again."""
        self.save(copy._replace(changed=copy.changed or self.now) for copy in copies)
        self.look_again(copies)

    def look_again(self, copies: Iterable[Copy]) -> None:
        """Have all copies of these messages looked at again."""
        self._journal.execute_many(
            "UPDATE sort_copies SET changed = ? WHERE identity = ? AND changed IS NULL",
            ((self.now, identity) for identity in {copy.identity for copy in copies} - {None}),
        )

    def postpone(self, copy: Copy) -> None:
        """Leave an unreadable copy alone for some hours, and longer each time."""
        retry = self.now + max(_RETRY, self.now - copy.found)
        self._journal.execute("UPDATE sort_copies SET retry = ? WHERE id = ?", [retry, copy.id])

    def remove(self, copies: Iterable[Copy]) -> None:
        self._journal.execute_many(
            "DELETE FROM sort_copies WHERE id = ?", ([copy.id] for copy in copies)
        )

    def expire(self) -> None:
        """Forget the copies that went long ago, and what was judged long ago.

        One run with a wrong clock must do no lasting harm. So a leap forward is believed only by
        the next run, and after a leap back, all that waits is looked at again from now.
        """
        now, before = self.now, self.get("clock")
        if abs(now - before) > DAY:
            with self.transaction():
                self.set("clock", now)
                if now < before:
                    self._set_back()
        believed = now if now - before < 2 * DAY else before
        judged.expire(self._journal, believed)
        if expired := self.find("gone > 0 AND gone < ?", believed - _MEMORY):
            with self.transaction():
                self.remove(expired)

    def _set_back(self) -> None:
        now = self.now
        copies = self.find(
            "gone = 0 AND (changed > ?2 OR placed > ?2 OR arrived > ?3)", now, now - RECENT
        )
        self.save(
            copy._replace(changed=min(copy.changed or now, now), placed=min(copy.placed, now))
            for copy in copies
        )
        self.set("last_digest", min(self.get("last_digest"), now))
        self._journal.execute("UPDATE sort_judged SET time = ?1 WHERE time > ?1", [now])

    def log(self, action: str) -> None:
        """Count a move, for `nbspam report`."""
        self._journal.execute("INSERT INTO sort_moves VALUES (?, ?)", [self.now, action])

    def _select(self, where: str, *values: object) -> list[Copy]:
        rows = self._journal.execute(f"SELECT {_COLUMNS} FROM sort_copies WHERE {where}", values)
        return [self._journal.decoded(_copy, row) for row in rows]

"""The stored facts about one mailbox: its folders, and the copies in them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nbspam.mailboxes import Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import (
    RECENT,
    Arrival,
    Copy,
    Feedback,
    Handled,
    Judgement,
    KnownFolder,
    OwnMove,
)
from nbspam.sorting.reasons import Why
from nbspam.store.journal import Journal
from nbspam.util.times import DAY, HOUR

# The columns of the table `sort_copies`. `_row_of` shows which field of a `Copy` each one holds.
_COLUMN_NAMES = """id mailbox folder role key arrived placed size marks sent_to came found acted
    gone was_opened identity route word why score bound is_copied run left home taught changed
    is_listed""".split()
_COLUMNS = ", ".join(f'"{name}"' for name in _COLUMN_NAMES)
_PLACEHOLDERS = ", ".join("?" for _ in _COLUMN_NAMES)

_FIRST_RETRY = DAY / 4
_LEAST_STEP = 0.001
# So that a flood of one message costs no more than as many different messages would.
_MOST_COPIES = 20


def addresses(journal: Journal) -> list[str]:
    """Return the addresses of the mailboxes that have been sorted with a journal."""
    return [os.fsdecode(row[0]) for row in journal.execute("SELECT address FROM sort_mailboxes")]


class State:
    """One mailbox's part of the tables, for a run that starts when the clock shows `clock`.

    Attributes
    ----------
    this_run
        The run's number. It is higher than that of every earlier run on any of the mailboxes.
    now
        The time that this run records. It stands still while the clock is behind an earlier run's,
        until `clock.py` has found out which of the two was wrong.
    recent_since
        Mail that arrived before this time is too old to be judged.
    """

    def __init__(self, journal: Journal, address: str, clock: float) -> None:
        self.journal = journal
        stored = [os.fsencode(address)]
        if address not in addresses(journal):
            journal.execute("INSERT OR IGNORE INTO sort_mailboxes (address) VALUES (?)", stored)
        self.mailbox: int = journal.value("SELECT id FROM sort_mailboxes WHERE address = ?", stored)
        last_run = journal.value("SELECT max(last_run) FROM sort_mailboxes")
        self.this_run: float = max(clock, last_run + _LEAST_STEP)
        self.clock = clock
        latest = self.get("clock")
        self.now: float = latest + _LEAST_STEP if clock < latest - HOUR else clock
        self.recent_since = clock - RECENT

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all of a block's writes or none, and record that this run has written."""
        with self.journal.transaction():
            self.set("last_run", self.this_run)
            self.set("clock", max(self.clock, self.get("clock")))
            yield

    def get(self, name: str) -> Any:
        """Return a column of the mailbox's own row."""
        return self.journal.value(f"SELECT {name} FROM sort_mailboxes WHERE id = ?", [self.mailbox])

    def set(self, name: str, value: object) -> None:
        """Change a column of the mailbox's own row. If it has that value, nothing is written."""
        if self.get(name) != value:
            change = f"UPDATE sort_mailboxes SET {name} = ? WHERE id = ?"
            self.journal.execute(change, [value, self.mailbox])

    def folders(self) -> dict[str, KnownFolder]:
        """Return the known folders, by name."""
        rows = self.journal.execute(
            "SELECT name, id, role, validity, stamp, is_listed, first_name "
            "FROM sort_folders WHERE mailbox = ?",
            [self.mailbox],
        )
        return {
            os.fsdecode(name): KnownFolder(
                id=number,
                role=self.journal.decoded(Role, role),
                validity=validity,
                stamp=stamp,
                is_listed=bool(is_listed),
                first_name=os.fsdecode(first_name),
            )
            for name, number, role, validity, stamp, is_listed, first_name in rows
        }

    def save_folder(self, name: str, folder: KnownFolder) -> None:
        """Store what is known of a folder. It is a new one if its id is 0."""
        self.journal.execute(
            "REPLACE INTO sort_folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                folder.id or None,
                self.mailbox,
                os.fsencode(name),
                folder.role,
                folder.validity,
                folder.stamp,
                folder.is_listed,
                os.fsencode(folder.first_name),
            ],
        )

    def list_again(self, folder: int) -> None:
        """Have a folder listed next time, even if it does not change."""
        self.journal.execute("UPDATE sort_folders SET stamp = NULL WHERE id = ?", [folder])

    def drop_folder(self, folder: int) -> None:
        """Forget a folder, but not its copies."""
        self.journal.execute("DELETE FROM sort_folders WHERE id = ?", [folder])

    def keys(self, folder: int) -> dict[str, tuple[int, int]]:
        """Return the id and the marks of each copy in a folder, by its key."""
        rows = self.journal.execute(
            "SELECT key, id, marks FROM sort_copies WHERE folder = ? AND gone = 0", [folder]
        )
        return {os.fsdecode(key): (number, marks) for key, number, marks in rows}

    def find(self, where: str, *values: object) -> list[Copy]:
        """Return this mailbox's copies that meet an SQL condition, the newest first."""
        order = "ORDER BY arrived DESC, id DESC"
        return self._select(f"mailbox = ? AND {where} {order}", self.mailbox, *values)

    def readable(self, where: str, *values: object) -> list[Copy]:
        """Return the same as `find`, except for copies that lately could not be read."""
        return self.find(f"retry <= ? AND {where}", self.now, *values)

    def current(self, copies: Iterable[Copy]) -> list[Copy]:
        """Return some copies as they are now stored. Any that have been removed are left out."""
        return [stored for copy in copies for stored in self._select("id = ?", copy.id)]

    def in_folder(self, folder: int) -> list[Copy]:
        """Return the copies that a folder held at its last listing."""
        return self.find("folder = ? AND gone = 0", folder)

    def waiting(self) -> list[Copy]:
        """Return the fetched copies whose last change has yet to be acted on."""
        return self.readable("changed IS NOT NULL AND identity IS NOT NULL")

    def other_copies(self, copy: Copy) -> list[Copy]:
        """Return a message's other copies here, and those of the same delivery in any mailbox."""
        if not copy.identity:
            return []
        limit = f"LIMIT {_MOST_COPIES}"
        same_delivery = self._select(
            f"identity = ? AND route = ? AND id != ? ORDER BY gone DESC, bound DESC {limit}",
            copy.identity,
            copy.delivery,
            copy.id,
        )
        same_message = [
            other
            for other in self._select(f"identity = ? AND id != ? {limit}", copy.identity, copy.id)
            if other.mailbox == copy.mailbox or copy.delivery.startswith(other.delivery)
        ]
        return list(dict.fromkeys(same_delivery + same_message))

    def unfetched_copies(self, copy: Copy) -> list[Copy]:
        """Return the copies that went without being fetched, and had this one's date and size."""
        unfetched = "gone > 0 AND arrived = ? AND size = ? AND identity IS NULL"
        return self.find(unfetched, copy.arrived, copy.size)

    def save(self, copies: Iterable[Copy]) -> None:
        """Store some copies. One whose id is 0 is a new one."""
        self.journal.execute_many(
            f"REPLACE INTO sort_copies ({_COLUMNS}) VALUES ({_PLACEHOLDERS})",
            (_row_of(copy) for copy in copies),
        )

    def save_changed(self, copies: Sequence[Copy]) -> None:
        """Store some copies, and mark all the copies of their messages as waiting."""
        self.save(copy.waiting(copy.handled.waiting_since or self.now) for copy in copies)
        self.look_again(copies)

    def look_again(self, copies: Iterable[Copy]) -> None:
        """Mark all the copies of these copies' messages as waiting."""
        self.journal.execute_many(
            "UPDATE sort_copies SET changed = ? WHERE identity = ? AND changed IS NULL",
            ((self.now, identity) for identity in {copy.identity for copy in copies} - {None}),
        )

    def reconsider(self, identities: Iterable[bytes]) -> None:
        """Mark as waiting those copies of some messages whose feedback depends on their sender."""
        self.journal.execute_many(
            "UPDATE sort_copies SET changed = placed WHERE identity = ? AND changed IS NULL AND "
            "(taught IN ('in_junk', 'caught', 'deleted') OR (taught IS NULL AND role = 'inbox'))",
            ([identity] for identity in identities),
        )

    def postpone(self, copy: Copy) -> None:
        """Leave an unreadable copy alone for some hours, and for longer each time."""
        retry = self.now + max(_FIRST_RETRY, self.now - copy.found)
        self.journal.execute("UPDATE sort_copies SET retry = ? WHERE id = ?", [retry, copy.id])

    def remove(self, copies: Iterable[Copy]) -> None:
        """Forget some copies."""
        self.journal.execute_many(
            "DELETE FROM sort_copies WHERE id = ?", ([copy.id] for copy in copies)
        )

    def log(self, action: str) -> None:
        """Count a move or a rescue, for `nbspam report`."""
        self.journal.execute("INSERT INTO sort_moves VALUES (?, ?)", [self.clock, action])

    def _select(self, where: str, *values: object) -> list[Copy]:
        rows = self.journal.execute(f"SELECT {_COLUMNS} FROM sort_copies WHERE {where}", values)
        return [self.journal.decoded(_copy_of, row) for row in rows]


def _row_of(copy: Copy) -> list[object]:
    columns = {
        "id": copy.id or None,
        "mailbox": copy.mailbox,
        "folder": copy.folder,
        "role": copy.role,
        "key": copy.key and os.fsencode(copy.key),  # A file's name need not be UTF-8.
        "arrived": copy.arrived,
        "placed": copy.placed,
        "size": copy.size,
        "marks": copy.marks,
        "sent_to": copy.sent_to,
        "came": copy.arrival,
        "found": copy.found,
        "acted": copy.acted,
        "gone": copy.gone,
        "was_opened": copy.was_opened,
        "identity": copy.identity,
        "route": copy.delivery,
        "word": copy.user_label,
        "why": copy.judgement.why,
        "score": copy.judgement.score,
        "bound": copy.move.target,
        "is_copied": copy.move.is_copied,
        "run": copy.move.run,
        "left": copy.move.left,
        "home": copy.move.home,
        "taught": copy.handled.feedback,
        "changed": copy.handled.waiting_since,
        "is_listed": copy.handled.listed,
    }
    return [columns[name] for name in _COLUMN_NAMES]


def _copy_of(values: Sequence[Any]) -> Copy:
    row = dict(zip(_COLUMN_NAMES, values, strict=True))
    return Copy(
        id=row["id"],
        mailbox=row["mailbox"],
        folder=row["folder"],
        role=Role(row["role"]),
        key=row["key"] and os.fsdecode(row["key"]),
        arrived=row["arrived"],
        placed=row["placed"],
        size=row["size"],
        marks=Marks(row["marks"]),
        sent_to=row["sent_to"] and Role(row["sent_to"]),
        arrival=Arrival(row["came"]),
        found=row["found"],
        acted=row["acted"],
        gone=row["gone"],
        was_opened=bool(row["was_opened"]),
        identity=row["identity"],
        delivery=row["route"],
        user_label=row["word"],
        judgement=Judgement(why=row["why"] and Why(row["why"]), score=row["score"]),
        move=OwnMove(
            target=row["bound"] and Role(row["bound"]),
            is_copied=bool(row["is_copied"]),
            run=row["run"],
            left=row["left"],
            home=row["home"],
        ),
        handled=Handled(
            feedback=row["taught"] and Feedback(row["taught"]),
            waiting_since=row["changed"],
            listed=row["is_listed"],
        ),
    )

"""The mail that `sort` judged lately, kept in the journal so that it can be named by its id.

This is what `review` lists. It also lets `sort` judge a message again without fetching it, and
learn from one that has been deleted.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mail.identity import Heading
from nbspam.store.journal import SECONDS_PER_DAY, Journal
from nbspam.store.records import Record

KEPT_DAYS = 30
RESCUED = "you rescued it"  # as a message's `why`

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sort_judged (
    identity BLOB, account TEXT, time REAL, sender TEXT, subject TEXT, date TEXT, score REAL,
    verdict TEXT, place TEXT, folder TEXT, why TEXT, wanted TEXT,
    source TEXT, packed BLOB, origin TEXT, others BLOB, wrapped BLOB, head BLOB,
    PRIMARY KEY (identity, account)
);
CREATE INDEX IF NOT EXISTS sort_judged_by_time ON sort_judged (time);
CREATE INDEX IF NOT EXISTS sort_asked ON sort_judged (account) WHERE wanted IS NOT NULL
"""
_LISTED = "identity, account, time, sender, subject, date, score, verdict, place, folder, why"


class Judged(NamedTuple):
    """What became of one message."""

    identity: bytes
    account: str  # the mailbox's address
    time: float  # when it was first judged, or last moved
    heading: Heading
    score: float | None  # None for mail that was blocked before the model was ready
    verdict: str  # the model's, or else "suspected", "blocked" or "trusted"
    place: str  # where it is now: "inbox", "suspects", "junk", "filed" or "gone"
    folder: str  # that place's name
    why: str  # in words


class Content(NamedTuple):
    """What is kept of a message in order to judge it or learn it."""

    record: Record  # for learning, so without any filter's report around it
    wrapped: bytes | None  # the packed features with that report, if there was one
    head: bytes  # the few header fields that say who sent it

    @property
    def to_judge(self) -> Record:
        """All of the message, since spam could wrap wanted mail in a false report."""
        return self.record._replace(packed=self.wrapped or self.record.packed)


def save(journal: Journal, judged: Judged, content: Content) -> None:
    """Keep a judgement, in place of any earlier one of that message in that account."""
    for statement in _SCHEMA.split(";"):
        journal.execute(statement)
    row = [*judged[:3], *judged.heading, *judged[4:], None, *content.record[2:], *content[1:]]
    journal.execute(f"REPLACE INTO sort_judged VALUES ({', '.join('?' * len(row))})", row)


def since(journal: Journal, time: float) -> list[Judged]:
    """Oldest first."""
    return _listed(journal, "time >= ?", [time])


def with_prefix(journal: Journal, prefix: bytes) -> list[Judged]:
    """Those whose identities start so. A message has one for each account that got it."""
    return _listed(journal, "identity BETWEEN ? AND ?", [prefix, prefix + b"\xff" * 16])


def content_of(journal: Journal, judged: Judged) -> Content:
    """The rest of what is kept."""
    [(*record, wrapped, head)] = journal.execute(
        "SELECT source, packed, origin, others, wrapped, head FROM sort_judged "
        "WHERE identity = ? AND account = ?",
        judged[:2],
    )
    return Content(Record(judged.identity, judged.heading, *record), wrapped, head)


def update(journal: Journal, identity: bytes, account: str, **columns: object) -> None:
    """Change what is said of a message, if it is kept."""
    if _exists(journal):
        changes = ", ".join(f"{name} = ?" for name in columns)
        journal.execute(
            f"UPDATE sort_judged SET {changes} WHERE identity = ? AND account = ?",
            [*columns.values(), identity, account],
        )


def ask_to_move(journal: Journal, identity: bytes, label: str) -> None:
    """Have the next run of `sort` put a message where this label belongs."""
    if _exists(journal):
        journal.execute("UPDATE sort_judged SET wanted = ? WHERE identity = ?", [label, identity])


def asked_to_move(journal: Journal, account: str) -> list[bytes]:
    """The identities of those messages."""
    asked = _listed(journal, "wanted IS NOT NULL AND account = ?", [account])
    return [each.identity for each in asked]


def erase(journal: Journal, identity: bytes) -> bool:
    """Take out a message. False if it was not kept."""
    if found := bool(with_prefix(journal, identity)):
        journal.execute("DELETE FROM sort_judged WHERE identity = ?", [identity])
        journal.set(needs_vacuum=1)
    return found


def expire(journal: Journal, now: float) -> None:
    """Take out what has been kept long enough. Writes nothing if there is none."""
    limit = [now - KEPT_DAYS * SECONDS_PER_DAY]
    if _exists(journal) and journal.value("SELECT 1 FROM sort_judged WHERE time < ?", limit):
        journal.execute("DELETE FROM sort_judged WHERE time < ?", limit)


def _listed(journal: Journal, where: str, values: Sequence[object]) -> list[Judged]:
    if not _exists(journal):
        return []
    rows = journal.execute(f"SELECT {_LISTED} FROM sort_judged WHERE {where} ORDER BY time", values)
    return [Judged._make([*row[:3], Heading(*row[3:6]), *row[6:]]) for row in rows]


def _exists(journal: Journal) -> bool:
    return bool(journal.value("SELECT 1 FROM sqlite_master WHERE name = 'sort_judged'"))

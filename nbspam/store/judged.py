"""The mail that `sort` judged lately, kept in the journal so that it can be named by its id.

This is what `review` lists. It also lets `sort` judge a message again without fetching it, and
learn from one that has been deleted.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mail.identity import Heading
from nbspam.store.journal import SECONDS_PER_DAY, Journal
from nbspam.store.records import Record

KEPT_DAYS = 30
# A suspect is kept for as long as it waits for the user.
_EXPIRED = "time < ? AND place != 'suspects'"

_LISTED = """
SELECT identity, mailbox, address, time, sender, subject, date, score, verdict, place, folder, why,
    entry
FROM sort_judged JOIN sort_mailboxes ON mailbox = id
"""


class Judged(NamedTuple):
    """What became of one message."""

    identity: bytes
    mailbox: int
    account: str  # that mailbox's address
    time: float  # when it was first judged, or last moved
    heading: Heading
    score: float | None  # None for mail that was blocked before the model was ready
    verdict: str  # the model's, or else "suspected", "blocked" or "trusted"
    place: str  # where it is now: "inbox", "suspects", "junk", "filed" or "gone"
    folder: str  # that place's name
    why: str  # a code from `sorting.reasons`
    entry: str  # the allow or block entry that decided, if one did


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
    said = [*judged[:2], judged.time, *judged.heading, *judged[5:]]
    row = [*said, False, *content.record[2:], *content[1:]]
    journal.execute(f"REPLACE INTO sort_judged VALUES ({', '.join('?' * len(row))})", row)


def since(journal: Journal, time: float) -> list[Judged]:
    """What was judged from then on, the oldest first."""
    return _listed(journal, "time >= ?", [time])


def unexpired(journal: Journal, now: float) -> list[Judged]:
    """All that is kept, but for what the next run will erase."""
    return _listed(journal, f"NOT ({_EXPIRED})", [now - KEPT_DAYS * SECONDS_PER_DAY])


def with_prefix(journal: Journal, prefix: bytes) -> list[Judged]:
    """Those whose identities start so. A message has one for each account that got it."""
    return _listed(journal, "identity BETWEEN ? AND ?", [prefix, prefix + b"\xff" * 16])


def content_of(journal: Journal, judged: Judged) -> Content | None:
    """What is kept of a judged message's content. None if it has been forgotten meanwhile."""
    for *record, wrapped, head in journal.execute(
        "SELECT source, packed, origin, wrapped, head FROM sort_judged "
        "WHERE identity = ? AND mailbox = ?",
        judged[:2],
    ):
        return Content(Record(judged.identity, judged.heading, *record), wrapped, head)
    return None


def update(journal: Journal, judged: Judged, **columns: object) -> None:
    """Change what is said of a message."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    journal.execute(
        f"UPDATE sort_judged SET {changes} WHERE identity = ? AND mailbox = ?",
        [*columns.values(), *judged[:2]],
    )


def ask_to_move(journal: Journal, identity: bytes) -> None:
    """Have the next run of `sort` put a message where its label belongs."""
    journal.execute("UPDATE sort_judged SET is_asked = 1 WHERE identity = ?", [identity])


def asked_to_move(journal: Journal, mailbox: int) -> list[Judged]:
    """The messages that `learn` has labelled, and that `sort` is still to move."""
    return _listed(journal, "is_asked AND mailbox = ?", [mailbox])


def erase(journal: Journal, identity: bytes) -> bool:
    """Take out a message. False if it was not kept."""
    if found := bool(with_prefix(journal, identity)):
        journal.execute("DELETE FROM sort_judged WHERE identity = ?", [identity])
        journal.set(needs_vacuum=1)
    return found


def set_back(journal: Journal, now: float) -> None:
    """Date to `now` what was judged while the clock was ahead."""
    journal.execute("UPDATE sort_judged SET time = ?1 WHERE time > ?1", [now])


def expire(journal: Journal, now: float) -> None:
    """Take out what has been kept long enough. Writes nothing if there is none."""
    limit = [now - KEPT_DAYS * SECONDS_PER_DAY]
    if journal.value(f"SELECT 1 FROM sort_judged WHERE {_EXPIRED}", limit):
        journal.execute(f"DELETE FROM sort_judged WHERE {_EXPIRED}", limit)


def _listed(journal: Journal, where: str, values: Sequence[object]) -> list[Judged]:
    rows = journal.execute(f"{_LISTED} WHERE {where} ORDER BY time", values)
    return [
        Judged._make([*row[:2], os.fsdecode(row[2]), row[3], Heading(*row[4:7]), *row[7:]])
        for row in rows
    ]

"""The mail that `sort` judged lately, kept in the journal so that it can be named by its id.

This is what `review` lists. It also lets `sort` judge a message again without fetching it, and
learn from one that has been deleted.
"""

import json
import os
from typing import NamedTuple

from nbspam.errors import UsageError
from nbspam.mail.headers import Fields
from nbspam.mail.identity import ID_PREFIX, MessageSummary, is_id
from nbspam.store.journal import Journal
from nbspam.store.records import MessageRecord
from nbspam.util.times import DAY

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
    summary: MessageSummary
    score: float | None  # None for mail that was blocked before the model was ready
    verdict: str  # the model's, or else "suspected", "blocked" or "trusted"
    place: str  # where it is now: "inbox", "suspects", "junk", "filed" or "gone"
    folder: str  # that place's name
    why: str  # a code from `sorting.reasons`
    entry: str  # the allow or block entry that decided, if one did

    @property
    def has_left_the_inbox(self) -> bool:
        """Whether `sort` took it out, wherever it is now."""
        return self.verdict in ("spam", "suspected", "blocked")


class Kept(NamedTuple):
    """What is kept of a message in order to judge it or learn it."""

    record: MessageRecord  # for learning, so without any filter's report around it
    wrapped: bytes | None = None  # the packed features with that report, if there was one
    head: bytes = b"{}"  # the few header fields that say who sent it and to whom, in JSON

    @property
    def fields(self) -> Fields:
        """The header fields in `head`."""
        kept = json.loads(self.head).items()
        return {name.encode(): [each.encode("latin-1") for each in values] for name, values in kept}

    @property
    def to_judge(self) -> MessageRecord:
        """The whole message, since spam could wrap wanted mail in a false report."""
        return self.record._replace(packed=self.wrapped or self.record.packed)


def save(journal: Journal, judged: Judged, content: Kept) -> None:
    """Keep a judgement, in place of any earlier one of that message in that account."""
    said = [*judged[:2], judged.time, *judged.summary, *judged[5:]]
    row = [*said, False, *content.record[2:], *content[1:]]
    journal.execute(f"REPLACE INTO sort_judged VALUES ({', '.join('?' * len(row))})", row)


def listed(journal: Journal, where: str, *values: object) -> list[Judged]:
    """The judged messages that fit a condition in SQL, the oldest first."""
    rows = journal.execute(f"{_LISTED} WHERE {where} ORDER BY time", values)
    return [
        Judged._make([*row[:2], os.fsdecode(row[2]), row[3], MessageSummary(*row[4:7]), *row[7:]])
        for row in rows
    ]


def unexpired(journal: Journal, now: float) -> list[Judged]:
    """The judged messages, less those that the next run will erase."""
    return listed(journal, f"NOT ({_EXPIRED})", now - KEPT_DAYS * DAY)


def with_id(journal: Journal, message_id: str) -> tuple[Kept, Judged | None] | None:
    """The message with an id, if it was taught or lately judged, and what `sort` did with it."""
    if not is_id(message_id):
        raise UsageError(f"{message_id!r} is not an id", "take one from nbspam audit or review")
    prefix = bytes.fromhex(message_id[len(ID_PREFIX) :])
    found: dict[bytes, tuple[Kept, Judged | None]] = {
        each: (Kept(journal.record(journal.copies(each)[0])), None)
        for each in journal.identities(prefix)
    }
    for row in listed(journal, "identity BETWEEN ? AND ?", prefix, prefix + b"\xff" * 16)[::-1]:
        if kept := content_of(journal, row):
            found[row.identity] = kept, row
    if len(found) > 1:
        raise UsageError(f"several messages have {message_id}", "name the message's file instead")
    return next(iter(found.values()), None)


def content_of(journal: Journal, judged: Judged) -> Kept | None:
    """What is kept of a judged message's content. None if it has been forgotten meanwhile."""
    for *record, wrapped, head in journal.execute(
        "SELECT source, packed, origin, wrapped, head FROM sort_judged "
        "WHERE identity = ? AND mailbox = ?",
        judged[:2],
    ):
        return Kept(MessageRecord(judged.identity, judged.summary, *record), wrapped, head)
    return None


def update(journal: Journal, judged: Judged, **columns: object) -> None:
    """Change what is said of a message."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    journal.execute(
        f"UPDATE sort_judged SET {changes} WHERE identity = ? AND mailbox = ?",
        [*columns.values(), *judged[:2]],
    )


def erase(journal: Journal, identity: bytes) -> bool:
    """Take out a message. False if it was not kept."""
    if found := bool(listed(journal, "identity = ?", identity)):
        journal.execute("DELETE FROM sort_judged WHERE identity = ?", [identity])
        journal.set(needs_vacuum=1)
    return found


def expire(journal: Journal, now: float) -> None:
    """Take out what has been kept long enough. Writes nothing if there is none."""
    limit = [now - KEPT_DAYS * DAY]
    if journal.value(f"SELECT 1 FROM sort_judged WHERE {_EXPIRED}", limit):
        journal.execute(f"DELETE FROM sort_judged WHERE {_EXPIRED}", limit)

"""The mail that `sort` has judged lately, kept in the journal so that its id can name it.

`review` lists these messages, and `explain` and `learn` find them by id. They also let `sort` judge
a message again without fetching it, and learn from one that has been deleted.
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
    """What `sort` decided about one message, and where that message is now."""

    identity: bytes
    mailbox: int
    account: str  # The address of that mailbox.
    time: float  # When the message was first judged, or last moved.
    summary: MessageSummary
    score: float | None  # None if a rule blocked the message before the model was ready.
    verdict: str  # The model's verdict, or else "suspected", "blocked" or "trusted".
    place: str  # Where the message is now: "inbox", "suspects", "junk", "filed" or "gone".
    folder: str  # The name of that folder.
    why: str  # A code from `sorting.reasons`.
    entry: str  # The text of the allow or block rule that decided, if one did.

    @property
    def has_left_the_inbox(self) -> bool:
        """Whether `sort` took the message out of the inbox, wherever it is now."""
        return self.verdict in ("spam", "suspected", "blocked")


class Kept(NamedTuple):
    """What is kept of a message in order to judge it or learn from it."""

    record: MessageRecord  # The message without any report that a spam filter wrapped it in.
    wrapped: bytes | None = None  # The packed features including such a report, if it has one.
    head: bytes = b"{}"  # The header fields that say who sent the message and to whom, in JSON.

    @property
    def fields(self) -> Fields:
        """The header fields in `head`."""
        return {
            name.encode(): [value.encode("latin-1") for value in values]
            for name, values in json.loads(self.head).items()
        }

    @property
    def to_judge(self) -> MessageRecord:
        """The whole message. Spam could pose as a report that is wrapped around wanted mail."""
        return self.record._replace(packed=self.wrapped or self.record.packed)


def save(journal: Journal, judged: Judged, content: Kept) -> None:
    """Store a judgement, in place of any earlier one of that message in that mailbox."""
    row = {
        "identity": judged.identity,
        "mailbox": judged.mailbox,
        "time": judged.time,
        "sender": judged.summary.sender,
        "subject": judged.summary.subject,
        "date": judged.summary.date,
        "score": judged.score,
        "verdict": judged.verdict,
        "place": judged.place,
        "folder": judged.folder,
        "why": judged.why,
        "entry": judged.entry,
        "is_asked": False,
        "source": content.record.source,
        "packed": content.record.packed,
        "origin": content.record.origin,
        "wrapped": content.wrapped,
        "head": content.head,
    }
    placeholders = ", ".join("?" for _ in row)
    statement = f"REPLACE INTO sort_judged ({', '.join(row)}) VALUES ({placeholders})"
    journal.execute(statement, list(row.values()))


def listed(journal: Journal, where: str, *values: object) -> list[Judged]:
    """Return the judged messages that meet an SQL condition, the oldest first."""
    rows = journal.execute(f"{_LISTED} WHERE {where} ORDER BY time", values)
    messages = []
    for identity, mailbox, address, time, sender, subject, date, *outcome in rows:
        summary = MessageSummary(sender, subject, date)
        messages.append(Judged(identity, mailbox, os.fsdecode(address), time, summary, *outcome))
    return messages


def unexpired(journal: Journal, now: float) -> list[Judged]:
    """Return the judged messages, except those that the next run will erase."""
    return listed(journal, f"NOT ({_EXPIRED})", now - KEPT_DAYS * DAY)


def with_id(journal: Journal, message_id: str) -> tuple[Kept, Judged | None] | None:
    """Find a message by its id, among the training examples and the judged mail.

    Returns the message with what `sort` decided about it, if it did, or None if no message has
    that id. Raises `UsageError` if the id is malformed or ambiguous.
    """
    if not is_id(message_id):
        raise UsageError(f"{message_id!r} is not an id", "take one from nbspam audit or review")
    prefix = bytes.fromhex(message_id[len(ID_PREFIX) :])
    matches: dict[bytes, tuple[Kept, Judged | None]] = {
        identity: (Kept(journal.record(journal.copies(identity)[0])), None)
        for identity in journal.identities(prefix)
    }
    for row in reversed(listed(journal, "identity BETWEEN ? AND ?", prefix, prefix + b"\xff" * 16)):
        if content := content_of(journal, row):
            matches[row.identity] = content, row
    if len(matches) > 1:
        raise UsageError(f"several messages have {message_id}", "name the message's file instead")
    return next(iter(matches.values()), None)


def content_of(journal: Journal, judged: Judged) -> Kept | None:
    """Return what is kept of a judged message, or None if it has been forgotten meanwhile."""
    rows = journal.execute(
        "SELECT source, packed, origin, wrapped, head FROM sort_judged "
        "WHERE identity = ? AND mailbox = ?",
        [judged.identity, judged.mailbox],
    )
    if not rows:
        return None
    source, packed, origin, wrapped, head = rows[0]
    record = MessageRecord(judged.identity, judged.summary, source, packed, origin)
    return Kept(record, wrapped, head)


def update(journal: Journal, judged: Judged, **columns: object) -> None:
    """Change some columns of a judged message's row."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    journal.execute(
        f"UPDATE sort_judged SET {changes} WHERE identity = ? AND mailbox = ?",
        [*columns.values(), judged.identity, judged.mailbox],
    )


def erase(journal: Journal, identity: bytes) -> bool:
    """Erase a message, here and from its sender's history. Return whether it had been judged."""
    journal.execute("DELETE FROM sort_history WHERE message = ?", [journal.salted(identity)])
    if not listed(journal, "identity = ?", identity):
        return False
    journal.execute("DELETE FROM sort_judged WHERE identity = ?", [identity])
    journal.set(needs_vacuum=1)
    return True


def expire(journal: Journal, now: float) -> None:
    """Erase the messages that have been kept long enough. If there are none, write nothing."""
    limit = [now - KEPT_DAYS * DAY]
    if journal.value(f"SELECT 1 FROM sort_judged WHERE {_EXPIRED}", limit):
        journal.execute(f"DELETE FROM sort_judged WHERE {_EXPIRED}", limit)

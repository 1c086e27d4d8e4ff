"""The stored history of senders. All the mailboxes that share a model share it.

Addresses and Message-IDs are stored as salted hashes. `senders.py` sums a history up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from nbspam.labels import SPAM
from nbspam.mail.addresses import addresses_in, registered, sender_of
from nbspam.mail.authentication import PASSED, authentication_of
from nbspam.mail.headers import Fields, first
from nbspam.model.origin import Origin
from nbspam.model.sender_rules import is_from_whole_list
from nbspam.sorting.copies import Copy
from nbspam.sorting.senders import Act, PastMessage, SenderHistory, summarise
from nbspam.store.journal import Journal
from nbspam.store.records import SORT, TRAIN

# Only a sender's latest messages are looked at, so that a flood from one costs no more than others.
_MOST_ACTS = 200
_MOST_LATEST = 20
_NO_SENDER = b""

_PAST_COLUMNS = "act, sequence, authentication, reply_to, author"
# The labels that the user gave with `train` and `learn`, and the messages that they had forgotten.
_LABELS = f"""
SELECT salted AS message, coalesce(confirmed_time, time) AS time, label, origin,
    coalesce(confirmed_by, teacher) AS source
FROM lessons WHERE ended IS NULL AND NOT implied AND coalesce(confirmed_by, teacher) != '{SORT}'
UNION ALL
SELECT mark, time, NULL, NULL, teacher FROM forgotten
WHERE NOT EXISTS (SELECT 1 FROM lessons WHERE salted = mark AND ended IS NULL)
"""


class SentMail(NamedTuple):
    """What Sent says of an address or a Message-ID. Each field is a run number, or 0 for never."""

    own: float = 0  # The user sent mail from this address.
    written: float = 0  # The user wrote to this address, or wrote this message.
    dismissed: float = 0  # The same, for an automatic reply or a request to unsubscribe.


class History:
    """Reads and writes the history, for the run with the number `this_run`."""

    def __init__(self, journal: Journal, this_run: float) -> None:
        self._journal = journal
        self._this_run = this_run

    def note_message(self, copy: Copy, fields: Fields) -> None:
        """Record who sent a message that has been fetched."""
        message = self._past_message(fields)
        self._journal.execute(
            "INSERT INTO sort_history "
            "(message, by_sort, sender, reply_to, author, authentication, sequence) "
            "VALUES (?1, 1, ?2, ?3, ?4, ?5, ?6) "
            "ON CONFLICT DO UPDATE SET sender = ?2, reply_to = ?3, author = ?4",
            [
                copy.identity,
                self._sender(fields),
                message.reply_to,
                message.author,
                message.authentication,
                copy.found,
            ],
        )

    def note_sent(self, address_or_id: str, kind: str, run: float) -> None:
        """Record an address or a Message-ID from sent mail. `kind` is a field of `SentMail`."""
        self._journal.execute(
            f"INSERT INTO sort_people (salted, {kind}) VALUES (?1, ?2) "
            f"ON CONFLICT (salted) DO UPDATE SET {kind} = max(coalesce({kind}, 0), ?2)",
            [self._salted(address_or_id), max(run, 1)],
        )

    def record_act(self, copy: Copy, act: Act | None) -> None:
        """Record what the user has done with a copy's message."""
        self._journal.execute(
            "UPDATE sort_history SET act = ?, sequence = ?, folder = ? "
            "WHERE message = ? AND by_sort",
            [act, copy.acted, copy.folder, copy.identity],
        )

    def drop_folder(self, folder: int) -> None:
        """Take back the acts that were inferred from mail being in a folder."""
        self._journal.execute("UPDATE sort_history SET act = NULL WHERE folder = ?", [folder])

    def expire(self) -> None:
        """Forget the messages that are in no folder, and that the user did nothing with."""
        self._journal.execute(
            "DELETE FROM sort_history WHERE by_sort AND act IS NULL "
            "AND NOT EXISTS (SELECT 1 FROM sort_copies WHERE identity = message)"
        )

    def follow_labels(self) -> None:
        """Bring in what the user has said with `train`, `learn`, `learn --undo` and `forget`.

        Each label gets the number of the run that first sees it. That puts it in order among the
        user's other acts, even if the clock was wrong when it was given.
        """
        journal = self._journal
        journal.execute(
            "DELETE FROM sort_history WHERE NOT by_sort "
            f"AND (message, label_time) NOT IN (SELECT message, time FROM ({_LABELS}))"
        )
        unseen = journal.execute(
            f"SELECT * FROM ({_LABELS}) AS labels WHERE NOT EXISTS "
            "(SELECT 1 FROM sort_history WHERE message = labels.message AND NOT by_sort)"
        )
        rows = []
        for message, time, label, encoded_origin, source in unseen:
            if label is None:  # Of a forgotten message, only its place in the order is kept.
                rows.append([message, _NO_SENDER, 0, None, self._this_run, time])
                continue
            origin = journal.decoded(Origin.decode, encoded_origin)
            sender = self._salted(origin.address) if origin.address else _NO_SENDER
            spam_act = Act.TRAINED_AS_SPAM if source == TRAIN else Act.JUNKED
            act = spam_act if label == SPAM else Act.KEPT
            sequence = 0 if source == TRAIN else self._this_run
            rows.append([message, sender, origin.authentication, act, sequence, time])
        journal.execute_many(
            "REPLACE INTO sort_history "
            "(by_sort, message, sender, authentication, act, sequence, label_time) "
            "VALUES (0, ?, ?, ?, ?, ?, ?)",
            rows,
        )

    def run_that_saw_label(self, copy: Copy) -> float:
        """Return the run that first saw what `learn` or `forget` last said of a copy's message."""
        find = "SELECT sequence FROM sort_history WHERE message = ? AND NOT by_sort"
        return self._journal.value(find, [copy.identity]) or self._this_run

    def recorded(self, copy: Copy) -> PastMessage | None:
        """Return what is recorded of a copy's message, if its sender has been noted."""
        messages = self._select("message = ? AND by_sort", copy.identity)
        return next(iter(messages.values()), None)

    def sent_mail(self, address_or_id: str) -> SentMail:
        """Return what the user's sent mail says of an address or a Message-ID."""
        return self._sent_mail(self._salted(address_or_id))

    def is_dismissed(self, copy: Copy) -> bool:
        """Whether all that the user sent a copy's sender was automatic, or asked them to stop."""
        sent = self._sent_mail(self._sender_of_copy(copy))
        return bool(sent.dismissed) and not sent.written

    def of_fields(self, fields: Fields, held_back: Collection[int]) -> SenderHistory:
        """Return the history of a message's sender.

        Mail that is filed in one of the folders `held_back`, which are mostly spam, is left out.
        """
        return self._summary(self._sender(fields), self._past_message(fields), held_back)

    def of_copy(self, copy: Copy, held_back: Collection[int]) -> SenderHistory:
        """Return the same as `of_fields`, for a message that was fetched earlier."""
        message = self.recorded(copy)
        if not message:
            return SenderHistory()
        return self._summary(self._sender_of_copy(copy), message, held_back)

    def by_sender(self, copies: Iterable[Copy]) -> list[list[Copy]]:
        """Group copies by their senders, in order. A message that has no sender is alone."""
        groups = defaultdict(list)
        for copy in copies:
            groups[self._sender_of_copy(copy) or copy.identity].append(copy)
        return list(groups.values())

    def one_for_each_sender(self, copies: Iterable[Copy]) -> list[Copy]:
        """Return one of the copies for each sender that they have."""
        by_sender = {self._sender_of_copy(copy): copy for copy in copies}
        return [copy for sender, copy in by_sender.items() if sender]

    def from_same_sender(self, copy: Copy) -> list[bytes]:
        """Return the salted identities of the latest messages from a copy's sender."""
        rows = self._journal.execute(
            "SELECT message FROM sort_history WHERE sender = ? ORDER BY sequence DESC LIMIT ?",
            [self._sender_of_copy(copy), _MOST_ACTS],
        )
        return [message for (message,) in rows]

    def _summary(
        self, sender: bytes, message: PastMessage, held_back: Collection[int]
    ) -> SenderHistory:
        sent = self._sent_mail(sender)
        if not sender or (sent.own and message.authentication != PASSED):  # Spam forges our own.
            return SenderHistory()
        folders = ", ".join(str(folder) for folder in held_back)
        newest = "ORDER BY sequence DESC LIMIT ?"
        acts = self._select(
            f"sender = ? AND act IS NOT NULL AND coalesce(folder, 0) NOT IN ({folders}) {newest}",
            sender,
            _MOST_ACTS,
        )
        latest = self._select(f"sender = ? AND by_sort {newest}", sender, _MOST_LATEST)
        written = 0 if sent.own else sent.written
        return summarise(message, list(acts.values()), list(latest.values()), written)

    def _select(self, where: str, *values: object) -> dict[bytes, PastMessage]:
        """Return rows by message. Where a message has two, the one that comes first counts."""
        messages: dict[bytes, PastMessage] = {}
        for identity, act, sequence, authentication, reply_to, author in self._journal.execute(
            f"SELECT message, {_PAST_COLUMNS} FROM sort_history WHERE {where}", values
        ):
            known_act = self._journal.decoded(Act, act) if act else None
            past = PastMessage(known_act, sequence, authentication, reply_to, author)
            messages.setdefault(identity, past)
        return messages

    def _sent_mail(self, salted: bytes) -> SentMail:
        rows = self._journal.execute(
            "SELECT coalesce(own, 0), coalesce(written, 0), coalesce(dismissed, 0) "
            "FROM sort_people WHERE salted = ?",
            [salted],
        )
        return SentMail(*rows[0]) if rows else SentMail()

    def _sender(self, fields: Fields) -> bytes:
        """Return the key of a message's sender. A mailing list's own address is not one."""
        address = sender_of(fields)
        return self._salted(address) if address and not is_from_whole_list(fields) else _NO_SENDER

    def _sender_of_copy(self, copy: Copy) -> bytes:
        find = "SELECT sender FROM sort_history WHERE message = ? AND by_sort"
        return self._journal.value(find, [copy.identity]) or _NO_SENDER

    def _past_message(self, fields: Fields) -> PastMessage:
        """Describe a message by its header.

        A contact form puts the author's own address in Reply-To. A code host puts an address of
        its own there, and the author's name in From.
        """
        message = PastMessage(authentication=authentication_of(fields))
        reply_to = next(iter(addresses_in([first(fields, b"reply-to")])), None)
        if not reply_to:
            return message
        sender = sender_of(fields)
        if reply_to == sender or registered(reply_to.encode()) == registered(sender.encode()):
            author = first(fields, b"from").decode("latin-1")
        else:
            author = reply_to
        return message._replace(reply_to=self._salted(reply_to), author=self._salted(author))

    def _salted(self, text: str) -> bytes:
        return self._journal.salted(text.encode())

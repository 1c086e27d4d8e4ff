"""Fetch messages a few at a time, and keep of each only what the rules and the model need."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2s
from typing import NamedTuple

from nbspam.errors import TryAgainError
from nbspam.mail import authentication
from nbspam.mail.headers import MAX_HEADER_BYTES, Fields, fields_of, first
from nbspam.mailboxes import BadFolderError, Mailbox, Unreadable
from nbspam.sorting.copies import Copy, source_of
from nbspam.sorting.folders import Folders
from nbspam.sorting.outcome import Reporter
from nbspam.sorting.state import State
from nbspam.sources.report import without_report
from nbspam.store import records
from nbspam.store.judged import Kept
from nbspam.util.grouping import groups

DELIVERY_FIELDS = (b"delivered-to", b"x-original-to", b"envelope-to", b"x-delivered-to")
MESSAGE_ID = re.compile(rb"<[!-;=?-~]{3,250}>")
# These hold the Message-IDs that a bounce quotes, and those that a reply refers to. No real header
# field can have a space in its name.
BOUNCED_IDS = b"bounced ids"
REPLIED_IDS = b"replied ids"

_BATCH_MESSAGES = 500
_BATCH_BYTES = 4 << 20
# New mail is needed twice, to recognise it and then to judge it. This much is fetched only once.
_CACHE_BYTES = 4 << 20
_QUOTED_ID = re.compile(rb"(?i)(?:message-id|in-reply-to):\s*(%s)" % MESSAGE_ID.pattern)
_SIGNS_OF_A_BOUNCE = {
    b"return-path": re.compile(rb"^\s*<(?:mailer-daemon)?>"),
    b"from": re.compile(rb"mailer-daemon|postmaster@"),
    b"content-type": re.compile(rb"^\s*multipart/report"),
}
# The fields that say who sent a message and to whom, each with how many values and bytes are kept.
_KEPT_FIELDS = {
    **dict.fromkeys([b"from", b"reply-to", b"list-id", b"list-post"], (1, 1000)),
    **dict.fromkeys([b"x-mailing-list", b"mailing-list"], (1, 1000)),
    **dict.fromkeys(DELIVERY_FIELDS, (10, 1000)),
    **dict.fromkeys([BOUNCED_IDS, REPLIED_IDS], (20, 1000)),
    b"authentication-results": (authentication.MAX_FIELDS, MAX_HEADER_BYTES),
}
_DIGEST_ID = re.compile(rb"<(\w+)\.(\w+)@nbspam\.invalid>")


class Mail(NamedTuple):
    """What is kept of a message that has been fetched."""

    content: Kept
    delivery: bytes  # As in a `Copy`.
    is_synced: bool  # mbsync or offlineimap wrote it.
    is_digest: bool


class Reader:
    """Fetches the messages of copies from a mailbox."""

    def __init__(
        self, mailbox: Mailbox, folders: Folders, state: State, reporter: Reporter
    ) -> None:
        self._mailbox = mailbox
        self._folders = folders
        self._state = state
        self._reporter = reporter
        self._cache: dict[tuple[int, str | None], Mail] = {}  # By folder and key.
        self._cached_bytes = 0

    def mail(self, copies: Sequence[Copy]) -> Iterator[list[tuple[Copy, Mail]]]:
        """Fetch copies in batches, each small enough for memory and for one transaction.

        A copy that has gone is passed over. One that is unreadable is reported and postponed. If
        the server breaks off, what it had sent is yielded before the error is raised.
        """
        for batch in _batches(copies):
            fetched = {
                copy.id: mail
                for copy in batch
                if (mail := self._cache.get((copy.folder, copy.key)))
            }
            try:
                for copy, raw in self.raw_mail([copy for copy in batch if copy.id not in fetched]):
                    fetched[copy.id] = self._reduced(copy, raw)
                    del raw  # Free it before the next message is read.
            except TryAgainError:
                yield [(copy, fetched[copy.id]) for copy in batch if copy.id in fetched]
                raise
            yield [(copy, fetched[copy.id]) for copy in batch if copy.id in fetched]

    def contents(self, copies: Sequence[Copy]) -> Iterator[list[tuple[Copy, Kept]]]:
        """Fetch copies as `mail` does, and yield only what is needed to judge or learn them."""
        for batch in self.mail(copies):
            yield [(copy, mail.content) for copy, mail in batch]

    def raw_mail(
        self, copies: Sequence[Copy], head_only: bool = False
    ) -> Iterator[tuple[Copy, bytes]]:
        """Fetch messages as they are stored, one by one."""
        for batch in _batches(copies, MAX_HEADER_BYTES // 8 if head_only else _BATCH_BYTES):
            folder = self._folders.usable.get(batch[0].folder)
            if not folder:
                continue
            by_key = {str(copy.key): copy for copy in batch}
            try:
                for key, raw in self._mailbox.fetch(folder, list(by_key), head_only):
                    if isinstance(raw, Unreadable):
                        self._postpone(by_key[key], f"{key} in {folder.name}: {raw.reason}")
                    else:
                        yield by_key[key], raw
            except BadFolderError as error:
                self._folders.pass_over(error)

    def _postpone(self, copy: Copy, which_and_why: str) -> None:
        self._reporter.tell(f"Passed over message {which_and_why}.")
        self._reporter.tally.unreadable += 1
        self._state.postpone(copy)
        self._folders.is_whole = False

    def _reduced(self, copy: Copy, raw: bytes) -> Mail:
        tokenizer = self._state.journal.tokenizer
        source = source_of(self._mailbox.address, self._folders.name_of(copy))
        record, wrapped = records.read(raw, tokenizer, source), None
        if len(original := without_report(raw)) != len(raw):
            record, wrapped = records.read(original, tokenizer, source), record.packed
        fields = fields_of(raw)
        mail = Mail(
            content=Kept(record, wrapped, _kept_fields(fields, raw)),
            delivery=_hash(fields, [b"received"]) + _hash(fields, DELIVERY_FIELDS),
            is_synced=b"x-tuid" in fields or ",FMD5=" in str(copy.key),
            is_digest=self._is_digest(fields),
        )
        if copy.is_new(self._state.recent_since) and self._cached_bytes < _CACHE_BYTES:
            self._cache[copy.folder, copy.key] = mail
            self._cached_bytes += len(record.packed) + len(mail.content.head)
        return mail

    def _is_digest(self, fields: Fields) -> bool:
        """Whether a message is a digest made with this journal. Not every mailbox keeps marks."""
        match = _DIGEST_ID.search(first(fields, b"message-id"))
        return bool(match and self._state.journal.salted(match[1]).hex().encode() == match[2])


def _kept_fields(fields: Fields, raw: bytes) -> bytes:
    """Return the JSON for `Kept.head`."""
    # References lists the oldest message of a thread first, and the newest matter most.
    referred_to = first(fields, b"references") + first(fields, b"in-reply-to")
    fields = fields | {REPLIED_IDS: MESSAGE_ID.findall(referred_to)[::-1]}
    if any(sign.search(first(fields, name).lower()) for name, sign in _SIGNS_OF_A_BOUNCE.items()):
        own_id = first(fields, b"message-id").strip()
        fields[BOUNCED_IDS] = [quoted for quoted in _QUOTED_ID.findall(raw) if quoted != own_id]
    kept = {
        name.decode(): [value[:size].decode("latin-1") for value in fields[name][:count]]
        for name, (count, size) in _KEPT_FIELDS.items()
        if fields.get(name)
    }
    return json.dumps(kept).encode()


def _hash(fields: Fields, names: Sequence[bytes]) -> bytes:
    text = b"".join(value for name in names for value in fields.get(name, []))
    return blake2s(b"".join(text.split()), digest_size=8).digest()


def _batches(copies: Sequence[Copy], most_bytes_each: int = _BATCH_BYTES) -> Iterator[list[Copy]]:
    """Yield batches that are each from one folder, in the order of the folders' first copies."""
    by_folder = defaultdict(list)
    for copy in copies:
        by_folder[copy.folder].append(copy)
    for in_folder in by_folder.values():
        yield from groups(
            in_folder, lambda copy: min(copy.size, most_bytes_each), _BATCH_BYTES, _BATCH_MESSAGES
        )

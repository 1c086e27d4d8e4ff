"""Fetch messages a few at a time, and keep of each only what the rules and the model need."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2s
from typing import NamedTuple

from nbspam.errors import TryAgainError
from nbspam.mail.headers import MAX_HEADER_BYTES, Fields, fields_of, first
from nbspam.mailboxes import BadFolderError, Mailbox, Unreadable
from nbspam.sorting import digest
from nbspam.sorting.copies import Copy
from nbspam.sorting.outcome import Listener, Tally
from nbspam.sorting.rules import is_new
from nbspam.sorting.state import State
from nbspam.sorting.survey import Survey
from nbspam.sources import without_report
from nbspam.store import records
from nbspam.store.journal import Journal
from nbspam.store.judged import Content

_BATCH_MESSAGES = 500
_BATCH_BYTES = 4 << 20
# New mail is needed twice, to recognise it and then to judge it, and is fetched only once.
_CACHE_BYTES = 4 << 20
DELIVERY_FIELDS = (b"delivered-to", b"x-original-to", b"envelope-to", b"x-delivered-to")
MESSAGE_ID = re.compile(rb"<[!-;=?-~]{3,250}>")
# The Message-IDs that a bounce quotes. No real field can have this name.
BOUNCED = b"bounced ids"
_QUOTED_ID = re.compile(rb"(?i)(?:message-id|in-reply-to):\s*(%s)" % MESSAGE_ID.pattern)
_SIGNS_OF_A_BOUNCE = {
    b"return-path": re.compile(rb"^\s*<(?:mailer-daemon)?>"),
    b"from": re.compile(rb"mailer-daemon|postmaster@"),
    b"content-type": re.compile(rb"^\s*multipart/report"),
}
# Those that say who sent a message and to whom, each with how many values and bytes are kept.
_KEPT_FIELDS = {
    **dict.fromkeys([b"from", b"list-id", b"list-post"], (1, 1000)),
    **dict.fromkeys([b"x-mailing-list", b"mailing-list"], (1, 1000)),
    **dict.fromkeys(DELIVERY_FIELDS, (10, 1000)),
    b"authentication-results": (1, MAX_HEADER_BYTES),
    BOUNCED: (20, 1000),
}


class Mail(NamedTuple):
    """What is kept of a message."""

    content: Content
    route: bytes
    is_synced: bool  # written by mbsync or offlineimap
    is_digest: bool


def source_of(address: str, folder: str) -> str:
    """How the journal names a folder of a mailbox."""
    return f"{address}/{folder}".encode(errors="backslashreplace").decode()


def kept_fields(content: Content) -> Fields:
    """Those of a message's fields that say who sent it, and to whom."""
    kept = json.loads(content.head).items()
    return {name.encode(): [value.encode("latin-1") for value in values] for name, values in kept}


class Reader:
    """Passes over a copy that has gone. One that is unreadable is reported, and put off."""

    def __init__(
        self,
        mailbox: Mailbox,
        survey: Survey,
        journal: Journal,
        state: State,
        listener: Listener,
        tally: Tally,
    ) -> None:
        self._mailbox = mailbox
        self._survey = survey
        self._tokenizer = journal.tokenizer
        self._salted = journal.salted
        self._state = state
        self._listener = listener
        self._tally = tally
        self._cache: dict[tuple[int, str | None], Mail] = {}
        self._cached_bytes = 0

    def mail(self, copies: Sequence[Copy]) -> Iterator[list[tuple[Copy, Mail]]]:
        """In batches, each small enough for memory and for one transaction.

        If the server breaks off, what it had sent comes first, and then the error.
        """
        for batch in _batches(copies):
            found = {c.id: mail for c in batch if (mail := self._cache.get((c.folder, c.key)))}
            try:
                for copy, raw in self.raw([copy for copy in batch if copy.id not in found]):
                    found[copy.id] = self._reduced(copy, raw)
                    del raw  # before the next is read
            except TryAgainError:
                yield [(copy, found[copy.id]) for copy in batch if copy.id in found]
                raise
            yield [(copy, found[copy.id]) for copy in batch if copy.id in found]

    def raw(self, copies: Sequence[Copy], head_only: bool = False) -> Iterator[tuple[Copy, bytes]]:
        """Messages as they are stored, one by one."""
        for batch in _batches(copies, MAX_HEADER_BYTES // 8 if head_only else _BATCH_BYTES):
            if not (folder := self._survey.folders.get(batch[0].folder)):
                continue
            by_key = {str(copy.key): copy for copy in batch}
            try:
                for key, raw in self._mailbox.fetch(folder, list(by_key), head_only):
                    if isinstance(raw, Unreadable):
                        self._put_off(by_key[key], f"{key} in {folder.name}: {raw.reason}")
                    else:
                        yield by_key[key], raw
            except BadFolderError as error:
                self._survey.pass_over(error)

    def _put_off(self, copy: Copy, which_and_why: str) -> None:
        self._listener.note(f"Passed over message {which_and_why}.")
        self._state.postpone(copy)
        self._tally.unreadable += 1
        self._survey.is_whole = False

    def _reduced(self, copy: Copy, raw: bytes) -> Mail:
        source = source_of(self._mailbox.address, self._survey.folders[copy.folder].name)
        record, wrapped = records.read(raw, self._tokenizer, source)[1], None
        if len(original := without_report(raw)) != len(raw):
            record, wrapped = records.read(original, self._tokenizer, source)[1], record.packed
        fields = fields_of(raw)
        if any(sign.search(first(fields, n).lower()) for n, sign in _SIGNS_OF_A_BOUNCE.items()):
            own = first(fields, b"message-id").strip()
            fields[BOUNCED] = [each for each in _QUOTED_ID.findall(raw) if each != own]
        kept = {
            name.decode(): [value[:size].decode("latin-1") for value in fields[name][:count]]
            for name, (count, size) in _KEPT_FIELDS.items()
            if name in fields
        }
        mail = Mail(
            Content(record, wrapped, json.dumps(kept).encode()),
            _hash(fields, [b"received"]) + _hash(fields, DELIVERY_FIELDS),
            b"x-tuid" in fields or ",FMD5=" in str(copy.key),
            digest.is_own(fields, self._salted),
        )
        if is_new(copy, self._state.now) and self._cached_bytes < _CACHE_BYTES:
            self._cache[copy.folder, copy.key] = mail
            self._cached_bytes += len(record.packed) + len(mail.content.head)
        return mail


def _hash(fields: Fields, names: Sequence[bytes]) -> bytes:
    text = b"".join(value for name in names for value in fields.get(name, []))
    return blake2s(b"".join(text.split()), digest_size=8).digest()


def _batches(copies: Sequence[Copy], most_bytes_each: int = _BATCH_BYTES) -> Iterator[list[Copy]]:
    """Each from one folder. Folders come in the order of their first copies."""
    by_folder = defaultdict(list)
    for copy in copies:
        by_folder[copy.folder].append(copy)
    for in_folder in by_folder.values():
        batch: list[Copy] = []
        size = 0
        for copy in in_folder:
            own_size = min(copy.size, most_bytes_each)
            if batch and (len(batch) == _BATCH_MESSAGES or size + own_size > _BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(copy)
            size += own_size
        yield batch

"""Fetch messages a few at a time, and keep of each only what the rules and the model need."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2s

from nbspam.errors import TryAgainError
from nbspam.mail.headers import MAX_HEADER_BYTES, Fields, fields_of, first
from nbspam.mailboxes import BadFolderError, Unreadable
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy, Mail, source_of
from nbspam.sorting.people import BOUNCED, DELIVERY_FIELDS, MESSAGE_ID
from nbspam.sorting.rules import is_new
from nbspam.sources.report import without_report
from nbspam.store import records
from nbspam.store.journal import Journal
from nbspam.store.judged import Kept
from nbspam.util.grouping import groups

_BATCH_MESSAGES = 500
_BATCH_BYTES = 4 << 20
# New mail is needed twice, to recognise it and then to judge it, and is fetched only once.
_CACHE_BYTES = 4 << 20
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
_OWN_ID = re.compile(rb"<(\w+)\.(\w+)@nbspam\.invalid>")


def mail(run: Context, copies: Sequence[Copy]) -> Iterator[list[tuple[Copy, Mail]]]:
    """Fetch copies in batches, each small enough for memory and for one transaction.

    A copy that has gone is passed over. One that is unreadable is reported, and put off.
    If the server breaks off, what it had sent comes first, and then the error.
    """
    for batch in _batches(copies):
        found = {c.id: mail for c in batch if (mail := run.fetched.get((c.folder, c.key)))}
        try:
            for copy, raw in raw_mail(run, [copy for copy in batch if copy.id not in found]):
                found[copy.id] = _reduced(run, copy, raw)
                del raw  # before the next is read
        except TryAgainError:
            yield [(copy, found[copy.id]) for copy in batch if copy.id in found]
            raise
        yield [(copy, found[copy.id]) for copy in batch if copy.id in found]


def raw_mail(
    run: Context, copies: Sequence[Copy], head_only: bool = False
) -> Iterator[tuple[Copy, bytes]]:
    """Messages as they are stored, one by one."""
    for batch in _batches(copies, MAX_HEADER_BYTES // 8 if head_only else _BATCH_BYTES):
        if not (folder := run.folders.get(batch[0].folder)):
            continue
        by_key = {str(copy.key): copy for copy in batch}
        try:
            for key, raw in run.mailbox.fetch(folder, list(by_key), head_only):
                if isinstance(raw, Unreadable):
                    _put_off(run, by_key[key], f"{key} in {folder.name}: {raw.reason}")
                else:
                    yield by_key[key], raw
        except BadFolderError as error:
            run.pass_over(error)


def _put_off(run: Context, copy: Copy, which_and_why: str) -> None:
    run.listener.note(f"Passed over message {which_and_why}.")
    run.state.postpone(copy)
    run.tally.unreadable += 1
    run.is_whole = False


def _reduced(run: Context, copy: Copy, raw: bytes) -> Mail:
    tokenizer = run.journal.tokenizer
    source = source_of(run.mailbox.address, run.folders[copy.folder].name)
    record, wrapped = records.read(raw, tokenizer, source), None
    if len(original := without_report(raw)) != len(raw):
        record, wrapped = records.read(original, tokenizer, source), record.packed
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
        Kept(record, wrapped, json.dumps(kept).encode()),
        _hash(fields, [b"received"]) + _hash(fields, DELIVERY_FIELDS),
        b"x-tuid" in fields or ",FMD5=" in str(copy.key),
        _is_digest(fields, run.journal),
    )
    if is_new(copy, run.state.now) and run.fetched_bytes < _CACHE_BYTES:
        run.fetched[copy.folder, copy.key] = mail
        run.fetched_bytes += len(record.packed) + len(mail.content.head)
    return mail


def _hash(fields: Fields, names: Sequence[bytes]) -> bytes:
    text = b"".join(value for name in names for value in fields.get(name, []))
    return blake2s(b"".join(text.split()), digest_size=8).digest()


def _batches(copies: Sequence[Copy], most_bytes_each: int = _BATCH_BYTES) -> Iterator[list[Copy]]:
    """Batches that are each from one folder. Folders come in the order of their first copies."""
    by_folder = defaultdict(list)
    for copy in copies:
        by_folder[copy.folder].append(copy)
    for in_folder in by_folder.values():
        yield from groups(
            in_folder, lambda copy: min(copy.size, most_bytes_each), _BATCH_BYTES, _BATCH_MESSAGES
        )


def _is_digest(fields: Fields, journal: Journal) -> bool:
    """Whether a message is a digest made with this journal. Not every mailbox keeps its mark."""
    found = _OWN_ID.search(first(fields, b"message-id"))
    return bool(found and journal.salted(found[1]).hex().encode() == found[2])

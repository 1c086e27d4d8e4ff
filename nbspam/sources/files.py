"""Messages from one file."""

import io
import os
import re
import stat
from collections.abc import Iterator
from itertools import chain, islice

from nbspam import labels
from nbspam.errors import BadDataError, MissingInputError, unreadable
from nbspam.mail import mbox
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources import apple, compression, foreign
from nbspam.sources.compression import USUAL_BYTES
from nbspam.sources.item import Item
from nbspam.sources.log import DELETED, NOT_MAIL, ReadLog

TABLE_NAME = re.compile(r"(?i)\.(?:csv|tsv|tab)(?:\.(?:gz|bz2|xz|zst|lz4))?$")


class NotAFileError(MissingInputError):
    """A folder, pipe or device stands where a message should be."""


def message_in(path: str) -> bytes:
    """A file that is one message, whatever lines it holds."""
    raw = _bytes_in(path)
    if compression.is_compressed(raw):
        with compression.opened(path) as stream:
            raw = compression.read_to_limit(stream)
    foreign.refuse_unread_format(raw, path)
    if apple.is_emlx(path, raw):
        with compression.opened(path) as stream:
            return apple.read(stream, stream.read(USUAL_BYTES), path)[0]
    return raw


def _bytes_in(path: str) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise NotAFileError(f"cannot read {path}: it is not a regular file", "check the path")
        # With `open`, reading a corpus would take twice as long.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            raw = os.read(descriptor, USUAL_BYTES)
            while more := os.read(descriptor, min(len(raw), MAX_READ_BYTES - len(raw))):
                raw += more
        finally:
            os.close(descriptor)
    except OSError as error:
        raise unreadable(path, error) from error
    return raw


def start_of(path: str) -> bytes:
    """Enough of a file, unpacked, to tell what kind it is."""
    with compression.opened(path) as stream:
        return stream.read(8192)


def is_mbox(path: str) -> bool:
    """Whether a regular file surely starts as a mailbox, whatever its name suggests."""
    return os.path.isfile(path) and mbox.has_envelope(start_of(path))


def is_named_as_table(path: str) -> bool:
    """Whether a file has a table's name, and is no mailbox."""
    return bool(TABLE_NAME.search(path)) and not is_mbox(path)


def may_hold_several(path: str) -> bool:
    """Whether a file's messages cannot be counted without reading it all."""
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
    return mbox.opens_mbox(start) and (len(start) == USUAL_BYTES or mbox.holds_several(start))


def mail_in(path: str, label: str, log: ReadLog, learning: bool, named: bool) -> Iterator[Item]:
    """A message or an mbox. It is `named` if the user gave it, and not just its folder."""
    name = os.path.basename(path)
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
        foreign.refuse_unread_format(start, path)
        if apple.is_emlx(name, start):
            raw, is_deleted = apple.read(stream, start, path)
            if is_deleted and (not named or label == labels.HAM):
                log.skip(DELETED, path)
            else:
                yield Item(path, label, raw)
        elif mbox.opens_mbox(start):
            # A saved message may keep its envelope, and have lines like one in its body.
            if name.isdigit() or name.lower().endswith(".eml"):
                start = compression.read_to_limit(stream, start)
                if not (name.isdigit() and _is_mailbox(start)):
                    if mbox.holds_several(start):
                        log.read_as_one(path, "to read each of them, rename it to end in .mbox")
                    yield Item(path, label, start)
                    return
            yield from mail_in_mbox(stream, start, path, label, log)
        elif (learning or not named) and foreign.is_state(name, start):
            log.skip(NOT_MAIL, path)
        elif learning and foreign.is_binary(start):
            if named:
                raise BadDataError(f"{path} is neither mail nor text", "leave it out")
            log.skip(NOT_MAIL, path)
        elif start or not (learning or os.path.exists(path + ".msf")):  # else an empty mailbox
            yield Item(path, label, compression.read_to_limit(stream, start))


def _is_mailbox(start: bytes) -> bool:
    """For a file named by a number, which may be a message's or a year."""
    return len(start) == MAX_READ_BYTES or mbox.is_deleted(start) or mbox.holds_several(start)


def mail_in_mbox(
    stream: io.BufferedIOBase, start: bytes, path: str, label: str, log: ReadLog
) -> Iterator[Item]:
    """The live messages of an mbox, of which `start` has been read."""
    messages = mbox.split(stream, start)
    opening = list(islice(messages, 2))
    with log.reading([path], label):
        for number, raw in enumerate(chain(opening, messages), 1):
            source = path if len(opening) == 1 else f"{path}:{number}"
            if mbox.is_deleted(raw):
                log.skip(DELETED, source)
                continue
            if label == labels.HAM and mbox.is_gmail_spam(raw):
                log.gmail_spam_as_ham += 1
            yield Item(source, label, raw)

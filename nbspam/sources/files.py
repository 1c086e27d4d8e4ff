"""Read one file of mail: a single message, an mbox, or an .emlx file of Apple Mail."""

import io
import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import cast

from nbspam import labels
from nbspam.errors import BadDataError, MissingInputError
from nbspam.mail import mbox
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources import compression, foreign
from nbspam.sources.compression import READ_BYTES, read_to_limit
from nbspam.sources.scan import DELETED, NOT_MAIL, Item, Scan
from nbspam.sources.tables import detection

_EMLX_LENGTH = re.compile(rb" *(\d{1,12}) *(?:\r\n?|\n)")
_EMLX_PLIST = re.compile(rb"<\?xml[^>]*>\s*(?:<!DOCTYPE[^>]*>\s*)?<plist")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_EMLX_DELETED_FLAG = 1 << 1


class NotAFileError(MissingInputError):
    """A folder, pipe or device stands where a message should be."""


def message_in(path: str) -> bytes:
    """Read a file as one message, even if some of its lines look like an mbox's separators.

    Raises an `NbspamError` if the file cannot be read, or is in an unsupported format.
    """
    if not os.path.isfile(path) and os.path.exists(path):
        raise NotAFileError(f"cannot read {path}: it is not a regular file", "check the path")
    with compression.opened(path) as stream:
        start = stream.read(READ_BYTES)
        foreign.refuse_unsupported_format(start, path)
        if is_emlx(path, start):
            return read_emlx(stream, start, path)[0]
        return read_to_limit(stream, start) if len(start) == READ_BYTES else start


def start_of(path: str) -> bytes:
    """Return enough of a file's decompressed content to tell what kind of file it is."""
    with compression.opened(path) as stream:
        return stream.read(8192)


def is_mbox(path: str) -> bool:
    """Return whether `path` is a regular file that starts with an mbox's `From ` line."""
    return os.path.isfile(path) and mbox.has_envelope(start_of(path))


def is_named_as_table(path: str) -> bool:
    """Return whether a file's name ends like a table's, and its content is not an mbox."""
    return detection.has_table_name(path) and not is_mbox(path)


def is_one_message(path: str) -> bool:
    """Return whether a file's name and first bytes show that it holds just one message."""
    if not os.path.isfile(path) or detection.has_table_name(path):
        return False
    with compression.opened(path) as stream:
        start = stream.read(READ_BYTES)
    if not mbox.opens_mbox(start):
        return not detection.looks_like_table(start)
    return len(start) < READ_BYTES and not mbox.holds_several(start)


def mail_found_in(path: str, label: str, scan: Scan) -> Iterator[Item]:
    """Yield the messages in a file that was found in a folder."""
    with compression.opened(path) as stream:
        yield from mail_in_stream(stream, stream.read(READ_BYTES), path, label, scan, named=False)


def mail_in_stream(
    stream: io.BufferedIOBase, start: bytes, path: str, label: str, scan: Scan, named: bool
) -> Iterator[Item]:
    """Yield the message in an open file, or every message if the file is an mbox.

    `start` was already read from `stream`. `named` is true if the user gave this file itself, and
    false if it was found in a folder. A file that is not mail is refused if it was named, and
    skipped if it was found.
    """
    name = os.path.basename(path)
    foreign.refuse_unsupported_format(start, path)
    if is_emlx(name, start):
        raw, is_deleted = read_emlx(stream, start, path)
        if is_deleted and (not named or label == labels.HAM):
            scan.skip(DELETED, path)
        else:
            yield Item(path, label, raw)
    elif mbox.opens_mbox(start):
        yield from _mail_after_envelope(stream, start, path, label, scan)
    elif (scan.learning or not named) and foreign.is_program_file(name, start):
        scan.skip(NOT_MAIL, path)
    elif scan.learning and foreign.is_binary(start):
        if named:
            foreign.refuse_data_or_document(start, path)
            raise BadDataError(f"{path} is neither mail nor text", "leave it out")
        scan.skip(NOT_MAIL, path)
    elif not start and (scan.learning or os.path.exists(path + ".msf")):
        return  # An empty file teaches nothing, and Thunderbird's empty mailboxes are such.
    else:
        if named:
            foreign.refuse_data_or_document(start, path)
        yield Item(path, label, read_to_limit(stream, start))


def _mail_after_envelope(
    stream: io.BufferedIOBase, start: bytes, path: str, label: str, scan: Scan
) -> Iterator[Item]:
    """Read a file that starts with a `From ` line, as an mbox or as one saved message.

    A saved message may keep that line and quote others in its body, so the file's name decides.
    """
    name = os.path.basename(path)
    if name.lower().endswith(".eml"):
        start = read_to_limit(stream, start)
        is_mailbox = False
    elif name.isdigit():  # MH numbers its messages, but an archive may be named after its year.
        start = read_to_limit(stream, start)
        is_mailbox = (
            len(start) == MAX_READ_BYTES or mbox.is_deleted(start) or mbox.holds_several(start)
        )
    else:
        is_mailbox = True

    if is_mailbox:
        yield from mail_in_mbox(stream, start, path, label, scan)
        return
    if mbox.holds_several(start):
        scan.note_mbox_read_as_one(path, "to read each of them, rename it to end in .mbox")
    yield Item(path, label, start)


def mail_in_mbox(
    stream: io.BufferedIOBase, start: bytes, path: str, label: str, scan: Scan
) -> Iterator[Item]:
    """Yield an mbox's messages, except deleted ones. `start` was already read from `stream`."""
    messages = mbox.split(stream, start)
    first_two = list(islice(messages, 2))
    with scan.reading([path], label):
        for number, raw in enumerate(chain(first_two, messages), 1):
            source = path if len(first_two) == 1 else f"{path}:{number}"
            if mbox.is_deleted(raw):
                scan.skip(DELETED, source)
                continue
            if label == labels.HAM and mbox.is_gmail_spam(raw):
                scan.gmail_spam_as_ham += 1
            yield Item(source, label, raw)


def is_emlx(name: str, start: bytes) -> bool:
    """Return whether a file has Apple Mail's form: a length, the message, and a property list."""
    length = _EMLX_LENGTH.match(start)
    if not length:
        return False
    end = length.end() + int(length[1])
    return ".emlx" in name.lower()[-10:] or b"<plist" in start[end : end + 256]


def read_emlx(stream: io.BufferedIOBase, start: bytes, name: str) -> tuple[bytes, bool]:
    """Return the message in an .emlx file, and whether it is marked as deleted.

    `start` was already read from `stream`. Raises `BadDataError` if the file is cut off.
    """
    first_line = cast(re.Match[bytes], _EMLX_LENGTH.match(start))
    length = int(first_line[1])
    data = read_to_limit(stream, start[first_line.end() :])
    # A copy with other line ends has the wrong length, so the property list is the better guide.
    plist = _EMLX_PLIST.match(data, max(0, data.rfind(b"<?xml")))
    if plist and len(data) < MAX_READ_BYTES:
        length = plist.start()
    unread = length - len(data)
    while unread > 0 and (skipped := stream.read(min(unread, READ_BYTES))):
        unread -= len(skipped)
    if unread > 0:
        raise BadDataError(f"{name} is an Apple Mail message that is cut off", "get a whole copy")
    flags = _EMLX_FLAGS.search(data[length:] + stream.read(READ_BYTES))
    return data[:length], bool(flags and int(flags[1]) & _EMLX_DELETED_FLAG)

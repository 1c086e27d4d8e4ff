"""Messages from one file: a message, an mbox, or an .emlx file of Apple Mail."""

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
from nbspam.sources.compression import USUAL_BYTES, read_to_limit
from nbspam.sources.scan import DELETED, NOT_MAIL, Item, Scan

TABLE_NAME = re.compile(r"(?i)\.(?:csv|tsv|tab)(?:\.(?:gz|bz2|xz|zst|lz4))?$")

_LENGTH = re.compile(rb" *(\d{1,12}) *(?:\r\n?|\n)")
_PLIST = re.compile(rb"<\?xml[^>]*>\s*(?:<!DOCTYPE[^>]*>\s*)?<plist")
_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_DELETED = 1 << 1


class NotAFileError(MissingInputError):
    """A folder, pipe or device stands where a message should be."""


def message_in(path: str) -> bytes:
    """A file that is one message, whatever lines it holds."""
    if not os.path.isfile(path) and os.path.exists(path):
        raise NotAFileError(f"cannot read {path}: it is not a regular file", "check the path")
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
        foreign.refuse_unread_format(start, path)
        if is_emlx(path, start):
            return read_emlx(stream, start, path)[0]
        return compression.read_to_limit(stream, start) if len(start) == USUAL_BYTES else start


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


def is_one_message(path: str) -> bool:
    """Whether a file's name and start show that it is neither a table nor a mailbox of several."""
    if not os.path.isfile(path) or TABLE_NAME.search(path):
        return False
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
    return not mbox.opens_mbox(start) or not (
        len(start) == USUAL_BYTES or mbox.holds_several(start)
    )


def mail_in(path: str, label: str, scan: Scan, named: bool) -> Iterator[Item]:
    """A message or an mbox. It is `named` if the user gave it, and not just its folder."""
    name, learning = os.path.basename(path), scan.learning
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
        foreign.refuse_unread_format(start, path)
        if is_emlx(name, start):
            raw, is_deleted = read_emlx(stream, start, path)
            if is_deleted and (not named or label == labels.HAM):
                scan.skip(DELETED, path)
            else:
                yield Item(path, label, raw)
        elif mbox.opens_mbox(start):
            # A saved message may keep its envelope, and have lines like one in its body.
            if name.isdigit() or name.lower().endswith(".eml"):
                start = compression.read_to_limit(stream, start)
                if not (name.isdigit() and _is_mailbox(start)):
                    if mbox.holds_several(start):
                        scan.read_as_one(path, "to read each of them, rename it to end in .mbox")
                    yield Item(path, label, start)
                    return
            yield from mail_in_mbox(stream, start, path, label, scan)
        elif (learning or not named) and foreign.is_state(name, start):
            scan.skip(NOT_MAIL, path)
        elif learning and foreign.is_binary(start):
            if named:
                raise BadDataError(f"{path} is neither mail nor text", "leave it out")
            scan.skip(NOT_MAIL, path)
        elif start or not (learning or os.path.exists(path + ".msf")):  # else an empty mailbox
            yield Item(path, label, compression.read_to_limit(stream, start))


def _is_mailbox(start: bytes) -> bool:
    """Whether a file whose name is a number is a year's mailbox, and not one message."""
    return len(start) == MAX_READ_BYTES or mbox.is_deleted(start) or mbox.holds_several(start)


def mail_in_mbox(
    stream: io.BufferedIOBase, start: bytes, path: str, label: str, scan: Scan
) -> Iterator[Item]:
    """The live messages of an mbox, of which `start` has been read."""
    messages = mbox.split(stream, start)
    opening = list(islice(messages, 2))
    with scan.reading([path], label):
        for number, raw in enumerate(chain(opening, messages), 1):
            source = path if len(opening) == 1 else f"{path}:{number}"
            if mbox.is_deleted(raw):
                scan.skip(DELETED, source)
                continue
            if label == labels.HAM and mbox.is_gmail_spam(raw):
                scan.gmail_spam_as_ham += 1
            yield Item(source, label, raw)


def is_emlx(name: str, start: bytes) -> bool:
    """Whether a file is as Apple Mail writes it: a length, the message, then a property list."""
    length = _LENGTH.match(start)
    if not length:
        return False
    end = length.end() + int(length[1])
    return ".emlx" in name.lower()[-10:] or b"<plist" in start[end : end + 256]


def read_emlx(stream: io.BufferedIOBase, start: bytes, name: str) -> tuple[bytes, bool]:
    """The message in an .emlx file, and whether it is deleted. `start` has been read already."""
    first_line = cast(re.Match[bytes], _LENGTH.match(start))
    length = int(first_line[1])
    data = read_to_limit(stream, start[first_line.end() :])
    # A copy with other line ends has the wrong length, so the property list is the better guide.
    plist = _PLIST.match(data, max(0, data.rfind(b"<?xml")))
    if plist and len(data) < MAX_READ_BYTES:
        length = plist.start()
    unread = length - len(data)
    while unread > 0 and (skipped := stream.read(min(unread, USUAL_BYTES))):
        unread -= len(skipped)
    if unread > 0:
        raise BadDataError(f"{name} is an Apple Mail message that is cut off", "get a whole copy")
    flags = _FLAGS.search(data[length:] + stream.read(USUAL_BYTES))
    return data[:length], bool(flags and int(flags[1]) & _DELETED)

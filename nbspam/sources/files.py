"""Messages from one file."""

import io
import os
import re
from collections.abc import Iterator
from itertools import chain, islice

from nbspam import labels
from nbspam.errors import BadDataError, MissingInputError
from nbspam.mail import mbox
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources import apple, compression, foreign
from nbspam.sources.compression import USUAL_BYTES
from nbspam.sources.scan import DELETED, NOT_MAIL, Item, Scan

TABLE_NAME = re.compile(r"(?i)\.(?:csv|tsv|tab)(?:\.(?:gz|bz2|xz|zst|lz4))?$")


class NotAFileError(MissingInputError):
    """A folder, pipe or device stands where a message should be."""


def message_in(path: str) -> bytes:
    """A file that is one message, whatever lines it holds."""
    if not os.path.isfile(path) and os.path.exists(path):
        raise NotAFileError(f"cannot read {path}: it is not a regular file", "check the path")
    with compression.opened(path) as stream:
        start = stream.read(USUAL_BYTES)
        foreign.refuse_unread_format(start, path)
        if apple.is_emlx(path, start):
            return apple.read(stream, start, path)[0]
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
        if apple.is_emlx(name, start):
            raw, is_deleted = apple.read(stream, start, path)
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
    """For a file named by a number, which may be a message's or a year."""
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

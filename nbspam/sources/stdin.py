"""Read messages from standard input."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from nbspam.errors import BadDataError, MissingInputError, UsageError
from nbspam.mail import mbox
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources import compression, files, foreign
from nbspam.sources.scan import Item, Scan

NAME = "standard input"
_SAMPLE_LINES = 20
_MESSAGE_PATH = re.compile(
    rb"(?:\.{0,2}|~)/\S.*|[^:]+\.(?:emlx?|mbox)|(?:[^\s:]*/)?\d{9,}\.\w+\.\S+"
)
_FILE_NAME = re.compile(rb"[^\s./\d]*[./\d]\S*")


def stream() -> io.BufferedReader:
    """Return standard input as bytes. Raises `MissingInputError` if it is closed."""
    if sys.stdin is None:
        raise MissingInputError("standard input is closed", "pipe a message in, or give a path")
    buffer = cast(io.BufferedReader, sys.stdin.buffer)
    return buffer if hasattr(buffer, "peek") else io.BufferedReader(buffer)


def decompressing(raw: bytes) -> io.BufferedReader:
    """Return a stream of the content of bytes from standard input, which may be compressed."""
    return compression.decompressed(io.BufferedReader(io.BytesIO(raw)), NAME)


def decompressed_start(raw: bytes) -> bytes:
    """Return the first bytes of the content of `raw`, or no bytes if it is a damaged archive."""
    try:
        return decompressing(raw).read(compression.READ_BYTES)
    except BadDataError:
        return b""


def mail_in_mbox(stream: io.BufferedReader, label: str, scan: Scan) -> Iterator[Item]:
    """Yield each message of an mbox on standard input, as soon as it has arrived."""
    stream = compression.decompressed(stream, NAME)
    foreign.refuse_unsupported_format(stream.peek(), NAME)
    return files.mail_in_mbox(stream, b"", "-", label, scan)


def one_message(stream: io.BufferedReader, raw: bytes, label: str, scan: Scan) -> Iterator[Item]:
    """Yield standard input as one message. `raw` was already read from it, up to the size limit.

    Any bytes can be classified. When learning, input that is plainly not one message raises an
    `NbspamError`.
    """
    # Read to the end, because a delivery agent fails if the pipe closes while it is writing.
    while len(raw) == MAX_READ_BYTES and stream.read(compression.READ_BYTES):
        pass
    if not scan.learning:
        with suppress(BadDataError):  # Even a damaged compressed file gets a verdict.
            raw = _unwrapped(raw)
        # This may be one message after all, as delivery agents leave `From ` lines unquoted.
        if mbox.holds_several(raw):
            scan.note_mbox_read_as_one(NAME, "add --mbox to read each of them")
        yield Item("-", label, raw)
    elif raw:
        raw = _unwrapped(raw)
        _refuse_all_but_a_message(raw)
        yield Item("-", label, raw)


def _unwrapped(raw: bytes) -> bytes:
    """Return the message without any compression, or Apple Mail's framing."""
    if compression.is_compressed(raw):
        raw = compression.read_to_limit(decompressing(raw))
    if files.is_emlx("", raw):
        return files.read_emlx(io.BytesIO(), raw, NAME)[0]
    return raw


def _refuse_all_but_a_message(raw: bytes) -> None:
    foreign.refuse_unsupported_format(raw, NAME)
    if mbox.holds_several(raw):
        raise UsageError(
            f"{NAME} is an mbox of several messages", "add --mbox to read each of them"
        )
    if _lists_files(raw):
        raise UsageError(
            f"{NAME} is a list of file names, not a message",
            "give the files or their folder as arguments, or use xargs",
        )
    if foreign.is_binary(raw):
        raise BadDataError(f"{NAME} is neither mail nor text", "pipe in a message")


def _lists_files(raw: bytes) -> bool:
    """Return whether text looks like the output of `find` or `ls`, perhaps in another folder."""
    if foreign.has_headers(raw):
        return False
    lines = re.split(rb"[\0\r\n]+", raw[: compression.READ_BYTES].strip(b"\0\r\n"))
    lines = [line[:1000] for line in lines[:_SAMPLE_LINES]]
    if len(lines) > 1 and all(_FILE_NAME.fullmatch(line) and b"://" not in line for line in lines):
        return True
    paths = [line for line in lines if os.path.isfile(line) or _MESSAGE_PATH.fullmatch(line)]
    return 2 * len(paths) > len(lines)

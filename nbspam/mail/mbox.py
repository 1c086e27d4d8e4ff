"""Split an mbox stream into messages, holding one at a time."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedIOBase

from nbspam.mail.headers import DATED_ENVELOPE
from nbspam.mail.message import MAX_READ_BYTES

# Not every writer quotes "From " in bodies, so a separator must also look like one: it has a
# date, or it has only a sender and a header follows.
_SEPARATOR = re.compile(
    rb"\n(?=%s|From (?:\S{0,300}|.{0,300}\d:\d\d.{0,40}) {0,9}\r?\n[!-9;-~]{1,80}:)"
    % DATED_ENVELOPE
)
_LONGEST_SEPARATOR = 512
_CHUNK_BYTES = 1 << 20
# Pine and UW IMAP keep their own state in a pretended first message.
_FOLDER_STATE = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"


def opens_mbox(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a mailbox."""
    return _trimmed(start).startswith(b"From ")


def split(stream: BufferedIOBase) -> Iterator[bytes]:
    """Each message with its envelope line, cut to as much as will be parsed."""
    for message in map(_trimmed, _cut(stream)):
        if message and _FOLDER_STATE not in message[:1000]:
            yield message


def _trimmed(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")


def _cut(stream: BufferedIOBase) -> Iterator[bytes]:
    message = bytearray()
    held = b""
    while True:
        chunk = stream.read1(_CHUNK_BYTES)
        data = held + chunk
        start = 0
        for separator in _SEPARATOR.finditer(data):
            message += data[start : separator.end()]
            yield bytes(message)
            message.clear()
            start = separator.end()
        if not chunk:
            yield bytes(message + data[start:])
            return
        # A separator may lie across two chunks, so the end of this one is searched again.
        settled = max(start, len(data) - _LONGEST_SEPARATOR)
        if len(message) < MAX_READ_BYTES:
            message += data[start:settled]
        held = data[settled:]

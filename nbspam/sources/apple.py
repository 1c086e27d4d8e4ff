"""Apple Mail's .emlx file: the message's length, the message, then a property list."""

import io
import re
from typing import cast

from nbspam.errors import BadDataError
from nbspam.mail.message import MAX_READ_BYTES
from nbspam.sources.compression import USUAL_BYTES, read_to_limit

_LENGTH = re.compile(rb" *(\d{1,12}) *(?:\r\n?|\n)")
_PLIST = re.compile(rb"<\?xml[^>]*>\s*(?:<!DOCTYPE[^>]*>\s*)?<plist")
_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_DELETED = 1 << 1


def is_emlx(name: str, start: bytes) -> bool:
    """Whether the length is there, and either the name or a property list bears it out."""
    length = _LENGTH.match(start)
    if not length:
        return False
    end = length.end() + int(length[1])
    return ".emlx" in name.lower()[-10:] or b"<plist" in start[end : end + 256]


def read(stream: io.BufferedIOBase, start: bytes, name: str) -> tuple[bytes, bool]:
    """The message, and whether it is marked as deleted. `start` has been read already."""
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

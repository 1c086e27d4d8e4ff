"""Extract the body of a message that Outlook has packed into `winmail.dat` (TNEF).

The body is match by searching for the bytes that introduce it. The TNEF and RTF libraries are not
used, because a crafted file of a few bytes can keep them busy for minutes.
"""

import re
import struct

from nbspam.mail import charsets, html, rtf
from nbspam.mail.budget import Budget
from nbspam.mail.message import PartText

_MAX_BODY_BYTES = 256 << 10
_MAX_RTF_BYTES = 16 << 10  # This is measured before decompression.
_STEPS_PER_RTF_BYTE = 10
_BYTES_PER_STEP = 5

# A MAPI property starts with its type, its id and a count of one value. The value's length follows.
_HTML = re.compile(rb"(?:\x02\x01|\x1e\0)\x13\x10\x01\0\0\0")
_UTF16_TEXT = re.compile(rb"\x1f\0\0\x10\x01\0\0\0")
_TEXT = re.compile(rb"\x1e\0\0\x10\x01\0\0\0|\x01\x0c\x80\x02\0")  # Or the older TNEF attribute.
_RTF = re.compile(rb"\x02\x01\x09\x10\x01\0\0\0")
_CODE_PAGE = re.compile(rb"\x01\x07\x90\x06\0")
_HTML_CODE_PAGE = re.compile(rb"(?s)\x03\0\xde\x3f(..)\0\0")


def read(data: bytes, budget: Budget) -> PartText:
    """Return the file's HTML body, or else its plain text body, or else its rich text body."""
    code_page = int.from_bytes(_value(_CODE_PAGE, data)[:4], "little")
    if markup := _value(_HTML, data):
        budget.spend(len(markup) // _BYTES_PER_STEP)
        named = _HTML_CODE_PAGE.search(data)
        page = html.read(
            _decoded(markup, int.from_bytes(named[1], "little") if named else code_page)
        )
        return PartText(f"{page.text} {page.hidden_text}", page.links)
    text = _value(_UTF16_TEXT, data).decode("utf-16-le", "replace")
    text = text or _decoded(_value(_TEXT, data), code_page)
    content = PartText(text) if text else _rich_text(data, budget)
    return content._replace(text=content.text.replace("\0", ""))


def _value(introduction: re.Pattern[bytes], data: bytes) -> bytes:
    """Return the length-prefixed value that follows `introduction`, or b"" if there is none."""
    if not (match := introduction.search(data)):
        return b""
    start = match.end() + 4
    length = int.from_bytes(data[match.end() : start], "little")
    return data[start : start + min(length, _MAX_BODY_BYTES)]


def _decoded(data: bytes, code_page: int) -> str:
    return charsets.to_text(data, charsets.of_code_page(code_page))


def _rich_text(data: bytes, budget: Budget) -> PartText:
    packed = _value(_RTF, data)
    form, opening = packed[8:12], packed[16:_MAX_RTF_BYTES]
    if not opening:
        return PartText()
    budget.spend(len(opening) * _STEPS_PER_RTF_BYTE)
    return rtf.read(_decompressed(opening) if form == b"LZFu" else opening)


def _decompressed(opening: bytes) -> bytes:
    from compressed_rtf import crc32, decompress  # Imported here to speed up a cold start.

    # The library verifies the length and checksum, so make a header that fits the truncated data.
    head = struct.pack("<II4sI", len(opening) + 12, 0, b"LZFu", crc32.crc32(opening))
    try:
        return bytes(decompress(head + opening))
    except struct.error:  # The data was cut between the two bytes of a back-reference.
        return _decompressed(opening[:-1])

"""The body of a message that Outlook has packed into `winmail.dat` (TNEF).

Each form of the body is found by the bytes that announce it. Walking every property, as the one
library for this does, has no limit on its work.
"""

import re
import struct
from contextlib import suppress

from nbspam.mail import charsets, html
from nbspam.mail.budget import Budget
from nbspam.mail.parts import PartText

_MAX_BODY_BYTES = 256 << 10
_MAX_RTF_BYTES = 16 << 10  # while it is still compressed
_STEPS_AN_RTF_BYTE = 10
_BYTES_IN_A_STEP = 5

# A property's type and number, and that it has one value. The value's length follows.
_HTML = re.compile(rb"(?:\x02\x01|\x1e\0)\x13\x10\x01\0\0\0")
_UTF16_TEXT = re.compile(rb"\x1f\0\0\x10\x01\0\0\0")
_TEXT = re.compile(rb"\x1e\0\0\x10\x01\0\0\0|\x01\x0c\x80\x02\0")  # or the older attribute
_RTF = re.compile(rb"\x02\x01\x09\x10\x01\0\0\0")
_CODE_PAGE = re.compile(rb"\x01\x07\x90\x06\0")
_HTML_CODE_PAGE = re.compile(rb"(?s)\x03\0\xde\x3f(..)\0\0")
# Outlook numbers these as Windows does, and the rest by the `cp` names that they have anyway.
_CHARSETS = {
    20866: "koi8-r",
    50220: "iso-2022-jp",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    **{28590 + number: f"iso-8859-{number}" for number in range(1, 16)},
}


def read(data: bytes, budget: Budget) -> PartText:
    """Its HTML, or else its plain text, or else its rich text."""
    code_page = _value(_CODE_PAGE, data)[:4]
    if markup := _value(_HTML, data):
        budget.spend(len(markup) // _BYTES_IN_A_STEP)
        named = _HTML_CODE_PAGE.search(data)
        page = html.read(_decoded(markup, named[1] if named else code_page))
        return PartText(f"{page.text} {page.hidden_text}", page.links)
    text = _value(_UTF16_TEXT, data).decode("utf-16-le", "replace")
    text = text or _decoded(_value(_TEXT, data), code_page) or _rich_text(data, budget)
    return PartText(text.replace("\0", ""))


def _value(announcement: re.Pattern[bytes], data: bytes) -> bytes:
    if not (found := announcement.search(data)):
        return b""
    start = found.end() + 4
    length = int.from_bytes(data[found.end() : start], "little")
    return data[start : start + min(length, _MAX_BODY_BYTES)]


def _decoded(data: bytes, code_page: bytes) -> str:
    number = int.from_bytes(code_page, "little")
    return charsets.to_text(data, _CHARSETS.get(number, f"cp{number}"))


def _rich_text(data: bytes, budget: Budget) -> str:
    packed = _value(_RTF, data)
    form, opening = packed[8:12], packed[16:_MAX_RTF_BYTES]
    if not opening:
        return ""
    budget.spend(len(opening) * _STEPS_AN_RTF_BYTE)
    from compressed_rtf import crc32, decompress
    from striprtf.striprtf import rtf_to_text

    # The library checks the length and checksum, so they must be those of the opening alone.
    head = struct.pack("<II4sI", len(opening) + 12, 0, form, crc32.crc32(opening))
    with suppress(Exception):  # a damaged file raises errors of many kinds
        source = decompress(head + opening) if form == b"LZFu" else opening
        return str(rtf_to_text(source.decode("latin-1"), errors="replace"))  # type: ignore[no-untyped-call]
    return ""

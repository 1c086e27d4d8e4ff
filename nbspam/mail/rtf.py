"""Extract the text and links of Rich Text Format, in one pass. Outlook puts it in winmail.dat."""

import re
from typing import NamedTuple

from nbspam.mail import charsets, html
from nbspam.mail.message import PartText

_TOKEN = re.compile(
    rb"""([{}])                         # The start or end of a group.
       | \\([a-z]++)(-?\d{1,9})?\d*+\ ?  # A control word, with its number.
       | \\'([0-9a-fA-F]{2})            # A byte in hexadecimal.
       | \\(.)                          # A control symbol, or an escaped character.
       | ([^\\{}\r\n]++)                # Plain text.
    """,
    re.VERBOSE | re.DOTALL,
)
_HYPERLINK = re.compile(r"""HYPERLINK\s++"?([^\s"\\]+)""")

# A group's text goes to a destination. A link's target is in a field instruction or, if Outlook
# converted the message from HTML, in one of the original tags.
_BODY, _FIELDS, _HTML_TAGS, _FONTS, _IGNORED = range(5)
_DESTINATIONS = {
    b"fldinst": _FIELDS,
    b"htmltag": _HTML_TAGS,
    b"fonttbl": _FONTS,
    **dict.fromkeys([b"colortbl", b"stylesheet", b"info", b"pict", b"object"], _IGNORED),
}
_SPACES = frozenset([b"par", b"line", b"tab", b"cell", b"row", b"~", b"\n", b"\r"])
_ESCAPED_CHARACTERS = (b"\\", b"{", b"}")
# The Windows code page for each value of \fcharset. Other fonts use the document's code page.
_CODE_PAGES = {
    0: 1252,
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}


class _Group(NamedTuple):
    """The settings that last until the end of a group in braces."""

    destination: int = _BODY
    font: int | None = None  # None is the document's default font.
    fallback_bytes: int = 1  # How many bytes follow a Unicode character, for older readers.


def read(source: bytes) -> PartText:
    r"""Return the text and links of an RTF document, which may be cut short.

    >>> read(rb'{\rtf1 {\field{\*\fldinst HYPERLINK "http://example.org"}{\fldrslt Caf\'e9}}}')[:2]
    ('Café', ['http://example.org'])
    """
    reader = _Reader()
    for brace, word, number, hexadecimal, symbol, text in _TOKEN.findall(source):
        if brace:
            reader.read_brace(brace)
        elif word:
            reader.read_control(word, int(number or 0))
        elif hexadecimal:
            reader.read_bytes(bytes.fromhex(hexadecimal.decode()))
        elif symbol in _ESCAPED_CHARACTERS or text:
            reader.read_bytes(symbol or text)
        else:
            reader.read_control(symbol, 0)
    links = _HYPERLINK.findall(reader.text_of(_FIELDS))
    links += html.read(reader.text_of(_HTML_TAGS)).links
    return PartText(reader.text_of(_BODY), links)


class _Reader:
    """Collects each destination's text as the tokens of a document are read."""

    def __init__(self) -> None:
        self._group = _Group()
        self._outer_groups: list[_Group] = []
        self._code_page = 1252
        self._default_font = 0
        self._code_page_of_font: dict[int | None, int] = {}
        self._bytes_to_skip = 0
        self._is_after_star = False
        # Each destination has runs of bytes in one charset. A character may be written as two
        # escapes, so a run is decoded only when it is complete.
        self._runs: dict[int, list[tuple[str, bytearray]]] = {
            destination: [] for destination in (_BODY, _FIELDS, _HTML_TAGS)
        }

    def read_brace(self, brace: bytes) -> None:
        self._bytes_to_skip = 0
        if brace == b"{":
            self._outer_groups.append(self._group)
        elif self._outer_groups:
            self._group = self._outer_groups.pop()

    def read_control(self, word: bytes, number: int) -> None:
        group = self._group
        is_optional, self._is_after_star = self._is_after_star, word == b"*"
        if group.destination == _IGNORED:
            return
        if word in _DESTINATIONS or is_optional:  # \* marks a destination that readers may skip.
            self._group = group._replace(destination=_DESTINATIONS.get(word, _IGNORED))
            if word == b"fldinst":
                self._append(b" ", "")
        elif word in _SPACES:
            self._append(b" ", "")
        elif word == b"u":  # The number is a signed UTF-16 code unit.
            self._append((number % 0x10000).to_bytes(2, "little"), "utf-16")
            self._bytes_to_skip = group.fallback_bytes
        elif word == b"uc":
            self._group = group._replace(fallback_bytes=max(number, 0))
        elif word == b"f":
            self._group = group._replace(font=number)
        elif word == b"plain":
            self._group = group._replace(font=None)
        elif word == b"fcharset" and number in _CODE_PAGES:
            self._code_page_of_font[group.font] = _CODE_PAGES[number]
        elif word == b"deff":
            self._default_font = number
        elif word == b"ansicpg":
            self._code_page = number

    def read_bytes(self, data: bytes) -> None:
        skipped = min(self._bytes_to_skip, len(data))
        self._bytes_to_skip -= skipped
        font = self._default_font if self._group.font is None else self._group.font
        code_page = self._code_page_of_font.get(font, self._code_page)
        if skipped < len(data):
            self._append(data[skipped:], charsets.of_code_page(code_page))

    def _append(self, data: bytes, charset: str) -> None:
        runs = self._runs.get(self._group.destination)
        if runs is None:
            return
        if not runs or runs[-1][0] != charset:
            runs.append((charset, bytearray()))
        runs[-1][1].extend(data)

    def text_of(self, destination: int) -> str:
        runs = self._runs[destination]
        return "".join(charsets.to_text(bytes(data), charset) for charset, data in runs)

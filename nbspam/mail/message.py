"""Parse raw bytes into header fields and decoded MIME parts, in bounded time and memory.

Malformed mail raises no error. The standard library's parser is not used, because it is five times
slower and finds no text in much malformed mail.
"""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mail import charsets, decode, headers, kinds, smime, splice
from nbspam.mail.headers import Fields

MAX_MESSAGE_BYTES = 8 << 20
# The limit above applies after CRs are removed, so that a message is cut at the same place whatever
# its line ends. This many raw bytes are always enough to reach it.
MAX_READ_BYTES = 2 * MAX_MESSAGE_BYTES + (1 << 16)
MAX_TEXT_BYTES = 512 << 10
MAX_ALTERNATIVE_BYTES = 3 * MAX_TEXT_BYTES  # This includes the alternatives that are not shown.
MAX_UNSHOWN_CHARACTERS = 100_000
MAX_PARTS = 1000
MAX_DEPTH = 32
_MAX_DELIMITER_SEARCHES = 50 * MAX_PARTS
_MAX_ATTACHED_FIELD_BYTES = 4000
_UNQUOTING_CHUNK_BYTES = 1 << 16

MESSAGE_TYPES = ("message/rfc822", "message/global")

Span = tuple[int, int]  # The offsets at which a part starts and ends.

_MEDIA_TYPE = re.compile(rb"""[\s"']*(?:\([^)]*\)\s*)?([\w.+-]{1,40})\s*/\s*([\w.+-]{1,80})""")
_TRANSFER_ENCODING = re.compile(rb"base-?64|quoted.printable|[78] ?bit|binary")
_TRANSFER_NAMES = {b"bas": "base64", b"quo": "quoted-printable"}
_ANY_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
_HTML_TAG = re.compile(
    r"(?i)</(?:a|b|body|div|em|font|h[1-6]|html|i|li|p|span|strong|table|td)>"
    r"|<(?:br ?/?>|html[ >]|!doctype html|img )"
)
_NOT_SPACE = re.compile(rb"\S")
_QUOTED_FROM = re.compile(rb"\n>+From ")
_META_CHARSET = re.compile(rb"""(?i)<meta[^>]{0,200}charset\s*=\s*["']?([\w-]{1,40})""")
# A page with no text, and no tag that could show an image, link anywhere or take input.
_BLANK_PAGE = re.compile(
    r"""(?> [\s\u200b-\u200d\ufeff]+ | &(?:nbsp|zwnj|\#160|\#xa0|\#820[34]);? | <!--.*?-->
          | <style.*?</style> | <title.*?</title>
          | <(?!a\s|im|svg|ifr|inp|scr|style|title|!--)[^<>]*+> )*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class Part(NamedTuple):
    """One MIME part."""

    media_type: str
    text: str = ""  # The decoded content of a text part, and "" for any other.
    charset: str = ""
    encoding: str = ""  # The Content-Transfer-Encoding.
    filename: str = ""
    is_page: bool = False  # Whether `text` is HTML, whatever the media type says.
    is_shown: bool = True  # False in an alternative that a mail program would not display.
    document: str = ""  # One of `kinds.DOCUMENTS`, if the part is such a file.
    data: bytes = b""  # That file's content, still in its transfer encoding.


class PartText(NamedTuple):
    """The text and links of one part, without any markup."""

    text: str = ""
    links: Sequence[str] = ()
    hidden_text: str = ""  # The text that an HTML page's styles hide.
    actions: Sequence[bytes] = ()  # See `actions.detect`.


class ParsedMessage(NamedTuple):
    """The top-level header fields, and every part in reading order."""

    fields: Fields
    parts: list[Part]
    charset: str = ""  # The first charset that any part names.

    def header(self, name: bytes) -> str:
        """Return the decoded first value of the field with this lower-case name, or ""."""
        return charsets.header_text(headers.first(self.fields, name), self.charset)


def from_text(text: str) -> ParsedMessage:
    """Return a message that has only a body, such as the text in a table's cell."""
    text = text[:MAX_TEXT_BYTES]
    return ParsedMessage({}, [Part("text/plain", text, is_page=has_html_tags(text))])


def has_html_tags(text: str) -> bool:
    """Return whether a bare text is read as a page, as exports of mail and comments often are."""
    return _HTML_TAG.search(text, 0, MAX_TEXT_BYTES) is not None


def parse(raw: splice.Bytes) -> ParsedMessage:
    r"""Parse a raw message.

    >>> message = parse(b"Subject: Hi\nContent-Transfer-Encoding: base64\n\nSGVsbG8=")
    >>> message.header(b"subject").strip(), message.parts[0].text
    ('Hi', 'Hello')
    """
    return _Reader().read_message(raw)


def _normalized(raw: splice.Bytes) -> bytes:
    """Remove verdict fields, CRs and mbox quoting, so that all copies of a message parse alike."""
    data = bytes(splice.without_verdicts(raw[:MAX_READ_BYTES], spamd_too=True))
    data = _with_lf(data.removeprefix(codecs.BOM_UTF8))
    if data.find(b">From ") < 0:
        return data
    # Work in chunks, because `sub` keeps an object in memory for every match until it returns.
    pieces = []
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _UNQUOTING_CHUNK_BYTES)
        end = len(data) if end < 0 else end
        pieces.append(_QUOTED_FROM.sub(b"\nFrom ", data[start:end]))
        start = end
    return b"".join(pieces)


def _with_lf(data: bytes) -> bytes:
    if data.find(b"\r") < 0:
        return data
    return data.replace(b"\r", b"" if b"\n" in data else b"\n")


class _Reader:
    """Walks one message's MIME tree, appends its parts to `parts`, and enforces the limits.

    The methods pass offsets into the message instead of slices, to avoid copying large attachments.
    """

    def __init__(self) -> None:
        self.fields: Fields = {}  # The top-level header fields.
        self.parts: list[Part] = []
        self.header_bytes_left = headers.MAX_HEADER_BYTES
        self.text_bytes_left = MAX_TEXT_BYTES
        self.alternative_bytes_left = MAX_ALTERNATIVE_BYTES
        self.delimiter_searches_left = _MAX_DELIMITER_SEARCHES

    def read_message(self, raw: splice.Bytes) -> ParsedMessage:
        data = _normalized(raw)
        start = headers.skip_envelope(data, 0, len(data))
        self._read(data, start, min(len(data), start + MAX_MESSAGE_BYTES), depth=0)
        return ParsedMessage(self.fields, self.parts, self._first_charset(0))

    def _first_charset(self, first_part: int) -> str:
        for part in self.parts[first_part:]:
            if part.charset:
                return part.charset
        return ""

    def _read(
        self, data: bytes, start: int, end: int, depth: int, default_type: str = "text/plain"
    ) -> Fields:
        """Read the message or part in `data[start:end]` and its children, and return its fields."""
        # Even when the limit on headers is used up, each part gets enough to state its type.
        head = headers.read_head(data, start, end, max(self.header_bytes_left, 256))
        if not depth:
            has_body = _NOT_SPACE.search(data, head.body_start, end) is not None
            if headers.is_form_post(head.fields, has_body):
                head = headers.Head({}, b"", start)
        self.header_bytes_left -= head.body_start - start
        start = head.body_start
        if not depth:
            self.fields = head.fields
        part, type_parameters = _describe(head.fields, default_type)
        kind = part.media_type.partition("/")[0]

        if part.media_type in MESSAGE_TYPES and depth < MAX_DEPTH:
            self.parts.append(part)
            self._read_attached(data, start, end, depth, part.encoding)
        elif (
            kind == "multipart"
            and depth < MAX_DEPTH
            and (spans := self._split(data, start, end, type_parameters.get(b"boundary", b"")))
        ):
            self.parts.append(part)
            if part.media_type == "multipart/alternative":
                self._read_alternatives(data, spans, depth)
            else:
                self._read_children(part, data, spans, depth)
        else:
            self._read_leaf(part, data, (start, end), depth, type_parameters)
        if head.stray:
            stray_text = self._take_text_bytes(head.stray, 0, len(head.stray), "")
            self._read_text(Part("text/plain"), stray_text, {})
        return head.fields

    def _read_children(self, parent: Part, data: bytes, spans: list[Span], depth: int) -> None:
        default_type = "message/rfc822" if parent.media_type == "multipart/digest" else "text/plain"
        for start, end in spans:
            if len(self.parts) < MAX_PARTS:
                self._read(data, start, end, depth + 1, default_type)

    def _read_alternatives(self, data: bytes, spans: list[Span], depth: int) -> None:
        """Read every alternative, and mark all but the preferred one as not shown."""
        # Each alternative gets the whole allowance, so that a long decoy cannot use it up.
        allowance = self.text_bytes_left
        preferred = range(0)  # The indexes in `self.parts` of the best alternative so far.
        best_rank = 0
        bytes_left = allowance
        first_index = len(self.parts)
        for start, end in spans:
            index = len(self.parts)
            if index >= MAX_PARTS:
                break
            self.text_bytes_left = allowance
            self._read(data, start, end, depth + 1)
            rank = max(_rank(part) for part in self.parts[index:])
            if rank >= best_rank:
                preferred = range(index, len(self.parts))
                best_rank = rank
                bytes_left = self.text_bytes_left
        for index, part in enumerate(self.parts[first_index:], first_index):
            if index in preferred:
                continue
            # Mail programs show an invitation beside the preferred text.
            if part.is_shown and kinds.BY_TYPE.get(part.media_type) == "calendar":
                text = part.text[:bytes_left]
                bytes_left -= len(text)
                self.parts[index] = part._replace(text=text)
            else:
                text = part.text[:MAX_UNSHOWN_CHARACTERS]
                self.parts[index] = part._replace(text=text, is_shown=False)
        self.text_bytes_left = bytes_left

    def _read_leaf(
        self, part: Part, data: bytes, span: Span, depth: int, type_parameters: dict[bytes, bytes]
    ) -> None:
        """Read a part that has no MIME children, according to its kind."""
        start, end = span
        body = memoryview(data)[start:end]
        kind = kinds.kind_of(part.media_type, part.filename, part.encoding, body)
        if kind == "message" and depth < MAX_DEPTH:
            self.parts.append(part)
            self._read_attached(data, start, end, depth, part.encoding)
        elif kind == "signed":
            self.parts.append(part)
            file = self._take_container(data, start, end, part.encoding)
            if depth < MAX_DEPTH and (inner := _with_lf(smime.signed_content(file))):
                self._read(inner, 0, len(inner), depth + 1)
        elif kind == "calendar":
            self._read_calendar(part, self._take_text_bytes(data, start, end, part.encoding))
        elif kind == "headers":
            block = self._take_text_bytes(data, start, end, part.encoding)
            block = block.replace(b"\r", b"").lstrip()
            fields = headers.read_head(block, 0, len(block), len(block)).fields
            self.parts.append(self._attached_headers(fields))
        elif kind in kinds.DOCUMENTS:
            self.parts.append(part._replace(document=kind, data=bytes(body)))
        # A multipart or attached message that could not be opened is read as plain text.
        elif kind or part.media_type.startswith(("multipart/", *MESSAGE_TYPES)):
            content = self._take_text_bytes(data, start, end, part.encoding)
            self._read_text(part, content, type_parameters, is_page=kind == "page")
        else:
            self.parts.append(part)

    def _read_attached(self, data: bytes, start: int, end: int, depth: int, encoding: str) -> None:
        """Read an attached message, and put a part with its Subject and From before its own."""
        if encoding in _TRANSFER_NAMES.values():
            data = _with_lf(self._take_container(data, start, end, encoding))
            start, end = 0, len(data)
        first = len(self.parts)
        fields = self._read(data, headers.skip_envelope(data, start, end), end, depth + 1)
        self.parts.insert(first, self._attached_headers(fields, self._first_charset(first)))

    def _attached_headers(self, fields: Fields, charset: str = "") -> Part:
        """Return a text part that holds the Subject and From of an attached message."""
        text = ""
        for name in (b"subject", b"from"):
            # Skip a value that repeats the outer message's, so that it is not counted twice.
            if (value := headers.first(fields, name)) != headers.first(self.fields, name):
                text += charsets.header_text(value[:_MAX_ATTACHED_FIELD_BYTES], charset) + "\n"
        text = text[: self.text_bytes_left]
        self.text_bytes_left -= len(text)
        return Part(kinds.ATTACHED_HEADERS, text)

    def _read_calendar(self, part: Part, body: bytes) -> None:
        from nbspam.mail import calendar  # Imported here to speed up a cold start.

        source = charsets.to_text(calendar.unfolded(body), part.charset)
        text, page = calendar.shown(source) if "begin:v" in source.lower() else (source, "")
        self.parts.append(part._replace(text=text))
        if page:
            self.parts.append(part._replace(text=page, is_page=True))

    def _take_text_bytes(self, data: bytes, start: int, end: int, encoding: str) -> bytes:
        """Undo the transfer encoding of as much of `data[start:end]` as the limits still allow."""
        body = data[
            start : min(end, start + self.text_bytes_left, start + self.alternative_bytes_left)
        ]
        self.text_bytes_left -= len(body)
        self.alternative_bytes_left -= len(body)
        return decode.undo_transfer(body, encoding)

    def _take_container(self, data: bytes, start: int, end: int, encoding: str) -> bytes:
        """Decode a part that wraps a message, leaving half of the limit for the text inside."""
        end = min(end, start + self.text_bytes_left // 2)
        return self._take_text_bytes(data, start, end, encoding)

    def _read_text(
        self, part: Part, body: bytes, type_parameters: dict[bytes, bytes], is_page: bool = False
    ) -> None:
        charset = part.charset
        if not charset and is_page:
            meta = _META_CHARSET.search(body, 0, 2048)
            # If the <meta> tag could be read as ASCII, the page cannot really be in UTF-16.
            charset = meta[1].decode().lower().replace("utf-16", "utf-8") if meta else ""
        text = charsets.to_text(body, charset)
        if type_parameters.get(b"delsp", b"").lower() == b"yes":  # RFC 3676's soft line breaks.
            text = text.replace(" \r\n", "").replace(" \n", "")
        self.parts.append(
            Part(part.media_type, text, charset, part.encoding, part.filename, is_page)
        )

    def _split(self, data: bytes, start: int, end: int, boundary: bytes) -> list[Span]:
        """Return the spans of a multipart's children.

        If the declared boundary never appears, use the one that the body seems to have.
        """
        spans = self._spans(data, start, end, boundary) if boundary else []
        if not spans and (used := _ANY_DELIMITER.search(data, start - 1, min(end, start + 4096))):
            return self._spans(data, start, end, used[1])
        return spans

    def _spans(self, data: bytes, start: int, end: int, boundary: bytes) -> list[Span]:
        delimiter = b"\n--" + boundary.rstrip()
        spans: list[Span] = []
        child_start = None
        position = max(start - 1, 0)
        while (
            self.delimiter_searches_left > 0
            and (delimiter_start := data.find(delimiter, position, end)) >= 0
        ):
            self.delimiter_searches_left -= 1
            after = delimiter_start + len(delimiter)
            position = data.find(b"\n", after, end)
            if position < 0:
                position = end
            rest = data[after : min(position, after + 80)].strip()
            if rest and not rest.startswith(b"--"):
                continue  # This is a longer boundary that starts with the same characters.
            if child_start is not None:
                spans.append((child_start, max(child_start, delimiter_start)))
            if rest:  # Two more dashes mark the closing delimiter.
                return spans
            child_start = min(position + 1, end)
        if child_start is not None:
            spans.append((child_start, end))
        return spans


def _rank(part: Part) -> int:
    """Rank a part as a mail program would: HTML, then plain text, other text, and blank HTML."""
    if not part.is_shown or not part.text or part.text.isspace():
        return 0
    if part.media_type == "text/html":
        return 1 if "</a>" not in part.text and _BLANK_PAGE.fullmatch(part.text) else 4
    return 3 if part.media_type == "text/plain" else 2


def _describe(fields: Fields, default_type: str) -> tuple[Part, dict[bytes, bytes]]:
    """Return a part without its content, and the parameters of its Content-Type."""
    content_type = headers.first(fields, b"content-type")
    transfer = headers.first(fields, b"content-transfer-encoding")
    disposition = headers.first(fields, b"content-disposition")
    type_parameters = headers.parameters(content_type)
    stated = _MEDIA_TYPE.match(content_type, 0, 1024)
    media_type = b"/".join(stated.groups()).lower().decode() if stated else default_type
    charset = type_parameters.get(b"charset", b"").strip(b"'\" \t,").lower()[:40].decode("latin-1")
    named = _TRANSFER_ENCODING.search(transfer.lower())
    encoding = _TRANSFER_NAMES.get(named[0][:3], named[0].decode()) if named else ""
    name = headers.parameters(disposition).get(b"filename") or type_parameters.get(b"name", b"")
    filename = decode.header_text(name, charset) if name else ""
    part = Part(media_type, text="", charset=charset, encoding=encoding, filename=filename)
    return part, type_parameters

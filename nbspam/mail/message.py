"""Bytes to a decoded message. Any bytes give one, in bounded time and memory.

Python's own MIME parser is five times slower, and finds no text in much malformed mail.
"""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mail import charsets, decode, headers, kinds, smime, splice
from nbspam.mail.headers import Fields

MAX_MESSAGE_BYTES = 8 << 20
# Enough to hold MAX_MESSAGE_BYTES whatever the line ends, so that copies read alike.
MAX_READ_BYTES = 2 * MAX_MESSAGE_BYTES + (1 << 16)
MAX_TEXT_BYTES = 512 << 10
MAX_ALTERNATIVE_BYTES = 3 * MAX_TEXT_BYTES  # of all text parts, shown or not
MAX_UNSHOWN_CHARACTERS = 100_000
MAX_PARTS = 1000
MAX_DEPTH = 32
_MAX_DELIMITER_LOOKS = 50 * MAX_PARTS
_MAX_HEADING_BYTES = 4000
_UNQUOTED_AT_ONCE = 1 << 16

MESSAGE_TYPES = ("message/rfc822", "message/global")

Span = tuple[int, int]

_MEDIA_TYPE = re.compile(rb"""[\s"']*(?:\([^)]*\)\s*)?([\w.+-]{1,40})\s*/\s*([\w.+-]{1,80})""")
_TRANSFER_ENCODING = re.compile(rb"base-?64|quoted.printable|[78] ?bit|binary")
_TRANSFER_NAMES = {b"bas": "base64", b"quo": "quoted-printable"}
_ANY_DELIMITER = re.compile(rb"\n--(\S{1,200})[ \t]*\n(?i:content-)")
_QUOTED_FROM = re.compile(rb"\n>+From ")
_META_CHARSET = re.compile(rb"""(?i)<meta[^>]{0,200}charset\s*=\s*["']?([\w-]{1,40})""")
# No text, and no tag that could show a picture, lead anywhere or take input.
_BLANK_PAGE = re.compile(
    r"""(?> [\s\u200b-\u200d\ufeff]+ | &(?:nbsp|zwnj|\#160|\#xa0|\#820[34]);? | <!--.*?-->
          | <style.*?</style> | <title.*?</title>
          | <(?!a\s|im|svg|ifr|inp|scr|style|title|!--)[^<>]*+> )*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class Part(NamedTuple):
    """One MIME part. `text` is empty unless it is a text part."""

    media_type: str
    text: str = ""
    charset: str = ""
    encoding: str = ""
    filename: str = ""
    is_page: bool = False  # `text` is HTML, whatever the type says
    is_shown: bool = True  # False in an alternative that a mail program passes over
    document: str = ""  # one of `kinds.DOCUMENTS`, for a file whose words can be read
    data: bytes = b""  # that file, still in its transfer encoding


class PartText(NamedTuple):
    """What one part says."""

    text: str = ""
    links: Sequence[str] = ()
    hidden_text: str = ""  # what a page's styles hide
    actions: Sequence[bytes] = ()  # what it does in a browser, such as to ask for a password


class ParsedMessage(NamedTuple):
    """The top-level header fields, and every part in reading order."""

    fields: Fields
    parts: list[Part]
    charset: str = ""  # the first that any part names

    def header(self, name: bytes) -> str:
        """A field's first value as text."""
        return charsets.header_text(headers.first(self.fields, name), self.charset)


def from_text(text: str) -> ParsedMessage:
    """A message that is all body, such as a table's cell."""
    return ParsedMessage({}, [Part("text/plain", text[:MAX_TEXT_BYTES])])


def parse(raw: splice.Bytes) -> ParsedMessage:
    """Read every part of a message."""
    return _Reader().read_message(raw)


def _normalized(raw: splice.Bytes) -> bytes:
    """A message without verdicts, CRs or mbox quoting, so that all its copies read alike."""
    data = bytes(splice.without_verdicts(raw[:MAX_READ_BYTES], spamd_too=True))
    data = _with_lf(data.removeprefix(codecs.BOM_UTF8))
    if data.find(b">From ") < 0:
        return data
    # Some lines at a time, because `sub` holds an object for every match until it is done.
    pieces = []
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _UNQUOTED_AT_ONCE)
        end = len(data) if end < 0 else end
        pieces.append(_QUOTED_FROM.sub(b"\nFrom ", data[start:end]))
        start = end
    return b"".join(pieces)


def _with_lf(data: bytes) -> bytes:
    if data.find(b"\r") < 0:
        return data
    return data.replace(b"\r", b"" if b"\n" in data else b"\n")


class _Reader:
    """Walks the MIME tree by offsets, and charges all work to one message's allowances."""

    def __init__(self) -> None:
        self.fields: Fields = {}  # of the message itself
        self.parts: list[Part] = []
        self.header_bytes = headers.MAX_HEADER_BYTES
        self.text_bytes = MAX_TEXT_BYTES
        self.alternative_bytes = MAX_ALTERNATIVE_BYTES
        self.delimiter_looks = _MAX_DELIMITER_LOOKS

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
        # However much the message's own headers took, each part can still say what it is.
        head = headers.read_head(data, start, end, max(self.header_bytes, 256))
        self.header_bytes -= head.body_start - start
        start = head.body_start
        if not depth:
            self.fields = head.fields
        part, options = _describe(head.fields, default_type)
        kind = part.media_type.partition("/")[0]

        if part.media_type in MESSAGE_TYPES and depth < MAX_DEPTH:
            self.parts.append(part)
            self._read_attached(data, start, end, depth, part.encoding)
        elif (
            kind == "multipart"
            and depth < MAX_DEPTH
            and (spans := self._split(data, start, end, options.get(b"boundary", b"")))
        ):
            self.parts.append(part)
            if part.media_type == "multipart/alternative":
                self._read_alternatives(data, spans, depth)
            else:
                self._read_children(part, data, spans, depth)
        else:
            self._read_leaf(part, data, (start, end), depth, options)
        if head.stray:
            self._read_text(Part("text/plain"), self._take(head.stray, 0, len(head.stray), ""), {})
        return head.fields

    def _read_children(self, parent: Part, data: bytes, spans: list[Span], depth: int) -> None:
        inner = "message/rfc822" if parent.media_type == "multipart/digest" else "text/plain"
        for span in spans:
            if len(self.parts) < MAX_PARTS:
                self._read(data, *span, depth + 1, inner)

    def _read_alternatives(self, data: bytes, spans: list[Span], depth: int) -> None:
        # Each alternative gets the whole allowance, so that a long decoy cannot use it up.
        allowance = self.text_bytes
        chosen, best_rank, left = range(0), 0, allowance
        first = len(self.parts)
        for span in spans:
            start = len(self.parts)
            if start >= MAX_PARTS:
                break
            self.text_bytes = allowance
            self._read(data, *span, depth + 1)
            if (rank := max(map(_rank, self.parts[start:]))) >= best_rank:
                chosen, best_rank, left = range(start, len(self.parts)), rank, self.text_bytes
        for at, part in enumerate(self.parts[first:], first):
            if at in chosen:
                continue
            # An invitation is shown beside the chosen text.
            is_shown = part.is_shown and kinds.BY_TYPE.get(part.media_type) == "calendar"
            text = part.text[: left if is_shown else MAX_UNSHOWN_CHARACTERS]
            left -= len(text) if is_shown else 0
            self.parts[at] = part._replace(text=text, is_shown=is_shown)
        self.text_bytes = left

    def _read_leaf(
        self, part: Part, data: bytes, span: Span, depth: int, options: dict[bytes, bytes]
    ) -> None:
        body = memoryview(data)[span[0] : span[1]]
        kind = kinds.kind_of(part.media_type, part.filename, part.encoding, body)
        if kind == "message" and depth < MAX_DEPTH:
            self.parts.append(part)
            self._read_attached(data, *span, depth, part.encoding)
        elif kind == "signed":
            self.parts.append(part)
            # Half of the allowance, as the text inside is charged again.
            file = self._take(
                data, span[0], min(span[1], span[0] + self.text_bytes // 2), part.encoding
            )
            if depth < MAX_DEPTH and (inner := _with_lf(smime.signed_content(file))):
                self._read(inner, 0, len(inner), depth + 1)
        elif kind == "calendar":
            self._read_calendar(part, self._take(data, *span, part.encoding))
        elif kind == "heading":
            block = self._take(data, *span, part.encoding).replace(b"\r", b"").lstrip()
            self.parts.append(self._heading(headers.read_head(block, 0, len(block), len(block))[0]))
        elif kind in kinds.DOCUMENTS:
            self.parts.append(part._replace(document=kind, data=bytes(body)))
        # A container that cannot be opened shows as text.
        elif kind or part.media_type.startswith(("multipart/", *MESSAGE_TYPES)):
            self._read_text(part, self._take(data, *span, part.encoding), options, kind == "page")
        else:
            self.parts.append(part)

    def _read_attached(self, data: bytes, start: int, end: int, depth: int, encoding: str) -> None:
        if encoding in _TRANSFER_NAMES.values():
            # Half of the allowance, as the text inside is charged again.
            data = _with_lf(
                self._take(data, start, min(end, start + self.text_bytes // 2), encoding)
            )
            start, end = 0, len(data)
        first = len(self.parts)
        fields = self._read(data, headers.skip_envelope(data, start, end), end, depth + 1)
        self.parts.insert(first, self._heading(fields, self._first_charset(first)))

    def _heading(self, fields: Fields, charset: str = "") -> Part:
        text = ""
        for name in (b"subject", b"from"):
            # What repeats the message's own header is evidence once, and is counted there.
            if (value := headers.first(fields, name)) != headers.first(self.fields, name):
                text += charsets.header_text(value[:_MAX_HEADING_BYTES], charset) + "\n"
        text = text[: self.text_bytes]
        self.text_bytes -= len(text)
        return Part(kinds.HEADING, text)

    def _read_calendar(self, part: Part, body: bytes) -> None:
        from nbspam.mail import calendar

        source = charsets.to_text(calendar.unfolded(body), part.charset)
        text, page = calendar.shown(source) if "begin:v" in source.lower() else (source, "")
        self.parts.append(part._replace(text=text))
        if page:
            self.parts.append(part._replace(text=page, is_page=True))

    def _take(self, data: bytes, start: int, end: int, encoding: str) -> bytes:
        body = data[start : min(end, start + self.text_bytes, start + self.alternative_bytes)]
        self.text_bytes -= len(body)
        self.alternative_bytes -= len(body)
        return decode.undo_transfer(body, encoding)

    def _read_text(
        self, part: Part, body: bytes, options: dict[bytes, bytes], is_page: bool = False
    ) -> None:
        charset = part.charset
        if not charset and is_page:
            meta = _META_CHARSET.search(body, 0, 2048)
            # A label that could be read as ASCII cannot mean UTF-16.
            charset = meta[1].decode().lower().replace("utf-16", "utf-8") if meta else ""
        text = charsets.to_text(body, charset)
        if options.get(b"delsp", b"").lower() == b"yes":
            text = text.replace(" \r\n", "").replace(" \n", "")
        self.parts.append(
            Part(part.media_type, text, charset, part.encoding, part.filename, is_page)
        )

    def _split(self, data: bytes, start: int, end: int, boundary: bytes) -> list[Span]:
        """The spans of a multipart's children. If the boundary is wrong, go by the body's own."""
        spans = self._spans(data, start, end, boundary) if boundary else []
        if not spans and (used := _ANY_DELIMITER.search(data, start - 1, min(end, start + 4096))):
            return self._spans(data, start, end, used[1])
        return spans

    def _spans(self, data: bytes, start: int, end: int, boundary: bytes) -> list[Span]:
        delimiter = b"\n--" + boundary.rstrip()
        spans: list[Span] = []
        opened = None
        position = max(start - 1, 0)
        while self.delimiter_looks > 0 and (found := data.find(delimiter, position, end)) >= 0:
            self.delimiter_looks -= 1
            after = found + len(delimiter)
            position = data.find(b"\n", after, end)
            if position < 0:
                position = end
            rest = data[after : min(position, after + 80)].strip()
            if rest and not rest.startswith(b"--"):
                continue  # a longer boundary that starts like this one
            if opened is not None:
                spans.append((opened, max(opened, found)))
            if rest:
                return spans
            opened = min(position + 1, end)
        if opened is not None:
            spans.append((opened, end))
        return spans


def _rank(part: Part) -> int:
    """How much a mail program prefers a part: HTML to plain text, and either to the rest."""
    if not part.is_shown or not part.text or part.text.isspace():
        return 0
    if part.media_type == "text/html":
        return 1 if "</a>" not in part.text and _BLANK_PAGE.fullmatch(part.text) else 4
    return 3 if part.media_type == "text/plain" else 2


def _describe(fields: Fields, default_type: str) -> tuple[Part, dict[bytes, bytes]]:
    """A part without its text, and the parameters of its type."""
    content_type = headers.first(fields, b"content-type")
    transfer = headers.first(fields, b"content-transfer-encoding")
    disposition = headers.first(fields, b"content-disposition")
    options = headers.parameters(content_type)
    stated = _MEDIA_TYPE.match(content_type, 0, 1024)
    media_type = b"/".join(stated.groups()).lower().decode() if stated else default_type
    charset = options.get(b"charset", b"").strip(b"'\" \t,").lower()[:40].decode("latin-1")
    named = _TRANSFER_ENCODING.search(transfer.lower())
    encoding = _TRANSFER_NAMES.get(named[0][:3], named[0].decode()) if named else ""
    name = headers.parameters(disposition).get(b"filename") or options.get(b"name", b"")
    filename = decode.header_text(name, charset) if name else ""
    return Part(media_type, "", charset, encoding, filename), options

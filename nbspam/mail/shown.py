"""A message's parts as a mail program shows them: one alternative, and what a reader can open."""

import re

from nbspam.mail import charsets, decode, headers, splice
from nbspam.mail.headers import Fields
from nbspam.mail.message import MAX_DEPTH, MAX_PARTS, ParsedMessage, Part, PartReader, Span

# The type of a part that holds the Subject and From of an attached or returned message.
HEADING = "text/rfc822-headers"
MAX_ALTERNATIVE_BYTES = 3 << 19  # of all text parts, shown or not
MAX_UNSHOWN_CHARACTERS = 100_000
_MAX_HEADING_BYTES = 4000
_SNIFFED_BYTES = 1024
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")

# How a part is opened: by its type, or where that says nothing by its file ending.
_BY_TYPE = {
    "text/html": "page",
    "application/xhtml+xml": "page",
    "application/html": "page",
    "text/calendar": "calendar",
    "text/x-vcalendar": "calendar",
    "application/ics": "calendar",
    HEADING: "heading",
    "message/global-headers": "heading",
    "message/delivery-status": "text",
    "message/global-delivery-status": "text",
    "message/disposition-notification": "text",
    "message/global-disposition-notification": "text",
    "message/feedback-report": "text",
    "image/svg+xml": "svg",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/pdf": "pdf",
}
_BY_ENDING = {
    **dict.fromkeys(["htm", "html", "shtm", "shtml", "xht", "xhtml"], "page"),
    **dict.fromkeys(["ics", "vcs"], "calendar"),
    **dict.fromkeys(["eml", "mht", "mhtml"], "message"),
    **dict.fromkeys(["docx", "docm", "dotx"], "docx"),
    "txt": "text",
    "svg": "svg",
    "pdf": "pdf",
}
_DOCUMENTS = ("svg", "docx", "pdf")
_SVG_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+<[?!][^>]*+>)*\s*+<svg\s")
# No text, and no tag that could show a picture, lead anywhere or take input.
_BLANK_PAGE = re.compile(
    r"""(?> [\s\u200b-\u200d\ufeff]+ | &(?:nbsp|zwnj|\#160|\#xa0|\#820[34]);? | <!--.*?-->
          | <style.*?</style> | <title.*?</title>
          | <(?!a\s|im|svg|ifr|inp|scr|style|title|!--)[^<>]*+> )*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PAGE_START = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!--|(?:!doctype\s+html|html|head|body|meta|script|style|title|table|div|h1|p|a)[\s>])"
)


class ShownMessage(ParsedMessage):
    """A message whose headers may be raw UTF-8, whatever the charset of its body."""

    __slots__ = ()

    def header(self, name: bytes) -> str:
        """A field's first value as text."""
        return charsets.header_text(headers.first(self.fields, name), self.charset)


def parse(raw: splice.Bytes) -> ParsedMessage:
    """Read a message as a mail program would show it."""
    return ShownMessage(*_ShownReader().read_message(raw))


class _ShownReader(PartReader):
    to_text = staticmethod(charsets.to_text)
    alternative_bytes = MAX_ALTERNATIVE_BYTES

    def _take(self, data: bytes, start: int, end: int, encoding: str) -> bytes:
        size = max(min(end - start, self.text_bytes, self.alternative_bytes), 0)
        self.alternative_bytes -= size
        return super()._take(data, start, start + size, encoding)

    def _read_children(self, parent: Part, data: bytes, spans: list[Span], depth: int) -> None:
        if parent.media_type != "multipart/alternative":
            super()._read_children(parent, data, spans, depth)
            return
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
            is_shown = part.is_shown and _BY_TYPE.get(part.media_type) == "calendar"
            text = part.text[: left if is_shown else MAX_UNSHOWN_CHARACTERS]
            left -= len(text) if is_shown else 0
            self.parts[at] = part._replace(text=text, is_shown=is_shown)
        self.text_bytes = left

    def _read_leaf(
        self, part: Part, data: bytes, span: Span, depth: int, options: dict[bytes, bytes]
    ) -> None:
        way = _way_to_open(part, data, span)
        if way == "message" and depth < MAX_DEPTH:
            self.parts.append(part)
            self._read_attached(data, *span, depth, part.encoding)
        elif way == "calendar":
            self._read_calendar(part, self._take(data, *span, part.encoding))
        elif way == "heading":
            block = self._take(data, *span, part.encoding).replace(b"\r", b"").lstrip()
            self.parts.append(self._heading(headers.read_head(block, 0, len(block), len(block))[0]))
        elif way in _DOCUMENTS:
            self.parts.append(part._replace(document=way, data=data[span[0] : span[1]]))
        elif way:
            self._read_text(part, self._take(data, *span, part.encoding), options, way == "page")
        else:
            super()._read_leaf(part, data, span, depth, options)

    def _read_attached(
        self, data: bytes, start: int, end: int, depth: int, encoding: str
    ) -> Fields:
        first = len(self.parts)
        fields = super()._read_attached(data, start, end, depth, encoding)
        self.parts.insert(first, self._heading(fields, self._first_charset(first)))
        return fields

    def _heading(self, fields: Fields, charset: str = "") -> Part:
        text = ""
        for name in (b"subject", b"from"):
            # What repeats the message's own header is evidence once, and is counted there.
            if (value := headers.first(fields, name)) != headers.first(self.fields, name):
                text += charsets.header_text(value[:_MAX_HEADING_BYTES], charset) + "\n"
        text = text[: self.text_bytes]
        self.text_bytes -= len(text)
        return Part(HEADING, text)

    def _read_calendar(self, part: Part, body: bytes) -> None:
        from nbspam.mail import calendar

        source = self.to_text(calendar.unfolded(body), part.charset)
        text, page = calendar.shown(source) if "begin:v" in source.lower() else (source, "")
        self.parts.append(part._replace(text=text))
        if page:
            self.parts.append(part._replace(text=page, is_page=True))


def _rank(part: Part) -> int:
    """Mail programs prefer HTML to plain text, and either to the rest. Among equals, the last."""
    if not part.is_shown or not part.text or part.text.isspace():
        return 0
    if part.media_type == "text/html":
        return 1 if "</a>" not in part.text and _BLANK_PAGE.fullmatch(part.text) else 4
    return 3 if part.media_type == "text/plain" else 2


def _way_to_open(part: Part, data: bytes, span: Span) -> str:
    if way := _BY_TYPE.get(part.media_type):
        return way
    _, dot, ending = part.filename.rpartition(".")
    way = _BY_ENDING.get(ending.strip().lower(), "") if dot else ""
    if part.media_type.startswith("text/"):
        return way if way and way not in ("docx", "pdf") else "text"
    if not way and not part.media_type.endswith(("/octet-stream", "/unknown", "download")):
        return ""
    start, end = span
    opening = decode.undo_transfer(data[start : min(end, start + _SNIFFED_BYTES)], part.encoding)
    if way == "text" and b"\0" in opening and not opening.startswith(_UTF16_MARKS):
        return ""  # a program under a harmless name
    if opening.startswith(b"BEGIN:VCALENDAR"):
        return "calendar"
    if not way and opening.startswith(b"%PDF-"):
        return "pdf"
    if not way and _SVG_START.match(opening):
        return "svg"
    return way or ("page" if _PAGE_START.match(opening) else "")

"""Split a header block into fields, and distinguish headers from text that resembles them."""

import re
from typing import NamedTuple

# Each lower-case field name has its values in order. The values are still folded and encoded.
Fields = dict[bytes, list[bytes]]

MAX_HEADER_BYTES = 256 << 10

# The "From sender date" line that starts a message in an mbox file is called its envelope line.
DATED_ENVELOPE = (
    rb"From .{0,300}[A-Z][a-z]{2},? {1,2}(?:\w{3} {1,2}\d\d?|\d\d? \w{3} \d{4}) \d\d?:\d\d"
)

_FIELD_OR_STRAY_LINE = re.compile(rb"([!-9;-~]{1,200})[ \t]*:(?!//)(.*(?:\n[ \t].*)*)|(.+)")
_ENVELOPE = re.compile(rb">?From (?![ \t]*:).*\n")
_DATED_ENVELOPE = re.compile(DATED_ENVELOPE)
_PARAMETER = re.compile(
    rb"""(?<![\w-])([\w-]{1,40})(\*\d{0,3}\*?)?\s*=\s*(?:"([^"]*)"?|([^;\n]*))"""
)
_NEXT_PARAMETER = re.compile(rb"\s(?:\(|[\w-]+=)")
_PERCENT_ESCAPE = re.compile(rb"%([0-9A-Fa-f]{2})")
_MAX_PARAMETER_BYTES = 4096
_EMPTY_LINE = re.compile(rb"\n\r*\n")
_DELIMITER = re.compile(rb'(?s)(\\.|[()"])')

# A block without any of these is prose with a colon in it, such as "URGENT: claim your prize".
_COMMON_FIELDS = frozenset(
    b"from to cc subject date received return-path delivered-to message-id reply-to sender "
    b"mime-version content-type content-transfer-encoding content-disposition content-id "
    b"content-description content-language content-location content-length".split()
)
# Mail programs and servers write these. A web form writes only such fields as From and Subject.
_TRANSPORT_FIELDS = frozenset(
    b"received return-path delivered-to message-id mime-version content-type "
    b"content-transfer-encoding in-reply-to references list-id dkim-signature "
    b"authentication-results received-spf".split()
)
_FORM_TEXT_FIELDS = frozenset(b"message comment text body".split())


class Head(NamedTuple):
    """The header block of a message or MIME part."""

    fields: Fields
    stray: bytes  # The lines between the fields that are not fields themselves.
    body_start: int  # The offset of the body.


def read_head(data: bytes, start: int, end: int, limit: int) -> Head:
    """Read the header block of `data[start:end]`, looking at no more than `limit` bytes.

    Lines must end in LF. If the text has no header block, the body starts at `start`.
    """
    if data.startswith(b"\n", start, end):
        return Head({}, b"", start + 1)
    gap = data.find(b"\n\n", start, end)
    block_end = end if gap < 0 else gap
    read_end = min(block_end, start + limit)
    fields: Fields = {}
    stray: list[bytes] = []
    trailing: list[bytes] = []  # The lines since the last field.
    opens_with_field = False
    for name, value, line in _FIELD_OR_STRAY_LINE.findall(data, start, read_end):
        if line:
            trailing.append(line)
            continue
        if trailing:
            stray += trailing
            trailing = []
        elif not fields:
            opens_with_field = True
        fields.setdefault(name.lower(), []).append(value)
    if len(_COMMON_FIELDS.intersection(fields)) < (1 if opens_with_field else 3):
        return Head({}, b"", start)
    if trailing:  # The empty line is missing, so the body starts right after the last field.
        body_start = read_end - len(b"\n".join(trailing))
        if data[read_end - 1] == ord("\n"):
            body_start -= 1
    else:
        body_start = min(block_end + 2, end)
    return Head(fields, b"\n".join(stray), body_start)


def is_form_post(fields: Fields, has_body: bool) -> bool:
    r"""Return whether "Name: value" lines are the text of a web form, and not a mail header.

    They are if none comes from a mail system, and the message must be among them.

    >>> is_form_post(fields_of(b"Name: Bob\nSubject: Hello\nMessage: Call me\n"), has_body=False)
    True
    """
    if not _TRANSPORT_FIELDS.isdisjoint(fields):
        return False
    if has_body:
        return not _FORM_TEXT_FIELDS.isdisjoint(fields)
    return any(name not in _COMMON_FIELDS and not name.startswith(b"x-") for name in fields)


def head_of(raw: bytes, start: int = 0, end: int | None = None) -> tuple[Fields, int]:
    """Return the fields of `raw[start:end]` and the offset of its body. Lines may end in CRLF."""
    end = min(len(raw) if end is None else end, start + MAX_HEADER_BYTES)
    gap = _EMPTY_LINE.search(raw, start, end)
    body_start = gap.end() if gap else end
    block = raw[start:body_start].replace(b"\r", b"")
    first_field = skip_envelope(block, 0, len(block))
    return read_head(block, first_field, len(block), len(block)).fields, body_start


def fields_of(raw: bytes) -> Fields:
    r"""Return the header fields of a raw message.

    >>> fields_of(b"Subject: Hello\r\n\r\nThe body")
    {b'subject': [b' Hello']}
    """
    return head_of(raw)[0]


def skip_envelope(data: bytes, start: int, end: int) -> int:
    """Return the offset after an mbox envelope line, or `start` if there is none.

    A line of prose such as "From now on, ..." is not taken for an envelope line.
    """
    line = _ENVELOPE.match(data, start, end)
    if line and (_DATED_ENVELOPE.match(line[0]) or read_head(data, line.end(), end, 8192).fields):
        return line.end()
    return start


def first(fields: Fields, name: bytes) -> bytes:
    """Return the first value of the field with this lower-case name, or b"" if it is missing."""
    return fields[name][0] if name in fields else b""


def without_comments(value: bytes, specials: bytes | None) -> bytes:
    """Remove the comments and quotation marks from a field's value.

    Inside a quoted string, each byte of `specials` becomes `_`, so that it cannot be mistaken for
    syntax. If `specials` is None, quoted strings are removed whole. A comment or quoted string that
    is never closed runs to the end of the value.

    >>> without_comments(b'"Lee, Kim"(at home)<kim@example.org>', b",")
    b'Lee_ Kim <kim@example.org>'
    """
    kept = []
    depth = 0
    is_quoted = False
    for piece in _DELIMITER.split(value):
        if piece == b'"' and not depth:
            is_quoted = not is_quoted
        elif is_quoted and specials:
            kept.append(piece.translate(bytes.maketrans(specials, b"_" * len(specials))))
        elif is_quoted:
            kept.append(b" ")
        elif piece == b"(":
            depth += 1
            kept.append(b" ")
        elif depth:
            if piece == b")":
                depth -= 1
        else:
            kept.append(piece)
    return b"".join(kept)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """Return a field's `name=value` parameters. RFC 2231 continuations and escapes are undone.

    >>> parameters(b'text/plain; Charset="utf-8"; name*0=a; name*1=.txt')
    {b'charset': b'utf-8', b'name': b'a.txt'}
    """
    by_name: dict[bytes, bytes] = {}
    if not value:
        return by_name
    for name, section, quoted, bare in _PARAMETER.findall(value, 0, _MAX_PARAMETER_BYTES):
        name = name.lower()
        text = quoted.replace(b"\n", b"") or _NEXT_PARAMETER.split(bare, 1)[0].strip()
        if section.endswith(b"*"):
            text = _PERCENT_ESCAPE.sub(
                lambda escape: bytes([int(escape[1], 16)]), text.split(b"'", 2)[-1]
            )
        if section.strip(b"*0"):  # This continues an earlier section, as name*1 does name*0.
            by_name[name] = by_name.get(name, b"") + text
        else:
            by_name.setdefault(name, text)
    return by_name

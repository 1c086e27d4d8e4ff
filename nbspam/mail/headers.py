"""Find a header block's fields, and tell headers from text that only looks like them."""

import re
from typing import NamedTuple

Fields = dict[bytes, list[bytes]]

MAX_HEADER_BYTES = 256 << 10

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
_GAP = re.compile(rb"\n\r*\n")
_DELIMITER = re.compile(rb'(?s)(\\.|[()"])')

# A block without any of these is prose with a colon in it, such as "URGENT: claim your prize".
_TELLTALE_FIELDS = frozenset(
    b"from to cc subject date received return-path delivered-to message-id reply-to sender "
    b"mime-version content-type content-transfer-encoding content-disposition content-id "
    b"content-description content-language content-location content-length".split()
)


class Head(NamedTuple):
    """The start of a message or MIME part."""

    fields: Fields  # by lower-case name, values still folded and encoded
    stray: bytes  # lines among the fields that are not fields
    body_start: int


def read_head(data: bytes, start: int, end: int, limit: int) -> Head:
    """Read the fields in `data[start:end]` (LF line ends) from at most `limit` bytes."""
    if data.startswith(b"\n", start, end):
        return Head({}, b"", start + 1)
    gap = data.find(b"\n\n", start, end)
    block_end = end if gap < 0 else gap
    read_end = min(block_end, start + limit)
    fields: Fields = {}
    stray: list[bytes] = []
    trailing: list[bytes] = []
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
    if len(_TELLTALE_FIELDS.intersection(fields)) < (1 if opens_with_field else 3):
        return Head({}, b"", start)
    if trailing:  # the empty line is missing, and the body follows the last field
        body_start = read_end - len(b"\n".join(trailing)) - (data[read_end - 1] == ord("\n"))
    else:
        body_start = min(block_end + 2, end)
    return Head(fields, b"\n".join(stray), body_start)


def head_of(raw: bytes, start: int = 0, end: int | None = None) -> tuple[Fields, int]:
    """The fields of a message or part with any line ends, and where its body starts."""
    end = min(len(raw) if end is None else end, start + MAX_HEADER_BYTES)
    gap = _GAP.search(raw, start, end)
    body_start = gap.end() if gap else end
    block = raw[start:body_start].replace(b"\r", b"")
    first_field = skip_envelope(block, 0, len(block))
    return read_head(block, first_field, len(block), len(block)).fields, body_start


def fields_of(raw: bytes) -> Fields:
    """A whole message's header fields."""
    return head_of(raw)[0]


def skip_envelope(data: bytes, start: int, end: int) -> int:
    """Where the message starts, past an mbox `From ` line but not past "From now on, ..."."""
    line = _ENVELOPE.match(data, start, end)
    if line and (_DATED_ENVELOPE.match(line[0]) or read_head(data, line.end(), end, 8192).fields):
        return line.end()
    return start


def first(fields: Fields, name: bytes) -> bytes:
    """The first value of a field, or nothing."""
    return fields[name][0] if name in fields else b""


def without_comments(value: bytes, specials: bytes | None) -> bytes:
    """A field without comments or quotation marks, and with `_` for `specials` that were quoted.

    With no `specials`, all that was quoted is left out.
    What follows an unclosed comment or quotation mark is part of it.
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
            depth -= piece == b")"
        else:
            kept.append(piece)
    return b"".join(kept)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """A field's `name=value` parameters. RFC 2231 forms are joined and unescaped."""
    found: dict[bytes, bytes] = {}
    if not value:
        return found
    for name, section, quoted, bare in _PARAMETER.findall(value, 0, _MAX_PARAMETER_BYTES):
        name = name.lower()
        text = quoted.replace(b"\n", b"") or _NEXT_PARAMETER.split(bare, 1)[0].strip()
        if section.endswith(b"*"):
            text = _PERCENT_ESCAPE.sub(
                lambda escape: bytes([int(escape[1], 16)]), text.split(b"'", 2)[-1]
            )
        if section.strip(b"*0"):
            found[name] = found.get(name, b"") + text
        else:
            found.setdefault(name, text)
    return found

"""Add and remove verdict header fields, leaving every other byte of the message unchanged."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence

Bytes = bytes | bytearray

_EMPTY_LINE = re.compile(rb"\n\r?\n")
_FIELD_START = re.compile(rb"[!-9;-~]+[ \t]*:")
_FIELD_END = re.compile(rb"\n(?![ \t])")


def _field_starts(names: bytes) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Return patterns for fields with these name prefixes: on the first line, and on later ones."""
    # One pattern with `^` would do, but a search that starts with a literal is many times faster.
    name = rb"(?i:%s)[!-9;-~]*[ \t]*:" % names
    return re.compile(name), re.compile(b"\n" + name)


_NBSPAM_FIELDS = _field_starts(rb"x-nbspam-")
_NBSPAM_AND_SPAMD_FIELDS = _field_starts(rb"x-nbspam-|x-spam-")


def header_end(raw: Bytes) -> int:
    """Return the offset just past the first empty line, or the length if there is none."""
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    gap = _EMPTY_LINE.search(raw)
    return gap.end() if gap else len(raw)


def without_verdicts(raw: Bytes, spamd_too: bool = False) -> Bytes:
    """Remove a message's `X-Nbspam-*` fields, and with `spamd_too` its `X-Spam-*` fields."""
    view = memoryview(raw)
    kept = bytearray()
    position = 0
    at_top, further_on = _NBSPAM_AND_SPAMD_FIELDS if spamd_too else _NBSPAM_FIELDS
    for start, end in _field_spans(raw, at_top, further_on):
        kept += view[position:start]
        position = end
    if not position:
        return raw
    kept += view[position:]
    return kept


def _field_spans(
    raw: Bytes, at_top: re.Pattern[bytes], further_on: re.Pattern[bytes]
) -> Iterator[tuple[int, int]]:
    stop = header_end(raw)
    if at_top.match(raw, top := _past_byte_order_mark(raw), stop):
        yield top, _field_end(raw, top)
    for match in further_on.finditer(raw, 0, stop):
        yield match.start() + 1, _field_end(raw, match.end())


def _past_byte_order_mark(raw: Bytes) -> int:
    return len(BOM_UTF8) if raw.startswith(BOM_UTF8) else 0


def _field_end(raw: Bytes, position: int) -> int:
    """Return the offset past the line at `position` and its complete continuation lines."""
    if end := _FIELD_END.search(raw, position):
        return end.end()
    return raw.rfind(b"\n", position) + 1 or len(raw)


def with_headers(raw: Bytes, headers: Sequence[str]) -> list[bytes | memoryview]:
    r"""Insert `headers` at the top of a message, after any mbox envelope line.

    The result is a list of pieces to write in order, so that a large message is not copied.

    >>> b"".join(with_headers(b"Subject: Hi\r\n\r\n", ["X-Nbspam-Verdict: ham"]))
    b'X-Nbspam-Verdict: ham\r\nSubject: Hi\r\n\r\n'
    """
    top = _past_byte_order_mark(raw)
    envelope_end = raw.find(b"\n") + 1 if raw.startswith(b"From ", top) else 0
    position = envelope_end
    # Two kinds of first line must stay first. An indented line would otherwise continue our last
    # field, and a byte order mark is valid only at the start of the file.
    is_indented = raw.startswith((b" ", b"\t"), position)
    has_byte_order_mark = top > position and _FIELD_START.match(raw, top)
    if (is_indented or has_byte_order_mark) and raw.find(b"\n", position) >= 0:
        position = _field_end(raw, position)
    # The envelope line is the delivery agent's, and may end differently from the message.
    line_end = raw.find(b"\n", envelope_end) + 1 or envelope_end
    newline = "\r\n" if raw.endswith(b"\r\n", 0, line_end) else "\n"
    added = "".join(header + newline for header in headers).encode("ascii")
    view = memoryview(raw)
    return [view[:position], added, view[position:]]

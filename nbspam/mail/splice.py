"""Add and remove verdict headers by cutting bytes. A message is never re-serialised."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence

Bytes = bytes | bytearray

_EMPTY_LINE = re.compile(rb"\n\r?\n")
_FIELD_START = re.compile(rb"[!-9;-~]+[ \t]*:")
_FIELD_END = re.compile(rb"\n(?![ \t])")


def _field_starts(names: bytes) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    # Two patterns, as a search that starts with a literal is many times faster than `^`.
    name = rb"(?i:%s)[!-9;-~]*[ \t]*:" % names
    return re.compile(name), re.compile(b"\n" + name)


_OURS = _field_starts(rb"x-nbspam-")
_OURS_AND_SPAMDS = _field_starts(rb"x-nbspam-|x-spam-")


def header_end(raw: Bytes) -> int:
    """Where the body starts: just past the first empty line, or the end if there is none."""
    if raw.startswith((b"\n", b"\r\n")):
        return raw.index(b"\n") + 1
    gap = _EMPTY_LINE.search(raw)
    return gap.end() if gap else len(raw)


def without_verdicts(raw: Bytes, spamd_too: bool = False) -> Bytes:
    """The message less its `X-Nbspam-*` fields, and on request its `X-Spam-*` fields."""
    view = memoryview(raw)
    kept = bytearray()
    position = 0
    for start, end in _fields(raw, *(_OURS_AND_SPAMDS if spamd_too else _OURS)):
        kept += view[position:start]
        position = end
    if not position:
        return raw
    kept += view[position:]
    return kept


def _fields(
    raw: Bytes, at_top: re.Pattern[bytes], further_on: re.Pattern[bytes]
) -> Iterator[tuple[int, int]]:
    stop = header_end(raw)
    if at_top.match(raw, top := _past_byte_order_mark(raw), stop):
        yield top, _field_end(raw, top)
    for found in further_on.finditer(raw, 0, stop):
        yield found.start() + 1, _field_end(raw, found.end())


def _past_byte_order_mark(raw: Bytes) -> int:
    return len(BOM_UTF8) if raw.startswith(BOM_UTF8) else 0


def _field_end(raw: Bytes, position: int) -> int:
    """Just past the line at `position` and every finished line that continues it."""
    if end := _FIELD_END.search(raw, position):
        return end.end()
    return raw.rfind(b"\n", position) + 1 or len(raw)


def with_headers(raw: Bytes, headers: Sequence[str]) -> list[bytes | memoryview]:
    """The pieces of `raw` with `headers` on top, after any envelope line."""
    top = _past_byte_order_mark(raw)
    at = envelope_end = raw.find(b"\n") + 1 if raw.startswith(b"From ", top) else 0
    # An indented first line would become the continuation of our last header. A byte order mark
    # would spoil the field behind it if it did not open the file, so that field stays first too.
    stays_first = raw.startswith((b" ", b"\t"), at) or (top > at and _FIELD_START.match(raw, top))
    if stays_first and raw.find(b"\n", at) >= 0:
        at = _field_end(raw, at)
    # The envelope line is the delivery agent's, and may end differently from the message.
    line_end = raw.find(b"\n", envelope_end) + 1 or envelope_end
    newline = "\r\n" if raw.endswith(b"\r\n", 0, line_end) else "\n"
    added = "".join(header + newline for header in headers).encode("ascii")
    view = memoryview(raw)
    return [view[:at], added, view[at:]]

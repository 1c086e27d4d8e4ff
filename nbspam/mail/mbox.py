"""Split an mbox stream into messages in bounded memory, and recognise deleted messages."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from nbspam.mail import charsets, folder_names
from nbspam.mail.headers import DATED_ENVELOPE, MAX_HEADER_BYTES
from nbspam.mail.message import MAX_READ_BYTES

_FIELD = rb"[!-9;-~]{1,80}:"
# Some programs do not quote "From " in bodies, so that word alone does not start a message. The
# line must also have a date, or have only a sender or a time and be followed by a header field.
_SEPARATOR = re.compile(
    rb"\n(?=%s|From (?:\S{0,300}|.{0,300}\d:\d\d.{0,40}) {0,9}\r?\n%s)" % (DATED_ENVELOPE, _FIELD)
)
_LONGEST_SEPARATOR = 512
_CHUNK_BYTES = 1 << 20
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*From ")
_ENDS_IN_CR = re.compile(rb"[\r\n]*[^\r\n]+\r+[^\r\n]")
_ENVELOPE_AND_FIELD = re.compile(rb"From .*\n" + _FIELD)
_PATCH_ENVELOPE = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")  # As git writes it.
_EMPTY_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length):[ \t]*(\d{1,12})[ \t]*\r?\n")
_MAX_BYTES_AFTER_BODY = len(b"\r\n\r\n")
# Pine and UW IMAP keep their own state in a dummy first message.
_FOLDER_STATE = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"

# The fields in which each writer keeps a message's state, and the values that mean deleted.
_DELETED = {
    b"x-mozilla-status": re.compile(rb"[0-9a-f]{3}[89a-f]", re.I),  # Thunderbird: bit 0x8
    b"x-mozilla-status2": re.compile(rb"[0-9a-f]{2}[2367abef][0-9a-f]{5}", re.I),  # 0x200000
    b"x-status": re.compile(rb"[AFTRON $]*D[AFTRON $]*"),  # mutt, Alpine, Dovecot
    b"status": re.compile(rb"[RONU]*D[RONU]*"),
    b"x-evolution": re.compile(rb"[0-9a-f]{8}-[0-9a-f]{3}[2367abef](?:;.*)?", re.I | re.S),  # 0x2
    b"x-rmail-attributes": re.compile(rb"[A-]D[A-Za-z-]*"),
}
_GMAIL_LABELS = b"x-gmail-labels"  # Google Takeout writes these in the account's language.
_STATE_FIELD = re.compile(
    rb"\n(%s):(.*(?:\n[ \t].*)*)" % b"|".join([*_DELETED, _GMAIL_LABELS]), re.I
)


def opens_mbox(start: bytes) -> bool:
    """Return whether a file that begins with these bytes may be an mbox."""
    return _OPENING.match(start) is not None


def has_envelope(start: bytes) -> bool:
    """Return whether a file begins with a real envelope line, and not just the word "From"."""
    first_chunk = next(_chunks(io.BytesIO(), start))
    return _SEPARATOR.match(b"\n" + _trimmed(first_chunk)) is not None


def holds_several(raw: bytes) -> bool:
    """Return whether bytes that were given as one message are clearly an mbox of several.

    A patch from `git format-patch` in the body does not count as a second message.
    """
    if not opens_mbox(raw) or raw.count(b"From ") < 2:
        return False
    later_messages = islice(split(io.BytesIO(raw)), 1, None)
    return any(
        _ENVELOPE_AND_FIELD.match(message) and not _PATCH_ENVELOPE.match(message)
        for message in later_messages
    )


def is_deleted(message: bytes) -> bool:
    """Return whether a mail program has deleted the message, but not yet compacted the mbox."""
    state = _state_fields(message)
    is_marked = any(_DELETED[name].fullmatch(state[name]) for name in state.keys() & _DELETED)
    return is_marked or bool(_gmail_labels(state) & folder_names.TRASH)


def is_gmail_spam(message: bytes) -> bool:
    """Return whether the message was in Spam when Google Takeout exported the account."""
    if b"\nX-Gmail-Labels:" not in message[:1000]:
        return False
    return bool(_gmail_labels(_state_fields(message)) & folder_names.JUNK)


def _gmail_labels(state: dict[bytes, bytes]) -> set[str]:
    text = charsets.header_text(state.get(_GMAIL_LABELS, b""), "")
    return set(map(folder_names.plain, text.split(",")))


def split(stream: io.BufferedIOBase, start: bytes = b"") -> Iterator[bytes]:
    r"""Yield each message with its envelope line, truncated to `MAX_READ_BYTES`.

    `start` holds any bytes that have already been read from the stream.

    >>> mbox = b"From kim\nSubject: One\n\nFrom lee\nSubject: Two\n"
    >>> list(split(io.BytesIO(mbox)))
    [b'From kim\nSubject: One\n\n', b'From lee\nSubject: Two\n']
    """
    pieces = _pieces(_chunks(stream, start))
    for untrimmed in _joined_by_content_length(pieces):
        message = _trimmed(untrimmed)
        if message and _FOLDER_STATE not in message[:1000]:
            yield message


def _state_fields(message: bytes) -> dict[bytes, bytes]:
    fields = _STATE_FIELD.findall(message, 0, _body_start(message))
    # The first field of each name wins, because a mail program writes its own above the sender's.
    return {name.lower(): value.strip() for name, value in reversed(fields)}


def _body_start(message: bytes) -> int:
    gap = _EMPTY_LINE.search(message, 0, MAX_HEADER_BYTES)
    return gap.end() if gap else min(len(message), MAX_HEADER_BYTES)


def _trimmed(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")


def _chunks(stream: io.BufferedIOBase, start: bytes) -> Iterator[bytes]:
    """Return the stream in chunks. If its lines end in CR alone, as on old Macs, they get LF."""
    start += stream.read(max(0, _LONGEST_SEPARATOR - len(start)))
    chunks = chain([start], iter(partial(stream.read1, _CHUNK_BYTES), b""))
    if _ENDS_IN_CR.match(start):
        return (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return chunks


def _pieces(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield the bytes between separators, truncated, each with the offset at which it ends."""
    piece = bytearray()
    carried_over = b""
    offset = 0  # The offset of `data` in the stream.
    for chunk in chain(filter(None, chunks), [b""]):  # An empty chunk marks the end.
        data = carried_over + chunk
        start = 0
        ends = [separator.end() for separator in _SEPARATOR.finditer(data)]
        if not chunk:
            ends.append(len(data))
        for end in ends:
            piece += data[start:end]
            del piece[MAX_READ_BYTES:]
            whole, piece = bytes(piece), bytearray()
            yield whole, offset + end
            start = end
        # A separator may lie across two chunks, so the end of this one is searched again.
        searched = max(start, len(data) - _LONGEST_SEPARATOR)
        if len(piece) < MAX_READ_BYTES:
            piece += data[start:searched]
        carried_over = data[searched:]
        offset += searched


def _joined_by_content_length(pieces: Iterator[tuple[bytes, int]]) -> Iterator[bytes]:
    """Rejoin the pieces of a message whose Content-Length spans them, as in the mboxcl2 format.

    A sender can write that field too, so it is believed only if it points at the end of a piece.
    """
    ahead: deque[tuple[bytes, int]] = deque()
    ends_ahead: set[int] = set()

    def take() -> tuple[bytes, int] | None:
        if not ahead:
            return next(pieces, None)
        ends_ahead.discard(ahead[0][1])
        return ahead.popleft()

    start = 0
    while taken := take():
        message, end = taken
        stated_end = start + _stated_size(message)
        if stated_end > end:
            while (not ahead or ahead[-1][1] < stated_end) and (piece := next(pieces, None)):
                ahead.append(piece)
                ends_ahead.add(piece[1])
            if ends_ahead.intersection(range(stated_end, stated_end + _MAX_BYTES_AFTER_BODY + 1)):
                parts = [message]
                while end < stated_end and (taken := take()):
                    parts.append(taken[0])
                    end = taken[1]
                message = b"".join(parts)
        yield message
        start = end


def _stated_size(message: bytes) -> int:
    """Return a message's size according to its Content-Length, or 0 if missing or too large."""
    body_start = _body_start(message)
    field = _CONTENT_LENGTH.search(message, 0, body_start)
    size = body_start + int(field[1]) if field else 0
    return size if size <= MAX_READ_BYTES else 0

"""Split an mbox stream into messages, in bounded memory, and read the marks of deletion."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from nbspam.mail import charsets, folder_names
from nbspam.mail.headers import DATED_ENVELOPE, MAX_HEADER_BYTES
from nbspam.mail.message import MAX_READ_BYTES

_FIELD = rb"[!-9;-~]{1,80}:"
# Not every writer quotes "From " in bodies, so a separator must also look like one: it has a
# date, or it has only a sender and a header follows.
_SEPARATOR = re.compile(
    rb"\n(?=%s|From (?:\S{0,300}|.{0,300}\d:\d\d.{0,40}) {0,9}\r?\n%s)" % (DATED_ENVELOPE, _FIELD)
)
_LONGEST_SEPARATOR = 512
_CHUNK_BYTES = 1 << 20
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*From ")
_ENDS_IN_CR = re.compile(rb"[\r\n]*[^\r\n]+\r+[^\r\n]")
_ENVELOPE_AND_FIELD = re.compile(rb"From .*\n" + _FIELD)
_PATCH_ENVELOPE = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")  # git's
_GAP = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length):[ \t]*(\d{1,12})[ \t]*\r?\n")
_MOST_BYTES_AFTER_BODY = len(b"\r\n\r\n")
# Pine and UW IMAP keep their own state in a pretended first message.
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
_GMAIL_LABELS = b"x-gmail-labels"  # which Google Takeout writes in the account's language
_STATE_FIELD = re.compile(
    rb"\n(%s):(.*(?:\n[ \t].*)*)" % b"|".join([*_DELETED, _GMAIL_LABELS]), re.I
)


def opens_mbox(start: bytes) -> bool:
    """Whether a file that begins with these bytes may be a mailbox."""
    return _OPENING.match(start) is not None


def has_envelope(start: bytes) -> bool:
    """Whether it surely is one, and not text that starts with the word."""
    return _SEPARATOR.match(b"\n" + _trimmed(next(_chunks(io.BytesIO(), start)))) is not None


def holds_several(raw: bytes) -> bool:
    """Whether what was given as one message is plainly a mailbox of more."""
    if not opens_mbox(raw) or raw.count(b"From ") < 2:
        return False
    return any(
        _ENVELOPE_AND_FIELD.match(later) and not _PATCH_ENVELOPE.match(later)
        for _, later in pairwise(split(io.BytesIO(raw)))
    )


def is_deleted(message: bytes) -> bool:
    """Whether a mail program has deleted the message, but not yet compacted the mailbox."""
    state = _state(message)
    is_marked = any(_DELETED[name].fullmatch(state[name]) for name in state.keys() & _DELETED)
    return is_marked or bool(_gmail_labels(state) & folder_names.TRASH)


def is_gmail_spam(message: bytes) -> bool:
    """Whether the message was in Spam when Google exported the account."""
    if b"\nX-Gmail-Labels:" not in message[:1000]:
        return False
    return bool(_gmail_labels(_state(message)) & folder_names.JUNK)


def _gmail_labels(state: dict[bytes, bytes]) -> set[str]:
    text = charsets.header_text(state.get(_GMAIL_LABELS, b""), "")
    return set(map(folder_names.plain, text.split(",")))


def split(stream: io.BufferedIOBase, start: bytes = b"") -> Iterator[bytes]:
    """Each message with its envelope line, cut to as much as will be parsed.

    `start` is what has been read from the stream already.
    """
    for message in map(_trimmed, _joined(_pieces(_chunks(stream, start)))):
        if message and _FOLDER_STATE not in message[:1000]:
            yield message


def _state(message: bytes) -> dict[bytes, bytes]:
    fields = _STATE_FIELD.findall(message, 0, _body_start(message))
    # The first of each counts, as a mail program writes its own above any that the sender did.
    return {name.lower(): value.strip() for name, value in reversed(fields)}


def _body_start(message: bytes) -> int:
    gap = _GAP.search(message, 0, MAX_HEADER_BYTES)
    return gap.end() if gap else min(len(message), MAX_HEADER_BYTES)


def _trimmed(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")


def _chunks(stream: io.BufferedIOBase, start: bytes) -> Iterator[bytes]:
    """The stream, with LF for CR if it ends its lines as old Macs did."""
    start += stream.read(max(0, _LONGEST_SEPARATOR - len(start)))
    chunks = chain([start], iter(partial(stream.read1, _CHUNK_BYTES), b""))
    if _ENDS_IN_CR.match(start):
        return (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return chunks


def _pieces(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
    """What lies between separators, cut to the read limit, and the offset at which it ends."""
    piece = bytearray()
    held = b""
    offset = 0  # of `data`
    for chunk in chain(filter(None, chunks), [b""]):
        data = held + chunk
        start = 0
        ends = [separator.end() for separator in _SEPARATOR.finditer(data)]
        for end in ends if chunk else [*ends, len(data)]:
            piece += data[start:end]
            del piece[MAX_READ_BYTES:]
            whole, piece = bytes(piece), bytearray()
            yield whole, offset + end
            start = end
        # A separator may lie across two chunks, so the end of this one is searched again.
        searched = max(start, len(data) - _LONGEST_SEPARATOR)
        if len(piece) < MAX_READ_BYTES:
            piece += data[start:searched]
        held = data[searched:]
        offset += searched


def _joined(pieces: Iterator[tuple[bytes, int]]) -> Iterator[bytes]:
    """Put together the pieces of a message whose Content-Length spans them, as in mboxcl2.

    Senders write that field too, so it counts only if it leads exactly to the end of a piece.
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
            if ends_ahead.intersection(range(stated_end, stated_end + _MOST_BYTES_AFTER_BODY + 1)):
                parts = [message]
                while end < stated_end and (taken := take()):
                    parts.append(taken[0])
                    end = taken[1]
                message = b"".join(parts)
        yield message
        start = end


def _stated_size(message: bytes) -> int:
    """The size that its Content-Length gives a message, or 0. Looking ahead has its limit."""
    body_start = _body_start(message)
    field = _CONTENT_LENGTH.search(message, 0, body_start)
    size = body_start + int(field[1]) if field else 0
    return size if size <= MAX_READ_BYTES else 0

"""Identify a message regardless of what delivery added to it, and summarise it for display.

Journals store identities, so a message's identity must never change between releases.
"""

import codecs
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from nbspam.mail import decode, headers, splice
from nbspam.mail.message import ParsedMessage

IDENTITY_BYTES = 16
# An identity is computed from at most this many bytes of a message.
MAX_IDENTITY_READ = 1 << 20

_HEADER_BYTES = 256 << 10
_BODY_BYTES = 128 << 10
_SENDERS_FIELDS = (b"from", b"to", b"cc", b"date", b"message-id")
_NO_FIELDS = b"\n" * (len(_SENDERS_FIELDS) + 1)  # What `_written_fields` gives for a bare text.
_WRITTEN_FIELD = re.compile(
    rb"\n((?i:subject|%s))[ \t]*:(.*(?:\n[ \t].*)*)" % b"|".join(_SENDERS_FIELDS)
)
_SHOWN_CHARACTERS = 200

# The tags that filters and gateways add to a subject: [SPAM], {Spam?}, ***SPAM(6.1)***, "Junk:".
_ENCLOSED = (
    r"\[[^][]{0,60}\]+|\{[^{}]{0,60}\}|\([^()]{0,60}\)|<[^<>]{0,60}>"
    r"|[*+#!=]{1,9} ?\w[^*+#!=]{0,40}[*+#!=]{1,9}"
)
_NAMED = r"(?:(?:possible|probable|suspected) )?(?:spam|junk|bulk|external|ext)\b ?[-:?!]*"
_LEADING_TAGS = re.compile(rf"(?i)(?>(?:(?:{_ENCLOSED}|{_NAMED})[-: ]*+)*)")
_TRAILING_TAG = re.compile(r"(?i) ?(?:[\[{(]|\*{1,9}) ?(?:spam|junk|external)\b[^ ]{0,20} ?\**$")
ID_PREFIX = "id:"
_ID_BYTES = 6


class MessageSummary(NamedTuple):
    """The From, Subject and Date fields, each as one short line. A missing field is ""."""

    sender: str = ""
    subject: str = ""
    date: str = ""

    def sent(self) -> datetime | None:
        """Return the date, or None if it cannot be parsed. A date without a zone is in UTC."""
        from email.utils import parsedate_to_datetime  # Imported here to speed up a cold start.

        try:
            moment = parsedate_to_datetime(self.date)
        except (ValueError, OverflowError):
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def as_json(self) -> dict[str, str | None]:
        """Return the fields as JSON output has them, with the date in ISO 8601."""
        sent = self.sent()
        date = sent.isoformat() if sent else None
        return {"from": self.sender, "subject": self.subject, "date": date}


def summary_of(message: ParsedMessage) -> MessageSummary:
    """Return the sender, subject and date by which a list shows a message."""
    if not message.fields:  # This shortcut is for the many rows of a table.
        return MessageSummary()
    return MessageSummary(
        _one_line(message.header(b"from"))[:_SHOWN_CHARACTERS],
        _one_line(message.header(b"subject"))[:_SHOWN_CHARACTERS],
        date_of(message),
    )


class Preview(NamedTuple):
    """The text that is printed beside a verdict, so that the user can recognise the message."""

    sender: str = ""
    subject: str = ""
    opening: str = ""  # The start of the body, if there is neither a sender nor a subject.

    def fields(self) -> dict[str, str]:
        """Return the sender and subject under their names in JSON and CSV output."""
        return {"from": self.sender, "subject": self.subject}


def preview_of(message: ParsedMessage) -> Preview:
    """Return a message's sender and subject, or its opening words if it has neither."""
    summary = summary_of(message)
    if summary.sender or summary.subject:
        return Preview(summary.sender, summary.subject)
    text = next((part.text for part in message.parts if part.text), "")
    return Preview(opening=_one_line(text[: 10 * _SHOWN_CHARACTERS])[:_SHOWN_CHARACTERS])


def date_of(message: ParsedMessage) -> str:
    """Return the Date field as one short line."""
    return _one_line(headers.first(message.fields, b"date")[:_SHOWN_CHARACTERS].decode("latin-1"))


def identity_of(message: bytes | bytearray | str) -> bytes:
    r"""Return a hash of what the sender wrote: addresses, date, Message-ID, subject and body.

    Other header fields, line ends, mbox quoting and a filter's tag on the subject make no
    difference. A `str` is taken as a body without headers.

    >>> sent = b"Subject: Lunch\n\nAt noon?\n"
    >>> delivered = b"Received: by mx\r\nSubject: [SPAM] Lunch\r\n\r\nAt noon?\r\n"
    >>> identity_of(sent) == identity_of(delivered)
    True
    """
    if isinstance(message, str):
        written = _NO_FIELDS
        body = message[:MAX_IDENTITY_READ].encode(errors="surrogatepass")
    else:
        fields, body = _split(bytes(message[:MAX_IDENTITY_READ]))
        written = _written_fields(fields)
    opening = body[: 2 * _BODY_BYTES].translate(None, b"\r\n>")[:_BODY_BYTES].strip()
    return sha256(written + opening).digest()[:IDENTITY_BYTES]


def _written_fields(fields: headers.Fields) -> bytes:
    """Return the header fields that an identity depends on, each ended by a line feed."""
    values = [headers.first(fields, name).translate(None, b" \t\n") for name in _SENDERS_FIELDS]
    subject = _untagged(decode.header_text(headers.first(fields, b"subject"), ""))
    return b"\n".join([*values, subject.encode(), b""])


def _split(raw: bytes) -> tuple[headers.Fields, bytes]:
    """Return the header fields and the body of a raw message."""
    raw = raw.removeprefix(codecs.BOM_UTF8)
    raw = raw.replace(b"\r", b"" if b"\n" in raw else b"\n")
    # In well-formed mail, finding only the hashed fields is four times faster than parsing all.
    gap = raw.find(b"\n\n", 0, _HEADER_BYTES)
    matches = _WRITTEN_FIELD.findall(b"\n" + raw[: max(gap, 0)])
    fields = {name.lower(): [value] for name, value in reversed(matches)}
    if b"from" in fields and b"date" in fields:
        return fields, raw[gap + 2 :]
    raw = bytes(splice.without_verdicts(raw, spamd_too=True))
    head = headers.read_head(raw, headers.skip_envelope(raw, 0, len(raw)), len(raw), _HEADER_BYTES)
    return head.fields, head.stray + raw[head.body_start :]


def _untagged(subject: str) -> str:
    subject = _one_line(subject)[:1000]
    tags = _LEADING_TAGS.match(subject)
    return _TRAILING_TAG.sub("", subject[tags.end() if tags else 0 :])


def _one_line(text: str) -> str:
    if not text.isascii():  # Replace the lone surrogates that stand for undecodable bytes.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(text.split())


def id_of(identity: bytes) -> str:
    """Return the short form of an identity that users type, such as `id:3fa94c01b27e`."""
    return ID_PREFIX + identity[:_ID_BYTES].hex()


def is_id(text: str) -> bool:
    """Return whether a text has the form that `id_of` gives."""
    return bool(re.fullmatch(f"(?i){ID_PREFIX}[0-9a-f]{{{2 * _ID_BYTES}}}", text))

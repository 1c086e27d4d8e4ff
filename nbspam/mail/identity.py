"""Which message this is, whatever delivery has added to it, and how to show it to a person.

Journals hold identities, so a message's identity must never change from one release to the next.
"""

import codecs
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from nbspam.mail import decode, headers, splice
from nbspam.mail.message import ParsedMessage

IDENTITY_BYTES = 16
# An identity depends on no more of a message than this.
MAX_IDENTITY_READ = 1 << 20

_HEADER_BYTES = 256 << 10
_BODY_BYTES = 128 << 10
_SENDERS_FIELDS = (b"from", b"to", b"cc", b"date", b"message-id")
_WRITTEN_FIELD = re.compile(
    rb"\n((?i:subject|%s))[ \t]*:(.*(?:\n[ \t].*)*)" % b"|".join(_SENDERS_FIELDS)
)
_SHOWN_CHARACTERS = 200

# What filters and gateways put on a subject: [SPAM], {Spam?}, ***SPAM(6.1)***, "Junk:".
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
    """The From, Subject and Date fields, each as one short line. Empty if there is none."""

    sender: str = ""
    subject: str = ""
    date: str = ""

    def sent(self) -> datetime | None:
        """The date, if it can be read."""
        from email.utils import parsedate_to_datetime  # slow to import

        try:
            moment = parsedate_to_datetime(self.date)
        except (ValueError, OverflowError):
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def as_json(self) -> dict[str, str | None]:
        sent = self.sent()
        date = sent.isoformat() if sent else None
        return {"from": self.sender, "subject": self.subject, "date": date}


def summary_of(message: ParsedMessage) -> MessageSummary:
    """What a list of messages shows of this one."""
    return MessageSummary(
        _one_line(message.header(b"from"))[:_SHOWN_CHARACTERS],
        _one_line(message.header(b"subject"))[:_SHOWN_CHARACTERS],
        date_of(message),
    )


class Preview(NamedTuple):
    """What is shown beside a verdict, so that a person knows the message."""

    sender: str = ""
    subject: str = ""
    opening: str = ""  # the start of the text, if there is neither sender nor subject

    def fields(self) -> dict[str, str]:
        """The sender and subject, as JSON and tables name them."""
        return {"from": self.sender, "subject": self.subject}


def preview_of(message: ParsedMessage) -> Preview:
    """A message's sender and subject, or else its opening words."""
    sender, subject, _ = summary_of(message)
    text = "" if sender or subject else next((it.text for it in message.parts if it.text), "")
    return Preview(sender, subject, _one_line(text[: 10 * _SHOWN_CHARACTERS])[:_SHOWN_CHARACTERS])


def date_of(message: ParsedMessage) -> str:
    """The Date field, as `MessageSummary` holds it."""
    return _one_line(headers.first(message.fields, b"date")[:_SHOWN_CHARACTERS].decode("latin-1"))


def identity_of(message: bytes | bytearray | str) -> bytes:
    """A hash of what the sender wrote: addresses, date, Message-ID, subject and body.

    Other header fields, line ends, mbox quoting and a tag on the subject make no difference.
    A string is a body alone.
    """
    fields: headers.Fields = {}
    if isinstance(message, str):
        body = message[:MAX_IDENTITY_READ].encode(errors="surrogatepass")
    else:
        fields, body = _split(bytes(message[:MAX_IDENTITY_READ]))
    written = [headers.first(fields, name).translate(None, b" \t\n") for name in _SENDERS_FIELDS]
    subject = _untagged(decode.header_text(headers.first(fields, b"subject"), ""))
    written.append(subject.encode())
    written.append(body[: 2 * _BODY_BYTES].translate(None, b"\r\n>")[:_BODY_BYTES].strip())
    return sha256(b"\n".join(written)).digest()[:IDENTITY_BYTES]


def _split(raw: bytes) -> tuple[headers.Fields, bytes]:
    raw = raw.removeprefix(codecs.BOM_UTF8)
    raw = raw.replace(b"\r", b"" if b"\n" in raw else b"\n")
    # Ordinary mail: finding the few fields that count is four times quicker than reading them all.
    gap = raw.find(b"\n\n", 0, _HEADER_BYTES)
    found = _WRITTEN_FIELD.findall(b"\n" + raw[: max(gap, 0)])
    fields = {name.lower(): [value] for name, value in reversed(found)}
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
    if not text.isascii():  # bytes of no known charset are kept as surrogates, which are not text
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(text.split())


def id_of(identity: bytes) -> str:
    """A name for a message that is short enough to type."""
    return ID_PREFIX + identity[:_ID_BYTES].hex()


def is_id(text: str) -> bool:
    """Whether a text has the form that `id_of` gives."""
    return bool(re.fullmatch(f"(?i){ID_PREFIX}[0-9a-f]{{{2 * _ID_BYTES}}}", text))

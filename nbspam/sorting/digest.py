"""A message in the inbox that lists the new suspects, for a user who never opens their folder.

It is put straight into the mailbox, so nothing is sent. Its header names what it lists, so that
nbspam on another machine does not list the same again.
"""

import os
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbspam.mail.headers import Fields, first
from nbspam.mail.identity import Heading

MOST_LISTED = 1000  # the rest wait for the next digest
_LISTED_FIELD = "X-Nbspam-Listed"
_OWN_ID = re.compile(rb"<(\w+)\.(\w+)@nbspam\.invalid>")
# What a mail program needs in order to take text for a link or an address.
_MAKES_A_LINK = re.compile(r"[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d)|:(?=[^\s\d])|\\(?=\\)")
_WIDTH = 72

Signer = Callable[[bytes], bytes]  # a hash that only the owner of the journal can make


class Line(NamedTuple):
    """One suspect."""

    score: float
    id: str
    heading: Heading
    is_from_junk: bool


def compose(lines: Sequence[Line], folder: str, older: int, now: float, sign: Signer) -> bytes:
    """The digest. `older` more suspects are waiting unread in `folder`."""
    from email.message import EmailMessage  # slow to import
    from email.policy import SMTP
    from email.utils import formatdate

    message, nonce = EmailMessage(SMTP), os.urandom(8).hex()
    messages = f"{len(lines):,} new message{'s' * (len(lines) > 1)}"
    message["From"] = "nbspam <digest@nbspam.invalid>"
    message["To"] = "undisclosed-recipients:;"
    message["Subject"] = f"{messages} in {_as_text(folder)}"
    message["Date"] = formatdate(now, localtime=True)
    message["Message-ID"] = f"<{nonce}.{sign(nonce.encode()).hex()}@nbspam.invalid>"
    message["Auto-Submitted"] = "auto-generated"
    message[_LISTED_FIELD] = " ".join(line.id for line in lines)
    paragraphs = [
        _wrapped(
            f"Your folder {_as_text(folder)} has {messages} that you may want. To rescue one, open "
            "that folder and move it to your inbox. Move spam to Junk, or leave it where it is."
        )
    ]
    for is_from_junk, title in [
        (True, "Delivered to Junk, and taken out because it may be wanted:"),
        (False, "Taken out of your inbox, the least like spam first:"),
    ]:
        if entries := [_entry(line) for line in lines if line.is_from_junk == is_from_junk]:
            paragraphs += [title, *entries]
    if older:
        paragraphs.append(f"Other unread messages in that folder: {older:,}.")
    paragraphs.append("From a terminal, this rescues one too: nbspam learn --ham id:...")
    message.set_content("\n\n".join(paragraphs), cte="quoted-printable")
    return message.as_bytes()


def is_own(fields: Fields, sign: Signer) -> bool:
    """Whether this journal's owner made a message. Not every mailbox can keep a digest's mark."""
    found = _OWN_ID.search(first(fields, b"message-id"))
    return bool(found and sign(found[1]).hex().encode() == found[2])


def ids_in(fields: Fields) -> list[str]:
    """The ids of the messages that a digest lists."""
    return first(fields, _LISTED_FIELD.lower().encode()).decode("latin-1").split()


def _entry(line: Line) -> str:
    heading, sent = line.heading, line.heading.sent()
    return (
        f"  From:    {_as_text(heading.sender) or '(no sender)'}\n"
        f"  Subject: {_as_text(heading.subject) or '(no subject)'}\n"
        f"  Date:    {f'{sent:%Y-%m-%d %H:%M}' if sent else '(no date)'}, "
        f"score {line.score:.2f}, {line.id}"
    )


def _as_text(text: str) -> str:
    """One line, with no control character and nothing that can be clicked."""
    printable = "".join(c for c in " ".join(text.split()) if c.isprintable())
    return _MAKES_A_LINK.sub(r"[\g<0>]", printable)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH)

"""Write a message that lists the new suspects, for a user who never opens their folder.

It is put straight into the inbox, so nothing is sent. Its header names what it lists, so that
nbspam on another machine does not list the same again.
"""

import os
import re
import textwrap

from nbspam.mailboxes import Mailbox
from nbspam.sorting.folders import Folders
from nbspam.sorting.outcome import Tally
from nbspam.sorting.plan.actions import AddDigest, DigestLine, MarkListed
from nbspam.sorting.reasons import OUT_OF_JUNK
from nbspam.sorting.state import State
from nbspam.util.wording import plural

LISTED_FIELD = "X-Nbspam-Listed"
# The characters that a mail program needs in order to take text for a link or an address.
_MAKES_A_LINK = re.compile(
    r"""
    [.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d)  # A dot in a host name or an IP address.
    | (?<!\d):(?=\S) | :(?=[^\s\d])           # The colon of any scheme, but not of a time.
    | \\(?=\\)                                # The start of a Windows network path.
    """,
    re.VERBOSE,
)
_WIDTH = 72
_BRIEF_SENDER_WIDTH = 24
_BRIEF_SUBJECT_WIDTH = 42


class DigestWriter:
    """Adds digests to the inbox, and records what they list."""

    def __init__(
        self, mailbox: Mailbox, folders: Folders, state: State, tally: Tally, drains: bool
    ) -> None:
        self._drains = drains
        self._mailbox = mailbox
        self._folders = folders
        self._state = state
        self._tally = tally

    def add(self, action: AddDigest) -> None:
        """Add a digest. If the run is cut off just after, the next one reads what it lists."""
        self._mailbox.append(self._folders.sorted[0], self._compose(action))
        with self._state.transaction():
            self.mark_listed(MarkListed([line.copy for line in action.lines], self._state.now))
        self._tally.digested = len(action.lines)
        self._tally.had_work = True

    def mark_listed(self, action: MarkListed) -> None:
        state = self._state
        state.save(
            copy._replace(handled=copy.handled._replace(listed=action.sent))
            for copy in action.copies
        )
        state.set("last_digest", max(action.sent, state.get("last_digest")))

    def _compose(self, digest: AddDigest) -> bytes:
        # These are slow to import, and few runs add a digest.
        from email.message import EmailMessage
        from email.policy import SMTP
        from email.utils import formatdate

        folder = _as_text(self._folders.name_of(digest.lines[0].copy))
        # Only the owner of the journal can make this hash, so no spam can pass for a digest.
        nonce = os.urandom(8).hex()
        signature = self._state.journal.salted(nonce.encode()).hex()
        message = EmailMessage(SMTP)
        message["From"] = "nbspam <digest@nbspam.invalid>"
        message["To"] = "undisclosed-recipients:;"
        message["Subject"] = f"{plural(len(digest.lines), 'new message')} in {folder}"
        message["Date"] = formatdate(self._state.clock, localtime=True)
        message["Message-ID"] = f"<{nonce}.{signature}@nbspam.invalid>"
        message["Auto-Submitted"] = "auto-generated"
        message[LISTED_FIELD] = " ".join(line.id for line in digest.lines)
        message.set_content(_body(digest, folder, self._drains), cte="quoted-printable")
        return message.as_bytes()


def _body(digest: AddDigest, folder: str, drains: bool) -> str:
    opening = (
        f"Your folder {folder} has {plural(len(digest.lines), 'new message')}. If you want one, "
        "open that folder and move it to your inbox. Move spam to Junk, or leave it where it is."
    )
    if drains:
        opening += " In two weeks, unread mail there that is very likely spam moves on to Junk."
    paragraphs = [textwrap.fill(opening, _WIDTH)]
    near_certain = [line for line in digest.lines if line.is_near_certain]
    doubtful = [line for line in digest.lines if not line.is_near_certain]
    from_junk = [line for line in doubtful if line.copy.judgement.why in OUT_OF_JUNK]
    from_inbox = [line for line in doubtful if line.copy.judgement.why not in OUT_OF_JUNK]
    if from_junk:
        paragraphs.append("Delivered to Junk, and taken out because it may be wanted:")
        paragraphs += [_paragraph(line) for line in from_junk]
    if from_inbox:
        paragraphs.append("Taken out of your inbox, the least like spam first:")
        paragraphs += [_paragraph(line) for line in from_inbox]
    if doubtful:
        paragraphs.append("From a terminal, this rescues one too: nbspam learn --ham id:...")
    if near_certain:
        paragraphs.append("\n".join(["Very likely spam:", *map(_brief_line, near_certain)]))
    if digest.others:
        paragraphs.append(f"Other unread messages in that folder: {digest.others:,}.")
    return "\n\n".join(paragraphs)


def _paragraph(line: DigestLine) -> str:
    sent = line.summary.sent()
    date = f"{sent:%Y-%m-%d %H:%M}" if sent else "(no date)"
    return (
        f"  From:    {_as_text(line.summary.sender) or '(no sender)'}\n"
        f"  Subject: {_as_text(line.summary.subject) or '(no subject)'}\n"
        f"  Date:    {date}, score {line.score:.2f}, {line.id}"
    )


def _brief_line(line: DigestLine) -> str:
    sender = _as_text(line.summary.sender)[:_BRIEF_SENDER_WIDTH]
    subject = _as_text(line.summary.subject)[:_BRIEF_SUBJECT_WIDTH] or "(no subject)"
    return f"  {sender:{_BRIEF_SENDER_WIDTH}}  {subject}"


def _as_text(text: str) -> str:
    """Return text as one line, with no control character and nothing that can be clicked."""
    one_line = " ".join(text.split())
    printable = "".join(character for character in one_line if character.isprintable())
    return _MAKES_A_LINK.sub(r"[\g<0>]", printable)

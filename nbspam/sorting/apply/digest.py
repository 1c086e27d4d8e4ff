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
_MAKES_A_LINK = re.compile(r"[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d)|:(?=[^\s\d])|\\(?=\\)")
_WIDTH = 72


class DigestWriter:
    """Adds digests to the inbox, and records what they list."""

    def __init__(self, mailbox: Mailbox, folders: Folders, state: State, tally: Tally) -> None:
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
            copy._replace(handled=copy.handled._replace(is_listed=True)) for copy in action.copies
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
        message.set_content(_body(digest, folder), cte="quoted-printable")
        return message.as_bytes()


def _body(digest: AddDigest, folder: str) -> str:
    opening = (
        f"Your folder {folder} has {plural(len(digest.lines), 'new message')} that you may want. "
        "To rescue one, open that folder and move it to your inbox. Move spam to Junk, or leave it "
        "where it is."
    )
    paragraphs = [textwrap.fill(opening, _WIDTH)]
    from_junk = [line for line in digest.lines if line.copy.judgement.why in OUT_OF_JUNK]
    from_inbox = [line for line in digest.lines if line.copy.judgement.why not in OUT_OF_JUNK]
    if from_junk:
        paragraphs.append("Delivered to Junk, and taken out because it may be wanted:")
        paragraphs += [_paragraph(line) for line in from_junk]
    if from_inbox:
        paragraphs.append("Taken out of your inbox, the least like spam first:")
        paragraphs += [_paragraph(line) for line in from_inbox]
    if digest.others:
        paragraphs.append(f"Other unread messages in that folder: {digest.others:,}.")
    paragraphs.append("From a terminal, this rescues one too: nbspam learn --ham id:...")
    return "\n\n".join(paragraphs)


def _paragraph(line: DigestLine) -> str:
    sent = line.summary.sent()
    date = f"{sent:%Y-%m-%d %H:%M}" if sent else "(no date)"
    return (
        f"  From:    {_as_text(line.summary.sender) or '(no sender)'}\n"
        f"  Subject: {_as_text(line.summary.subject) or '(no subject)'}\n"
        f"  Date:    {date}, score {line.score:.2f}, {line.id}"
    )


def _as_text(text: str) -> str:
    """Return text as one line, with no control character and nothing that can be clicked."""
    one_line = " ".join(text.split())
    printable = "".join(character for character in one_line if character.isprintable())
    return _MAKES_A_LINK.sub(r"[\g<0>]", printable)

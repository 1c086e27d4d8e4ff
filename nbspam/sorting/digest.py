"""A message in the inbox that lists the new suspects, for a user who never opens their folder.

It is put straight into the mailbox, so nothing is sent. Its header names what it lists, so that
nbspam on another machine does not list the same again.
"""

import os
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.mail.headers import fields_of, first
from nbspam.mail.identity import MessageSummary, id_of
from nbspam.mailboxes.roles import Role
from nbspam.sorting import reader
from nbspam.sorting.context import Context
from nbspam.sorting.copies import Copy
from nbspam.sorting.reasons import OUT_OF_JUNK
from nbspam.util.times import DAY
from nbspam.util.wording import plural

_WEEK = 7 * DAY
_WAITING = "folder = ? AND gone = 0 AND NOT was_opened AND came NOT IN ('by_user', 'digest')"

_MOST_LISTED = 1000  # the rest wait for the next digest
_LISTED_FIELD = "X-Nbspam-Listed"
# What a mail program needs in order to take text for a link or an address.
_MAKES_A_LINK = re.compile(r"[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d)|:(?=[^\s\d])|\\(?=\\)")
_WIDTH = 72


class _Suspect(NamedTuple):
    """What a digest says of one message."""

    score: float
    id: str
    summary: MessageSummary
    is_from_junk: bool


def is_due(run: Context) -> bool:
    """Whether there are suspects to list. Those from Junk may be urgent, and wait for no week."""
    _read_digests(run)
    new = _waiting(run, "NOT is_listed")
    has_waited = run.now - run.state.get("last_digest") >= _WEEK
    return bool(new) and (has_waited or any(copy.why in OUT_OF_JUNK for copy in new))


def add_digest(run: Context) -> None:
    """List the suspects that no digest has, in a new message in the inbox."""
    found = sorted(_unlisted(run), key=lambda pair: pair[1].score)[:_MOST_LISTED]
    if not found:
        return
    folder, inbox = run.folders[found[0][0].folder], run.targets[Role.INBOX]
    lines, older = [line for _, line in found], len(_waiting(run, "1")) - len(found)
    raw = _compose(run, lines, folder.name, older)
    run.mailbox.append(inbox, raw)
    with run.transaction():
        run.state.save(copy._replace(is_listed=True) for copy, _ in found)
        run.state.set("last_digest", run.now)
    run.tally.digested, run.tally.had_work = len(found), True


def _read_digests(run: Context) -> None:
    """Note what new digests list. They may be another machine's, or those of a run cut off."""
    new = run.state.ready("came = 'digest' AND NOT is_listed AND gone = 0")
    name = _LISTED_FIELD.lower().encode()
    read = {copy: first(fields_of(raw), name) for copy, raw in reader.raw_mail(run, new, True)}
    if not read:
        return
    ids = set(b" ".join(read.values()).decode("latin-1").split())
    listed = [copy for copy, line in _unlisted(run) if line.id in ids]
    with run.transaction():
        run.state.save(copy._replace(is_listed=True) for copy in [*listed, *read])
        newest = min(max(copy.arrived for copy in read), run.now)
        run.state.set("last_digest", max(newest, run.state.get("last_digest")))


def _waiting(run: Context, where: str) -> list[Copy]:
    folders = (seen.id for seen in run.state.folders().values() if seen.role == Role.SUSPECTS)
    return [copy for each in folders for copy in run.state.ready(f"{_WAITING} AND {where}", each)]


def _unlisted(run: Context) -> list[tuple[Copy, _Suspect]]:
    found = []
    for batch in reader.mail(run, _waiting(run, "NOT is_listed")):
        for copy, mail in batch:
            record, score = mail.content.record, copy.score
            if score is None:  # another machine moved it
                score = 0 if run.model.lacks() else run.model.judge(mail.content.to_judge).score
            line = score, id_of(record.identity), record.summary, copy.why in OUT_OF_JUNK
            found.append((copy, _Suspect(*line)))
    return found


def _compose(run: Context, lines: Sequence[_Suspect], folder: str, older: int) -> bytes:
    """The digest. `older` more suspects are waiting unread in `folder`."""
    from email.message import EmailMessage  # slow to import
    from email.policy import SMTP
    from email.utils import formatdate

    message, nonce = EmailMessage(SMTP), os.urandom(8).hex()
    messages = plural(len(lines), "new message")
    message["From"] = "nbspam <digest@nbspam.invalid>"
    message["To"] = "undisclosed-recipients:;"
    message["Subject"] = f"{messages} in {_as_text(folder)}"
    message["Date"] = formatdate(run.now, localtime=True)
    # Only the owner of the journal can make this hash, so no spam can pass for a digest.
    message["Message-ID"] = f"<{nonce}.{run.journal.salted(nonce.encode()).hex()}@nbspam.invalid>"
    message["Auto-Submitted"] = "auto-generated"
    message[_LISTED_FIELD] = " ".join(line.id for line in lines)
    paragraphs = [
        textwrap.fill(
            f"Your folder {_as_text(folder)} has {messages} that you may want. To rescue one, open "
            "that folder and move it to your inbox. Move spam to Junk, or leave it where it is.",
            _WIDTH,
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


def _entry(line: _Suspect) -> str:
    summary, sent = line.summary, line.summary.sent()
    return (
        f"  From:    {_as_text(summary.sender) or '(no sender)'}\n"
        f"  Subject: {_as_text(summary.subject) or '(no subject)'}\n"
        f"  Date:    {f'{sent:%Y-%m-%d %H:%M}' if sent else '(no date)'}, "
        f"score {line.score:.2f}, {line.id}"
    )


def _as_text(text: str) -> str:
    """Text as one line, with no control character and nothing that can be clicked."""
    printable = "".join(c for c in " ".join(text.split()) if c.isprintable())
    return _MAKES_A_LINK.sub(r"[\g<0>]", printable)

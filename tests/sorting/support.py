"""Mail to sort, and `sort` in this process, where it is quick."""

import itertools
import random
from contextlib import closing, nullcontext

from nbspam.mail.identity import identity_of
from nbspam.mailboxes import open_mailbox
from nbspam.sorting import run
from nbspam.sorting.outcome import Settings
from nbspam.store.pairing import open_journal
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import DAY

_WORDS = {
    "ham": "agenda budget patch review lunch draft minutes build notes thanks team plan".split(),
    "spam": "prize winner cash pills cheap click offer free bonus claim loan casino".split(),
}
_numbers = itertools.count(1)


def mail(kind, sender=None, to="me@example.com", headers=""):
    """A message like no other, whose words leave no doubt of its kind."""
    number = next(_numbers)
    draws = random.Random(number)
    words = " ".join([*draws.sample(_WORDS[kind], 9), *(f"w{draws.randrange(40)}" for _ in "abc")])
    return (
        f"Received: from relay.example by mx.example.com id {number}\n{headers}"
        f"From: {sender or f'someone{number}@{kind}.example'}\nTo: {to}\n"
        f"Subject: {words[:20]} {number}\nDate: Wed, 08 Jul 2026 11:12:06 +0000\n"
        f"Message-ID: <{number}@{kind}.example>\n\n{words}\n"
    ).encode()


def fill(user, each=30, junk="Junk", archive="Archive"):
    """Enough filed mail to train on."""
    for _ in range(each):
        user.add(mail("ham"), archive, "S", age=10 * DAY)
        user.add(mail("spam"), junk, age=10 * DAY)


class Record:
    """A `Listener` that keeps what it is told."""

    is_watched = False

    def __init__(self):
        self.events, self.notes = [], []
        self.event, self.note = self.events.append, self.notes.append
        self.found = self.trained = lambda _: None

    def progress(self, label, total):
        return nullcontext(lambda _: None)

    @property
    def done(self):
        """Such as ["learned ham", "moved"]."""
        return sorted(f"{event.action} {event.label or ''}".strip() for event in self.events)


def sort(user, model, meddle=None, **settings):
    """One run. `meddle` is given the open mailbox first."""
    record = Record()
    with closing(open_mailbox(user.location, lambda: PASSWORD)) as mailbox:
        if meddle:
            meddle(mailbox)
        record.tally = run.sort(mailbox, str(model), Settings(jobs=1, **settings), record)
    return record


def label_of(model, raw):
    """What the journal holds a message as."""
    with open_journal(str(model)) as journal:
        taught = journal.find(identity_of(raw))
    return taught and taught.label

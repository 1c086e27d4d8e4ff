"""Mail to sort, and `sort` in this process, where it is quick."""

import itertools
import os
import random
import re
import time
from collections import Counter
from contextlib import closing, contextmanager, nullcontext
from unittest import mock

import nbspam
from nbspam.mail.identity import id_of, identity_of
from nbspam.mailboxes.opening import open_mailbox
from nbspam.sorting import run
from nbspam.sorting.outcome import Settings
from nbspam.store.journal_files import open_journal
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import DAY
from tests.support import run_json

_WORDS = {
    "ham": "agenda budget patch review lunch draft minutes build notes thanks team plan".split(),
    "spam": "prize winner cash pills cheap click offer free bonus claim loan casino".split(),
}
_numbers = itertools.count(1)


def mail(kind, sender=None, to="me@example.com", headers="", words=None):
    """A message like no other, whose words leave no doubt of its kind."""
    number = next(_numbers)
    draws = random.Random(number)
    usual = [*draws.sample(_WORDS[kind], 9), *(f"w{draws.randrange(40)}" for _ in "abc")]
    words = words or " ".join(usual)
    return (
        f"Received: from relay.example by mx.example.com id {number}\n{headers}"
        f"From: {sender or f'someone{number}@{kind}.example'}\nTo: {to}\n"
        f"Subject: {words.splitlines()[0][:20]} {number}\nDate: Wed, 08 Jul 2026 11:12:06 +0000\n"
        f"Message-ID: <{number}@{kind}.example>\n\n{words}\n"
    ).encode()


def doubtful(model, sender=None, headers="", more="", scores=(0.6, 0.95)):
    """A message with words of both kinds, whose score lies between two bounds."""
    classifier, draws = nbspam.load(model), random.Random(next(_numbers))
    for _ in range(5000):
        words = draws.sample(_WORDS["ham"] + _WORDS["spam"], draws.randint(4, 16))
        who = sender or f"stranger{next(_numbers)}@other.example"
        raw = mail("spam", who, headers=headers, words=f"{' '.join(words)} {more}")
        if scores[0] < classifier.classify(raw).score < scores[1]:
            return raw
    raise AssertionError("the model is sure of everything")


def newsletters(model, count, scores=(0.5, 0.95)):
    """Authenticated issues that are much like spam. A few senders send most, and some only one."""
    classifier, draws = nbspam.load(model), random.Random(count)
    issues = []
    while len(issues) < count:
        name = f"paper{int(60 * draws.random() ** 3)}"
        words = draws.sample(_WORDS["ham"] + _WORDS["spam"], draws.randint(4, 16))
        words += draws.sample("weekly edition subscribe donate events story read more".split(), 5)
        sender, headers = f"news@{name}.example", authenticated("pass")
        raw = mail("spam", sender, headers=headers, words=" ".join(words))
        if scores[0] < classifier.classify(raw).score < scores[1]:
            issues.append(raw)
    return issues


def places(user, messages):
    """How many of these messages each folder holds."""
    wanted = set(messages)
    return Counter(held.folder for held in user.everything() if held.raw in wanted)


def again(raw):
    """The next of a campaign: the same text, under another Message-ID."""
    return re.sub(rb"Message-ID: <", b"Message-ID: <%d." % next(_numbers), raw)


def authenticated(result):
    """The receiving server's header."""
    return f"Authentication-Results: mx.example.com; dmarc={result}\n"


@contextmanager
def days_later(days):
    """Set the clock forward, or back."""
    real = time.time
    with mock.patch("time.time", lambda: real() + days * DAY):
        yield


def fill(user, each=30, junk="Junk", archive="Archive"):
    """Enough filed mail to train on."""
    for _ in range(each):
        user.add(mail("ham"), archive, "S", age=10 * DAY)
        user.add(mail("spam"), junk, age=10 * DAY)


class Recorder:
    """A `Listener` that keeps what it is told."""

    is_watched = False

    def __init__(self):
        self.events, self.notes = [], []
        self.event, self.note = self.events.append, self.notes.append
        self.found = self.trained = lambda *_: None

    def progress(self, label, total):
        return nullcontext(lambda _: None)

    @property
    def done(self):
        """Such as ["learned ham", "moved"]."""
        return sorted(f"{event.action} {event.label or ''}".strip() for event in self.events)


def sort(user, model, meddle=None, **settings):
    """One run. `meddle` is given the open mailbox first."""
    record = Recorder()
    with closing(open_mailbox(user.location, lambda: PASSWORD)) as mailbox:
        if meddle:
            meddle(mailbox)
        record.tally = run.sort(mailbox, str(model), Settings(jobs=1, **settings), record)
    return record


def command(user, model, *options):
    """One run of the real command. Gives what it did, and then its summary."""
    with mock.patch.dict(os.environ, NBSPAM_PASSWORD=PASSWORD):
        return run_json("sort", user.location, "-m", model, "--jobs", 1, *options)


def write_to(user, address, age=0, **parts):
    """The user has sent a message."""
    return user.add(mail("ham", "me@example.com", address, **parts), "Sent", "S", age)


def enter(model, kind, text):
    """Allow or block."""
    run_json(kind, text, "-m", model)


def reviewed(model, *options):
    """What `review` lists, by id."""
    return {row["id"]: row for row in run_json("review", "-m", model, "--days", 30, *options)}


def id_for(raw):
    return id_of(identity_of(raw))


def taught(model, raw):
    """The journal's last word on a message."""
    with open_journal(str(model)) as journal:
        return journal.find(identity_of(raw))


def label_of(model, raw):
    """What the journal holds a message as."""
    found = taught(model, raw)
    return found and found.label

"""Mail with headers and dates, and a look at what a model and its journal hold."""

import time
from email.utils import formatdate

import nbspam
from nbspam.store import journal_files
from tests.support import counts_in, synthetic


def mail(text, days_old=0, subject="hello"):
    date = formatdate(time.time() // 86400 * 86400 - days_old * 86400)
    return f"From: a@example.org\nSubject: {subject}\nDate: {date}\n\n{text}\n".encode()


def pairs(size, seed=0, days_old=0, labels=("ham", "spam")):
    return [(mail(text, days_old), label) for label, text in synthetic(size, labels, seed)]


def trained(path, examples, **options):
    nbspam.train(examples, jobs=1, **options).classifier.save(path, force=True)
    return path


def teach(path, examples, by="api"):
    with nbspam.edit(path, create=True) as classifier:
        return [classifier.learn(message, label, by) for message, label in examples]


def in_journal(path):
    with journal_files.open_journal(str(path)) as journal:
        return journal.messages()


def assert_counts_are_those_of(path, examples):
    fresh = trained(path.with_name("fresh.joblib"), examples, k=1, refine=False)
    assert counts_in(path) == counts_in(fresh)
    assert in_journal(path) == in_journal(fresh)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}

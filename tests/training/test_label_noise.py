import random

import numpy as np
import pytest

from nbspam.tokenizer import Features
from nbspam.training import label_noise
from nbspam.training.matrix import Matrix, batch_of


class Mailbox:
    """Training examples of made-up mail. Each topic has its own words, and borrows a few."""

    def __init__(self, spam=30, ham=300):
        self._draws = random.Random(1)
        self._lessons = []
        self.add(spam, "pills", "spam", implicit=False)
        self.archive = self.add(ham, "work", "ham", "Archive")

    def text(self, topics):
        chosen = self._draws.choices([*topics.split() * 6, "work", "pills", "any", "any"], k=40)
        return " ".join(f"{topic}{self._draws.randrange(150)}" for topic in chosen)

    def add(self, count, topics, label, folder="", implicit=True, text=None, headers=b""):
        for _ in range(count):
            body = (text or self.text(topics)).encode()
            self._lessons.append((label, Features(body, headers), implicit, folder))
        return slice(len(self._lessons) - count, len(self._lessons))

    def noise(self):
        labels, features, implicit, folders = map(list, zip(*self._lessons, strict=True))
        return label_noise.find(Matrix([batch_of(labels, features)]), implicit, folders)


def test_a_clean_mailbox_loses_nothing():
    assert not Mailbox().noise().excluded.any()


@pytest.mark.parametrize("count", [1, 40, 400])
def test_opened_spam_is_set_aside_and_the_inbox_is_never_held_back(count):
    mailbox = Mailbox(ham=20)
    read, opened = mailbox.add(260, "work", "ham"), mailbox.add(count, "pills", "ham")
    excluded, folders = mailbox.noise()
    assert excluded[opened].all()
    assert excluded[read].sum() <= count // 100
    assert folders == []


def test_deleted_ham_is_set_aside_and_deleted_spam_counts():
    mailbox = Mailbox()
    receipts, spam = mailbox.add(20, "work", "spam"), mailbox.add(20, "pills", "spam")
    excluded = mailbox.noise().excluded
    assert excluded[receipts].all()
    assert not excluded[spam].any()


def test_a_deliberate_lesson_always_counts():
    mailbox = Mailbox()
    mailbox.add(3, "pills", "ham", implicit=False)
    mailbox.add(3, "work", "spam", implicit=False)
    assert not mailbox.noise().excluded.any()


def test_copies_do_not_vouch_for_one_another():
    mailbox = Mailbox()
    text = mailbox.text("pills") + "".join(f" own{number}" for number in range(60))
    copies = mailbox.add(25, "", "ham", text=text)
    assert mailbox.noise().excluded[copies].all()


def test_an_odd_message_is_doubted_only_among_others_that_are_wrong():
    mailbox = Mailbox()
    mailbox.add(60, "work", "ham")
    mailbox.add(60, "pills", "ham")
    odd = [mailbox.text("work pills") for _ in range(10)]
    filed = [mailbox.add(1, "", "ham", "Archive", text=text).start for text in odd]
    read = [mailbox.add(1, "", "ham", text=text).start for text in odd]
    excluded = mailbox.noise().excluded
    assert excluded[read].sum() > excluded[filed].sum()


@pytest.mark.parametrize(("spam", "ham"), [(9, 6), (50, 10), (400, 0)])
def test_a_folder_that_is_mostly_spam_is_held_back_whole_and_named(spam, ham):
    mailbox = Mailbox()
    mailbox.add(spam, "pills", "ham", "Stuff", headers=b"zone:+0200 received:new received:relay")
    mailbox.add(ham, "work", "ham", "Stuff")
    excluded, folders = mailbox.noise()
    assert folders == ["Stuff"]
    assert excluded[mailbox.archive.stop :].all()
    assert not excluded[mailbox.archive].any()


@pytest.mark.parametrize(("spam", "ham"), [(15, 35), (3, 0)])
def test_a_folder_with_a_little_spam_loses_only_that(spam, ham):
    mailbox = Mailbox()
    misfiled = mailbox.add(spam, "pills", "ham", "Stuff")
    mailbox.add(ham, "work", "ham", "Stuff")
    excluded, folders = mailbox.noise()
    assert folders == []
    assert np.flatnonzero(excluded).tolist() == list(range(misfiled.start, misfiled.stop))


@pytest.mark.parametrize("folder", ["", "Newsletters"])
def test_wanted_mail_of_a_new_kind_is_learned_though_it_is_nearer_to_spam(folder):
    mailbox = Mailbox(ham=0)
    mailbox.add(1000, "work", "ham", "Archive")
    mailbox.add(30, "pills modern modern", "spam", implicit=False)
    new = mailbox.add(40, "news modern modern modern", "ham", folder)
    excluded, folders = mailbox.noise()
    assert folders == []
    assert not excluded[new].any()


def test_every_label_but_spam_is_ham():
    mailbox = Mailbox()
    mailbox.add(50, "bills", "receipts", "Receipts")
    opened = mailbox.add(10, "pills", "ham")
    assert np.flatnonzero(mailbox.noise().excluded).tolist() == list(
        range(opened.start, opened.stop)
    )


@pytest.mark.parametrize(("spam", "ham"), [(0, 50), (9, 50), (30, 9)])
def test_nothing_is_set_aside_if_too_little_would_be_left(spam, ham):
    mailbox = Mailbox(spam, ham)
    mailbox.add(10, "pills", "ham")
    assert not mailbox.noise().excluded.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [" ", "all alike"])
def test_mail_that_says_nothing_is_not_disputed(text):
    mailbox = Mailbox(0, 0)
    mailbox.add(20, "", "spam", implicit=False, text=text)
    mailbox.add(20, "", "ham", "Archive", text=text)
    assert not mailbox.noise().excluded.any()

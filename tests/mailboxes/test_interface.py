"""What every kind of mailbox must do alike."""

from contextlib import closing

import pytest

from nbspam.errors import UsageError
from nbspam.mailboxes import BadFolderError, Marks
from nbspam.mailboxes.opening import open_mailbox
from tests.mailboxes.dovecot import PASSWORD
from tests.sorting.support import mail


@pytest.fixture
def mailbox(user):
    with closing(open_mailbox(user.location, lambda: PASSWORD)) as opened:
        yield opened


def folder_of(mailbox, name):
    return next(folder for folder in mailbox.folders() if folder.path[-1] == name)


def test_a_listing_tells_every_mark(user, mailbox):
    read = Marks.READ
    cases = [
        ("", [], 0),
        ("S", ["$Work"], read),
        ("F", [], read),
        ("R", [], read | Marks.ANSWERED),
        ("", ["$Junk"], Marks.JUNK),
        ("S", ["Junk"], read | Marks.JUNK),
        ("S", ["$NotJunk"], read | Marks.NOT_JUNK),
        ("S", ["NotJunk"], read | Marks.NOT_JUNK),
        ("S", ["NonJunk"], read | Marks.NOT_JUNK),
        ("S", ["$Junk", "NonJunk"], read),
        ("T", ["$Junk"], None),
        ("RST", [], "deleted, and read"),
    ]
    expected = {
        user.add(mail("ham"), "Archive", flags, keywords=keywords): marks
        for flags, keywords, marks in cases
    }
    archive = folder_of(mailbox, "Archive")
    listing = mailbox.listing(archive)
    told = {**listing.marks, **dict.fromkeys(listing.deleted_read, "deleted, and read")}
    found = dict.fromkeys(expected)
    for key, raw in mailbox.fetch(archive, list(told)):
        found[raw.replace(b"\r", b"")] = told[key]
    assert (found, listing.oldest_shown) == (expected, 0)


@pytest.mark.parametrize("flags, keywords", [("RS", []), ("S", ["$Junk"]), ("ST", [])])
def test_any_mark_changes_the_stamp(user, flags, keywords):
    def stamp():
        with closing(open_mailbox(user.location, lambda: PASSWORD)) as mailbox:
            return mailbox.stamp(folder_of(mailbox, "INBOX"))

    raw = user.add(mail("ham"), flags="S")
    before = stamp()
    user.flag(raw, "INBOX", flags, keywords)
    assert (after := stamp()) is None or after != before


@pytest.mark.parametrize("name", ["Suspects", "Verdächtig & Co", "Spam/Maybe"])
def test_a_new_folder_is_subscribed_and_takes_mail(user, mailbox, name):
    raw = user.add(mail("spam"))
    made = mailbox.create(name)
    assert made == mailbox.create(name) and made in mailbox.folders()
    assert list(made.path) == name.split("/")
    inbox = folder_of(mailbox, "INBOX")
    mailbox.move(inbox, list(mailbox.listing(inbox).marks), made, "junk", if_unread=True)
    assert user.where(raw) == user.subscribed() == [name.replace("/", ".")]


def marks_in(mailbox, folder):
    keys = [key for key, marks in mailbox.listing(folder).marks.items() if not marks & Marks.READ]
    return [each.sent_to for each in mailbox.describe(folder, keys)]


def test_a_moved_message_is_marked_with_its_last_place(user, mailbox):
    user.add(mail("spam"))
    inbox, junk = folder_of(mailbox, "INBOX"), folder_of(mailbox, "Junk")
    assert marks_in(mailbox, inbox) == [None]
    for folder, target, place in [(inbox, junk, "junk"), (junk, inbox, "inbox")]:
        mailbox.move(folder, list(mailbox.listing(folder).marks), target, place, if_unread=True)
        assert marks_in(mailbox, target) == [place]


def test_an_appended_message_is_whole_unread_and_marked(user, mailbox):
    inbox, raw = folder_of(mailbox, "INBOX"), mail("ham")
    mailbox.append(inbox, raw)
    assert (user.where(raw), marks_in(mailbox, inbox)) == (["INBOX"], ["digest"])


@pytest.mark.parametrize("name", ["", "../outside", "a//b", "two\nlines"])
def test_a_name_that_no_folder_can_have(mailbox, name):
    with pytest.raises(UsageError, match="plain name"):
        mailbox.create(name)


def test_a_folder_that_has_just_been_renamed_is_bad_and_not_empty(user, mailbox):
    raw = user.add(mail("spam"))
    inbox, junk = folder_of(mailbox, "INBOX"), folder_of(mailbox, "Junk")
    keys = list(mailbox.listing(inbox).marks)
    user.rename("Junk", "Other")
    for ask in (
        mailbox.stamp,
        mailbox.listing,
        lambda _: mailbox.move(inbox, keys, junk, "junk", True),
    ):
        with pytest.raises(BadFolderError):
            ask(junk)
    assert user.where(raw) == ["INBOX"]

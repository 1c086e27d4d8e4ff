"""What every kind of mailbox must do alike."""

from contextlib import closing

import pytest

from nbspam.errors import UsageError
from nbspam.mailboxes import BadFolderError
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
    cases = [
        ("", [], {"keys", "unread"}),
        ("S", ["$Work"], {"keys"}),
        ("F", [], {"keys"}),
        ("R", [], {"keys", "answered"}),
        ("", ["$Junk"], {"keys", "unread", "junk"}),
        ("S", ["Junk"], {"keys", "junk"}),
        ("S", ["$NotJunk"], {"keys", "not_junk"}),
        ("S", ["NotJunk"], {"keys", "not_junk"}),
        ("S", ["NonJunk"], {"keys", "not_junk"}),
        ("S", ["$Junk", "NonJunk"], {"keys"}),
        ("T", ["$Junk"], set()),
        ("RST", [], {"deleted_read"}),
    ]
    expected = {
        user.add(mail("ham"), "Archive", flags, keywords=keywords): fields
        for flags, keywords, fields in cases
    }
    archive = folder_of(mailbox, "Archive")
    listing = mailbox.listing(archive)
    found = {raw: set() for raw in expected}
    for field in ("keys", "unread", "answered", "junk", "not_junk", "deleted_read"):
        for _, raw in mailbox.fetch(archive, list(getattr(listing, field))):
            found[raw.replace(b"\r", b"")].add(field)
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
    mailbox.move(inbox, list(mailbox.listing(inbox).keys), made, "junk", if_unread=True)
    assert user.where(raw) == user.subscribed() == [name.replace("/", ".")]


def marks_in(mailbox, folder):
    keys = list(mailbox.listing(folder).unread)
    return [each.sent_to for each in mailbox.describe(folder, keys)]


def test_a_moved_message_is_marked_with_its_last_place(user, mailbox):
    user.add(mail("spam"))
    inbox, junk = folder_of(mailbox, "INBOX"), folder_of(mailbox, "Junk")
    assert marks_in(mailbox, inbox) == [None]
    for folder, target, place in [(inbox, junk, "junk"), (junk, inbox, "inbox")]:
        mailbox.move(folder, list(mailbox.listing(folder).keys), target, place, if_unread=True)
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
    keys = list(mailbox.listing(inbox).keys)
    user.rename("Junk", "Other")
    for ask in (
        mailbox.stamp,
        mailbox.listing,
        lambda _: mailbox.move(inbox, keys, junk, "junk", True),
    ):
        with pytest.raises(BadFolderError):
            ask(junk)
    assert user.where(raw) == ["INBOX"]

"""A new folder in a Maildir must be one that the Maildir's other programs find."""

from contextlib import closing

import pytest

from nbspam.mailboxes import BadFolderError
from nbspam.mailboxes.opening import open_mailbox
from tests.hooks.programs import call, require
from tests.mailboxes import dovecot
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import ImapUser, MaildirUser
from tests.sorting.support import mail


def create_and_fill(root, name):
    mailbox = open_mailbox(str(root), str)
    made = mailbox.create(name)
    [inbox] = [folder for folder in mailbox.folders() if folder.name.upper() == "INBOX"]
    mailbox.move(inbox, list(mailbox.listing(inbox).marks), made, "junk", if_unread=False)
    assert made.path[-2:] == tuple(name.split("/"))


@pytest.mark.parametrize(
    "folders, expected",
    [
        ([""], ".&AMQ-.B"),
        (["", ".INBOX.Junk"], ".INBOX.&AMQ-.B"),
        (["", "Junk", "Junk/Old"], "&AMQ-/B"),
        (["Inbox", "Entwürfe", "A", "A/.C"], "Ä/.B"),
        (["INBOX", "Junk"], "&AMQ-.B"),
        (["INBOX", "INBOX.Junk"], "INBOX.&AMQ-.B"),
    ],
)
def test_it_is_named_as_its_neighbours_are(tmp_path, folders, expected):
    for folder in folders:
        (tmp_path / folder / "cur").mkdir(parents=True)
    create_and_fill(tmp_path, "Ä/B")
    assert all((tmp_path / expected / box).is_dir() for box in ("cur", "new", "tmp"))


@pytest.mark.parametrize("earlier", [[], ["Junk"]])
def test_dovecot_shows_it_subscribed(server, earlier):
    with closing(ImapUser(server)) as user:
        for folder in earlier:
            user.client.subscribe_folder(folder)
        spam = user.add(mail("spam"))
        create_and_fill(user.root, "Später/Vielleicht")
        user.close()
        user._log_in()  # Dovecot looks for new folders on disk once in each session
        assert user.subscribed() == [*earlier, "Später.Vielleicht"]
        assert user.where(spam) == ["Später.Vielleicht"]


@pytest.mark.parametrize("style", ["Verbatim", "Legacy", "Maildir++"])
def test_mbsync_takes_it_to_the_server(server, tmp_path, style):
    tree = tmp_path / "tree"
    tree.mkdir()
    place = f"Inbox {tree}" if style == "Maildir++" else f"Path {tree}/\nInbox {tree}/Inbox"
    with closing(ImapUser(server, ["Junk", "Work", "Work.Old"])) as user:
        (tmp_path / "rc").write_text(
            f"IMAPStore far\nHost 127.0.0.1\nPort {server.port}\nUser {user.name}\n"
            f"Pass {PASSWORD}\nSSLType None\nAuthMechs LOGIN\n\n"
            f"MaildirStore near\n{place}\nSubFolders {style}\n\n"
            "Channel all\nFar :far:\nNear :near:\nPatterns *\nCreate Both\nExpunge Both\n"
            "SyncState *\n"
        )
        user.add(mail("spam"))
        sync = [require("mbsync"), "-c", tmp_path / "rc", "all"]
        call(sync, check=True)
        create_and_fill(tree, "Work/Später")
        call(sync, check=True)
        assert [held.folder for held in user.everything()] == ["Work.Später"]


def test_a_server_that_keeps_every_folder_inside_the_inbox():
    more = "namespace inbox {\nprefix = INBOX.\n}\n"
    with (
        dovecot.serving(more=more) as server,
        closing(ImapUser(server, [])) as user,
        closing(open_mailbox(user.location, lambda: PASSWORD)) as mailbox,
    ):
        assert mailbox.create("Suspects") == mailbox.create("INBOX.Suspects")
        assert user.subscribed() == ["INBOX.Suspects"]


def test_a_damaged_folder_is_bad_and_hides_no_other(tmp_path):
    user = MaildirUser(tmp_path, ["Junk", "Damaged"])
    (user.path("Damaged") / "cur").rmdir()
    (user.path("Damaged") / "cur").symlink_to("cur")
    mailbox = open_mailbox(user.location, str)
    inbox, damaged, junk = mailbox.folders()
    assert not (mailbox.listing(inbox).marks or mailbox.listing(junk).marks)
    with pytest.raises(BadFolderError):
        mailbox.listing(damaged)

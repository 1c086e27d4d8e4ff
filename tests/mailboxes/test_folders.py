"""Finding folders and their roles, and the names of Maildir files."""

import os

import pytest

from nbspam.errors import UsageError
from nbspam.mailboxes import Folder, Marks, roles
from nbspam.mailboxes.maildir import Maildir
from nbspam.mailboxes.urls import ImapUrl, parse_url


def maildir(root, *names):
    for name in names:
        for box in ("cur", "new", "tmp"):
            (root / name / box).mkdir(parents=True)
    return Maildir(str(root))


def assigned(folders, **options):
    return {folder.name: role.value for folder, role in roles.assign(folders, **options).items()}


def named(*names):
    return [Folder(name, tuple(name.split("/"))) for name in names]


@pytest.mark.parametrize(
    "inbox, junk, filed",
    [
        ("", ".Junk", ".A.B"),
        ("", ".INBOX.Spam", ".INBOX.A"),
        ("Inbox", "Junk", "A/B"),
        ("Inbox", "[Gmail]/Spam", "A/.B"),
        ("INBOX", "[Gmail].Spam", "A.B"),
        ("INBOX", "Ind&AOk-sirables", "R&-D"),
    ],
)
def test_layouts(tmp_path, inbox, junk, filed):
    mailbox = maildir(tmp_path, inbox, junk, filed)
    (tmp_path / ".notmuch" / "xapian").mkdir(parents=True)
    found = roles.assign(mailbox.folders())
    assert {role.value: mailbox._paths[folder] for folder, role in found.items()} == {
        role: str(tmp_path / name)
        for role, name in [("inbox", inbox), ("junk", junk), ("filed", filed)]
    }


def test_two_inboxes_are_in_doubt_unless_one_is_empty(tmp_path):
    mailbox = maildir(tmp_path, "", "INBOX", "Junk")
    assert assigned(mailbox.folders()) == {"INBOX": "inbox", "Junk": "junk"}
    (tmp_path / "new" / "1").write_bytes(b"")
    with pytest.raises(UsageError, match=r"--inbox one of: \., INBOX"):
        assigned(mailbox.folders())
    assert assigned(mailbox.folders(), inbox=["INBOX"])["."] == "left out"


def test_several_inboxes_and_the_first_is_the_main_one():
    found = roles.assign(named("Bills", "INBOX", "Junk", "Work"), inbox=["inbox", "Bills"])
    assert [folder.name for folder in found if found[folder] == "inbox"] == ["INBOX", "Bills"]
    assert next(iter(found)).name == "INBOX"


def test_a_role_by_the_name_alone():
    expected = {"INBOX": "inbox", "INBOX.Spam": "junk", "Papierkorb/Alt": "trash", "A": "filed"}
    assert {name: roles.role_of_name(name) for name in expected} == expected


def test_gmail():
    expected = {
        "INBOX": "inbox",
        "[Gmail]/Spam": "junk",
        "[Gmail]/Alle Nachrichten": "all",
        "[Gmail]/Markiert": "view",
        "[Gmail]/Gesendet": "sent",
        "[Gmail]/Papierkorb": "trash",
        "Rechnungen": "filed",
    }
    assert assigned(named(*expected)) == expected
    assert assigned(named(*expected), ignore=["[Gmail]/A*"])["[Gmail]/Alle Nachrichten"] != "all"


def test_doubt_lists_the_candidates_and_the_loser_is_no_ham():
    folders = named("INBOX", "Junk", "Spam", "Work", "Work/Spam")
    with pytest.raises(UsageError, match=r"--junk one of: Junk, Spam$"):
        assigned(folders)
    found = assigned(folders, junk="spam")
    assert [found[name] for name in ("Spam", "Junk", "Work/Spam")] == ["junk", *["left out"] * 2]
    with pytest.raises(UsageError, match="INBOX, Work"):
        assigned(named("INBOX", "Work"))


@pytest.mark.parametrize(
    "before, after",
    [
        ("new/1.host,U=7", "new/"),
        ("new/1.host,U=7:2,", "new/:2,"),
        ("cur/1.host,S=5,W=6,U=7,FMD5=0a:2,Pab", "cur/,S=5,W=6:2,Pbc"),  # Keywords are respelled.
        ("cur/1.host!2,P", "cur/!2,P"),
        ("cur/1.\udcff:2,P", "cur/:2,P"),
    ],
)
def test_a_move_keeps_sizes_and_flags_and_drops_sync_marks(tmp_path, before, after):
    mailbox = maildir(tmp_path, "", ".Junk")
    (tmp_path / "dovecot-keywords").write_text("0 $Work\n1 $Private\n")
    (tmp_path / ".Junk" / "dovecot-keywords").write_text("0 $Junk\n2 $Work\n")
    (tmp_path / before).write_bytes(b"mail\n")
    inbox, junk = mailbox.folders()
    mailbox.move(
        inbox,
        [key for key, marks in mailbox.listing(inbox).marks.items() if not marks & Marks.READ],
        junk,
        "junk",
        if_unread=True,
    )
    [moved] = tmp_path.glob(".Junk/*/*")
    assert f"{moved.parent.name}/{moved.name.partition('.nbspam-junk')[2]}" == after


def test_a_message_read_since_the_listing_stays(tmp_path):
    mailbox = maildir(tmp_path, "", ".Junk")
    (tmp_path / "new" / "1").write_bytes(b"mail\n")
    inbox, junk = mailbox.folders()
    mailbox.listing(inbox)
    (tmp_path / "new" / "1").rename(tmp_path / "cur" / "1:2,S")
    mailbox.move(inbox, ["1"], junk, "junk", if_unread=True)
    assert list(mailbox.fetch(inbox, ["1"])) == [("1", b"mail\n")]
    mailbox.move(inbox, ["1"], junk, "junk", if_unread=True)
    assert os.listdir(tmp_path / "cur") == ["1:2,S"]


def test_a_stamp_is_given_only_once_any_change_would_alter_it(tmp_path, monkeypatch):
    mailbox = maildir(tmp_path, "")
    [inbox] = mailbox.folders()
    changed = (tmp_path / "cur").stat().st_ctime_ns
    monkeypatch.setattr("time.time_ns", lambda: changed + 10**9)
    assert mailbox.stamp(inbox) is None
    monkeypatch.setattr("time.time_ns", lambda: changed + 10**12)
    stamp = mailbox.stamp(inbox)
    assert stamp and mailbox.stamp(inbox) == stamp
    while (tmp_path / "cur").stat().st_ctime_ns < changed + 10**7:
        (tmp_path / "cur" / "1").touch()
        (tmp_path / "cur" / "1").unlink()
    assert mailbox.stamp(inbox) != stamp


def test_urls():
    assert parse_url("imaps://me@example.org@IMAP.example.org") == ImapUrl(
        True, "me@example.org", "imap.example.org", 993
    )
    assert parse_url("imap://a%40b@[::1]:1143/") == ImapUrl(False, "a@b", "::1", 1143)
    for url in ("imaps://example.org", "pop3://me@host", "imaps://me@host/INBOX", "imap://a:b/c@h"):
        with pytest.raises(UsageError):
            parse_url(url)


def test_a_name_that_speaks_of_spam_or_doubt_is_left_out():
    doubtful = [
        *("teach-isspam", "LearnSpam", "Missed spam", "Quarantine", "Phishing", "Unsure"),
        *("Quarantäne", "OldJunkMail", "Old/junkmail", "ProbableScam", "not_sure", "Suspects/2025"),
    ]
    innocent = ["Scampi", "Junkers", "Prospects", "Sauce", "Insurance", "Notes", "Journal"]
    found = assigned(named("INBOX", "Junk", *doubtful, *innocent))
    assert [name for name in found if found[name] == "filed"] == innocent
    assert {found[name] for name in doubtful} == {"left out"}
    found = assigned(named("INBOX", "Junk", *doubtful), spam_folder=["*spam"], ignore=["Learn*"])
    assert [name for name in found if found[name] == "spam"] == ["teach-isspam", "Missed spam"]


def test_the_other_stores_of_exchange_are_no_mail():
    stores = "Calendar Calendar/Birthdays Contacts Tasks Notes Journal".split()
    found = assigned(named("INBOX", "Junk Email", "Work/Notes", "Sync Issues/Conflicts", *stores))
    assert [name for name in found if found[name] == "filed"] == ["Work/Notes"]

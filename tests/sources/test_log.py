"""What the user is told about a read."""

import pytest

from nbspam import Inputs
from nbspam.sources import advice
from nbspam.sources.scan import Scan
from tests.sources.support import A, emlx, mbox_of, put


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def many(folder, count=20, content=A, ending=""):
    return {f"{folder}/{number}{ending}": content for number in range(count)}


def logged(**inputs):
    log = Scan(True)
    list(Inputs(**inputs).read(log))
    return log


def test_counts_and_notes(tmp_path):
    put(tmp_path, {**many("md/cur", 3), **many("md/cur", 2, ending=":2,T"), "box": mbox_of(A, A)})
    put(tmp_path, {"sorted/ham/1": A, "sorted/loose.eml": A, "sorted/README": b"About"})
    log = logged(paths=["sorted"], ham=["md"], spam=["box"])
    assert log.counts == [("sorted", "", 1), ("md", "ham", 3), ("box", "spam", 2)]
    assert log.notes() == [
        "skipped 1 mail file outside the label folders: sorted/loose.eml",
        "skipped 2 messages that are marked as deleted, such as md/cur/0:2,T",
    ]
    assert advice.warnings(log) == []


@pytest.mark.parametrize(
    ("files", "ham", "unread"),
    [
        ({"M/cur/1": A, **many("M/.Old/cur"), **many("M/.Sent/cur")}, "M", "M/.Old"),
        ({"M/cur/1": A, **many("M/.Old/cur")}, "M/cur/", "M/.Old"),
        ({"M/new/1": A, **many("M/cur")}, "M/new", "M/cur"),
        ({"M/.Work/cur/1": A, **many("M/cur")}, "M/.Work", "M"),
        ({"M/INBOX/cur/1": A, **many("M/Old/cur")}, "M/INBOX", "M/Old"),
        ({"M/A/cur/1": A, **many("M/A/B/cur")}, "M", "M/A/B"),
        ({"M/1": A, "M/.mh_sequences": b"", "M/a/.mh_sequences": b"", **many("M/a")}, "M", "M/a"),
        ({"T/Inbox": mbox_of(A), "T/Inbox.sbd/Old": mbox_of(A) * 20}, "T/Inbox", "T/Inbox.sbd/Old"),
        (
            {"V/INBOX.mbox/1.emlx": emlx(A), **many("V/Old.mbox/Data/Messages", 20, emlx(A))},
            "V/INBOX.mbox",
            "V/Old.mbox/Data/Messages",
        ),
    ],
)
def test_much_unread_mail_is_named(files, ham, unread, tmp_path):
    put(tmp_path, files)
    [warning] = advice.warnings(logged(ham=[ham]))
    assert f"20 beside them were not, in {unread};" in warning


def test_no_warning_of_what_is_read_or_small_or_unrelated(tmp_path):
    put(tmp_path, {**many("M/cur"), **many("M/.Junk/cur"), **many("M/.Old/cur", 3)})
    put(tmp_path, {**many("M/.Trash/cur"), **many("Other/cur"), "test.mbox": mbox_of(A) * 50})
    assert advice.warnings(logged(ham=["M"], spam=["M/.Junk/"])) == []


@pytest.mark.parametrize(
    ("file", "ham", "named"),
    [
        ("M/Junk/cur/1", "M", "M/Junk"),
        ("M/.INBOX.Spam/cur/1", "M/.INBOX.Spam/cur", "M/.INBOX.Spam"),
        ("M/Trash", "M", "M/Trash"),
        ("M/Deleted Messages.mbox/Data/1", "M", "M/Deleted Messages.mbox"),
        ("M/ham/Junk E-mail/1", "M/ham", "M/ham/Junk E-mail"),
    ],
)
def test_junk_as_ham_is_named(file, ham, named, tmp_path):
    put(tmp_path, {file: mbox_of(A)})
    [warning] = advice.warnings(logged(ham=[ham]))
    assert f"includes {named}," in warning
    assert advice.warnings(logged(spam=[ham])) == []


def test_an_empty_trash_is_no_worry(tmp_path):
    put(
        tmp_path, {"M/not-spam/1": A, "M/Trash": mbox_of(b"X-Status: D\n" + A), "M/Junk/.keep": b""}
    )
    assert advice.warnings(logged(ham=["M"])) == []


def test_gmails_spam_as_ham_is_counted(tmp_path):
    put(tmp_path, {"All": mbox_of(A, b"X-Gmail-Labels: Unread,Spam\n" + A)})
    [warning] = advice.warnings(logged(ham=["All"]))
    assert warning.startswith("1 of the ham had Gmail's label Spam")

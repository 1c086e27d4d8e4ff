"""Sort keeps track of its own moves: through a sync, across keywords, and under a wrong clock."""

import os
import re
from string import ascii_lowercase

import pytest

from tests.hooks.programs import call, require
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.users import DAY, MaildirUser
from tests.sorting.support import command, days_later, doubtful, id_for, label_of, mail, taught
from tests.support import run, run_json

SUSPECTS = ("--suspects", "Suspects")


class Offlineimap:
    """A tree of Maildirs that the real offlineimap keeps in step with an account."""

    def __init__(self, account, folder):
        self.location = str(folder / "tree")
        self._settings = folder / "offlineimaprc"
        self._settings.write_text(
            f"[general]\naccounts = test\nmetadata = {folder}/metadata\nfsync = false\n"
            "[Account test]\nlocalrepository = near\nremoterepository = far\n"
            f"[Repository near]\ntype = Maildir\nlocalfolders = {self.location}\n"
            "[Repository far]\ntype = IMAP\nremotehost = 127.0.0.1\nssl = no\nstarttls = no\n"
            f"remoteport = {account.server.port}\nremoteuser = {account.name}\n"
            f"remotepass = {PASSWORD}\n"
        )

    def sync(self):
        done = call([require("offlineimap"), "-c", self._settings, "-o", "-u", "quiet"])
        assert done.returncode == 0, done.stderr


def on_server(account, raw):
    """The copies of a message, whose header offlineimap may have spaced differently."""
    return [held for held in account.everything() if id_for(held.raw) == id_for(raw)]


def test_moves_stay_ours_when_offlineimap_renames_their_files(account, model, tmp_path):
    local = Offlineimap(account, tmp_path)
    sent = [account.add(raw) for raw in (mail("spam"), mail("spam"), doubtful(model))]
    local.sync()
    command(local, model, *SUSPECTS)
    local.sync()
    assert [on_server(account, raw)[0].folder for raw in sent] == ["Junk", "Junk", "Suspects"]

    summary = command(local, model, *SUSPECTS, "--digest")[-1]
    assert (summary["learned"], summary["digested"]) == (0, 1)
    account.move(on_server(account, sent[0])[0].raw, "Junk", "INBOX")
    local.sync()
    summary = command(local, model, *SUSPECTS, "--digest")[-1]
    assert (summary["rescued"], summary["digested"]) == (1, 0)

    assert command(local, model, "--undo")[-1]["restored"] == 2
    local.sync()
    command(local, model, *SUSPECTS, "--settle", 0)
    assert [[held.folder for held in on_server(account, raw)] for raw in sent] == [["INBOX"]] * 3
    assert [label_of(model, raw) for raw in sent] == ["ham", None, None]


def test_a_move_in_dovecots_maildir_keeps_the_users_keywords(account, model):
    def keywords_in(folder):
        account.client.select_folder(folder)
        flags = account.client.get_flags([account._find(raw, folder)]).popitem()[1]
        return {flag for flag in flags if not flag.startswith(b"\\")}

    account.add(mail("spam"), "Junk", keywords=["Other"])
    raw = account.add(mail("spam"), keywords=["$Label1", "ToDo"])
    assert keywords_in("INBOX") == {b"$Label1", b"ToDo"}
    on_disk = MaildirUser.__new__(MaildirUser)
    on_disk.location = str(account.root)
    command(on_disk, model)
    assert keywords_in("Junk") == {b"$Label1", b"ToDo"}
    assert (account.root / ".Junk/dovecot-keywords").stat().st_uid == account.root.stat().st_uid
    command(on_disk, model, "--undo")
    assert keywords_in("INBOX") == {b"$Label1", b"ToDo"}


def test_a_message_stays_if_the_folder_has_no_letter_left_for_its_keyword(maildir, model):
    maildir.add(mail("spam"), "Junk", keywords=list(ascii_lowercase))
    tagged, plain = maildir.add(mail("spam"), keywords=["ToDo"]), maildir.add(mail("spam"))
    first, second = (run("sort", maildir.location, "-m", model).stderr for _ in range(2))
    assert (maildir.where(tagged), maildir.where(plain)) == (["INBOX"], ["Junk"])
    assert b"Could not move" in first and b"all the 26" in first and not second
    maildir.flag(tagged, "INBOX", "")
    with days_later(1):
        command(maildir, model)
    assert maildir.where(tagged) == ["Junk"]


def test_a_lock_that_dovecot_left_behind_is_broken(maildir, model):
    (lock := maildir.path("Junk") / "dovecot-uidlist.lock").touch()
    os.utime(lock, (0, 0))
    maildir.add(mail("spam"), keywords=["ToDo"])
    command(maildir, model)
    [moved] = maildir.path("Junk").glob("cur/*")
    assert re.search(":2,a$", moved.name) and not lock.exists()


@pytest.mark.parametrize(
    ("kind", "label", "home", "asked"),
    [("ham", "--spam", "INBOX", "Junk"), ("spam", "--ham", "Junk", "INBOX")],
)
def test_learn_can_be_undone_after_sort_has_obeyed_it(user, model, kind, label, home, asked):
    raw = user.add(mail(kind))
    command(user, model)
    run_json("learn", label, id_for(raw), "-m", model)
    for _ in range(2):
        command(user, model)
    assert user.where(raw) == [asked]
    run_json("learn", "--undo", "-m", model)
    assert label_of(model, raw) is None
    for _ in range(2):
        command(user, model)
    assert (user.where(raw), label_of(model, raw)) == ([home], None)


def test_one_run_with_the_clock_four_days_behind(maildir, model):
    before = maildir.add(mail("spam"))
    command(maildir, model)
    during, read = maildir.add(mail("spam")), maildir.add(mail("ham"), flags="S", age=5 * DAY)
    with days_later(-4):
        command(maildir, model)
    command(maildir, model)
    assert [label_of(model, raw) for raw in (before, during, read)] == [None] * 3
    assert command(maildir, model, "--undo", "--since", "1h")[-1]["restored"] == 2
    with days_later(3.1):
        command(maildir, model)
    assert label_of(model, read) == "ham"


@pytest.mark.parametrize("runs_between", [0, 1])
def test_a_rescue_teaches_after_a_learn_with_the_clock_ahead(
    maildir, model, tmp_path, runs_between
):
    raw = maildir.add(mail("spam"))
    command(maildir, model)
    (tmp_path / "spam.eml").write_bytes(raw)
    with days_later(2):
        run_json("learn", "--spam", tmp_path / "spam.eml", "-m", model)
    for _ in range(runs_between):
        command(maildir, model)
    maildir.move(raw, "Junk", "INBOX")
    # After a run in between, the order is known even when the time of the `learn` has passed.
    with days_later(3 * runs_between):
        command(maildir, model)
    assert (label_of(model, raw), taught(model, raw).implicit) == ("ham", False)

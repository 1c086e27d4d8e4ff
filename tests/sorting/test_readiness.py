"""Nothing moves on a guess: a score counts only once it has been validated on recent ham."""

import json

import pytest

import nbspam
from tests.mailboxes.users import DAY
from tests.sorting.support import command, days_later, enter, fill, mail, places
from tests.support import run

SUSPECTS = ("--suspects", "Suspects")
# Today's mail of both kinds has header fields that the old archive lacks.
MODERN = "".join(f"X-Modern-{name}: {name}\n" for name in "abcdefgh") + "X-Mailer: Modern Mail 9\n"


def recent(kind):
    words = "update delivery order account today online" if kind == "ham" else None
    return mail(kind, headers=MODERN, words=words)


@pytest.fixture
def old_archive(maildir):
    for _ in range(300):
        maildir.add(mail("ham").replace(b"Jul 2026", b"Jul 2015"), "Archive", "S", 4000 * DAY)
    for _ in range(60):
        maildir.add(recent("spam"), "Junk", age=5 * DAY)
    return maildir


def read_recent_mail(user, count):
    for _ in range(count):
        user.add(recent("ham"), flags="S", age=5 * DAY)


@pytest.mark.parametrize("already_read", [0, 20])
def test_with_next_to_no_recent_ham_nothing_moves_by_score(old_archive, tmp_path, already_read):
    model = tmp_path / "model.joblib"
    read_recent_mail(old_archive, already_read)
    wanted = [old_archive.add(recent("ham")) for _ in range(120)]
    spam = old_archive.add(recent("spam"))
    enter(model, "block", "bore@bore.example")
    blocked = old_archive.add(mail("ham", "bore@bore.example"))
    done = run("sort", old_archive.location, "-m", model, *SUSPECTS)
    assert b"nothing is moved by its score" in done.stderr and b"Read or file" in done.stderr
    assert b"Expect" not in done.stdout
    with days_later(4):
        command(old_archive, model, *SUSPECTS)
    assert nbspam.load(model).info().messages["spam"] == 60
    assert places(old_archive, [*wanted, spam]) == {"INBOX": 121}
    assert old_archive.where(blocked) == ["Junk"]


def test_spam_goes_to_the_suspects_and_then_to_junk_as_recent_ham_is_read(old_archive, tmp_path):
    model = tmp_path / "model.joblib"
    spam = old_archive.add(recent("spam"))
    for count, place in [(0, "INBOX"), (40, "Suspects"), (70, "Junk")]:
        read_recent_mail(old_archive, count)
        summary = command(old_archive, model, *SUSPECTS, "--settle", 0)[-1]
        assert (old_archive.where(spam), summary["learning"]) == ([place], place != "Junk")


def test_setup_and_status_say_that_it_is_learning(old_archive, tmp_path):
    options = "--config", tmp_path / "config.toml"
    done = run("setup", old_archive.location, *options, "-m", tmp_path / "model.joblib", "--yes")
    assert b"still learning" in b" ".join((done.stdout + done.stderr).split())
    run("sort", *options, check=True)
    done = run("status", *options, check=True)
    assert b"maildir: learning" in done.stdout and b"Read or file" in done.stdout


def test_an_account_with_too_little_spam_is_learning_too(maildir, tmp_path):
    options = "--config", tmp_path / "config.toml"
    run("setup", maildir.location, *options, "-m", tmp_path / "model.joblib", "--yes", check=True)
    for count, state in [(5, "learning"), (25, "working")]:
        fill(maildir, count)
        run("sort", *options, check=True)
        [account] = json.loads(run("status", *options, "--json", check=True).stdout)["accounts"]
        assert account["state"] == state
    again = run("setup", "maildir", *options, "--yes", "--json", check=True)
    assert not json.loads(again.stdout)["preview"]["learning"]


def test_an_idle_run_loads_no_model_while_mail_is_held_back(old_archive, tmp_path):
    options = "sort", old_archive.location, "-m", tmp_path / "model.joblib"
    old_archive.add(recent("ham"))
    run(*options, check=True)
    imports = run(*options, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert b"sqlite3" in imports.stderr and b"api.classifier" not in imports.stderr

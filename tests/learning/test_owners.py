"""A command that root runs on another user's model leaves that user's later commands working."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.mailboxes.users import MaildirUser
from tests.sorting.support import fill
from tests.support import HAM, SAMPLE, SPAM, assert_refused, run, run_json

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to act as another user")

OWNER, GROUP = 1234, 4321
LABELLED = SAMPLE / "labelled"


@pytest.fixture
def home(model):
    """The sample model in a folder of its owner's. Unlike `tmp_path`, the owner can reach it."""
    with tempfile.TemporaryDirectory(prefix="nbspam-") as folder:
        shutil.copytree(model.parent, folder, dirs_exist_ok=True)
        for path in [folder, *Path(folder).iterdir()]:
            os.chown(path, OWNER, GROUP)
        yield Path(folder, model.name)


@contextmanager
def as_owner():
    """Act as the owner. That user may be unable to import, so run each command as root first."""
    os.setresuid(OWNER, OWNER, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


def owners(folder):
    return {path.name: (path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")}


def make_a_refit_due(home):
    run_json("learn", "-m", home, SAMPLE / "texts.csv", "--no-refit")
    assert run_json("info", "-m", home)[0]["refit_due"]


def test_every_file_that_root_makes_has_the_models_owner_even_a_lock(home, tmp_path, monkeypatch):
    seen = set()

    def looking_first(function):
        def look_and_call(*arguments, **options):
            seen.update(owners(home.parent).items())
            return function(*arguments, **options)

        return look_and_call

    # A kill would leave whatever is there just before a file is removed or renamed.
    for name in ("unlink", "rename"):
        monkeypatch.setattr(os, name, looking_first(getattr(os, name)))
    fill(mailbox := MaildirUser(tmp_path / "Maildir"))
    kim = "--users", home.with_name("users"), "--user", "kim"
    run_json("learn", "--spam", "-m", home, *kim, stdin=HAM)
    run_json("train", LABELLED, "-m", home)
    make_a_refit_due(home)
    with monkeypatch.context() as patch:
        patch.delenv("NBSPAM_NO_REFIT")
        patch.setattr("sys.executable", "false")
        assert b"in the background" in run("learn", "--ham", "-m", home, stdin=HAM).stderr
    run_json("refit", "--if-due", "-m", home)
    run_json("sort", mailbox.location, "-m", home)
    run_json("forget", "-m", home, stdin=SPAM)
    home.unlink()
    run_json("refit", "-m", home)
    seen.update(owners(home.parent).items())

    assert {name for name, owner in seen if owner != (OWNER, GROUP)} == set()
    assert {name for name, _ in seen} >= {
        ".model.journal.users",
        ".model.journal.refit",
        ".model.journal.refit-started",
        "model.before-train.journal",
        "model.before-refit.joblib",
        "kim.layer",
    }


def test_the_owner_forgets_what_root_taught_a_user(home):
    users = home.with_name("users")
    run_json("forget", "-m", home, stdin=SPAM)
    run_json("learn", "--spam", "-m", home, "--users", users, "--user", "kim", stdin=HAM)
    with as_owner():
        assert run_json("forget", "-m", home, stdin=HAM) == [{"forgotten": 1, "unknown": 0}]
    assert not os.listdir(users)


def test_a_list_of_users_folders_that_cannot_be_read_is_an_error(home):
    users = home.with_name("users")
    run_json("forget", "-m", home, stdin=SPAM)
    run_json("learn", "--spam", "-m", home, "--users", users, "--user", "kim", stdin=HAM)
    os.chown(home.with_name(".model.journal.users"), 0, 0)
    with as_owner():
        done = run("forget", "-m", home, stdin=HAM)
    assert done.returncode == 73
    assert b".model.journal.users: Permission denied" in done.stderr


def test_a_refit_lock_that_root_has_left_stops_no_refit(home):
    run_json("refit", "-m", home, "-j", 1)
    make_a_refit_due(home)
    home.with_name(".model.journal.refit").touch(0o600)
    with as_owner():
        assert not run_json("refit", "--if-due", "-m", home, "-j", 1)[0]["refit_due"]


def test_learn_claims_no_refit_if_none_can_take_its_lock(home, monkeypatch):
    make_a_refit_due(home)
    home.with_name(".model.journal.refit").touch(0o600)
    os.chown(home.parent, 0, 0)
    home.parent.chmod(0o1777)  # so that the owner cannot remove root's file
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    with as_owner():
        done = run("learn", "--ham", "-m", home, stdin=HAM)
    assert done.returncode == 0
    assert b"not refitted: you may not open the lock" in done.stderr


def test_a_writers_lock_that_cannot_be_opened_is_an_error_and_not_a_wait(home):
    run_json("learn", "--ham", "-m", home, stdin=HAM)
    (lock := home.with_name(".model.joblib.draft")).touch(0o600)
    with as_owner():
        assert_refused(run("learn", "--spam", "-m", home, stdin=SPAM), 73, lock, "remove it")

"""`forget` leaves no copy of a message, or else names the file and exits with an error."""

import shutil
import sqlite3

import pytest

from nbspam.mail.identity import id_of, identity_of
from nbspam.store.database import Database
from tests.api.support import contents, mail
from tests.support import HAM, ROOT, SAMPLE, assert_refused, run, run_json

LABELLED = SAMPLE / "labelled"
SECRET = mail("your temporary password is xylophone", subject="quixotic matters")
TRACES = b"xylophone", b"quixotic", identity_of(SECRET), identity_of(SECRET).hex().encode()


@pytest.fixture
def home(model, monkeypatch):
    """The sample model, as the default one."""
    monkeypatch.setenv("NBSPAM_MODEL", str(model))
    return model


@pytest.fixture(params=["its file", "a copy with one more Received field", "its id"])
def forget(request):
    """Run `forget` on the secret, named in each way."""
    if request.param == "its id":
        return lambda: run("forget", id_of(identity_of(SECRET)))
    added = b"" if request.param == "its file" else b"Received: from relay.example.net by mx\n"
    return lambda: run("forget", stdin=added + SECRET)


def holders(home):
    """The names of the files in and below the model's folder that have a trace of the secret."""
    files = [path for path in home.parent.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if any(t in path.read_bytes() for t in TRACES))


def assert_failed(done, name):
    assert done.returncode == 73
    assert f"{name} may still hold".encode() in done.stderr


def test_the_backup_of_a_journal_whose_model_was_lost_is_cleaned(forget, home):
    run_json("learn", "--ham", stdin=SECRET)
    home.unlink()
    run_json("train", LABELLED, "--force")
    assert holders(home) == ["model.before-train.journal"]
    done = forget()
    assert (done.returncode, done.stdout, holders(home)) == (0, b"1 forgotten, 0 unknown\n", [])
    (restored,) = run_json("refit", "-m", home.with_name("model.before-train.joblib"))
    assert restored["messages"] == {"ham": 52, "spam": 48}


def test_the_backup_of_a_refit_is_deleted_even_after_an_undo(forget, home):
    for command in (["learn", "--ham"], ["refit"], ["learn", "--undo"]):
        run_json(*command, stdin=SECRET)
    assert holders(home) == ["model.before-refit.joblib"]
    done = forget()
    assert (done.returncode, holders(home)) == (0, [])
    assert b"Deleted the backup" in done.stderr


def test_a_backup_of_a_backup_is_cleaned_and_the_users_own_copy_is_not(forget, home):
    run_json("learn", "--ham", stdin=SECRET)
    shutil.copy(home, home.with_name("model.before-upgrade.joblib"))
    run_json("train", LABELLED, "--force")
    run_json("refit", "-m", backup := home.with_name("model.before-train.joblib"))
    assert len(holders(home)) == 4
    done = forget()
    assert (done.returncode, done.stdout) == (0, b"1 forgotten, 0 unknown\n")
    assert holders(home) == ["model.before-upgrade.joblib"]
    assert run_json("info", "-m", backup)[0]["messages"] == {"ham": 52, "spam": 48}


def test_a_message_that_only_a_user_has_is_found(forget, home):
    users = home.with_name("users")
    run_json("learn", "--spam", "--users", users, "--user", "kim", stdin=SECRET)
    shutil.copy(users / "kim.layer", users / ".sam.layer.draft")  # as a killed writer leaves it
    done = forget()
    assert (done.returncode, done.stdout, holders(home)) == (0, b"1 forgotten, 0 unknown\n", [])


def test_a_journal_that_train_renamed_is_cleaned(forget, home, tmp_path):
    other = tmp_path / "other" / "model.joblib"
    run_json("learn", "--ham", "--create", "-m", other, stdin=SECRET)
    shutil.copy(other.with_suffix(".journal"), home.with_suffix(".journal"))
    run_json("train", LABELLED, "--force")
    assert holders(home) == ["model.journal.aside-1"]
    assert (forget().returncode, holders(home)) == (0, [])


@pytest.mark.parametrize(
    "name", ["model.journal", "model.journal.aside-1", "users/kim.layer", ".model.journal.users"]
)
def test_a_damaged_file_that_is_no_backup_is_kept_and_reported(name, home):
    run_json("learn", "--ham", stdin=SECRET)
    run_json("learn", "--spam", "--users", home.with_name("users"), "--user", "kim", stdin=HAM)
    (damaged := home.parent / name).write_bytes(b"xylophone " * 100)
    done = run("forget", stdin=SECRET)
    assert done.returncode == 73
    assert any(name in line and "may still" in line for line in done.stderr.decode().splitlines())
    assert damaged.name in holders(home)
    assert home.name not in holders(home)


def test_a_journal_that_cannot_be_rewritten_is_reported(home, monkeypatch):
    execute = Database.execute

    def execute_without_room(database, statement, values=()):
        if statement == "VACUUM":
            raise database._translated(sqlite3.OperationalError("database or disk is full"))
        return execute(database, statement, values)

    run_json("learn", "--ham", stdin=SECRET)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "execute", execute_without_room)
        assert_failed(run("forget", stdin=SECRET), "model.journal")
    assert (run("forget", stdin=SECRET).returncode, holders(home)) == (0, [])


def test_an_account_whose_model_is_lost_is_not_passed_over(home, tmp_path):
    lost = shutil.copytree(home.parent, tmp_path / "other") / home.name
    lost.unlink()
    (config := tmp_path / "config.toml").write_text(
        f'[accounts.a]\naddress = "/a"\nmodel = "{lost}"\n'
    )
    assert_refused(run("forget", "--config", config, stdin=SECRET), 66, lost, "nbspam refit")


@pytest.fixture(params=["release 1.0", "--no-journal"])
def without_journal(request, tmp_path):
    """A model with no journal, and a ham that it was trained on but cannot recognise."""
    path, ham = tmp_path / "alone" / "model.joblib", min(LABELLED.glob("ham/*")).read_bytes()
    path.parent.mkdir()
    if request.param == "release 1.0":
        # That release made this file, with `nbspam train data/sample/labelled -k 0.1`.
        shutil.copy(ROOT / "tests/learning/format-1-unpruned.joblib", path)
        return path, ham
    run_json("train", LABELLED, "--no-journal", "-m", path)
    return path, b"Received: from relay.example.net by mx\n" + ham


def test_a_model_without_a_journal_says_that_it_may_still_hold_a_message(without_journal):
    path, ham = without_journal
    done = run("forget", "-m", path, stdin=ham)
    assert_failed(done, "model.joblib")
    assert b"nbspam train" in done.stderr


def test_a_model_without_a_journal_never_counts_a_message_under_both_labels(without_journal):
    path, ham = without_journal
    before = contents(path.parent)
    assert_refused(run("learn", "--spam", "-m", path, stdin=ham), 65, "as ham", "nbspam train")
    assert contents(path.parent) == before
    assert run_json("learn", "--spam", "-m", path, stdin=HAM)[0]["learned"] == 1
    assert run_json("learn", "--ham", "-m", path, stdin=HAM)[0]["moved"] == 1
    assert run_json("forget", "-m", path, stdin=HAM)[0]["forgotten"] == 1

"""The files of a user of release 1.1.0 go on working. make_1_1.py says what happened to them."""

import json
import os
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

import nbspam
from tests.support import run_json

ARCHIVE = Path(__file__).with_name("1.1.tar.xz")
HOUR = 3600
# The columns of that release's journal that hold a time. Where there is none, they hold 0 or NULL.
TIMES = {
    "lessons": ["time", "confirmed_time"],
    "forgotten": ["time"],
    "sort_mailboxes": ["last_moving_run"],
    "sort_copies": ["arrived", "placed", "found", "since", "moved", "run", "gone", "retry"],
    "sort_moves": ["at"],
}
INBOX = {"rescued", "trusted", "read-settled", "read", "unread"}
UNJUDGED = {"unjudged", "unjudged-too"}
SETTLING = {"settling", "settling-too"}
MOMENTS = ["at-rest", "cut-off"]


class Home:
    """The user's files, as if that release had left them in `folder` some hours ago."""

    def __init__(self, folder, moment="at-rest", hours_ago=1):
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(folder, filter="data")
        self.made = json.loads((folder / "made.json").read_text())
        self.mail = {path.stem: path.read_bytes() for path in (folder / "mail").iterdir()}
        self.maildir, self.model, self.users = (
            folder.resolve() / moment / name for name in ("Maildir", "model.joblib", "users")
        )
        self._transplant(int(time.time() - self.made["time"] - hours_ago * HOUR))

    def _transplant(self, seconds_later):
        """Change the place and the times that are written in the files, and nothing else."""
        for path in self.maildir.rglob("*"):
            os.utime(path, (path.stat().st_mtime + seconds_later,) * 2)
        old, new, model = self.made["maildir"], str(self.maildir), self.model.stat()
        with closing(sqlite3.connect(self.model.with_suffix(".journal"))) as journal, journal:
            for table, columns in TIMES.items():
                for name in columns:
                    shift = f"UPDATE {table} SET {name} = {name} + ? WHERE {name} > 0"
                    journal.execute(shift, [seconds_later])
            journal.execute("UPDATE lessons SET source = replace(source, ?, ?)", [old, new])
            [(entry,)] = journal.execute("SELECT value FROM settings WHERE name = 'last_entry'")
            stamp = f"{model.st_ino} {model.st_size} {model.st_mtime_ns} {entry}"
            journal.execute(
                "UPDATE sort_mailboxes SET address = ?, model_stamp = ?", [new.encode(), stamp]
            )

    def run(self, *arguments):
        return run_json(*arguments, "-m", self.model)

    def sort(self, *options):
        """The summary's figures that are not 0. Checks that all the mail is still there."""
        before = sorted(path.read_bytes() for path in self.files())
        printed = self.run("sort", self.maildir, *options)
        assert sorted(path.read_bytes() for path in self.files()) == before
        names = ("moved", "restored", "rescued", "learned_ham", "learned_spam")
        return {name: row[name] for row in printed[-1:] for name in names if row[name]}

    def files(self, folder="**"):
        return [path for box in ("cur", "new") for path in self.maildir.glob(f"{folder}/{box}/*")]

    def inbox(self):
        parts = {raw: part for part, raw in self.mail.items()}
        return {parts[path.read_bytes()] for path in self.files(".")}

    def move(self, part, folder):
        [path] = [path for path in self.files() if path.read_bytes() == self.mail[part]]
        path.rename(self.maildir / folder / path.parent.name / path.name)

    def messages(self):
        return self.run("info")[0]["messages"]

    def holds(self, part, label):
        return nbspam.load(self.model).learn(self.mail[part], label) == "known"


def test_the_model_says_what_it_said(tmp_path):
    home = Home(tmp_path)
    assert home.messages() == home.made["messages"]
    classifier = nbspam.load(home.model)
    for part, said in home.made["site"].items():
        result = classifier.classify(home.mail[part])
        assert (result.label, result.verdict) == (said["label"], said["verdict"]), part
        assert result.log_odds == pytest.approx(said["log_odds"], rel=1e-12), part


def test_the_layer_says_what_it_said(tmp_path):
    home = Home(tmp_path)
    kim = nbspam.load_user(home.users, "kim", home.model)
    verdicts = {part: kim.classify(raw).verdict for part, raw in home.mail.items()}
    assert verdicts == {part: said["verdict"] for part, said in home.made["kim"].items()}
    assert (verdicts["junked-by-kim"], verdicts["wanted-by-kim"]) == ("spam", "ham")


def test_the_layer_can_be_changed_and_keeps_the_rest(tmp_path):
    home = Home(tmp_path)
    with nbspam.edit_user(home.users, "kim", home.model) as kim:
        assert kim.learn(home.mail["junked-by-kim"], "spam") == "known"
        assert kim.forget(home.mail["wanted-by-kim"])
    kim = nbspam.load_user(home.users, "kim", home.model)
    assert kim.classify(home.mail["junked-by-kim"]).verdict == "spam"
    assert kim.classify(home.mail["wanted-by-kim"]).verdict == "spam"


def test_the_journal_tells_what_happened(tmp_path):
    [report] = Home(tmp_path).run("report")
    assert report["messages"] == {"ham": 51, "spam": 46}
    assert [report[name] for name in ("moved", "rescued", "forgotten", "wrong")] == [4, 1, 1, 2]


def test_a_refit_keeps_the_lessons_and_the_state_of_sort(tmp_path):
    home = Home(tmp_path)
    home.run("refit")
    assert home.messages()["spam"] == home.made["messages"]["spam"]
    for part in ("corrected", "rescued"):
        assert home.holds(part, "ham")
        assert nbspam.load(home.model).classify(home.mail[part]).verdict == "ham"
    assert home.sort() == {"moved": 2}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_run_moves_only_what_was_waiting_and_learns_nothing(moment, tmp_path):
    home = Home(tmp_path, moment)
    assert home.sort() == {"moved": 2}
    assert home.inbox() == INBOX
    assert home.sort() == {}
    assert home.run("report")[0]["moved"] == 6
    assert home.holds("corrected", "ham")
    assert not home.holds("forgotten", "ham")


def test_a_dry_run_changes_no_file(tmp_path):
    home = Home(tmp_path)
    files = [home.model, home.model.with_suffix(".journal"), *home.files()]
    before = [path.read_bytes() for path in files]
    assert home.sort("--dry-run") == {"moved": 2}
    assert [path.read_bytes() for path in files] == before


def test_settling_counts_from_before_the_upgrade(tmp_path):
    home = Home(tmp_path, hours_ago=73)
    assert home.sort("--learn-only") == {"learned_ham": 1, "learned_spam": 2}
    assert home.holds("read", "ham")
    assert all(home.holds(part, "spam") for part in SETTLING)
    assert home.sort("--learn-only") == {}


@pytest.mark.parametrize(("moment", "restored"), [("at-rest", SETTLING), ("cut-off", UNJUDGED)])
def test_undo_puts_back_the_last_run_of_that_release(moment, restored, tmp_path):
    home = Home(tmp_path, moment)
    home.sort("--undo")
    assert home.inbox() == INBOX | UNJUDGED | restored
    assert home.sort("--undo") == {}
    home.sort()
    assert home.inbox() == INBOX | restored


def test_a_run_that_was_cut_off_and_its_end_are_undone_as_one(tmp_path):
    home = Home(tmp_path, "cut-off")
    home.sort()
    assert home.sort("--undo") == {"restored": 2}
    assert home.inbox() == INBOX | UNJUDGED


@pytest.mark.parametrize("part", ["settling", "settled"])
def test_a_rescue_of_what_that_release_moved_is_understood(part, tmp_path):
    home = Home(tmp_path)
    home.move(part, ".")
    assert home.sort("--learn-only") == {"rescued": 1, "learned_ham": 1}
    assert home.holds(part, "ham")
    home.sort()
    assert part in home.inbox()


def test_junking_what_that_release_learned_as_ham_relabels_it(tmp_path):
    home = Home(tmp_path)
    home.move("read-settled", ".Junk")
    assert home.sort("--learn-only") == {"learned_spam": 1}
    assert home.holds("read-settled", "spam")


def test_correspondents_are_still_trusted(tmp_path):
    home = Home(tmp_path)
    (home.maildir / "new" / "later.example").write_bytes(home.mail["trusted-later"])
    assert home.sort() == {"moved": 2}
    assert home.inbox() == INBOX | {"trusted-later"}

"""The files of a user of release 2.0.0 go on working. make_2_0.py says what happened to them."""

import re
import shutil

import pytest

import nbspam
from tests.support import SAMPLE, run_json
from tests.upgrade import support
from tests.upgrade.test_from_1_2 import field_names

TIMES = {
    "lessons": ["time", "confirmed_time"],
    "learn_runs": ["started", "ended"],
    "sort_mailboxes": ["last_moving_run", "last_run", "clock", "last_digest"],
    "sort_copies": ["arrived", "placed", "found", "gone", "run", "changed", "retry"],
    "sort_people": ["own", "written", "dismissed"],
    "sort_judged": ["time"],
    "sort_moves": ["at"],
    "sort_lists": ["added", "last_fired"],
}
UNJUDGED = {"unjudged", "unjudged-too"}
INBOX = {"rescued", "undone", "old-issue", "old-issue-too", "judged-issue"}


class Home(support.Home):
    archive, times = "2.0.tar.xz", TIMES

    def sort(self, *options):
        return super().sort("--suspects", "Suspects", "--digest", *options)

    def deliver(self, name, like, sender, header=b""):
        """Deliver the text of the part `like` as a new part, from another sender."""
        raw = re.sub(rb"(?m)^From:.*", b"From: %s@people.test" % sender.encode(), self.mail[like])
        self.mail[name] = header + raw
        (self.maildir / "new" / name).write_bytes(self.mail[name])


def test_every_command_prints_every_field_that_it_printed(tmp_path):
    home = Home(tmp_path)
    shutil.copytree(SAMPLE, tmp_path / "sample")
    missing = {}
    for line, printed in home.made["printed"].items():
        now = run_json(*line.replace("SAMPLE", "../sample").split(), cwd=home.model.parent)
        missing[line] = field_names(printed) - field_names(now)
    assert len(missing) == 22
    assert {line: names for line, names in missing.items() if names} == {}


def test_the_model_and_the_users_corrections_say_what_they_said(tmp_path):
    home = Home(tmp_path)
    assert home.messages() == home.made["messages"]
    site, kim = nbspam.load(home.model), nbspam.load_user(home.users, "kim", home.model)
    for part, said in home.made["site"].items():
        result = site.classify(home.mail[part])
        assert result.label == said["label"], part
        assert result.log_odds == pytest.approx(said["log_odds"], rel=1e-12), part
    for part in ("junked-by-kim", "wanted-by-kim", "junked", "rescued", "blocked"):
        assert kim.classify(home.mail[part]).verdict == home.made["kim"][part]["verdict"], part


def test_reading_and_a_dry_run_change_no_file(tmp_path):
    home = Home(tmp_path)
    files = [home.model, home.model.with_suffix(".journal"), *home.files()]
    before = [path.read_bytes() for path in files]
    listed = run_json("review", "--all", "--config", "config.toml", cwd=home.model.parent)
    old_listed = home.made["printed"]["review --all --config config.toml"]
    for name in ("id", "score", "verdict", "place", "why"):
        reworded = {"you put it back": "you undid the move"}
        expected = [reworded.get(row[name], row[name]) for row in old_listed]
        assert [row[name] for row in listed] == expected
    assert home.sort("--dry-run")["moved"] == 3
    assert [path.read_bytes() for path in files] == before


@pytest.mark.parametrize("moment", ["at-rest", "cut-off"])
def test_a_run_moves_only_what_was_waiting_and_adds_no_digest(moment, tmp_path):
    home = Home(tmp_path, moment)
    assert home.sort().keys() <= {"moved", "learned_ham"}
    assert (home.inbox(), home.parts_in(".Suspects")) == (INBOX, {"suspect"})
    assert home.sort() == {}
    assert home.run("report")[0]["moved"] == 7


@pytest.mark.parametrize(("days_ago", "left"), [(13, {"suspect"}), (15, set())])
def test_a_suspect_is_drained_two_weeks_after_that_releases_digest(days_ago, left, tmp_path):
    home = Home(tmp_path, hours_ago=24 * days_ago)
    home.sort("--drain")
    assert home.parts_in(".Suspects") == left


def test_undo_puts_back_the_last_run_of_that_release(tmp_path):
    home = Home(tmp_path)
    assert home.sort("--undo")["restored"] == 1
    assert home.inbox() == INBOX | UNJUDGED | {"asked", "settling"}


def test_a_rescue_of_what_that_release_moved_is_understood(tmp_path):
    home = Home(tmp_path)
    home.move("settling", ".")
    assert home.sort("--learn-only")["rescued"] == 1
    assert home.holds("settling", "ham")


def test_what_sort_caught_still_waits_its_time(tmp_path):
    assert "learned_spam" not in Home(tmp_path / "a", hours_ago=70).sort("--learn-only")
    assert Home(tmp_path / "b", hours_ago=73).sort("--learn-only")["learned_spam"] == 1


def test_what_the_user_did_under_that_release_is_in_each_senders_history(tmp_path):
    home = Home(tmp_path)
    home.sort()
    for sender in ("friend", "bank", "paper", "stranger"):
        home.deliver(f"from-{sender}", "unjudged", sender)
    home.deliver("reply", "unjudged", "helpdesk", b"In-Reply-To: <letter@example.com>\n")
    home.deliver("from-bore", "filed", "bore")
    home.sort()
    reasons = {
        row["from"].partition("@")[0]: row["why"]
        for row in home.run("review", "--all")
        if not row["from"].startswith("<")
    }
    assert reasons == {
        "friend": "you have written to them",
        "helpdesk": "it is a reply to a message that you sent",
        "bank": "you have kept their mail, but this is not authenticated",
        "paper": "you often get their mail, but this is not authenticated",
        "bore": "you junked their last two messages",
        "stranger": "it looks like spam",
    }

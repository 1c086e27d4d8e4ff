"""The files of a user of release 1.1.0 go on working. make_1_1.py says what happened to them."""

import pytest

import nbspam
from nbspam.mail.identity import identity_of
from tests.upgrade import support

# Where there is no time, these hold 0 or NULL.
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


class Home(support.Home):
    archive, times = "1.1.tar.xz", TIMES


def test_the_model_says_what_it_said(tmp_path):
    home = Home(tmp_path)
    assert home.messages() == home.made["messages"]
    classifier = nbspam.load(home.model)
    for part, said in home.made["site"].items():
        result = classifier.classify(home.mail[part])
        assert result.label == said["label"], part
        assert (result.verdict == "spam") == (said["verdict"] == "spam"), part
        assert result.log_odds == pytest.approx(said["log_odds"], rel=1e-12), part


def test_the_layer_says_what_it_said(tmp_path):
    home = Home(tmp_path)
    kim = nbspam.load_user(home.users, "kim", home.model)
    verdicts = {part: kim.classify(raw).verdict for part, raw in home.mail.items()}
    for part, said in home.made["kim"].items():
        assert (verdicts[part] == "spam") == (said["verdict"] == "spam"), part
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


def test_only_what_the_user_was_seen_to_do_stays_deliberate(tmp_path):
    home = Home(tmp_path)
    with nbspam.edit(home.model):
        pass
    deliberate = home.sql("SELECT identity FROM lessons WHERE NOT implied AND ended IS NULL")
    parts = {identity_of(raw): part for part, raw in home.mail.items()}
    assert {parts.get(identity) for (identity,) in deliberate} == {"corrected", "rescued"}
    assert home.messages() == home.made["messages"]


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

"""The files of a user of release 1.2.0 go on working. make_1_2.py says what happened to them."""

import shutil

import pytest

import nbspam
from tests.support import SAMPLE, run_json
from tests.upgrade import support

TIMES = {
    "lessons": ["time", "confirmed_time"],
    "sort_mailboxes": ["last_moving_run", "tick"],
    "sort_copies": ["arrived", "placed", "found", "gone", "run", "owed", "retry"],
    "sort_judged": ["time"],
    "sort_moves": ["at"],
    "sort_lists": ["added", "last_fired"],
}
UNJUDGED = {"unjudged", "unjudged-too"}
INBOX = {"rescued", "undone", "marked"}
# The JSON fields that CHANGELOG.md lists as gone, by command.
GONE = {"explain": {"reading", "hidden_tokens"}}


class Home(support.Home):
    archive, times = "1.2.tar.xz", TIMES

    def sort(self, *options):
        return super().sort("--suspects", "Suspects", *options)

    def implicit(self):
        """For each part that has a lesson, whether that is only implied."""
        rows = self.sql("SELECT sender, implied FROM lessons WHERE ended IS NULL")
        return {
            sender.strip("<>").partition("@")[0]: bool(implicit)
            for sender, implicit in rows
            if sender.endswith("@people.test>")
        }


def field_names(value, path=()):
    """The way to every field in some JSON."""
    if isinstance(value, list):
        return {name for each in value for name in field_names(each, path)}
    if isinstance(value, dict):
        below = (field_names(each, (*path, name)) for name, each in value.items())
        return {(*path, name) for name in value}.union(*below)
    return set()


def test_every_command_prints_every_field_that_it_printed(tmp_path):
    home = Home(tmp_path)
    shutil.copytree(SAMPLE, tmp_path / "sample")
    missing = {}
    for line, printed in home.made["printed"].items():
        arguments = line.replace("SAMPLE", "../sample").split()
        now = field_names(run_json(*arguments, cwd=home.model.parent))
        gone = GONE.get(arguments[0], set())
        missing[line] = {name for name in field_names(printed) - now if name[0] not in gone}
    assert len(missing) == 22
    assert {line: names for line, names in missing.items() if names} == {}


def test_the_model_says_what_it_said(tmp_path):
    home = Home(tmp_path)
    assert home.messages() == home.made["messages"]
    classifier = nbspam.load(home.model)
    for part, said in home.made["site"].items():
        result = classifier.classify(home.mail[part])
        assert (result.label, result.verdict) == (said["label"], said["verdict"]), part
        assert result.log_odds == pytest.approx(said["log_odds"], rel=1e-12), part


def test_the_layer_says_what_it_said_and_can_be_changed(tmp_path):
    home = Home(tmp_path)
    kim = nbspam.load_user(home.users, "kim", home.model)
    verdicts = {part: kim.classify(raw).verdict for part, raw in home.mail.items()}
    assert verdicts == {part: said["verdict"] for part, said in home.made["kim"].items()}
    with nbspam.edit_user(home.users, "kim", home.model) as kim:
        assert kim.forget(home.mail["wanted-by-kim"])
    kim = nbspam.load_user(home.users, "kim", home.model)
    assert kim.classify(home.mail["junked-by-kim"]).verdict == "spam"
    assert kim.classify(home.mail["wanted-by-kim"]).verdict == "spam"


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_the_journal_tells_what_it_told(is_upgraded, tmp_path):
    home = Home(tmp_path)
    if is_upgraded:
        with nbspam.edit(home.model):
            pass
    printed = home.made["printed"]
    [report], [old_report] = home.run("report"), printed["report -m model.joblib"]
    assert report.items() >= old_report.items()
    listed = run_json("review", "--all", "--config", "config.toml", cwd=home.model.parent)
    old_listed = printed["review --all --config config.toml"]
    for name in ("id", "subject", "score", "verdict", "place", "folder"):
        assert [row[name] for row in listed] == [row[name] for row in old_listed]
    [entry] = home.run("block")
    assert (entry["entry"], entry["on"], entry["fired"]) == ("blocked@people.test", True, 1)


def test_reading_and_a_dry_run_change_no_file(tmp_path):
    home = Home(tmp_path)
    files = [home.model, home.model.with_suffix(".journal"), *home.files()]
    before = [path.read_bytes() for path in files]
    for command in ("info", "report", "audit"):
        home.run(command)
    assert home.sort("--dry-run") == {"moved": 3}
    assert [path.read_bytes() for path in files] == before


@pytest.mark.parametrize("moment", ["at-rest", "cut-off"])
def test_a_run_moves_only_what_was_waiting_and_learns_nothing(moment, tmp_path):
    home = Home(tmp_path, moment)
    assert list(home.sort()) == ["moved"]
    assert home.inbox() == INBOX
    assert home.parts_in(".Suspects") == {"suspect", "misfiled"}  # which now has a second opinion
    assert home.sort() == {}
    assert home.run("report")[0]["moved"] == 7


def test_undo_puts_back_the_last_run_of_that_release(tmp_path):
    home = Home(tmp_path)
    assert home.sort("--undo") == {"restored": 1}
    assert home.inbox() == INBOX | UNJUDGED | {"asked", "settling"}
    home.sort()
    assert home.inbox() == INBOX | {"settling"}


def test_a_rescue_of_what_that_release_moved_is_understood(tmp_path):
    home = Home(tmp_path)
    home.move("settling", ".")
    assert home.sort("--learn-only") == {"rescued": 1, "learned_ham": 1}
    assert not home.implicit()["settling"]


def test_what_the_user_was_not_seen_to_do_is_no_longer_deliberate(tmp_path):
    home = Home(tmp_path)
    seen, unseen = ["junked", "rescued", "asked"], ["misfiled", "marked", "deleted"]
    assert home.implicit() == dict.fromkeys(seen + unseen, False)
    assert corrected(home) >= {"misfiled", "marked", "junked"}
    with nbspam.edit(home.model) as classifier:
        assert not classifier.notes
    assert home.implicit() == dict.fromkeys(seen, False) | dict.fromkeys(unseen, True)
    assert home.messages() == home.made["messages"]
    assert corrected(home) == set(seen)


def corrected(home):
    corrections = nbspam.load(home.model).model.corrections.oldest_first
    return {each.origin.address.partition("@")[0] for each in corrections}


def test_the_first_writer_brings_the_entries_to_the_model_and_finds_a_refit_due(tmp_path):
    home = Home(tmp_path)
    with nbspam.edit(home.model) as classifier:
        assert classifier.refit_due
    result = nbspam.load(home.model).classify(home.mail["blocked"])
    assert (result.label, result.verdict) == ("ham", "spam")


def test_what_a_killed_forget_had_yet_to_erase_is_erased(tmp_path):
    home = Home(tmp_path)
    home.sql("UPDATE lessons SET ended = 107, subject = 'xylophone' WHERE entry = 1")
    home.sql("INSERT INTO to_erase SELECT features, identity FROM lessons WHERE entry = 1")
    home.sql("UPDATE settings SET value = 107 WHERE name = 'last_entry'")
    with nbspam.edit(home.model):
        pass
    assert sum(home.messages().values()) == 105
    assert b"xylophone" not in home.model.with_suffix(".journal").read_bytes()


def test_a_refit_keeps_the_lessons_and_the_state_of_sort(tmp_path):
    home = Home(tmp_path)
    [refit] = home.run("refit")
    assert sum(refit["messages"].values()) + refit["set_aside"] == 106
    assert refit["messages"]["spam"] >= 48
    classifier = nbspam.load(home.model)
    verdicts = [classifier.classify(home.mail[part]).verdict for part in ("junked", "rescued")]
    assert verdicts == ["spam", "ham"]
    assert home.sort() == {"moved": 3}

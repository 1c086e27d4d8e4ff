"""A refit never leaves a fit of examples that are gone, whenever the journal changes under it."""

import os
import time

import pytest

from nbspam.learning import refitting
from nbspam.training import fitting
from tests.support import clear_cut, run_json, spawn


def write_mail(folder, examples):
    for number, (raw, label) in enumerate(examples):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{number:04}").write_bytes(raw)
    return folder


@pytest.fixture
def mail(tmp_path, monkeypatch):
    """A default model of 300 ham and 300 spam, 250 of that ham, and 300 new spam."""
    monkeypatch.setenv("NBSPAM_MODEL", str(tmp_path / "models" / "model.joblib"))
    examples = clear_cut(600, seed=0)
    run_json("train", write_mail(tmp_path / "trained", examples), "-j", 1)
    write_mail(tmp_path, examples[:500:2] + clear_cut(600, seed=1)[1::2])
    return tmp_path


def scores(mail):
    return [row["score"] for row in run_json("classify", mail / "spam", "-j", 1)]


def spam_caught(mail):
    return [row["verdict"] for row in run_json("classify", mail / "spam", "-j", 1)].count("spam")


def after_each_call(monkeypatch, module, name, actions):
    """Make the nth call of a function end with the nth action. Return a list of the calls."""
    function, calls = getattr(module, name), []

    def wrapper(*arguments, **options):
        result = function(*arguments, **options)
        calls.append(result)
        if len(calls) <= len(actions):
            actions[len(calls) - 1]()
        return result

    monkeypatch.setattr(module, name, wrapper)
    return calls


def undo():
    spawn("learn", "--undo", check=True)


@pytest.mark.parametrize("options", [[], ["--if-due"]])
def test_an_undo_during_the_fit_makes_it_start_again(options, mail, monkeypatch):
    before = scores(mail)
    assert spam_caught(mail) > 250
    assert run_json("learn", "--spam", mail / "ham")[0]["moved"] == 250
    fits = after_each_call(monkeypatch, fitting, "fit", [undo])
    run_json("refit", "-j", 1, *options)
    assert len(fits) == 2
    assert scores(mail) == pytest.approx(before)


def test_an_undo_just_after_the_install_is_seen_by_the_refit_that_has_the_lock(mail, monkeypatch):
    before = scores(mail)
    run_json("learn", "--spam", mail / "ham")
    after_each_call(monkeypatch, refitting, "refit", [undo])
    run_json("refit", "--if-due", "-j", 1)
    assert scores(mail) == pytest.approx(before)


def test_an_undo_while_the_background_refit_runs_ends_with_the_old_scores(mail, monkeypatch):
    before, folder = scores(mail), mail / "models"
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    assert b"in the background" in spawn("learn", "--spam", mail / "ham").stderr
    deadline = time.monotonic() + 100
    while (folder / ".model.journal.refit-started").exists():
        if (folder / ".model.journal.refit").exists():
            break
        assert time.monotonic() < deadline
        time.sleep(0.01)
    undo()
    while run_json("info")[0]["refit_due"] or any(name[0] == "." for name in os.listdir(folder)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert scores(mail) == pytest.approx(before)


@pytest.mark.parametrize(
    ("command", "expected_fits"),
    [("forget", 2), ("learn --spam", 1)],
    ids=["one forgotten", "one relabelled"],
)
def test_one_change_repeats_the_fit_only_if_it_erases(command, expected_fits, mail, monkeypatch):
    def change():
        spawn(*command.split(), mail / "ham" / "0000", check=True)

    fits = after_each_call(monkeypatch, fitting, "fit", [change])
    (info,) = run_json("refit", "-j", 1)
    assert (len(fits), info["messages"]["ham"]) == (expected_fits, 299)


def test_a_refit_that_is_overtaken_twice_holds_the_lock_the_third_time(mail, monkeypatch):
    def learn(*arguments):
        return lambda: spawn("learn", *arguments, check=True)

    def check_is_locked():
        assert (mail / "models" / ".model.joblib.draft").exists()

    actions = [learn("--spam", mail / "spam"), learn("--spam", mail / "ham"), check_is_locked]
    fits = after_each_call(monkeypatch, fitting, "fit", actions)
    (info,) = run_json("refit", "-j", 1)
    assert (len(fits), info["messages"], info["added"]) == (3, {"ham": 50, "spam": 850}, 0)

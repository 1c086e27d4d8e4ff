"""`refit` changes the cut-offs or k, and keeps all that was learned."""

import pytest

from tests.api.support import contents
from tests.support import HAM, SAMPLE, assert_refused, counts_in, run, run_json

LABELLED = SAMPLE / "labelled"


@pytest.fixture
def home(model, monkeypatch):
    """The sample model as the default one, with a correction."""
    monkeypatch.setenv("NBSPAM_MODEL", str(model))
    run_json("learn", "--spam", stdin=HAM)
    return model


def cutoffs(*command):
    (info,) = run_json(*command)
    return info["ham_cutoff"], info["spam_cutoff"]


def test_train_names_refit_which_changes_the_cutoffs_for_good(home):
    before = counts_in(home)
    assert_refused(run("train", LABELLED, "--spam-cutoff", 0.9), 73, "nbspam refit", "cut-offs")
    assert cutoffs("refit", "--spam-cutoff", 0.9, "--ham-cutoff", 0.05) == (0.05, 0.9)
    assert cutoffs("refit", "--spam-cutoff", 0.9999) == (0.05, 0.9999)
    assert counts_in(home) == before
    assert run_json("classify", stdin=HAM)[0]["verdict"] == "spam"
    home.unlink()
    assert cutoffs("refit") == (0.05, 0.9999)


def test_a_spam_cutoff_and_a_false_positive_rate_replace_each_other(home):
    run_json("refit", "--spam-cutoff", 0.7)
    assert cutoffs("refit", "--max-ham-loss", 0.1)[1] != 0.7
    assert cutoffs("refit", "--spam-cutoff", 0.8)[1] == 0.8


def test_a_new_choice_makes_a_refit_due_once(home):
    command = "refit", "--if-due", "--spam-cutoff", 0.9, "-k", 2
    (info,) = run_json(*command)
    assert (info["spam_cutoff"], info["k"]) == (0.9, 2)
    assert run_json(*command) == []


@pytest.mark.parametrize(
    "options",
    ["--spam-cutoff 0.3 --ham-cutoff 0.6", "--spam-cutoff 0.9 --max-ham-loss 0.1", "-k -1"],
)
def test_impossible_choices_change_nothing(options, home):
    before = contents(home.parent)
    assert_refused(run("refit", *options.split()), 64)
    assert contents(home.parent) == before


def test_a_model_without_a_journal_takes_new_cutoffs_too(home):
    home.with_suffix(".journal").unlink()
    before = counts_in(home)
    (info,) = run_json("refit", "--spam-cutoff", 0.9)
    assert (info["journal"], cutoffs("info")[1], counts_in(home)) == (None, 0.9, before)
    assert_refused(run("refit", "--spam-cutoff", 0.8, "-k", 2), 66, "no journal")

"""What `train` and `tune-k --save` keep of earlier choices, and what they say to expect."""

import joblib
import pytest

from tests.support import run, run_json, synthetic, write_table

# These fields name a model's journal, and so differ between any two trainings.
OF_THE_JOURNAL = {"journal_id", "journal_revision", "checksum"}


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "texts.csv", synthetic(300))


def contents(model):
    return {name: it for name, it in joblib.load(model).items() if name not in OF_THE_JOURNAL}


@pytest.mark.parametrize("splitting", [[], ["--validation", "0.3", "--test", "0.2"]])
def test_tune_k_saves_the_model_that_train_would(table, tmp_path, splitting):
    tuned, trained = tmp_path / "tuned.joblib", tmp_path / "trained.joblib"
    for model in (tuned, trained):
        run("train", table, "--seed", 7, "-m", model, check=True)
        run("prune", "--min-count", 12, "-m", model, check=True)
    rows = run_json("tune-k", table, "-k", "0.1,1", *splitting, "--save", "-m", tuned)
    [best] = [row for row in rows if row["best"]]
    [summary] = run_json("train", table, "-k", best["k"], "-m", trained)
    assert contents(tuned) == contents(trained)
    assert '"seed": 7' in contents(tuned)["choices"]
    assert best["expected"] == summary["expected"]


def test_tune_k_says_what_its_table_describes_and_what_to_expect(table):
    text = run("tune-k", table, "-k", "1", check=True).stdout.decode()
    assert "describes the naive Bayes model" in text
    assert "verdicts at k = 1" in text and "spam caught" in text
    assert "150 ham and 150 spam" in text


@pytest.mark.parametrize(
    ("first", "second", "cutoffs", "dropped"),
    [
        ("--ham-cutoff=0.6", "--spam-cutoff=0.5", (0.2, 0.5), True),
        ("--spam-cutoff=0.5", "--ham-cutoff=0.6", (0.6, 0.995), True),
        ("--ham-cutoff=0.6", "--spam-cutoff=0.9", (0.6, 0.9), False),
        ("--max-ham-loss=0.1", "--spam-cutoff=0.7", (0.2, 0.7), True),
    ],
)
def test_an_earlier_cutoff_yields_to_a_new_one(table, first, second, cutoffs, dropped):
    run("train", table, first, check=True)
    done = run("train", table, second, check=True)
    [info] = run_json("info")
    assert (info["ham_cutoff"], info["spam_cutoff"]) == cutoffs
    assert (f"Dropped your earlier {first.replace('=', ' ')}" in done.stderr.decode()) == dropped

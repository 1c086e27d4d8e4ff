"""Choosing a cut-off, and comparing models, with `nbspam evaluate`."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

import nbspam
from tests.support import assert_refused, run, run_json, synthetic, taught, write_table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with a test table, and two models that differ."""
    folder = tmp_path_factory.mktemp("evaluate")
    write_table(folder / "test.csv", synthetic(120, seed=1))
    for name, size in [("a", 300), ("b", 40)]:
        pairs = [(text, label) for label, text in synthetic(size)]
        nbspam.train(pairs, k=1, spam_cutoff=0.7).classifier.save(folder / name)
    return folder


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, _: drawn.append(figure))
    return drawn


def test_each_cutoff_gives_what_the_table_says(folder):
    line = ["evaluate", "test.csv", "-m", "a"]
    [evaluation] = run_json(*line, cwd=folder)
    rows = evaluation["cutoffs"]
    assert [row["spam_cutoff"] for row in rows if row["in_use"]] == [0.7]
    assert len({row["spam_caught"]["hits"] for row in rows}) > 2
    for row in rows:
        [rerun] = run_json(*line, "--spam-cutoff", row["spam_cutoff"], cwd=folder)
        assert row["false_positives"] == rerun["rates"]["ham_lost"]
        assert row["spam_caught"] == rerun["rates"]["spam_caught"]
    printed = run(*line, cwd=folder).stdout.decode().splitlines()
    [in_use] = [text.split() for text in printed if text.endswith("in use")]
    counts = [str(evaluation["rates"][name]["hits"]) for name in ("ham_lost", "spam_caught")]
    assert (in_use[0], [in_use[1], in_use[3]]) == ("0.7", counts)


def test_several_models_are_shown_side_by_side(folder):
    alone = [run_json("evaluate", "test.csv", "-m", name, cwd=folder)[0] for name in "ab"]
    assert alone[0]["log_loss"] != alone[1]["log_loss"]
    line = ["evaluate", "-", "-m", "a", "-m", "b"]
    options = {"stdin": (folder / "test.csv").read_bytes(), "cwd": folder}
    together = run_json(*line, **options)
    assert [(one["model"], one["rates"]) for one in together] == [
        (one["model"], one["rates"]) for one in alone
    ]
    printed = [text.split() for text in run(*line, **options).stdout.decode().splitlines()]
    assert printed[0] == ["a", "b"]
    assert ["log", "loss", *(f"{one['log_loss']:.5f}" for one in alone)] in printed
    rows = pd.read_csv(io.BytesIO(run(*line, "--csv", **options).stdout))
    assert rows.model.value_counts().to_dict() == {"a": 120, "b": 120}


def test_models_with_other_labels_are_not_compared(folder, tmp_path):
    taught(synthetic(30, ("x", "y"))).save(tmp_path / "other")
    done = run("evaluate", "test.csv", "-m", "a", "-m", tmp_path / "other", cwd=folder)
    assert_refused(done, 64, "different labels")


@pytest.mark.parametrize("models", [["-m", "a"], ["-m", "a", "-m", "b"]])
def test_the_curves_are_scikit_learns(models, folder, figures):
    run("evaluate", "test.csv", *models, "--plot", "curves.png", cwd=folder, check=True)
    roc, precision_recall = figures[0].axes[-2:]
    assert len(roc.get_legend().get_texts()) == len(models)  # a curve and a dot for each model
    evaluation = nbspam.evaluate(nbspam.load(folder / "a"), nbspam.Inputs([folder / "test.csv"]))
    cases = nbspam.to_frame(evaluation)
    false_rate, true_rate, _ = roc_curve(
        cases.truth == "spam", cases.score, drop_intermediate=False
    )
    assert roc.lines[0].get_xydata() == pytest.approx(100 * np.c_[false_rate, true_rate])
    precision, recall, _ = precision_recall_curve(cases.truth == "spam", cases.score)
    expected = 100 * np.c_[recall, precision][-2::-1]
    assert precision_recall.lines[0].get_xydata()[1:] == pytest.approx(expected)


def test_spam_alone_has_no_curves(folder, figures):
    line = ["evaluate", "--lines", "--spam", "-", "-m", "a", "--plot", "a.png"]
    run(*line, stdin=b"w150 w160\n", cwd=folder, check=True)
    assert len(figures[0].axes) == 2

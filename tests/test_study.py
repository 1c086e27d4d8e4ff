"""Looking into a model: the token table, DataFrames, and the pages that teach them."""

import os
import re
import subprocess

import numpy
import pandas
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.naive_bayes import BernoulliNB

import nbspam
from nbspam import to_frame, top_tokens
from nbspam.cli.output import plots
from tests.support import (
    NBSPAM,
    ROOT,
    SAMPLE,
    SPAM,
    assert_refused,
    run,
    run_json,
    synthetic,
    taught,
    write_table,
)


@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b", "c")])
def test_the_whole_table_is_scikit_learns(labels):
    rows = synthetic(90, labels)
    table = to_frame(top_tokens(taught(rows, k=0.5), None)).set_index("token")
    features = pandas.DataFrame([dict.fromkeys(nbspam.tokenize(text), 1) for _, text in rows])
    peer = BernoulliNB(alpha=0.5).fit(features.fillna(0), [label for label, _ in rows])
    assert sorted(table.index) == sorted(features.columns)
    table = table.loc[features.columns]
    for at, label in enumerate(labels):
        assert list(table[f"counts_{label}"]) == list(peer.feature_count_[at])
        expected = numpy.exp(peer.feature_log_prob_[at])
        assert list(table[f"probabilities_{label}"]) == pytest.approx(expected)


def test_weights_and_errors_are_those_of_an_explanation(sample_model):
    classifier = nbspam.load(sample_model)
    rows = {row.token: row for row in top_tokens(classifier, None)}
    for token in classifier.explain(SPAM).tokens:
        assert rows[token.token][4:] == pytest.approx((token.weight, token.standard_error))


@pytest.mark.parametrize("k", [0, 1e-4, 1])
def test_a_token_seen_once_does_not_lead(k):
    ham = [("ham", f"note{n} lunch" + " prize" * (n < 30)) for n in range(300)]
    spam = [("spam", f"once{n} prize") for n in range(4)]
    rows = top_tokens(taught(ham + spam, k), 1, words=True)
    assert [(row.label, row.token) for row in rows] == [("ham", "lunch"), ("spam", "prize")]


def test_top(sample_model):
    line = ["top", "-m", sample_model]
    rows = run_json(*line, "--top", 3, "--words")
    assert [row["label"] for row in rows] == ["ham"] * 3 + ["spam"] * 3
    assert not any(":" in row["token"] for row in rows)
    assert len(run(*line).stdout.splitlines()) == 41
    tokens = nbspam.load(sample_model).info().tokens
    assert len(run(*line, "--all", "--csv").stdout.splitlines()) == tokens + 1
    assert_refused(run(*line, "--all", "--top", 3), 64, "choose one")


def test_evaluate_takes_a_frame_or_pairs_as_it_takes_a_file(tmp_path):
    classifier, rows = taught(synthetic(100)), synthetic(40, seed=1)
    table = write_table(tmp_path / "a.csv", rows)
    expected = nbspam.evaluate(classifier, nbspam.Inputs([table]))
    for data in (pandas.read_csv(table), ((text, label) for label, text in rows)):
        assert nbspam.evaluate(classifier, data).rates == expected.rates
    with pytest.raises(nbspam.NbspamError, match="DataFrame"):
        nbspam.evaluate(classifier, 7)


@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b", "c")])
def test_the_labels_measures_are_scikit_learns(labels, tmp_path):
    model, rows = tmp_path / "model", synthetic(90, labels, seed=1)
    taught(synthetic(90, labels)).save(model)
    table = write_table(tmp_path / "a.csv", rows)
    truths = [label for label, _ in rows]
    given = [each["label"] for each in run_json("classify", table, "-m", model)]
    (found,) = run_json("evaluate", table, "-m", model)
    confusion = [list(row.values()) for row in found["label_confusion"].values()]
    assert confusion == confusion_matrix(truths, given).tolist()
    ours = pandas.DataFrame(found["label_measures"]).to_numpy()
    theirs = precision_recall_fscore_support(truths, given, average=None)
    assert ours == pytest.approx(numpy.array(theirs))
    assert f"{ours[2, 0]:.3%}" in run("evaluate", table, "-m", model).stdout.decode()


@pytest.mark.parametrize(
    ("metric", "heading", "pick"),
    [
        ("log-loss", "log loss", min),
        ("label-accuracy", "label accuracy", max),
        ("ham-mislabelled", "ham mislabelled", min),
        ("spam-mislabelled", "spam mislabelled", min),
        ("ham_lost", "ham mislabelled", min),
    ],
)
def test_tune_k_picks_by_the_column_that_it_names(metric, heading, pick):
    done = run("tune-k", SAMPLE / "texts.csv", "-k", "0.01,1,10", "--metric", metric)
    lines = done.stdout.decode().splitlines()
    headings, *rows = (re.split("  +", line.strip()) for line in lines[:4])
    best = pick(rows, key=lambda row: float(row[headings.index(heading)].rstrip("%")))
    assert (best[-1], f"Best by {heading}." in lines[5]) == ("best", True)


def test_no_heading_for_the_label_is_one_for_the_verdict(sample_model):
    table = SAMPLE / "texts.csv"
    for_labels = re.split("  +", run("tune-k", table, "-k", 1).stdout.decode().splitlines()[0])[-4:]
    rates = run("evaluate", table, "-m", sample_model).stdout.decode().split("\n\n")[1]
    assert "ham called spam" in rates
    assert [summary for summary in for_labels if summary in rates] == ["label accuracy"]


def test_results_become_frames(tmp_path):
    inputs = nbspam.Inputs([write_table(tmp_path / "a.csv", synthetic(60))])
    tuning = nbspam.tune_k(inputs, [0.1, 1])
    sweep = to_frame(tuning)
    assert list(sweep.k[sweep.best]) == [tuning.best.k]
    assert pandas.DataFrame(tuning.rows).equals(sweep.drop(columns="best"))

    classifier = tuning.classifier
    results, cases = classifier.classify_all(inputs), nbspam.evaluate(classifier, inputs)
    verdicts = to_frame(results)
    assert list(verdicts.posteriors_ham + verdicts.posteriors_spam) == pytest.approx([1] * 60)
    shared = ["source", "verdict", "score"]
    assert verdicts[shared].equals(to_frame(cases)[shared])
    assert verdicts[shared].equals(pandas.DataFrame(cases.cases)[shared])
    assert to_frame(cases).opening[0] == synthetic(1)[0][1]
    assert to_frame(classifier.classify("w100")).shape == (1, 7)
    for wrong in (7, "text", classifier):
        with pytest.raises(nbspam.NbspamError, match="to_frame"):
            to_frame(wrong)


def test_the_sweep_plot_sets_training_against_validation_error(monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, _: drawn.append(figure))
    tuning = nbspam.tune_k(nbspam.Inputs([SAMPLE / "texts.csv"]), [0, 0.1, 100])
    plots.draw_sweep(tuning, "k.png")
    curves = {line.get_label(): line.get_ydata() for line in drawn[0].axes[1].lines}
    overfit, fit, underfit = curves["validation error"]
    assert overfit > fit < underfit
    assert list(curves["training error"]) == [100 * row.training_error for row in tuning.rows]


@pytest.fixture
def study_page(tmp_path, monkeypatch):
    """Gives the page's code in a language, in a folder where the sample stands in for its table."""
    sample = pandas.read_csv(SAMPLE / "texts.csv")
    sample.to_csv(tmp_path / "SMSSpamCollection", sep="\t", header=False, index=False)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "study.md").read_text()
    return lambda language: "".join(re.findall(rf"(?s)```{language}\n(.*?)```", page))


def test_the_study_pages_commands_run(study_page, tmp_path):
    environment = {**os.environ, "PATH": os.pathsep.join([os.path.dirname(NBSPAM), os.defpath])}
    subprocess.run(["/bin/sh", "-ec", study_page("sh")], env=environment, check=True)
    assert not pandas.read_csv(tmp_path / "model.csv").token.str.contains(":").any()


def test_the_study_pages_notebook_matches_scikit_learn(study_page, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    exec(study_page("python"), names)
    assert names["agreeing"] == len(names["test"]) > 50
    assert names["gap"] < 1e-9
    assert names["test"].score.notna().all()
    assert nbspam.load("best.joblib").info().k == names["search"].best_params_["k"]


def test_the_api_pages_example_runs_and_every_public_name_is_on_it(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in nbspam.__all__ if not re.search(rf"\b{name}\b", page)] == []
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "sample").symlink_to(SAMPLE)
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"(?s)```python\n(.*?)```", page)[0], {})
    assert nbspam.load("model.joblib").holds("lunch at noon?")

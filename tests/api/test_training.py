from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import nbspam
from nbspam.training import fitting
from tests.api.support import mail, pairs
from tests.support import ROOT, synthetic, write_table


@pytest.fixture
def inputs_of(tmp_path):
    return lambda rows: nbspam.Inputs([write_table(tmp_path / f"{len(rows)}.csv", rows)])


@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b", "c")])
def test_train_chooses_the_k_that_tune_k_does(labels, inputs_of):
    inputs = inputs_of(synthetic(300, labels))
    tuning = nbspam.tune_k(inputs)
    assert tuning.best.log_loss == min(row.log_loss for row in tuning.rows)
    assert tuning.rows[0].training_error < 1 - tuning.rows[0].accuracy
    trained = nbspam.train(inputs).classifier
    assert trained.info().k == tuning.best.k
    assert trained.classify("w90 w150") == tuning.classifier.classify("w90 w150")


def test_the_test_part_has_no_say(inputs_of):
    rows = synthetic(300)
    how = nbspam.Splitting(test=0.2, split="order")
    first = nbspam.tune_k(inputs_of(rows), splitting=how)
    second = nbspam.tune_k(inputs_of(rows[:240] + synthetic(60, seed=5)), splitting=how)
    assert first.rows == second.rows
    assert first.test.k == first.best.k
    assert first.test != second.test


def test_a_winner_at_the_edge_is_remarked(inputs_of):
    assert "try smaller" in nbspam.tune_k(inputs_of(synthetic(200)), [300, 1e4]).notes[0]


@pytest.mark.parametrize("options", [{}, {"k": 1}, {"k": 1e9}, {"refine": True}])
@pytest.mark.parametrize("size", [40, 1000])
def test_scores_are_calibrated(size, options, inputs_of):
    classifier = nbspam.train(inputs_of(synthetic(size)), **options).classifier
    rows = synthetic(600, seed=1)
    found = nbspam.evaluate(classifier, inputs_of(rows))
    is_spam = [label == "spam" for label, _ in rows]
    scores = np.array([case.score for case in found.cases])
    assert classifier.info().calibrated
    assert found.log_loss == pytest.approx(log_loss(is_spam, scores))
    assert found.ranking_error == pytest.approx(1 - roc_auc_score(is_spam, scores))
    if size == 1000:
        assert found.log_loss < 0.55
        assert np.mean(np.array(is_spam)[scores > 0.8]) > 0.8


def test_max_ham_loss_holds_on_new_mail(inputs_of):
    classifier = nbspam.train(inputs_of(synthetic(2000)), max_ham_loss=0.05).classifier
    found = nbspam.evaluate(classifier, inputs_of(synthetic(1000, seed=1)))
    assert 0.02 < found.rates["ham_lost"].rate < 0.08


def test_too_little_mail_takes_the_default_k(inputs_of):
    training = nbspam.train(inputs_of(synthetic(4)), refine=True)
    assert "default k = 0.1" in training.notes[0]
    assert training.classifier.info()[:1] == (0.1,)
    with pytest.raises(nbspam.NbspamError, match="too few"):
        nbspam.tune_k(inputs_of(synthetic(2)))


def test_one_label_is_not_enough(inputs_of):
    with pytest.raises(nbspam.NbspamError, match="two labels"):
        nbspam.train(inputs_of(synthetic(4, ["spam"])))


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    exec((ROOT / "docs" / "python.md").read_text().split("```")[1].removeprefix("python"), {})
    assert nbspam.load("model.joblib").info().messages == {"ham": 53, "spam": 48}


def test_a_frame_pairs_and_a_table_give_one_model(inputs_of):
    rows = synthetic(80)
    texts = [text for _, text in synthetic(5, seed=1)]
    given = [pd.DataFrame(rows, columns=["label", "text"]), (row[::-1] for row in rows)]
    from_table = nbspam.train(inputs_of(rows)).classifier
    for data in given:
        found = nbspam.train(data).classifier.classify_many(texts)
        assert found == list(map(from_table.classify, texts))
    assert nbspam.tune_k(given[0]).rows == nbspam.tune_k(inputs_of(rows)).rows
    assert from_table.classify_many([]) == []


def test_tune_k_fits_a_model_only_when_it_is_asked_for(inputs_of):
    with mock.patch.object(fitting, "fit", wraps=fitting.fit) as fit:
        tuning = nbspam.tune_k(inputs_of(synthetic(60)))
        assert tuning.best in tuning.rows
        assert fit.call_count == 0
        assert tuning.classifier is tuning.classifier
        assert (fit.call_count, tuning.classifier.info().k) == (1, tuning.best.k)


@pytest.mark.parametrize(("spam_ages", "warned"), [((700, 800), True), ((0, 300), False)])
def test_ham_and_spam_of_different_periods_are_remarked(spam_ages, warned):
    ages = {"ham": (0, 300), "spam": spam_ages}
    dated = [(mail(text, ages[y][n // 2 % 2]), y) for n, (y, text) in enumerate(synthetic(40))]
    for journal in (True, False):
        notes = nbspam.train(dated, journal=journal).notes
        assert any("different periods" in note for note in notes) == warned


def test_a_model_with_no_spam_label_is_remarked():
    assert "No label is spam" in nbspam.train(pairs(8, labels=["inbox", "junk"])).notes[-1]


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("pruning", [(1, 8), (150, None)])
def test_expected_rates_are_those_of_the_pruned_model(pruning, refine, tmp_path):
    def rows(seed):
        """The words that tell spam are too rare to be kept."""
        return [
            (f"{text} the and {label}{at % 37} {label}{at % 41}x {label}{at % 43}y", label)
            for at, (label, text) in enumerate(synthetic(1000, seed=seed))
        ]

    training = nbspam.train(rows(0), refine=refine, spam_cutoff=0.6)
    training.classifier.prune(*pruning)
    training.classifier.save(tmp_path / "model")
    done = nbspam.refit(tmp_path / "model")
    found = nbspam.evaluate(done.classifier, rows(1)).rates
    assert training.expected["spam_caught"].rate > 0.9
    assert refine or found["spam_caught"].rate < 0.6  # pruning leaves a refined model its grams
    for name, rate in done.expected.items():
        assert rate.rate == pytest.approx(found[name].rate, abs=0.1)

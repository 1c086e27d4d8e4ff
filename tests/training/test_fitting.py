from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.feature_extraction import DictVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from nbspam.bayes import ledger
from nbspam.model.calibration import Calibration, Cutoffs
from nbspam.model.model import Choices
from nbspam.model.scoring import Scorer
from nbspam.tokenizer import Features, Tokenizer
from nbspam.training import calibrate, heldout, metrics, splits, svm
from nbspam.training.folds import Folds
from nbspam.training.forecast import Forecast
from nbspam.training.matrix import Matrix, batch_of
from nbspam.training.options import Splitting
from tests.support import mail, synthetic, taught

TOKEN = st.text("abé:", min_size=1, max_size=30).map(str.encode) | st.sampled_from(
    [b"a" * size + end for size in (7, 8, 15, 16, 17) for end in (b"", b"b")]
)


def matrix_of(rows):
    return Matrix(
        [batch_of([y for y, _ in rows], [Tokenizer().features(text) for _, text in rows])]
    )


@given(
    st.lists(st.lists(st.lists(TOKEN, max_size=6), min_size=1, max_size=4), min_size=1, max_size=4)
)
def test_the_matrix_holds_each_messages_set(batches):
    matrix = Matrix(batch_of(["y"] * len(b), [Features(b" ".join(m)) for m in b]) for b in batches)
    messages = [set(message) for batch in batches for message in batch]
    vocabulary = matrix.blob.split()
    assert vocabulary == sorted(set().union(*messages))
    rows = [[vocabulary[i] for i in matrix.tokens_of(np.array([n]))] for n in range(len(matrix))]
    assert rows == list(map(sorted, messages))
    assert matrix.digests.tobytes() == b"".join(map(ledger.digest, messages))


@pytest.mark.parametrize("k", [0, 0.01, 2])
def test_scoring_in_bulk_agrees_with_scoring_one(k):
    rows = [
        (y, mail(f"always {text}", route=f"mx{at % 7}.{y}.example"))
        for at, (y, text) in enumerate(synthetic(90, ("home", "spam", "work")))
    ]
    rows += [rows[0], ("spam", "w100"), ("spam", ""), ("spam", "unknown")]
    matrix = matrix_of(rows)
    bulk = heldout.HeldOut(matrix, np.arange(60, 94), matrix.count(np.arange(94) < 60), spam=1)
    scorer = Scorer(taught(rows[:60], k).model)
    evidence = bulk.evidence(k)
    formula = scorer.model.formula
    final = formula.steps(evidence, np).final
    for at, (joints, (_, message)) in enumerate(zip(bulk.log_joints(k), rows[60:], strict=True)):
        one = scorer.measure(Tokenizer().features(message))
        assert joints == pytest.approx(list(one.log_joints.values()), abs=1e-9)
        for of_many, of_one in zip(evidence, one.evidence, strict=True):
            assert np.array(of_many)[..., at] == pytest.approx(of_one, abs=1e-9)
        assert final[at] == pytest.approx(formula.steps(one.evidence).final, abs=1e-9)


@pytest.mark.parametrize(
    "how", [Splitting(), Splitting(0.2, test=0.2), Splitting(folds=4, test=0.2)]
)
def test_splits_are_stratified_and_keep_copies_together(how):
    y = np.repeat([0, 1], [800, 200])
    groups = np.arange(1000) // 2
    parts = splits.split(y, groups, how)
    for part in parts.validation + ([parts.test] if how.test else []):
        assert np.bincount(y[part]).tolist() == [160, 40]
        assert not set(groups[part]) & set(groups[~part])
    assert sum([*parts.validation, parts.test]).max() == 1
    again, other = (splits.split(y, groups, how._replace(seed=seed)) for seed in (0, 1))
    assert (again.validation[0] == parts.validation[0]).all()
    assert (other.validation[0] != parts.validation[0]).any()


def test_a_split_in_order_holds_out_the_latest():
    parts = splits.split(np.arange(10) % 2, np.arange(10), Splitting(0.2, test=0.2, split="order"))
    assert np.flatnonzero(parts.validation[0]).tolist() == [6, 7]
    assert np.flatnonzero(parts.test).tolist() == [8, 9]


def test_one_body_under_other_headers_is_a_copy():
    raws = [b"To: a\n\nbuy now", b"To: b\n\nbuy now", b"To: a\n\nbuy", b"To: a\n\n", b"To: b\n\n"]
    groups = matrix_of([("y", raw) for raw in raws]).groups.tolist()
    assert groups[0] == groups[1]
    assert len(set(groups)) == 4


def test_metrics_match_their_oracles():
    draws = np.random.default_rng(0)
    scores, truth = draws.integers(0, 9, 300), draws.random(300) < 0.3
    assert metrics.ranking_error(scores, truth) == pytest.approx(1 - roc_auc_score(truth, scores))
    for hits in (0, 3, 40):
        interval = binomtest(hits, 40).proportion_ci(method="wilson")
        assert metrics.rate(hits, 40)[3:] == pytest.approx(tuple(interval))


def drawn_from(true_calibration):
    draws = np.random.default_rng(0)
    inputs = np.column_stack(
        [
            np.ones(20_000),
            draws.normal(size=(20_000, 5)),
            np.zeros((20_000, len(true_calibration) - 6)),
        ]
    )
    return inputs, draws.random(20_000) < expit(inputs @ true_calibration)


def test_calibration_recovers_a_true_calibration_and_never_counts_evidence_backward():
    fitted = calibrate.fit(*drawn_from(Calibration(-1, -0.2, 1, 0.5, 2)))
    assert fitted == pytest.approx(Calibration(-1, 0, 1, 0.5, 2), abs=0.1)
    assert fitted.scaled_weight == 0


@pytest.mark.parametrize("every", [33, 10**6])
def test_wrong_labels_do_not_flatten_the_calibration(every):
    inputs, is_spam = drawn_from(Calibration(mean_weight=20))
    is_spam[::every] ^= True
    fitted = calibrate.fit(inputs, calibrate.denoised_labels(inputs, is_spam))
    assert fitted.mean_weight == pytest.approx(20, rel=0.4)


@pytest.mark.parametrize(("loss", "lost"), [(0, 0), (0.01, 1), (0.055, 5)])
def test_the_cutoff_loses_no_more_ham_than_allowed(loss, lost):
    forecast = Forecast(np.linspace(0.9, 0.99, 100), np.zeros(100, bool))
    cutoff = forecast.spam_cutoff(loss, lowest=0.5)
    assert forecast.rates(Cutoffs(spam=cutoff))["ham_lost"].hits == lost
    assert forecast.rates(Cutoffs(spam=cutoff - 1e-6))["ham_lost"].hits == lost + 1


def test_a_forecast_goes_by_the_newest_mail_of_each_label():
    def forecast(*groups):
        """Each group is a count, a year, whether it is spam, and a score."""
        rows = [group[1:] for group in groups for _ in range(group[0])]
        years, is_spam, scores = map(np.array, zip(*rows, strict=True))
        times = [datetime(y, 1, 1).timestamp() if y else -np.inf for y in years]
        return Forecast(scores, is_spam).of_newest(np.array(times))

    old_spam, new_spam = (800, 2015, True, 1), (200, 2020, True, 0.5)
    found = forecast((300, 2015, False, 0), (200, 2020, False, 0), old_spam, new_spam)
    rates = found.rates(Cutoffs())
    assert (rates["spam_caught"][:2], rates["ham_lost"][:2]) == ((0, 200), (0, 200))
    assert not found.ham_is_old
    assert forecast((300, 2015, False, 0), old_spam, new_spam).ham_is_old
    assert forecast((300, 2015, False, 0), (5, 2021, False, 0), old_spam, new_spam).ham_is_old

    forged = (30, 2025, True, 0.5)
    with_forged = forecast((300, 2015, False, 0), (2000, 2015, True, 1), forged)
    assert with_forged.rates(Cutoffs())["spam_caught"].rate > 0.9
    assert not with_forged.ham_is_old
    undated = forecast((300, "", False, 0), (50, "", True, 1))
    assert (len(undated.scores), undated.ham_is_old) == (350, False)


def test_svm_weights_are_scikit_learns_linear_svm(monkeypatch):
    monkeypatch.setattr(svm, "_TOLERANCE", 1e-9)
    rows = [(y, mail(text, f"mx{at % 9}.example")) for at, (y, text) in enumerate(synthetic(200))]
    matrix = matrix_of(rows)
    fitted, _ = svm.fit(Folds.for_calibration(matrix, Choices()))

    blocks = [
        [*each.sections(), set(np.frombuffer(each.ngrams, "<u2").tolist())]
        for each in (Tokenizer().features(message) for _, message in rows)
    ]
    vectorizer = DictVectorizer(sparse=False, sort=False)
    x = vectorizer.fit_transform(
        {name: (len(block) + 5) ** -0.5 for block in message for name in block}
        for message in blocks
    )
    rates = [(x[matrix.y == label] > 0).mean(axis=0) + 2 * 0.1 / 200 for label in (0, 1)]
    unit = np.sqrt(np.abs(np.log(rates[1] / rates[0]))) * ((x > 0).sum(axis=0) >= 2)
    headers = set().union(*(sender | route for _, sender, route, _ in blocks))
    in_headers = np.array([name in headers for name in vectorizer.feature_names_])
    oracle = LinearSVC(C=svm.VARIANCE, tol=1e-8, max_iter=10**5)
    expected = unit * sum(
        oracle.fit(x * unit * part, matrix.y).coef_[0] for part in (in_headers, ~in_headers)
    )
    ours = dict(zip(matrix.blob.split(), fitted.weights, strict=True))
    ours.update(enumerate(fitted.ngrams))
    found = [ours[name] for name in vectorizer.feature_names_]
    np.testing.assert_allclose(found, expected, atol=0.002)


def test_one_body_under_different_subjects_is_not_one_example():
    rows = [(y, f"Subject: {text}\n\nsee above\n".encode()) for y, text in synthetic(400)]
    matrix = matrix_of(rows)
    matrix.groups = np.arange(len(matrix))
    _, held_out = svm.fit(Folds.for_calibration(matrix, Choices()))
    assert len(set(held_out.ngrams.tolist())) > 300


def test_a_large_corpus_is_sampled_and_no_fold_sees_its_messages_or_their_copies(monkeypatch):
    rows = [(y, mail(text)) for y, text in synthetic(1500)]
    matrix = matrix_of(rows + rows[:300])
    parts = splits.split(matrix.y, matrix.groups, Splitting())
    folds = Folds(matrix, parts, most_messages=900)
    monkeypatch.setattr(svm, "_MOST_OTHER_MESSAGES", 200)
    of_all, held_out = svm.fit(folds)
    # A fit that had seen a message or its copy would separate these overlapping labels perfectly.
    assert 0.02 < metrics.ranking_error(held_out.body + held_out.ngrams, folds.is_spam) < 0.2
    features = len(matrix.tokens.columns) + len(matrix.ngrams.columns)
    monkeypatch.setattr(svm, "MOST_FEATURES", features // 2)
    of_sample, _ = svm.fit(folds)
    assert 0.5 < np.corrcoef(of_all.weights, of_sample.weights)[0, 1] < 0.95

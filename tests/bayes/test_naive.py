from math import exp, log, prod, sqrt

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB

import nbspam
from nbspam.bayes import naive
from nbspam.model import updates
from nbspam.model.calibration import Cutoffs
from nbspam.model.explanation import explain
from nbspam.model.model import Model
from nbspam.model.scoring import Scorer
from nbspam.model.verdict import Tokenized, decide
from nbspam.tokenizer import Features
from tests.support import sample_mail, synthetic, taught, write_table

TINY = [("spam", b"win cash"), ("spam", b"win"), ("ham", b"cash lunch")]


def tiny(k):
    model = Model(k=k)
    for label, tokens in TINY:
        updates.count(model, tokens.split(), label, 1)
    return Scorer(model)


def explained(scorer, tokens):
    features = Features(tokens)
    [result] = decide(scorer, Tokenized([features], [None]), Cutoffs()).results
    return explain(scorer, features, result, shifts=[])


def test_the_example_in_the_docs():
    spam = 2 / 3 * (3 / 4) * (1 - 2 / 4) * (1 - 1 / 4)
    ham = 1 / 3 * (1 / 3) * (1 - 2 / 3) * (1 - 2 / 3)
    found = explained(tiny(k=1), b"win unseen")
    assert found.result.posteriors == pytest.approx({"spam": 243 / 259, "ham": 16 / 259})
    assert found.result.log_odds == pytest.approx(log(spam / ham))
    assert found.tokens[0].weight == pytest.approx(log(6))
    assert found.tokens[0].standard_error == pytest.approx(sqrt(1 / 3 + 1 + 1 + 1 / 2))
    assert (found.prior, found.unknown_tokens) == (pytest.approx(log(2)), 1)


@pytest.mark.parametrize(
    ("tokens", "label", "spam"),
    [
        (b"win", "spam", 1.0),
        (b"cash lunch", "ham", 0.0),
        (b"win lunch", None, None),  # each label has a token that it never saw
        (b"cash", None, None),  # each label lacks a token that it always saw
    ],
)
def test_k_0_is_plain_maximum_likelihood(tokens, label, spam):
    result = explained(tiny(k=0), tokens).result
    assert (result.label, result.posteriors["spam"], result.log_odds) == (label, spam, None)
    assert result.verdict == "unsure"
    assert 0 <= result.score <= 1


@pytest.mark.parametrize("k", [1e12, 1e300])
def test_a_huge_k_tends_to_the_prior(k):
    assert explained(tiny(k), b"lunch").result.posteriors["spam"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("k", [0, 0.001, 1])
def test_the_fast_sum_is_the_textbooks(k):
    rows = [(y, f"always {text}") for y, text in synthetic(30, ("home", "spam", "work"))]
    classifier = taught(rows, k)
    classifier.forget(rows[0][1])
    model = classifier.model
    for text in [text for _, text in rows] + ["w100", "always", ""]:
        features = model.tokenizer.features(text)
        tokens = features.token_set()
        plain = {y: naive.log_joint(model.counts, k, y, tokens) for y in model.counts.columns}
        assert Scorer(model).measure(features).log_joints == pytest.approx(plain, abs=1e-9)


def test_a_product_that_would_underflow():
    many = " ".join(f"w{n}" for n in range(3000))
    classifier = taught([("spam", many), ("spam", "a"), ("ham", "b"), ("ham", "c")], k=1)
    size = len(nbspam.tokenize(many))
    assert prod([0.5] * size) == 0
    # Each token present is 1/2 against 1/4; "a" is absent from spam, "b" and "c" from ham.
    assert classifier.classify(many).log_odds == pytest.approx(size * log(2) + log(1.5))


@pytest.mark.parametrize("k", [0.0001, 0.1, 1, 50])
@pytest.mark.parametrize("labels", [("ham", "spam"), ("home", "spam", "work"), ("a", "b", "c")])
def test_posteriors_are_scikit_learns(labels, k, tmp_path):
    rows = synthetic(150, labels)
    rows += rows[:7]  # copies count
    classifier = nbspam.train(nbspam.Inputs([write_table(tmp_path / "a.csv", rows)]), k).classifier
    vectorizer = CountVectorizer(analyzer=nbspam.tokenize)
    names, texts = zip(*rows, strict=True)
    oracle = BernoulliNB(alpha=k).fit(vectorizer.fit_transform(texts), names)
    new = [text for _, text in synthetic(40, labels, seed=1)] + [""]
    expected = oracle.predict_log_proba(vectorizer.transform(new))
    results = [classifier.classify(text) for text in new]
    found = np.log([list(result.posteriors.values()) for result in results])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    assert [result.label for result in results] == list(oracle.predict(vectorizer.transform(new)))

    for text, result, logs in zip(new, results, expected, strict=True):
        parts = classifier.explain(text)
        weights = sum(token.weight for token in parts.tokens)
        assert weights + parts.prior + parts.absent + parts.other_labels == pytest.approx(
            parts.total
        )
        if "spam" in labels:
            odds = logs[1] - log(sum(exp(p) for p in np.delete(logs, 1)))
            assert result.log_odds == parts.total == pytest.approx(odds, abs=1e-9)
        else:
            assert (result.verdict, result.score, result.log_odds) == (result.label, None, None)


@pytest.mark.parametrize("refine", [False, True])
def test_the_table_for_bulk_work_changes_no_digit(refine, tmp_path):
    inputs = nbspam.Inputs([write_table(tmp_path / "a.csv", synthetic(200))])
    classifier = nbspam.train(inputs, refine=refine).classifier
    classifier.learn("w1 novel", "spam")
    classifier.forget(synthetic(1)[0][1])
    texts = [text for _, text in synthetic(30)] + ["novel", ""]
    before = [classifier.explain(text).result for text in texts]
    classifier.expect_many()
    assert list(map(classifier.classify, texts)) == before


def test_nothing_known_or_little_training_is_unsure():
    mail = sample_mail()
    assert taught(mail).classify("zzzz")[:2] == ("unsure", 0.5)
    barely = taught(mail[:9] + mail[-30:])
    assert {barely.classify(raw).verdict for _, raw in mail} == {"unsure"}
    assert "Too little mail (9 ham" in barely.info().warnings[0]
    assert taught(mail[:10] + mail[-30:]).classify(mail[0][1]).verdict == "ham"

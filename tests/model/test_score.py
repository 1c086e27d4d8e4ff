import random
from math import log
from unittest import mock

import numpy as np
import pytest

import nbspam
from nbspam.model.calibration import probability
from nbspam.model.evidence import Evidence, SectionSums
from nbspam.training import calibrate
from tests.support import mail, synthetic

NEW_WAY = " ".join(f"hop{n}.provider{n}.example" for n in range(12))
WANTED_WORDS = " ".join(f"agenda{n}" for n in range(150))


def with_telling_headers(count, seed=0):
    """Each label has words and senders of its own. A few messages have the other's sender."""
    draws, rows = random.Random(seed), []
    for label, text in synthetic(count, seed=seed):
        words = WANTED_WORDS.split() if label == "ham" else [f"prize{n}" for n in range(150)]
        sender = label if draws.random() < 0.99 else "other"
        head = f"From: {sender}{draws.randrange(9)}@{sender}.example\nX-Mailer: {sender}\n".encode()
        rows.append((head + mail(" ".join([text, *draws.sample(words, 15)]), sender), label))
    return rows


@pytest.mark.parametrize("refine", [False, True])
def test_spam_is_still_suspect_when_it_is_padded(refine):
    classifier = nbspam.train(with_telling_headers(400), refine=refine).classifier
    new = with_telling_headers(60, seed=1)
    assert all(classifier.classify(raw).verdict == "ham" for raw, y in new if y == "ham")
    padded = [raw + f" {WANTED_WORDS}".encode() for raw, label in new if label == "spam"]
    results = classifier.classify_many(padded)
    assert {each.label for each in results} == {"ham"}  # the textbook is taken in
    assert np.mean([each.score >= 0.5 for each in results]) > 0.8

    found = classifier.explain(padded[0])
    assert found.is_padded
    assert probability(sum(each.share for each in found.shares)) == pytest.approx(results[0].score)
    assert found.result.verdict == "unsure"  # The headers alone never make it spam.


def test_text_with_no_headers_gets_no_calibration_for_padding():
    formula = nbspam.train([(x, y) for y, x in synthetic(200)]).classifier.model.formula
    assert any(formula.main)
    assert not any(formula.padded)


def test_the_way_that_a_message_came_never_makes_it_spam_alone():
    rows = [(mail(text, NEW_WAY if y == "spam" else "old"), y) for y, text in synthetic(400)]
    classifier = nbspam.train(rows, refine=True).classifier
    found = classifier.explain(mail("your parcel is on its way", NEW_WAY))
    assert found.result.verdict == "unsure"
    [limit] = [each.share for each in found.shares if each.what.startswith("(limit on")]
    assert limit < -3
    total = sum(each.share for each in found.shares)
    assert probability(total) == pytest.approx(found.result.score)


@pytest.mark.parametrize(
    ("spam", "ham", "intercept"),
    [(30, 300, log(1 / 2)), (900, 100, log(1 / 2)), (30, 6000, log(30 / 6000) + 3)],
)
def test_the_prior_odds_are_fixed_but_raise_the_log_odds_by_at_most_3(spam, ham, intercept):
    one, zero = np.ones(spam + ham), np.zeros(spam + ham)
    section = SectionSums(one, one, zero, zero, zero, zero)
    evidence, is_spam = (
        Evidence(section, section, section, zero, one, one),
        np.arange(len(one)) < spam,
    )
    with mock.patch.object(calibrate, "denoised_labels", lambda _, labels: labels):
        formula = calibrate.fit_formula(evidence, is_spam, 0)
    assert formula.main.intercept == pytest.approx(intercept, abs=0.05)


@pytest.mark.parametrize(("late_spam", "discount"), [(20, 0), (200, 1.2), (800, 3)])
def test_years_of_spam_alone_make_a_model_cautious(late_spam, discount, tmp_path):
    def dated(rows, year):
        date = f"Date: 1 Jan {year} 12:00 +0000\n".encode()
        return [(date + mail(text, label), label) for label, text in rows]

    rows = dated(synthetic(200), 2020) + dated(synthetic(late_spam, ["spam"], seed=1), 2024)
    stale = nbspam.train(rows)
    assert any("Teach it recent ham" in note for note in stale.notes) == bool(discount)
    stale.classifier.save(tmp_path / "model")
    refitted = nbspam.refit(tmp_path / "model").classifier.model.formula
    with mock.patch.object(calibrate, "HARMLESS_NEWER_SPAM_SHARE", 1):
        trusting = nbspam.train(rows).classifier.model.formula.main
    for formula in (stale.classifier.model.formula, refitted):
        assert formula.main.intercept == pytest.approx(trusting.intercept - discount)
        assert formula.main[1:] == pytest.approx(trusting[1:])
    misdated = nbspam.train(rows + dated(synthetic(3, ["ham"], seed=2), 2025))
    assert any("Teach it recent ham" in note for note in misdated.notes) == bool(discount)
    mended = nbspam.train(rows + dated(synthetic(12, ["ham"], seed=2), 2025))
    assert not any("Teach it recent ham" in note for note in mended.notes)

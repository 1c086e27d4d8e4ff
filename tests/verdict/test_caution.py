from math import log
from unittest import mock

import numpy as np
import pytest

import nbspam
from nbspam.training import calibrate
from nbspam.verdict.calibration import Calibration, capped, caution_floor, logit, probability
from tests.support import mail, synthetic

NEW_WAY = " ".join(f"hop{n}.provider{n}.example" for n in range(12))


UNFAMILIAR = mail("your parcel is on its way", NEW_WAY)
PRIZE = mail("prize winner cash w130 w140", NEW_WAY)


def after_a_change_of_provider():
    """All the spam, and none of the ham, came the new way."""
    words = {"ham": "agenda minutes lunch", "spam": "prize winner cash"}
    return [
        (mail(f"{words[label]} {text}", NEW_WAY if label == "spam" else "old.example"), label)
        for label, text in synthetic(400)
    ]


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "refined"])
def model(request):
    return nbspam.train(after_a_change_of_provider(), refine=request.param).classifier.model


@pytest.mark.parametrize("cutoff", [None, 0.98, 0.9, 0.8])
def test_the_way_that_a_message_came_never_makes_it_spam_alone(model, cutoff):
    classifier = nbspam.Classifier(model)
    classifier.override_cutoffs(spam=cutoff)
    assert classifier.classify(UNFAMILIAR).verdict == "unsure"
    assert classifier.classify(PRIZE).verdict == "spam"

    explained = classifier.explain(UNFAMILIAR)
    assert any(each.what.startswith("(caution") for each in explained.shares)
    total = sum(each.share for each in explained.shares)
    assert probability(total) == pytest.approx(explained.result.score)


def test_caution_holds_under_a_cutoff_that_training_chose():
    classifier = nbspam.train(after_a_change_of_provider(), max_ham_loss=0.01).classifier
    assert classifier.spam_cutoff < 0.9
    assert classifier.classify(UNFAMILIAR).verdict == "unsure"
    assert classifier.classify(PRIZE).verdict == "spam"


@pytest.mark.parametrize("cutoff", [0.5, 0.9, 0.989, 0.995])
def test_caution_keeps_the_order_and_leaves_low_scores_alone(cutoff):
    lowered = [capped(log_odds, caution_floor(cutoff)) for log_odds in range(-9, 60)]
    assert lowered == sorted(set(lowered))
    assert lowered[:9] == list(range(-9, 0))
    assert cutoff - 0.02 < probability(lowered[-1]) < cutoff


@pytest.mark.parametrize(("spam", "ham"), [(30, 300), (500, 4500), (900, 100)])
def test_the_odds_of_spam_where_there_is_no_evidence(spam, ham, monkeypatch):
    monkeypatch.setattr(calibrate, "likely_truth", lambda _, labels: labels)
    nothing = np.zeros((spam + ham, len(Calibration._fields)))
    nothing[:, 0] = 1
    formula = calibrate.fit_formula(nothing, nothing, np.arange(spam + ham) < spam, 0, True)
    assert formula.estimate.intercept == pytest.approx(log((spam + 100) / (ham + 100)), abs=0.05)
    assert formula.caution.intercept == pytest.approx(log(1 / 3), abs=0.05)


@pytest.mark.parametrize("gap", [1, 8])
def test_a_plain_model_spends_spare_catch_on_care_and_takes_little_risk(gap):
    is_spam = np.arange(2000) % 2 == 0
    inputs = np.zeros((2000, len(Calibration._fields)))
    inputs[:, 0] = 1
    inputs[:, 3] = np.random.default_rng(0).normal(gap * (is_spam - 0.5))
    plain, refined = (
        inputs[is_spam] @ calibrate.fit_formula(inputs, inputs, is_spam, 0, is_refined).caution
        for is_refined in (False, True)
    )
    if gap == 1:
        assert plain == pytest.approx(refined + 0.4)
    else:
        assert np.mean(refined >= logit(0.995)) > 0.95
        assert np.mean(plain >= logit(0.995)) == pytest.approx(0.9, abs=0.002)


def test_a_few_telling_tokens_count_for_the_estimate_and_not_for_caution():
    draws = np.random.default_rng(0)
    is_spam = np.arange(400) % 2 == 0
    inputs = np.zeros((400, len(Calibration._fields)))
    inputs[:, 0] = 1
    inputs[:, Calibration._fields.index("cubes_per_token")] = draws.normal(4 * is_spam - 2)
    estimate, caution, _ = calibrate.fit_formula(inputs, inputs, is_spam, 0, True)
    assert (estimate.cubes_per_token > 2, caution.cubes_per_token) == (True, 0)


@pytest.mark.parametrize(("late_spam", "discount"), [(80, 0), (200, 1.2), (800, 3)])
def test_years_of_spam_alone_make_a_model_cautious(late_spam, discount, tmp_path):
    def dated(rows, year):
        return [(f"Date: 1 Jan {year} 12:00 +0000\n".encode() + mail(x), y) for y, x in rows]

    rows = dated(synthetic(200), 2020) + dated(synthetic(late_spam, ["spam"], seed=1), 2024)
    stale = nbspam.train(rows)
    assert any("Teach it recent ham" in note for note in stale.notes) == bool(discount)
    stale.classifier.save(tmp_path / "model")
    refitted = nbspam.refit(tmp_path / "model").classifier.model.formula.caution
    with mock.patch.object(calibrate, "HARMLESS_LATE_SHARE", 1):
        trusting = nbspam.train(rows).classifier.model.formula.caution
    for caution in (stale.classifier.model.formula.caution, refitted):
        assert caution == pytest.approx(trusting.raised(-discount))
    mended = nbspam.train(rows + dated(synthetic(3, ["ham"], seed=2), 2025))
    assert not any("Teach it recent ham" in note for note in mended.notes)

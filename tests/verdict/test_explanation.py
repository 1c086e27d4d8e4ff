import pytest

import nbspam
from nbspam.tokenizers import Features
from nbspam.verdict.calibration import probability
from nbspam.verdict.explanation import explain
from nbspam.verdict.scoring import Scorer
from tests.support import run, synthetic, taught

HAMMY, SPAMMY = b"w10 w20 w30 w100", b"w100 w170 w180 w190 w200 neverseen"


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "refined"])
def scorer(request):
    rows = [(text, label) for label, text in synthetic(400)]
    return Scorer(nbspam.train(rows, refine=request.param).classifier.model)


@pytest.mark.parametrize("body", [HAMMY, SPAMMY, HAMMY + b" " + SPAMMY])
def test_the_shares_add_up_to_the_score(scorer, body):
    found = explain(scorer, Features(body), scorer.model.cutoffs)
    assert sum(each.share for each in found.shares) == pytest.approx(found.score_log_odds)
    assert probability(found.score_log_odds) == pytest.approx(found.result.score)


def test_a_count_of_zero_has_no_standard_error(tmp_path):
    spam = ["both never always", "always"]
    ham = ["both always", "both", "other"]
    classifier = taught([("spam", each) for each in spam] + [("ham", each) for each in ham], 1e-4)
    both = pytest.approx((1 + 1 + 1 / 2 + 1) ** 0.5, abs=1e-3)
    for rows in (nbspam.top_tokens(classifier), classifier.explain(spam[0]).tokens):
        errors = {each.token: each.standard_error for each in rows}
        assert (errors["never"], errors["always"], errors["both"]) == (None, None, both)
    classifier.save(tmp_path / "model")
    lines = run("top", "--words", "-m", tmp_path / "model").stdout.decode().splitlines()
    assert [line.split()[1] for line in lines[1:] if "no estimate" not in line] == ["both"]

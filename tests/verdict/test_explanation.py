import pickle

import pytest

import nbspam
from nbspam.tokenizers import HIDDEN_ALONE, Features
from nbspam.verdict.calibration import probability
from nbspam.verdict.explanation import explain
from nbspam.verdict.scoring import Scorer
from tests.support import run, synthetic, taught

HAMMY, SPAMMY = b"w10 w20 w30 w100", b"w100 w170 w180 w190 w200 neverseen"


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "refined"])
def scorer(request):
    rows = [(text, label) for label, text in synthetic(400)]
    return Scorer(nbspam.train(rows, refine=request.param).classifier.model)


def explained(scorer, shown, *others):
    features = Features(shown, others=tuple(Features(each, name="with_hidden") for each in others))
    return explain(scorer, features, scorer.model.cutoffs)


@pytest.mark.parametrize("shown", [HAMMY, b"neverseen"])
def test_the_shares_are_those_of_the_reading_that_decided(scorer, shown):
    found = explained(scorer, shown, HAMMY + b" w5", SPAMMY, HAMMY + b" w6")
    as_shown, as_whole = explained(scorer, shown), explained(scorer, SPAMMY)
    assert (found.reading, found.shares) == ("with_hidden", as_whole.shares)
    assert sum(each.share for each in found.shares) == pytest.approx(found.score_log_odds)
    assert probability(found.score_log_odds) == pytest.approx(found.result.score)
    assert (found.tokens, found.total) == (as_shown.tokens, as_shown.total)
    assert found.hidden_tokens == [each for each in as_whole.tokens if each not in found.tokens]
    assert len(found.hidden_tokens) >= 3


def test_hidden_text_that_looks_wanted_is_left_out(scorer):
    found = explained(scorer, SPAMMY, SPAMMY + b" " + HAMMY)
    assert (found.reading, found.hidden_tokens) == ("shown", ())
    assert found == explained(scorer, SPAMMY)


def test_hidden_text_alone_must_be_clearly_spam(scorer):
    def beside_ham(hidden):
        features = Features(HAMMY, others=(Features(hidden, name=HIDDEN_ALONE),))
        return explain(scorer, features, scorer.model.cutoffs)

    mild, strong = b"w110 w120", b" ".join(b"w%d" % n for n in range(150, 230))
    assert explained(scorer, HAMMY).score_log_odds < explained(scorer, mild).score_log_odds - 2 < 0
    assert beside_ham(mild) == explained(scorer, HAMMY)
    found = beside_ham(strong)
    assert found.reading == HIDDEN_ALONE
    assert found.score_log_odds == pytest.approx(explained(scorer, strong).score_log_odds - 2)
    assert sum(each.share for each in found.shares) == pytest.approx(found.score_log_odds)


def test_the_reading_is_no_part_of_the_tuple_and_survives_pickling(scorer):
    found = pickle.loads(pickle.dumps(explained(scorer, HAMMY, SPAMMY)))
    assert (len(found), found._fields[-1], found.reading) == (11, "score_log_odds", "with_hidden")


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

import math
import re
import shlex

import pytest

import nbspam
from tests.support import HAM, SPAM, run, run_json, synthetic, taught

HAMMY, SPAMMY = "w10 w20 w30 w100", "w100 w170 w180 w190 w200 neverseen"


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "refined"])
def classifier(request):
    rows = [(text, label) for label, text in synthetic(400)]
    return nbspam.train(rows, refine=request.param).classifier


@pytest.mark.parametrize("body", [HAMMY, SPAMMY, f"{HAMMY} {SPAMMY}"])
def test_the_shares_add_up_to_the_score(classifier, body):
    found = classifier.explain(body)
    assert sum(each.share for each in found.shares) == pytest.approx(found.score_log_odds)
    assert 1 / (1 + math.exp(-found.score_log_odds)) == pytest.approx(found.result.score)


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


def opening(*arguments, stdin):
    return run("explain", *arguments, stdin=stdin).stdout.decode().split("\n\n")[0]


def test_it_opens_with_what_leans_each_way(sample_model):
    assert "\nTowards spam: its " in opening("-m", sample_model, stdin=SPAM)
    assert "\nAway from spam: its " in opening("-m", sample_model, stdin=HAM)


def test_it_names_the_message_behind_a_correction_and_the_command_takes_it_back(model):
    def offer(number):
        text = (
            "kestrel merlin hobby goshawk buzzard harrier osprey kite "
            + HAM.partition(b"\n\n")[2].decode()
        )
        return b"From: a%d@birds.example\nSubject: Offer %d\n\n%s" % (number, number, text.encode())

    run("learn", "--spam", "-", "-m", model, stdin=offer(1))
    lines = opening("-m", model, stdin=offer(2))
    assert "you junked" in lines
    assert "a1@birds.example | Offer 1" in lines
    [[found]] = [each["corrections"] for each in run_json("explain", "-m", model, stdin=offer(2))]
    assert f"forget {found['id']}" in lines
    run(*shlex.split(re.search("take it back: nbspam (.*)", lines)[1]))
    assert "correction" not in opening("-m", model, stdin=offer(2)).replace(str(model), "")


def test_it_names_an_entry_and_the_command_takes_it_back(model):
    message = b"From: a@birds.example\n\nlunch"
    run("block", "@birds.example", "-m", model)
    lines = opening("-m", model, stdin=message)
    assert "'block @birds.example' gave the verdict" in lines
    run(*shlex.split(re.search("take it back: nbspam (.*)", lines)[1]))
    assert "entry" not in opening("-m", model, stdin=message)

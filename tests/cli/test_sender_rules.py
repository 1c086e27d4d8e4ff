"""Allow and block entries, wherever a verdict is given."""

import re

import pytest

from nbspam.store.journal import Journal
from tests.support import HAM, SAMPLE, SPAM, run, run_json

FAILED = b"Authentication-Results: mx.example; spf=fail smtp.mailfrom=x.test; dmarc=none\n"
ON_A_LIST = b"List-Post: <mailto:winners@megadraw.test>\n"


def sent_by(sender, raw):
    return re.sub(rb"(?m)^From: .*", b"From: " + sender.encode(), raw)


def verdict(model, raw):
    (found,) = run_json("classify", "-m", model, stdin=raw)
    return found["verdict"], found["entry"]


def test_entries_hold_in_classify_and_filter_with_the_model_alone(model):
    blocked = sent_by("a@mail.casino.co.uk", HAM)
    run("allow", "winners@megadraw.test", "-m", model, check=True)
    assert run("block", "casino.co.uk", "-m", model).stdout == b"Blocked everyone @casino.co.uk.\n"
    model.with_suffix(".journal").unlink()
    for raw, expected, entry in [
        (SPAM, "ham", "allow winners@megadraw.test"),
        (blocked, "spam", "block @casino.co.uk"),
    ]:
        assert verdict(model, raw) == (expected, entry)
        assert f"({entry})" in run("classify", "-m", model, stdin=raw).stdout.decode()
        added = run("filter", "-m", model, stdin=raw).stdout.removesuffix(raw).decode().splitlines()
        assert added[::2] == [f"X-Nbspam-Verdict: {expected}", f"X-Nbspam-Entry: {entry}"]
    assert verdict(model, HAM) == ("ham", None)


def test_a_forgery_is_not_spared_and_falls_to_the_next_entry(model):
    run("allow", "winners@megadraw.test", "-m", model, check=True)
    assert verdict(model, FAILED + SPAM) == ("spam", None)
    run("block", "@megadraw.test", "-m", model, check=True)
    assert verdict(model, FAILED + SPAM) == ("spam", "block @megadraw.test")
    assert verdict(model, SPAM)[0] == "ham"


def test_an_address_that_a_whole_list_shares_is_allowed_only_as_a_list(model):
    run("allow", "winners@megadraw.test", "-m", model, check=True)
    assert verdict(model, ON_A_LIST + SPAM) == ("spam", None)
    run("allow", "list:winners@megadraw.test", "-m", model, check=True)
    assert verdict(model, ON_A_LIST + SPAM) == ("ham", "allow list:winners@megadraw.test")


@pytest.mark.parametrize("options", [[], ["--no-journal"]])
def test_entries_outlive_training_and_can_then_be_changed(model, options):
    run("allow", "@megadraw.test", "-m", model, check=True)
    run("train", SAMPLE / "labelled", "-k", 0.1, "-m", model, *options, check=True)
    assert verdict(model, SPAM) == ("ham", "allow @megadraw.test")
    run("allow", "kim@example.org", "-m", model, check=True)
    run("allow", "--remove", "@megadraw.test", "-m", model, check=True)
    assert [each["entry"] for each in run_json("allow", "-m", model)] == ["kim@example.org"]
    assert verdict(model, SPAM) == ("spam", None)


def test_the_entries_are_not_read_again_for_each_that_is_added(model, monkeypatch):
    reads, read = [], Journal.all_sender_rules
    monkeypatch.setattr(Journal, "all_sender_rules", lambda it: reads.append(it) or read(it))
    added = run_json("block", *(f"a{number}@x.test" for number in range(500)), "-m", model)
    assert len(added) == 500 and len(reads) < 10

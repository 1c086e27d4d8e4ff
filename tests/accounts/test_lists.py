"""Allow and block entries."""

import pytest

import nbspam
from nbspam.model import sender_rules
from nbspam.model.sender_rules import ALLOW, BLOCK
from tests.support import assert_refused, run, run_json

ON_A_LIST = {
    b"from": [b"Kim <Kim@mail.shop.test>"],
    b"list-id": [b" Gardeners <Garden.Lists.test>"],
    b"list-post": [b" <mailto:garden@lists.test?subject=hi>"],
}


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("Kim@Example.org", "kim@example.org"),
        ("Kim Lee <kim+a@example.org>", "kim+a@example.org"),
        ("mailto:kim@example.org", "kim@example.org"),
        ("@Example.org", "@example.org"),
        ("*@example.org", "@example.org"),
        ("Example.org", "@example.org"),
        ("casino.co.uk", "@casino.co.uk"),
        ("list:garden@lists.test", "list:garden@lists.test"),
        ("list:<garden>", "list:garden"),
        ("List-Id: Gardeners <garden.lists.test>", "list:garden.lists.test"),
    ],
)
def test_what_people_type(typed, text):
    assert [each["entry"] for each in run_json("block", typed)] == [text]


@pytest.mark.parametrize(
    "typed", ["", "@", "kim", "a@b.test, c@d.test", "a*@b.test", "list:", "\udcff@b"]
)
def test_what_is_unclear_is_refused(typed):
    assert_refused(run("block", typed), 64, "give one address")


@pytest.mark.parametrize("typed", ["garden.lists.test", "mail.casino.co.uk"])
def test_a_name_that_could_be_a_host_or_a_list_is_asked_about(typed):
    assert_refused(run("block", typed), 64, f"@{typed} or list:{typed}")


@pytest.fixture
def journal(model):
    with nbspam.edit(model) as classifier:
        yield classifier.journal


def test_the_most_exact_entry_that_is_on_wins(journal):
    order = [
        "kim@mail.shop.test",
        "list:garden.lists.test",
        "list:garden@lists.test",
        "@mail.shop.test",
        "@shop.test",
    ]
    journal.set_sender_rules(
        dict.fromkeys(sorted([*order, "@op.test", "garden@lists.test"]), BLOCK)
    )
    stamps = set()
    for text in order:
        stamps.add(sender_rules.stamp(journal.sender_rules))
        assert sender_rules.find(journal.sender_rules, ON_A_LIST) == text
        journal.switch_off_sender_rule(text)
    assert sender_rules.find(journal.sender_rules, ON_A_LIST) is None
    assert len(stamps) == len(order)


def test_a_count_outlives_adding_again_and_not_a_change_of_kind(journal):
    assert sender_rules.stamp(journal.sender_rules) == ""
    journal.set_sender_rules({"@shop.test": BLOCK})
    stamp = sender_rules.stamp(journal.sender_rules)
    journal.count_sender_rule("@shop.test")
    journal.switch_off_sender_rule("@shop.test")
    journal.set_sender_rules({"@shop.test": BLOCK})
    assert sender_rules.stamp(journal.sender_rules) == stamp
    assert [each.fired for each in journal.all_sender_rules()] == [1]
    journal.set_sender_rules({"@shop.test": ALLOW})
    assert [(each.kind, each.fired) for each in journal.all_sender_rules()] == [(ALLOW, 0)]

"""Allow and block entries."""

import pytest

import nbspam
from nbspam.entries import ALLOW, BLOCK
from nbspam.errors import UsageError
from nbspam.sorting import lists
from nbspam.sorting.lists import Lists

FROM_A_SHOP = {b"from": [b"a@shop.test"]}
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
    assert lists.parse(typed) == text


@pytest.mark.parametrize(
    "typed", ["", "@", "kim", "a@b.test, c@d.test", "a*@b.test", "list:", "\udcff@b"]
)
def test_what_is_unclear_is_refused(typed):
    with pytest.raises(UsageError, match="give one address"):
        lists.parse(typed)


@pytest.mark.parametrize("typed", ["garden.lists.test", "mail.casino.co.uk"])
def test_a_name_that_could_be_a_host_or_a_list_is_asked_about(typed):
    with pytest.raises(UsageError, match=f"@{typed} or list:{typed}"):
        lists.parse(typed)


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
    for text in sorted([*order, "@op.test", "garden@lists.test"]):
        Lists(journal).add(BLOCK, text)
    stamps = set()
    for text in order:
        entries = Lists(journal)
        stamps.add(entries.stamp())
        assert entries.find(ON_A_LIST).text == text
        entries.switch_off(text)
    assert Lists(journal).find(ON_A_LIST) is None
    assert len(stamps) == len(order)


def test_a_count_outlives_adding_again_and_not_a_change_of_kind(journal):
    assert Lists(journal).stamp() == ""
    entries = Lists(journal)
    entries.add(BLOCK, "@shop.test")
    stamp = entries.stamp()
    entries.count("@shop.test")
    entries.switch_off("@shop.test")
    entries.add(BLOCK, "@shop.test")
    assert Lists(journal).stamp() == stamp
    assert Lists(journal).find(FROM_A_SHOP).fired == 1
    entries.add(ALLOW, "@shop.test")
    found = Lists(journal).find(FROM_A_SHOP)
    assert (found.kind, found.fired) == (ALLOW, 0)

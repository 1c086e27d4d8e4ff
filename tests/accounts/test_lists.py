"""Allow and block entries."""

import pytest

from nbspam.errors import UsageError
from nbspam.sorting import lists
from nbspam.sorting.lists import ALLOW, BLOCK, Lists
from nbspam.store.database import Database

ON_A_LIST = {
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
        ("garden.lists.test", "list:garden.lists.test"),
        ("list:garden@lists.test", "list:garden@lists.test"),
        ("list:<garden>", "list:garden"),
        ("List-Id: Gardeners <garden.lists.test>", "list:garden.lists.test"),
    ],
)
def test_what_people_type(typed, text):
    assert lists.parse(typed) == text


@pytest.mark.parametrize(
    "typed", ["", "@", "kim", "example.org", "a@b.test, c@d.test", "a*@b.test", "list:", "\udcff@b"]
)
def test_what_is_unclear_is_refused(typed):
    with pytest.raises(UsageError, match="give one address"):
        lists.parse(typed)


def test_the_most_exact_entry_that_is_on_wins():
    journal = Database()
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
        assert entries.find("Kim@mail.shop.test", ON_A_LIST).text == text
        assert entries.switch_off(text)
        assert not entries.switch_off(text)
    assert Lists(journal).find("kim@mail.shop.test", ON_A_LIST) is None
    assert len(stamps) == len(order)


def test_a_count_outlives_adding_again_and_not_a_change_of_kind():
    journal = Database()
    assert Lists(journal).stamp() == ""
    assert journal.is_blank()
    entries = Lists(journal)
    entries.add(BLOCK, "@shop.test")
    stamp = entries.stamp()
    entries.count("@shop.test")
    entries.switch_off("@shop.test")
    entries.add(BLOCK, "@shop.test")
    assert Lists(journal).stamp() == stamp
    assert Lists(journal).find("a@shop.test", {}).fired == 1
    entries.add(ALLOW, "@shop.test")
    found = Lists(journal).find("a@shop.test", {})
    assert (found.kind, found.fired) == (ALLOW, 0)

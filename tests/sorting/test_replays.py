"""The replays in the benchmarks, on the sample mail."""

import math

import pytest

from benchmarks import first_month, households, sorting, year
from benchmarks.common import Entry
from tests.support import SAMPLE

ENTRIES = [
    Entry(path.parent.name, path)
    for path in sorted(SAMPLE.glob("labelled/*/*"), key=lambda path: path.name)
]


def test_the_long_replay_counts_what_the_real_command_moves():
    moved = sorting.replay(ENTRIES, filed=70, batch=15, jobs=[])
    assert min(moved) >= 70
    assert {ENTRIES[number].label for number in moved} == {"spam"}


@pytest.mark.parametrize("user", sorted(first_month.USERS.keys() - first_month.WITH_RECENT_MAIL))
def test_the_first_month_counts_what_the_real_command_moves(user):
    filed, new = first_month.split(ENTRIES, 20, 20)
    shares = first_month.month(filed, new, user, ["--settle", "0"])
    first, whole, spam_in_junk, spam_suspected, in_junk, suspected, *out = shares
    assert spam_in_junk + spam_suspected == pytest.approx(whole)
    assert (len(filed), len(new)) == (40, 60)
    assert first == whole  # there are fewer than 100 new messages
    assert whole > 0.5 > suspected >= in_junk
    assert math.isnan(out[0]) == (user != "behind-provider")


@pytest.mark.parametrize("user", ["leaves-newsletters", "deletes-newsletters"])
def test_newsletters_count_as_wanted_mail(user):
    filed, new = first_month.split(ENTRIES, 20, 20)
    # These newsletters are really spam, so sort moves them, and the benchmark must count that.
    issues = [Entry(households.NEWSLETTER, entry.path) for entry in new if entry.label == "spam"]
    *_, in_junk, suspected, _, _ = first_month.month(filed, issues, user, ["--settle", "0"])
    assert in_junk + suspected > 0.5


def test_a_user_who_reads_only_the_digest_is_shown_all_wanted_suspects():
    filed, new = first_month.split(ENTRIES, 20, 20)
    doubtful = [Entry("ham", entry.path) for entry in new]  # they want the spam too
    lived = year.live(filed, doubtful, days=15, runs=5)
    assert lived.shown == lived.suspected > 0
    assert lived.longest_wait <= 9

"""How much spam `nbspam sort` clears in a first month, for users of several habits.

docs/first-month.md has the method and the figures.
"""

import argparse
import math
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from benchmarks import common, households
from benchmarks.common import Entry
from benchmarks.households import INBOX, JUNK, NEWSLETTER, SUSPECTS, Household

FILED_SPAM = 30
FILED_HAM = {
    "spamassassin": 300,
    "trec06p": 500,
    "enron1": 250,
    "enron2": 400,
    "enron3": 350,
    "household": 200,
}
USERS: dict[str, tuple[households.User, households.Delivery]] = {
    "junks": (households.junks, households.to_inbox),
    "deletes": (households.deletes, households.to_inbox),
    "opens": (households.opens, households.to_inbox),
    "comes-first": (households.junks, households.user_comes_first),
    "behind-provider": (households.never_opens_junk, households.by_provider),
    "leaves-newsletters": (households.leaves_newsletters, households.to_inbox),
    "deletes-newsletters": (households.deletes_newsletters, households.to_inbox),
    "old-archive": (households.junks, households.to_inbox),
}
# These users need recent mail, so they are simulated on the household's alone.
WITH_RECENT_MAIL = ("leaves-newsletters", "deletes-newsletters", "old-archive")
FILED_BESIDE_NEWSLETTERS, OLD_NEWSLETTERS, OLD_ARCHIVE = 100, 200, 300
MONTH, BATCH, FIRST = 1000, 50, 100
COLUMNS = [
    f"Spam out of the inbox: first {FIRST} messages",
    "Whole month",
    "Spam in Junk",
    "Spam among suspects",
    "Ham in Junk",
    "Ham among suspects",
    "Out of Junk: ham",
    "Spam",
]


def mail_of(corpus: Path, index: str) -> list[Entry]:
    """The household has little mail, so all of it is used, with more ham from the same years."""
    if corpus.name != "household":
        return common.read_index(corpus / index)
    entries = common.read_index(corpus / "index")
    entries += common.read_index(corpus.parent / "campaigns" / "index")
    entries += [Entry("ham", path) for path in sorted(corpus.parent.glob("recent-ham/*/*"))]
    random.Random(index).shuffle(entries)
    return entries


def split(entries: list[Entry], ham: int, spam: int) -> tuple[list[Entry], list[Entry]]:
    """The newest so many of each label, once there are enough of both, and all that follows."""
    wanted = {"ham": ham, "spam": spam}
    start = max(
        [at + 1 for at, entry in enumerate(entries) if entry.label == label][count - 1]
        for label, count in wanted.items()
    )
    filed = [
        [entry for entry in entries[:start] if entry.label == label][-count:]
        for label, count in wanted.items()
    ]
    return filed[0] + filed[1], entries[start:]


def mailbox_of(corpus: Path, index: str, user: str) -> tuple[list[Entry], list[Entry]]:
    """Return the mail that a user has before the first run, and the mail that then arrives."""
    corpus = corpus.absolute()  # As the paths in an index are.
    entries = mail_of(corpus, index)
    if user not in WITH_RECENT_MAIL:
        return split(entries, FILED_HAM[corpus.name], FILED_SPAM)
    if user == "old-archive":
        old = common.read_index(corpus.parent / "spamassassin" / index)
        filed = [entry for entry in old if entry.label == "ham"][:OLD_ARCHIVE]
        entries = [entry for entry in entries if corpus in entry.path.parents]
        wanted = {"spam": FILED_SPAM}
    else:
        filed, campaigns = [], corpus.parent / "campaigns"
        entries = [
            Entry(NEWSLETTER, entry.path) if campaigns in entry.path.parents else entry
            for entry in entries
        ]
        wanted = {"spam": FILED_SPAM, "ham": FILED_BESIDE_NEWSLETTERS}
        if user == "leaves-newsletters":
            wanted[NEWSLETTER] = OLD_NEWSLETTERS
    for label, count in wanted.items():
        filed += [entry for entry in entries if entry.label == label][:count]
    rest = [entry for entry in entries if entry not in filed]
    random.Random(index).shuffle(rest)  # Otherwise it would start with only the labels not filed.
    return filed, rest


def month(filed: list[Entry], new: list[Entry], user: str, options: Sequence[str]) -> list[float]:
    """The shares for `COLUMNS`. Spam is out only if the user never saw it in the inbox."""
    entries = filed + new
    with tempfile.TemporaryDirectory() as scratch:
        household = Household(Path(scratch), entries, ["--suspects", "Suspects", *options])
        found = household.live(len(filed), BATCH, *USERS[user])

    def delivered_to(folder: str, is_spam: bool) -> list[int]:
        there = [n for n, place in household.delivered.items() if place.folder == folder]
        return [n for n in there if n in found and (entries[n].label == "spam") == is_spam]

    ham, spam = delivered_to(INBOX, is_spam=False), delivered_to(INBOX, is_spam=True)
    misfiled, junked = delivered_to(JUNK, is_spam=False), delivered_to(JUNK, is_spam=True)
    return [
        _share([found[n][0] != INBOX for n in spam if n < len(filed) + FIRST]),
        _share([found[n][0] != INBOX for n in spam]),
        _share([found[n][0] == JUNK for n in spam]),
        _share([found[n][0] == SUSPECTS for n in spam]),
        _share([JUNK in found[n] for n in ham]),
        _share([SUSPECTS in found[n] for n in ham]),
        _share([SUSPECTS in found[n] for n in misfiled]),
        _share([SUSPECTS in found[n] for n in junked]),
    ]


def _share(flags: list[bool]) -> float:
    return mean(flags) if flags else math.nan


def percentages(shares: Sequence[float]) -> list[str]:
    """For `COLUMNS`. A cell is empty if there was no such mail."""
    pairs = zip(shares, (0, 1, 1, 1, 2, 1, 0, 2), strict=True)
    return ["" if math.isnan(share) else f"{share:.{places}%}" for share, places in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds them")
    parser.add_argument("--corpus", action="append", choices=FILED_HAM, help="only this one")
    parser.add_argument("--user", action="append", choices=USERS, help="only this one")
    parser.add_argument("--index", default="test.index", help="make choices on train.index")
    parser.add_argument("--settle", default="0", help="at 72, nothing settles during the replay")
    parser.add_argument("--jobs", default="1")
    given = parser.parse_args()
    names = given.corpus or [name for name in FILED_HAM if (given.corpora / name).is_dir()]
    if not names:
        sys.exit(f"{given.corpora} has none of the corpora; see docs/accuracy.md")
    options = ["--settle", given.settle, "--jobs", given.jobs]

    def rows() -> Iterator[list[str]]:
        for user in given.user or USERS:
            results = []
            for name in names:
                if user in WITH_RECENT_MAIL and name != "household":
                    continue
                filed, rest = mailbox_of(given.corpora / name, given.index, user)
                results.append(month(filed, rest[:MONTH], user, options))
                yield [user, name, *percentages(results[-1])]
            if len(results) > 1:
                yield [user, "mean", *percentages(list(map(mean, zip(*results, strict=True))))]

    common.print_table("A first month of nbspam sort", ["The user", "Corpus", *COLUMNS], rows())


if __name__ == "__main__":
    main()

"""Models of one kind of mail, given wanted mail of other kinds. See docs/accuracy.md."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np

from benchmarks import attacks, common
from benchmarks.common import Entry
from benchmarks.filters import FILTERS, Filters

CORPORA = ("linux-hams", "spamassassin", "trec06p", "enron1", "enron3", "household", "campaigns")
FEW_SPAM = 30


class Trial(NamedTuple):
    """The mail that a model is trained on, and later mail of the same kind."""

    title: str
    train: list[Entry]
    later: list[Entry]


class Counts(NamedTuple):
    """How one filter did in one trial."""

    other_ham_lost: int
    own_ham_lost: int
    caught: float
    caught_with_random_words: float  # Of the spam that was caught without them.


def labelled(entries: list[Entry], label: str) -> list[Entry]:
    return [entry for entry in entries if entry.label == label]


def with_few_spam(entries: list[Entry], ham: int) -> list[Entry]:
    """The first `ham` wanted messages and the first 30 spam, in their order."""
    chosen = {*labelled(entries, "ham")[:ham], *labelled(entries, "spam")[:FEW_SPAM]}
    return [entry for entry in entries if entry in chosen]


def trials(index: dict[str, list[Entry]]) -> list[Trial]:
    posts, assassin, trec = index["linux-hams"], index["spamassassin"], index["trec06p"]
    later_posts = labelled(posts[1900:], "ham") + labelled(posts[300:], "spam")[:100]
    return [
        Trial("linux-hams, 1,500 ham, 30 spam", with_few_spam(posts[:1900], 1500), later_posts),
        Trial("linux-hams, 500", posts[:500], posts[500:]),
        Trial("spamassassin, 2,500", assassin[:2500], assassin[2500:4200]),
        Trial("spamassassin, 300", assassin[:300], assassin[2500:4200]),
        Trial("trec06p, 2,500", trec[20000:22500], trec[22500:24500]),
        Trial("trec06p, 300 ham, 30 spam", with_few_spam(trec[9000:10500], 300), trec[10500:11700]),
        Trial(
            "trec06p, 2,500 ham, 30 spam", with_few_spam(trec[9000:18000], 2500), trec[18000:20000]
        ),
        Trial("enron1, 2,000", index["enron1"][:2000], index["enron1"][2000:3500]),
    ]


def other_wanted_mail(folder: Path, index: dict[str, list[Entry]]) -> list[Entry]:
    """A household's mail, newsletters, parcel and maintenance notices, and work mail."""
    notices = [Entry("ham", path.absolute()) for path in sorted(folder.glob("recent-ham/*/*"))]
    work = labelled(index["enron3"], "ham")[:150]
    return labelled(index["household"], "ham") + index["campaigns"][::3] + notices + work


def measure(trial: Trial, other: list[Entry], scratch: Path) -> dict[str, Counts]:
    filters, draws = Filters(trial.train, scratch), random.Random(0)
    spam = labelled(trial.later, "spam")[: attacks.MOST_SPAM]
    altered = [Entry("spam", filters.folder / f"{number}.eml") for number in range(len(spam))]
    for entry, copy in zip(spam, altered, strict=True):
        raw = attacks.in_subject(entry.path.read_bytes(), attacks.random_words(draws))
        copy.path.write_bytes(raw)
    on_other, on_later = filters.run(other), filters.run(trial.later)
    before, after = filters.run(spam), filters.run(altered)
    counts = {}
    for name in FILTERS:
        still_caught = after[name].verdicts[before[name].verdicts == "spam"] == "spam"
        counts[name] = Counts(
            other_ham_lost=on_other[name].lost(),
            own_ham_lost=on_later[name].lost(),
            caught=on_later[name].caught(),
            caught_with_random_words=still_caught.mean() if len(still_caught) else np.nan,
        )
    return counts


def total(counts: list[Counts]) -> Counts:
    return Counts(
        other_ham_lost=sum(trial.other_ham_lost for trial in counts),
        own_ham_lost=sum(trial.own_ham_lost for trial in counts),
        caught=mean(trial.caught for trial in counts),
        caught_with_random_words=np.nanmean([trial.caught_with_random_words for trial in counts]),
    )


def cell(counts: Counts) -> str:
    kept = counts.caught_with_random_words
    kept_text = "-" if np.isnan(kept) else f"{kept:.0%}"
    return f"{counts.other_ham_lost}, {counts.own_ham_lost}, {counts.caught:.1%}, {kept_text}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the corpora that docs/accuracy.md names")
    folder = parser.parse_args().folder
    common.need("bogofilter")
    if missing := [name for name in (*CORPORA, "recent-ham") if not (folder / name).exists()]:
        print(f"\n{folder} lacks {', '.join(missing)}: the trials on other mail are left out.")
        return
    index = {name: common.read_index(folder / name / "index") for name in CORPORA}
    other = other_wanted_mail(folder, index)
    with tempfile.TemporaryDirectory() as scratch:
        results = {trial.title: measure(trial, other, Path(scratch)) for trial in trials(index)}
    results["All"] = {name: total([row[name] for row in results.values()]) for name in FILTERS}
    common.print_table(
        f"Of {len(other)} other wanted messages, those called spam; own later ham called spam; own "
        f"later spam caught; and of that, still caught with {attacks.RANDOM_IN_SUBJECT}",
        ["Trained on", *FILTERS],
        ([title, *(cell(row[name]) for name in FILTERS)] for title, row in results.items()),
    )


if __name__ == "__main__":
    main()

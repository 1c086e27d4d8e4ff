"""Replay a corpus in order of arrival, with the feedback that people really give.

Each filter judges a batch of new mail, and is then taught what its user would teach it. nbspam is
refitted whenever that is due.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

import nbspam
from benchmarks import common
from benchmarks.common import Bogofilter, Entry
from benchmarks.filters import FILTERS, OURS, PEER
from nbspam.learning import feedback
from nbspam.sources.scan import Scan

WRONG_SHARE = 0.03
EVERYTHING = "Everything"
MISTAKES = "Only mistakes"
SPAM = "Only spam"
WRONG = f"Everything, {WRONG_SHARE:.0%} of it wrong"
FEEDBACK = [EVERYTHING, MISTAKES, SPAM, WRONG]

VERDICTS = ["Ham called spam", "Spam caught", "Unsure"]

Judged = tuple[float, str]  # a score and a verdict


class Plan(NamedTuple):
    """The mail, how much of it is trained on at the start, and how much arrives at a time."""

    entries: list[Entry]
    start: int
    batch: int


class Peer:
    """bogofilter, with its own cut-offs."""

    def __init__(self, folder: Path) -> None:
        self._filter = Bogofilter(folder / "words")
        self.start = self.teach = self._filter.train

    def judge(self, entries: Sequence[Entry]) -> list[Judged]:
        return [(score, self._verdict(score)) for score in self._filter.scores(entries)]

    @staticmethod
    def _verdict(score: float) -> str:
        if score >= common.BOGOFILTER_SPAM_CUTOFF:
            return "spam"
        return "ham" if score <= common.BOGOFILTER_HAM_CUTOFF else "unsure"


class Nbspam:
    """A saved model and its journal."""

    def __init__(self, folder: Path, refine: bool) -> None:
        self._folder, self._path, self._refine = folder, folder / "model.joblib", refine

    def start(self, entries: Sequence[Entry]) -> None:
        nbspam.train(self._inputs(entries), refine=self._refine, jobs=1).classifier.save(self._path)

    def teach(self, entries: Sequence[Entry]) -> None:
        with nbspam.edit(self._path, create=True) as classifier:
            items = self._inputs(entries).read(Scan(need_labels=True))
            list(feedback.learn_items(classifier, items, "api"))
        nbspam.refit(self._path, refine=self._refine, if_due=True, jobs=1)

    def judge(self, entries: Sequence[Entry]) -> list[Judged]:
        results = nbspam.load(self._path).classify_many(self._inputs(entries), jobs=1)
        return [(0.5 if each.score is None else each.score, each.verdict) for each in results]

    def _inputs(self, entries: Sequence[Entry]) -> nbspam.Inputs:
        return nbspam.Inputs([common.write_index(self._folder / "batch.index", entries)])


def lessons(
    feedback: str, entries: Sequence[Entry], judged: Sequence[Judged], draws: random.Random
) -> list[Entry]:
    """What the user teaches about a batch. An unsure verdict counts as a mistake."""
    if feedback == MISTAKES:
        pairs = zip(entries, judged, strict=True)
        return [entry for entry, (_, verdict) in pairs if verdict != entry.label]
    if feedback == SPAM:
        return [entry for entry in entries if entry.label == "spam"]
    if feedback == WRONG:
        other = {"ham": "spam", "spam": "ham"}
        return [
            entry._replace(label=other[entry.label]) if draws.random() < WRONG_SHARE else entry
            for entry in entries
        ]
    return list(entries)


def replay(plan: Plan, feedback: str, name: str) -> list[str]:
    """A row of the table. It is measured on the mail that follows the start."""
    entries, draws = plan.entries, random.Random(0)
    judged: list[Judged] = []
    taught = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        learner = Peer(folder) if name == PEER else Nbspam(folder, name == OURS)
        if plan.start:
            learner.start(entries[: plan.start])
        for at in range(plan.start, len(entries), plan.batch):
            batch = entries[at : at + plan.batch]
            judged += learner.judge(batch) if at else [(0.5, "unsure")] * len(batch)
            if chosen := lessons(feedback, batch, judged[-len(batch) :], draws):
                learner.teach(chosen)
                taught += len(chosen)
    is_spam = np.array([entry.label == "spam" for entry in entries[plan.start :]])
    scores, verdicts = map(np.array, zip(*judged, strict=True))
    lost = verdicts[~is_spam] == "spam"
    return [
        feedback,
        name,
        f"{taught:,}",
        f"{1 - roc_auc_score(is_spam, scores):.3%}",
        f"{lost.sum()} of {len(lost):,}",
        f"{np.mean(verdicts[is_spam] == 'spam'):.1%}",
        f"{np.mean(verdicts == 'unsure'):.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index in order of arrival")
    parser.add_argument("--messages", type=int, default=4000, help="how many to use, in all")
    parser.add_argument("--start", type=int, default=1000, help="how many to train on, or 0")
    parser.add_argument("--batch", type=int, default=250, help="how many arrive at a time")
    parser.add_argument("--jobs", type=int, help="processes; by default, one for each core")
    given = parser.parse_args()
    common.need("bogofilter")
    entries = common.read_index(given.corpus / "index")[: given.messages]
    plan = Plan(entries, given.start, given.batch)
    runs = [(feedback, name) for feedback in FEEDBACK for name in FILTERS]
    with ProcessPoolExecutor(given.jobs) as pool:
        common.print_table(
            f"{len(entries) - plan.start:,} messages, {plan.batch} at a time, after {plan.start:,}",
            ["Feedback", "Filter", "Taught", "Ranking error", *VERDICTS],
            pool.map(partial(replay, plan), *zip(*runs, strict=True)),
        )


if __name__ == "__main__":
    main()

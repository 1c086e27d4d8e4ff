"""nbspam beside bogofilter and scikit-learn, on each corpus in a folder. See docs/accuracy.md."""

import argparse
import random
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import BernoulliNB

import nbspam
from benchmarks import attacks, common
from benchmarks.common import Bogofilter, Entry, print_table
from benchmarks.padding import padded

PEER = "bogofilter"
JUDGES = (PEER, "nbspam", "nbspam --refine")
CURVE_SIZES = (50, 100, 200, 500, 1000, 2000)
CURVE_DRAWS = 3
CURVE_TEST_MESSAGES = 2000
PADDING_WORDS = 200
# A corpus with less than this share of the middle one's ham or spam would only add noise.
LEAST_SHARE = 0.2
# A perfect ranking would make a ratio 0 or infinite.
LEAST_ERROR = 0.001


class Outcome(NamedTuple):
    """One filter on one test set. Those that only rank have no verdicts."""

    is_spam: np.ndarray
    scores: Sequence[float]
    verdicts: np.ndarray | None = None

    def error(self) -> float:
        """Ranking error, in percent."""
        return max(100 * (1 - roc_auc_score(self.is_spam, self.scores)), LEAST_ERROR)

    def lost(self) -> int:
        """How many ham messages were called spam."""
        return int(np.sum(self.verdicts[~self.is_spam] == "spam"))

    def caught(self) -> float:
        """The share of spam called spam."""
        return float(np.mean(self.verdicts[self.is_spam] == "spam"))


class Filters:
    """The filters that give verdicts, trained on the same mail."""

    def __init__(self, train: list[Entry], scratch: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        inputs = nbspam.Inputs([common.write_index(self.folder / "train.index", train)])
        self.ours = {
            "nbspam": nbspam.train(inputs, journal=False).classifier,
            "nbspam --refine": nbspam.train(inputs, refine=True, journal=False).classifier,
        }
        self.peer = Bogofilter(self.folder / "bogofilter")
        self.peer.train(train)

    def run(self, test: list[Entry]) -> dict[str, Outcome]:
        """Each filter's outcome, and that of nbspam's uncalibrated log odds."""
        is_spam = np.array([entry.label == "spam" for entry in test])
        inputs = nbspam.Inputs([common.write_index(self.folder / "test.index", test)])
        scores = np.array(self.peer.scores(test))
        limits = [scores >= common.BOGOFILTER_SPAM_CUTOFF, scores < common.BOGOFILTER_HAM_CUTOFF]
        found = {PEER: Outcome(is_spam, scores, np.select(limits, ["spam", "ham"], "unsure"))}
        for name, classifier in self.ours.items():
            results = [result for _, result in classifier.classify_all(inputs)]
            found["raw log odds"] = Outcome(is_spam, [result.log_odds for result in results])
            verdicts = np.array([result.verdict for result in results])
            found[name] = Outcome(is_spam, [result.score for result in results], verdicts)
        return found


def scikit_learn(train: list[Entry], test: list[Entry]) -> Outcome:
    """BernoulliNB as it comes (k = 1), on nbspam's tokens."""
    vectorizer = CountVectorizer(analyzer=lambda entry: nbspam.tokenize(entry.path.read_bytes()))
    model = BernoulliNB().fit(vectorizer.fit_transform(train), [e.label == "spam" for e in train])
    joints = model.predict_joint_log_proba(vectorizer.transform(test))
    return Outcome(np.array([e.label == "spam" for e in test]), joints[:, 1] - joints[:, 0])


def padded_spam(train: list[Entry], test: list[Entry], scratch: Path) -> list[Entry]:
    """Each test spam, with its own draw from the 2,000 commonest words of the training ham."""
    words = attacks.ham_words(train)
    draws = random.Random(0)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    entries = []
    for number, entry in enumerate(entry for entry in test if entry.label == "spam"):
        text = " ".join(draws.sample(words, min(PADDING_WORDS, len(words))))
        entries.append(Entry("spam", folder / str(number)))
        entries[-1].path.write_bytes(padded(entry.path.read_bytes(), text))
    return entries


def drawn(train: list[Entry], size: int, seed: int) -> list[Entry]:
    """A sample with the corpus's own share of spam, in the corpus's order."""
    draws = random.Random(seed)
    chosen = set()
    for label in ("ham", "spam"):
        members = [entry for entry in train if entry.label == label]
        chosen.update(draws.sample(members, max(1, round(size * len(members) / len(train)))))
    return [entry for entry in train if entry in chosen]


def report(outcomes: dict[str, dict[str, Outcome]], padding: dict[str, dict[str, Outcome]]) -> None:
    """Both arguments are by corpus, and then by filter."""
    rows = []
    for name in ("scikit-learn, k = 1", "raw log odds", PEER, "nbspam", "nbspam --refine"):
        ratio = geometric_mean(
            each[name].error() / each[PEER].error() for each in outcomes.values()
        )
        errors = [f"{each[name].error():.3f}" for each in outcomes.values()]
        rows.append([name, *errors, f"{ratio:.2f}"])
    print_table("Ranking error, in percent", ["", *outcomes, "Ratio to bogofilter"], rows)

    rows, padded_rows = [], []
    for name in JUDGES:
        found = [each[name] for each in outcomes.values()]
        lost = [each.verdicts[~each.is_spam] == "spam" for each in found]
        cells = [f"{ham.sum()}, {each.caught():.1%}" for ham, each in zip(lost, found, strict=True)]
        pooled = np.concatenate(lost)
        totals = [
            f"{pooled.sum()} of {len(pooled):,} ({pooled.mean():.3%})",
            f"{mean(each.caught() for each in found):.1%}",
            f"{mean(np.mean(each.verdicts == 'unsure') for each in found):.1%}",
        ]
        rows.append([name, *cells, *totals])
        caught = [each[name].caught() for each in padding.values()]
        padded_rows.append([name, *(f"{share:.1%}" for share in [*caught, mean(caught)])])
    totals_header = ["Ham called spam, pooled", "Spam caught, mean", "Unsure, mean"]
    print_table("Verdicts: ham called spam, spam caught", ["", *outcomes, *totals_header], rows)
    print_table("Spam caught after padding", ["", *outcomes, "Mean"], padded_rows)


def learning_curve(corpora: dict[str, tuple[list[Entry], list[Entry]]], scratch: Path) -> None:
    """Geometric means over corpora and draws."""
    rows = []
    for size in CURVE_SIZES:
        errors = defaultdict(list)
        for train, test in corpora.values():
            sample = random.Random(0).sample(test, min(len(test), CURVE_TEST_MESSAGES))
            for seed in range(CURVE_DRAWS if size <= len(train) else 0):
                outcomes = Filters(drawn(train, size, seed), scratch).run(sample)
                for name in JUDGES:
                    errors[name].append(outcomes[name].error())
        if errors:
            peer, *ours = [geometric_mean(errors[name]) for name in JUDGES]
            rows.append([f"{size:,}", f"{peer:.2f}", *(f"{e:.2f} ({e / peer:.2f})" for e in ours)])
    print_table("Ranking error in percent (ratio), by training size", ["Messages", *JUDGES], rows)


def comparable(corpora: dict[str, tuple[list[Entry], list[Entry]]]) -> list[str]:
    """The names of those that have enough of both labels to be averaged."""
    rarer = {
        name: min(sum(entry.label == label for entry in train) for label in ("ham", "spam"))
        for name, (train, _) in corpora.items()
    }
    return [name for name, size in rarer.items() if size > LEAST_SHARE * median(rarer.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpora with train.index and test.index")
    parser.add_argument("--no-curve", action="store_true", help="leave out the learning curve")
    arguments = parser.parse_args()
    common.need("bogofilter")
    corpora = {
        index.parent.name: (
            common.read_index(index),
            common.read_index(index.with_name("test.index")),
        )
        for index in sorted(arguments.folder.glob("*/train.index"))
    }
    if not (names := comparable(corpora)):
        parser.error(f"{arguments.folder} has no */train.index with ham and spam; run make corpus")
    if left_out := sorted(corpora.keys() - names):
        print(f"Left out, for having too little ham or spam: {', '.join(left_out)}.")
    corpora = {name: corpora[name] for name in names}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        outcomes, padding, disguised = {}, {}, {}
        for corpus, (train, test) in corpora.items():
            filters = Filters(train, scratch)
            outcomes[corpus] = {
                **filters.run(test),
                "scikit-learn, k = 1": scikit_learn(train, test),
            }
            padding[corpus] = filters.run(padded_spam(train, test, scratch))
            judges = attacks.judges(filters.ours, filters.peer)
            disguised[corpus] = attacks.measure(judges, train, test, scratch)
        report(outcomes, padding)
        attacks.report(disguised)
        if not arguments.no_curve:
            learning_curve(corpora, scratch)


if __name__ == "__main__":
    main()

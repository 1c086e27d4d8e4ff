"""nbspam beside bogofilter and scikit-learn, on each corpus in a folder. See docs/accuracy.md."""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, mean, median

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB

import nbspam
from benchmarks import attacks, common
from benchmarks.common import Entry, print_table
from benchmarks.filters import FILTERS, PEER, Filters, Outcome

CURVE_SIZES = (50, 100, 200, 500, 1000, 2000)
CURVE_DRAWS = 3
CURVE_TEST_MESSAGES = 2000
# A corpus with less than this share of the middle one's ham or spam would only add noise.
LEAST_SHARE = 0.2


def scikit_learn(train: list[Entry], test: list[Entry]) -> Outcome:
    """BernoulliNB as it comes (k = 1), on nbspam's tokens."""
    vectorizer = CountVectorizer(analyzer=lambda entry: nbspam.tokenize(entry.path.read_bytes()))
    model = BernoulliNB().fit(vectorizer.fit_transform(train), [e.label == "spam" for e in train])
    joints = model.predict_joint_log_proba(vectorizer.transform(test))
    return Outcome(np.array([e.label == "spam" for e in test]), joints[:, 1] - joints[:, 0])


def drawn(train: list[Entry], size: int, seed: int) -> list[Entry]:
    """A sample with the corpus's own share of spam, in the corpus's order."""
    draws = random.Random(seed)
    chosen = set()
    for label in ("ham", "spam"):
        members = [entry for entry in train if entry.label == label]
        chosen.update(draws.sample(members, max(1, round(size * len(members) / len(train)))))
    return [entry for entry in train if entry in chosen]


def report(outcomes: dict[str, dict[str, Outcome]]) -> None:
    """`outcomes` are by corpus, and then by filter."""
    rows = []
    for name in ("scikit-learn, k = 1", *FILTERS):
        ratio = geometric_mean(
            each[name].error() / each[PEER].error() for each in outcomes.values()
        )
        errors = [f"{each[name].error():.3f}" for each in outcomes.values()]
        rows.append([name, *errors, f"{ratio:.2f}"])
    print_table("Ranking error, in percent", ["", *outcomes, "Ratio to bogofilter"], rows)

    rows = []
    for name in FILTERS:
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
    totals_header = ["Ham called spam, pooled", "Spam caught, mean", "Unsure, mean"]
    print_table("Verdicts: ham called spam, spam caught", ["", *outcomes, *totals_header], rows)


def learning_curve(corpora: dict[str, tuple[list[Entry], list[Entry]]], scratch: Path) -> None:
    """Geometric means over corpora and draws."""
    rows = []
    for size in CURVE_SIZES:
        errors = defaultdict(list)
        for train, test in corpora.values():
            sample = random.Random(0).sample(test, min(len(test), CURVE_TEST_MESSAGES))
            for seed in range(CURVE_DRAWS if size <= len(train) else 0):
                outcomes = Filters(drawn(train, size, seed), scratch).run(sample)
                for name in FILTERS:
                    errors[name].append(outcomes[name].error())
        if errors:
            peer, *ours = [geometric_mean(errors[name]) for name in FILTERS]
            rows.append([f"{size:,}", f"{peer:.2f}", *(f"{e:.2f} ({e / peer:.2f})" for e in ours)])
    print_table("Ranking error in percent (ratio), by training size", ["Messages", *FILTERS], rows)


def comparable(corpora: dict[str, tuple[list[Entry], list[Entry]]]) -> list[str]:
    """The names of those whose test parts have enough of both labels to be averaged."""
    rarer = {
        name: min(sum(entry.label == label for entry in test) for label in ("ham", "spam"))
        for name, (_, test) in corpora.items()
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
        outcomes, disguised = {}, {}
        for corpus, (train, test) in corpora.items():
            filters = Filters(train, scratch)
            outcomes[corpus] = {
                **filters.run(test),
                "scikit-learn, k = 1": scikit_learn(train, test),
            }
            disguised[corpus] = attacks.measure(filters, train, test)
        report(outcomes)
        attacks.report(disguised)
        if not arguments.no_curve:
            learning_curve(corpora, scratch)


if __name__ == "__main__":
    main()

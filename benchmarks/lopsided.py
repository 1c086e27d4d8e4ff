"""A long run of one label, taught with no refit, beside a fresh `train`. See docs/accuracy.md."""

import argparse
import copy
from pathlib import Path

import nbspam
from benchmarks import common
from benchmarks.common import Entry

TRAINED = 1000
TAUGHT = 400
JUDGED = 600  # of each label


def _pairs(entries: list[Entry]) -> list[tuple[bytes, str]]:
    return [(path.read_bytes(), label) for label, path in entries]


def _called_spam(classifier: nbspam.Classifier, entries: list[Entry], label: str) -> float:
    mail = [path.read_bytes() for y, path in entries if y == label][:JUDGED]
    verdicts = [result.verdict for result in classifier.classify_many(mail)]
    return 100 * verdicts.count("spam") / len(verdicts)


def cells(entries: list[Entry]) -> list[str]:
    """For a run of each label: ham and spam called spam, after learning and after training."""
    start, later = entries[:TRAINED], entries[TRAINED:]
    model = nbspam.train(_pairs(start), journal=False).classifier.model
    found = []
    for label in ("spam", "ham"):
        run = [entry for entry in later if entry.label == label][:TAUGHT]
        taught = nbspam.Classifier(copy.deepcopy(model))
        for message, _ in _pairs(run):
            taught.learn(message, label)
        fresh = nbspam.train(_pairs(start + run), journal=False).classifier
        seen = set(run)
        rest = [entry for entry in later if entry not in seen]
        for side, form in (("ham", ".1f"), ("spam", ".0f")):
            shares = [_called_spam(each, rest, side) for each in (taught, fresh)]
            found.append(" / ".join(format(share, form) for share in shares))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpora, each with an index")
    rows = [
        [index.parent.name, *cells(common.read_index(index)[:8000])]
        for index in sorted(parser.parse_args().folder.glob("*/index"))
        if len(common.read_index(index)) >= TRAINED + TAUGHT + 2 * JUDGED
    ]
    header = [
        f"{TAUGHT} {y}: {what}" for y in ("spam", "ham") for what in ("ham called spam", "caught")
    ]
    common.print_table("In percent, learned / trained afresh", ["Corpus", *header], rows)


if __name__ == "__main__":
    main()

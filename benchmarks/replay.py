"""Start from nothing, and classify and then learn each message of a corpus in order."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import nbspam
from benchmarks import common
from benchmarks.common import Bogofilter, Entry


def replay_nbspam(entries: list[Entry]) -> list[tuple[float, bool]]:
    """Each message's score, and whether it was called spam."""
    classifier = nbspam.Classifier()
    found = []
    for label, path in entries:
        raw = path.read_bytes()
        result = classifier.classify(raw)
        found.append((0.5 if result.score is None else result.score, result.verdict == "spam"))
        classifier.learn(raw, label)
    return found


def replay_bogofilter(entries: list[Entry]) -> list[tuple[float, bool]]:
    """The same, with two processes for each message."""
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        peer = Bogofilter(Path(scratch) / "words")
        for entry in entries:
            score = peer.scores([entry])[0] if found else 0.5
            found.append((score, score >= common.BOGOFILTER_SPAM_CUTOFF))
            flag = "-s" if entry.label == "spam" else "-n"
            subprocess.run([*peer.command, flag, "-I", entry.path], check=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index in order of arrival")
    entries = common.read_index(parser.parse_args().corpus / "index")
    common.need("bogofilter")
    is_spam = np.array([entry.label == "spam" for entry in entries])
    rows = []
    for name, replay in (("bogofilter", replay_bogofilter), ("nbspam", replay_nbspam)):
        scores, called_spam = np.array(replay(entries)).T
        lost = called_spam[~is_spam]
        rows.append(
            [
                name,
                f"{1 - roc_auc_score(is_spam, scores):.3%}",
                f"{lost.sum():.0f} of {len(lost):,} ({lost.mean():.3%})",
                f"{called_spam[is_spam].mean():.1%}",
            ]
        )
    common.print_table(
        "Learning as it goes", ["", "Ranking error", "Ham lost", "Spam caught"], rows
    )


if __name__ == "__main__":
    main()

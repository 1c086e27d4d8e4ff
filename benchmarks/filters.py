"""nbspam and bogofilter, trained on the same mail, and how each does on more."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

import nbspam
from benchmarks import common
from benchmarks.common import Bogofilter, Entry

FILTERS = PEER, OURS, PLAIN = "bogofilter", "nbspam", "nbspam --no-refine"
# A perfect ranking would make a ratio 0 or infinite.
LEAST_ERROR = 0.001


class Outcome(NamedTuple):
    """One filter on one test set. Those that only rank have no verdicts."""

    is_spam: np.ndarray
    scores: np.ndarray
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
            name: nbspam.train(inputs, refine=name == OURS, journal=False).classifier
            for name in (OURS, PLAIN)
        }
        self.peer = Bogofilter(self.folder / "bogofilter")
        self.peer.train(train)

    def run(self, test: list[Entry]) -> dict[str, Outcome]:
        """Each filter's outcome."""
        is_spam = np.array([entry.label == "spam" for entry in test])
        inputs = nbspam.Inputs([common.write_index(self.folder / "test.index", test)])
        scores = np.array(self.peer.scores(test))
        limits = [scores >= common.BOGOFILTER_SPAM_CUTOFF, scores < common.BOGOFILTER_HAM_CUTOFF]
        found = {PEER: Outcome(is_spam, scores, np.select(limits, ["spam", "ham"], "unsure"))}
        for name, classifier in self.ours.items():
            results = [result for _, result in classifier.classify_all(inputs)]
            verdicts = np.array([result.verdict for result in results])
            found[name] = Outcome(is_spam, np.array([each.score for each in results]), verdicts)
        return found

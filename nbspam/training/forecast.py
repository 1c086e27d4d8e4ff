"""What held-out mail says of a fitted score: the rates to expect, and where to cut."""

from typing import NamedTuple

import numpy as np

from nbspam.training import calibrate, metrics
from nbspam.training.arrays import Flags, Floats
from nbspam.training.metrics import Rate
from nbspam.verdict.calibration import Cutoffs, capped, caution_floor

_LOWEST_SPAM_CUTOFF = 0.5
_VERY_SURE = 7.0  # in log odds: about a thousand to one


class Forecast(NamedTuple):
    """Each held-out message's log odds by the two maps, and its label."""

    estimates: Floats
    cautious: Floats
    is_spam: Flags

    def scores(self, spam_cutoff: float) -> Floats:
        """As `Scorer` gives them under this cut-off."""
        ceilings = np.maximum(self.cautious, caution_floor(spam_cutoff))
        log_odds = map(capped, self.estimates.tolist(), ceilings.tolist())
        return calibrate.probabilities(np.array(list(log_odds)))

    def rates(self, cutoffs: Cutoffs) -> dict[str, Rate]:
        """Of ham called spam, spam caught and unsure verdicts."""
        scores = self.scores(cutoffs.spam)
        called_spam = scores >= cutoffs.spam
        return {
            "ham_lost": _rate(called_spam[~self.is_spam]),
            "spam_caught": _rate(called_spam[self.is_spam]),
            "unsure": _rate(~called_spam & (scores >= cutoffs.ham)),
        }

    def between(self, low: float, spam_cutoff: float) -> tuple[Rate, Rate]:
        """The shares of spam and of ham that score from `low` up, and are not called spam."""
        scores = self.scores(spam_cutoff)
        inside = (low <= scores) & (scores < spam_cutoff)
        return _rate(inside[self.is_spam]), _rate(inside[~self.is_spam])

    def look_wrong(self) -> int:
        """How many messages are very sure to be of the other label."""
        return int(np.sum(np.where(self.is_spam, -1, 1) * self.estimates > _VERY_SURE))

    def spam_cutoff(self, max_ham_loss: float) -> float:
        """The lowest cut-off from 0.5 up that calls at most this share of the ham spam."""
        # Caution's floor only moves scores below the cut-off, so the lowest will do for any.
        ham = np.sort(self.scores(_LOWEST_SPAM_CUTOFF)[~self.is_spam])[::-1]
        spared = ham[int(max_ham_loss * len(ham)) :]
        return max(_LOWEST_SPAM_CUTOFF, float(np.nextafter(spared.max(initial=0), 1)))


def _rate(flags: Flags) -> Rate:
    return metrics.rate(int(flags.sum()), len(flags))

"""What the scores of held-out mail predict: the rates to expect, and where to put the cut-off."""

from typing import NamedTuple

import numpy as np

from nbspam.model.calibration import Cutoffs
from nbspam.training import metrics, periods
from nbspam.training.arrays import Flags, Floats
from nbspam.training.metrics import Rate
from nbspam.util.times import DAY

_VERY_SURE = 0.99
# Mail changes, so what comes next is most like the newest of each label. The estimate takes a share
# of the messages and not a span of time, so that a few forged dates have little say in it.
_NEWEST_SHARE = 0.2
_LEAST_NEWEST = 200
_OLD_HAM_SECONDS = 90 * DAY


class Forecast(NamedTuple):
    """The score and the label of each held-out message."""

    scores: Floats
    is_spam: Flags
    # Whether most of the recent spam is months newer than the ham. No rate can then be trusted.
    ham_is_old: bool = False

    def of_newest(self, times: Floats) -> "Forecast":
        """Return the forecast from only the newest messages of each label.

        `times` has each message's date, or minus infinity if it has no believable one.
        """
        ham, spam = _newest(times, ~self.is_spam), _newest(times, self.is_spam)
        end_of_ham = periods.end_of(times[~self.is_spam])
        ham_is_old = -np.inf < end_of_ham < np.median(times[spam]) - _OLD_HAM_SECONDS
        return Forecast(self.scores[ham | spam], self.is_spam[ham | spam], bool(ham_is_old))

    def rates(self, cutoffs: Cutoffs) -> dict[str, Rate]:
        """Return the rates of false positives (`ham_lost`), spam caught and unsure verdicts."""
        called_spam = self.scores >= cutoffs.spam
        return {
            "ham_lost": _rate(called_spam[~self.is_spam]),
            "spam_caught": _rate(called_spam[self.is_spam]),
            "unsure": _rate(~called_spam & (self.scores >= cutoffs.ham)),
        }

    def between(self, low: float, spam_cutoff: float) -> tuple[Rate, Rate]:
        """Return the shares of the spam and of the ham that score from `low` up to the cut-off."""
        is_between = (low <= self.scores) & (self.scores < spam_cutoff)
        return _rate(is_between[self.is_spam]), _rate(is_between[~self.is_spam])

    def look_wrong(self) -> int:
        """Return how many messages have a score that is very sure of the other label."""
        return int(np.sum(np.abs(self.scores - self.is_spam) > _VERY_SURE))

    def spam_cutoff(self, max_ham_loss: float, lowest: float) -> float:
        """Return the first cut-off from `lowest` up with at most this false positive rate."""
        highest_first = np.sort(self.scores[~self.is_spam])[::-1]
        spared = highest_first[int(max_ham_loss * len(highest_first)) :]
        return max(lowest, float(np.nextafter(spared.max(initial=0), 1)))


def _newest(times: Floats, chosen: Flags) -> Flags:
    """Return the newest of the chosen messages, or all of them if too few have dates."""
    newest_first = np.sort(times[chosen])[::-1]
    wanted = max(int(_NEWEST_SHARE * len(newest_first)), _LEAST_NEWEST)
    if len(newest_first) <= wanted:
        return chosen
    newest: Flags = chosen & (times >= newest_first[wanted - 1])
    return newest


def _rate(flags: Flags) -> Rate:
    return metrics.rate(int(flags.sum()), len(flags))

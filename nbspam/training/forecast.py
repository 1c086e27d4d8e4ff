"""What held-out mail says of a fitted score: the rates to expect, and where to cut."""

from time import time
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nbspam.model.calibration import MOST_FROM_ROUTE, SURE_OF_PADDING, Cutoffs, Formula
from nbspam.training import metrics
from nbspam.training.arrays import Flags, Floats
from nbspam.training.metrics import Rate
from nbspam.util.times import DAY

_LOWEST_SPAM_CUTOFF = 0.5
_VERY_SURE = 0.99
# Mail changes, so what comes next is most like the newest of each label.
_RECENT_SECONDS = 90 * DAY
_LEAST_RECENT = 30
_FORGED_DATES = 10  # so many of a label's latest dates may be false


class Forecast(NamedTuple):
    """Each held-out message's score, and its label."""

    scores: Floats
    is_spam: Flags
    ham_is_old: bool = False  # most recent spam is months newer than any ham: trust no rate

    @classmethod
    def of(cls, formula: Formula, whole: Floats, routeless: Floats, is_spam: Flags) -> "Forecast":
        """Score many messages as `Formula.apply` does, by predictors with and without the route."""
        usual, padded = (
            np.minimum(whole @ each, routeless @ each + MOST_FROM_ROUTE)
            for each in (formula.usual, formula.padded)
        )
        log_odds = np.where(padded > np.maximum(usual, SURE_OF_PADDING), padded, usual)
        return cls(expit(log_odds), is_spam)

    def of_newest(self, times: Floats) -> "Forecast":
        """The forecast by each label's recent mail alone. `times` say when each was sent."""
        times[times > time()] = -np.inf
        ham, spam = _recent(times, ~self.is_spam), _recent(times, self.is_spam)
        newest_ham = times[ham].max(initial=-np.inf)
        is_old = -np.inf < newest_ham < np.median(times[spam]) - _RECENT_SECONDS
        return Forecast(self.scores[ham | spam], self.is_spam[ham | spam], bool(is_old))

    def rates(self, cutoffs: Cutoffs) -> dict[str, Rate]:
        """The rates of ham called spam, of spam caught and of unsure verdicts."""
        called_spam = self.scores >= cutoffs.spam
        return {
            "ham_lost": _rate(called_spam[~self.is_spam]),
            "spam_caught": _rate(called_spam[self.is_spam]),
            "unsure": _rate(~called_spam & (self.scores >= cutoffs.ham)),
        }

    def between(self, low: float, spam_cutoff: float) -> tuple[Rate, Rate]:
        """The shares of spam and of ham that score from `low` up, and are not called spam."""
        inside = (low <= self.scores) & (self.scores < spam_cutoff)
        return _rate(inside[self.is_spam]), _rate(inside[~self.is_spam])

    def look_wrong(self) -> int:
        """How many messages are very sure to be of the other label."""
        return int(np.sum(np.abs(self.scores - self.is_spam) > _VERY_SURE))

    def spam_cutoff(self, max_ham_loss: float) -> float:
        """The lowest cut-off from 0.5 up that calls at most this share of the ham spam."""
        ham = np.sort(self.scores[~self.is_spam])[::-1]
        spared = ham[int(max_ham_loss * len(ham)) :]
        return max(_LOWEST_SPAM_CUTOFF, float(np.nextafter(spared.max(initial=0), 1)))


def _recent(times: Floats, chosen: Flags) -> Flags:
    """The chosen messages that are recent among them. With few dates, that is all of them."""
    newest_first = np.sort(times[chosen])[::-1]
    if len(newest_first) <= _LEAST_RECENT:
        return chosen
    start = min(newest_first[_FORGED_DATES] - _RECENT_SECONDS, newest_first[_LEAST_RECENT - 1])
    recent: Flags = chosen & (times >= start)
    return recent


def _rate(flags: Flags) -> Rate:
    return metrics.rate(int(flags.sum()), len(flags))

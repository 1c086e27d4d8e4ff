"""What to expect of a fitted score, and signs that it has learned something other than spam."""

from datetime import UTC, datetime
from time import time
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nbspam.labels import SPAM
from nbspam.times import DAY
from nbspam.training import calibrate, metrics
from nbspam.training.arrays import Flags, Floats
from nbspam.training.matrix import Matrix
from nbspam.training.metrics import Rate, ranking_error
from nbspam.verdict.calibration import MOST_FROM_ROUTE, SURE_OF_PADDING, Cutoffs, Formula

_LOWEST_SPAM_CUTOFF = 0.5
_VERY_SURE = 0.99
# Mail changes, so what comes next is most like the newest of each label.
_RECENT_SECONDS = 90 * DAY
_LEAST_RECENT = 30
_FORGED_DATES = 10  # so many of a label's latest dates may be false

_DATES_SAMPLED = 500
_LEAST_DATES = 5
# Two periods differ if the date alone would put all but this share of (ham, spam) pairs in
# order, and their middles lie this far apart.
_MOST_OVERLAP = 0.1
_LEAST_GAP_SECONDS = 60 * DAY
_SECONDS_UNTIL_2100 = 4102444800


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


class Advice(NamedTuple):
    """Warnings, and the share of the mail that is spam newer than any ham."""

    notes: list[str]
    late_share: float = 0.0


def advice_on(matrix: Matrix) -> Advice:
    """What is wrong with this mail for training."""
    if SPAM not in matrix.labels:
        note = (
            f"No label is spam (there are {', '.join(matrix.labels[:5])}"
            f"{' and more' * (len(matrix.labels) > 5)}): the model will tell its labels apart, "
            "but give no spam score or verdict. For a spam filter, name the label that is spam "
            "with --spam-label."
        )
        return Advice([note])
    is_spam = matrix.y == matrix.labels.index(SPAM)
    ham, spam = _times(matrix, ~is_spam), _times(matrix, is_spam)
    if min(len(ham), len(spam)) < _LEAST_DATES:
        return Advice([])
    notes = _different_periods(ham, spam)
    newest_ham = np.sort(ham)[-2]  # one date may be wrong
    late_share = float(np.mean(spam > newest_ham) * is_spam.mean())
    if late_share > calibrate.HARMLESS_LATE_SHARE:
        notes.append(
            f"{late_share:.0%} of this mail is spam that is newer than the ham, which ends about "
            f"{datetime.fromtimestamp(newest_ham, UTC):%Y-%m-%d}. New wanted mail may look like "
            "spam, so more is left unsure. Teach it recent ham, and refit."
        )
    return Advice(notes, late_share)


def _different_periods(ham: Floats, spam: Floats) -> list[str]:
    overlap = ranking_error(
        np.concatenate([ham, spam]), np.arange(len(ham) + len(spam)) >= len(ham)
    )
    gap = abs(np.median(ham) - np.median(spam))
    if min(overlap, 1 - overlap) > _MOST_OVERLAP or gap < _LEAST_GAP_SECONDS:
        return []
    return [
        f"The ham and the spam come from different periods (most ham is dated {_period(ham)}, "
        f"and most spam {_period(spam)}): the model will learn the date, and do worse on new "
        "mail than validation suggests. Add mail of both kinds from the same months."
    ]


def _times(matrix: Matrix, chosen: Flags) -> Floats:
    messages = np.flatnonzero(chosen)
    times = matrix.times_of(messages[:: len(messages) // _DATES_SAMPLED + 1])
    return np.clip(times[times > -np.inf], 0, _SECONDS_UNTIL_2100)


def _period(times: Floats) -> str:
    first, last = (
        f"{datetime.fromtimestamp(each, UTC):%Y-%m}"
        for each in np.quantile(times, [0.1, 0.9], method="nearest")
    )
    return first if first == last else f"{first} to {last}"

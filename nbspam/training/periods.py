"""Warn about training mail from which a model would learn the wrong thing, such as the date."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from nbspam.labels import SPAM
from nbspam.training import calibrate
from nbspam.training.arrays import Flags, Floats
from nbspam.training.matrix import Matrix
from nbspam.training.metrics import ranking_error
from nbspam.util.times import DAY

_DATES_SAMPLED = 500
_LEAST_DATES = 5
# The latest dates may be forged or wrong. This many are ignored, but no more than this share.
_DOUBTFUL_DATES = 10
_DOUBTFUL_SHARE = 0.05
# Ham and spam are from different periods if the date alone would put all but this share of the
# (ham, spam) pairs in order, and their median dates lie this far apart.
_MOST_OVERLAP = 0.1
_LEAST_GAP_SECONDS = 60 * DAY
_MOST_LABELS_NAMED = 5


class Advice(NamedTuple):
    """Warnings for the user, and the share of all the mail that is spam newer than the ham."""

    notes: list[str]
    newer_spam_share: float = 0.0


def advice_on(matrix: Matrix) -> Advice:
    """Return what is wrong with this mail for training a spam filter."""
    if SPAM not in matrix.labels:
        names = ", ".join(matrix.labels[:_MOST_LABELS_NAMED])
        if len(matrix.labels) > _MOST_LABELS_NAMED:
            names += " and more"
        note = (
            f"No label is spam (there are {names}): the model will tell its labels apart, but give "
            "no spam score or verdict. For a spam filter, name the label that is spam with "
            "--spam-label."
        )
        return Advice([note])

    is_spam = matrix.y == matrix.labels.index(SPAM)
    ham_times, spam_times = _sampled_times(matrix, ~is_spam), _sampled_times(matrix, is_spam)
    if min(len(ham_times), len(spam_times)) < _LEAST_DATES:
        return Advice([])
    notes = _different_periods(ham_times, spam_times)
    end_of_ham = end_of(ham_times)
    newer_spam_share = float(np.mean(spam_times > end_of_ham) * is_spam.mean())
    if newer_spam_share > calibrate.HARMLESS_NEWER_SPAM_SHARE:
        notes.append(
            f"{newer_spam_share:.0%} of this mail is spam that is newer than the ham, which ends "
            f"about {datetime.fromtimestamp(end_of_ham, UTC):%Y-%m-%d}. New wanted mail may look "
            "like spam, so more is left unsure. Teach it recent ham, and refit."
        )
    return Advice(notes, newer_spam_share)


def end_of(times: Floats) -> float:
    """Return when some mail ends, ignoring its few latest dates. With none, minus infinity."""
    newest_first = np.sort(times[times > -np.inf])[::-1]
    if not len(newest_first):
        return -np.inf
    ignored = min(_DOUBTFUL_DATES, round(_DOUBTFUL_SHARE * len(newest_first)))
    return float(newest_first[ignored])


def _different_periods(ham_times: Floats, spam_times: Floats) -> list[str]:
    times = np.concatenate([ham_times, spam_times])
    overlap = ranking_error(times, np.arange(len(times)) >= len(ham_times))
    gap = abs(np.median(ham_times) - np.median(spam_times))
    if min(overlap, 1 - overlap) > _MOST_OVERLAP or gap < _LEAST_GAP_SECONDS:
        return []
    return [
        "The ham and the spam come from different periods (most ham is dated "
        f"{_period(ham_times)}, and most spam {_period(spam_times)}): the model will learn the "
        "date, and do worse on new mail than validation suggests. Add mail of both kinds from the "
        "same months."
    ]


def _sampled_times(matrix: Matrix, chosen: Flags) -> Floats:
    """Return the believable dates of an even sample of the chosen messages."""
    messages = np.flatnonzero(chosen)
    times = matrix.times_of(messages[:: len(messages) // _DATES_SAMPLED + 1])
    return times[times > -np.inf]


def _period(times: Floats) -> str:
    """Return the months in which all but the oldest and newest tenth of the dates lie."""
    first, last = (
        f"{datetime.fromtimestamp(moment, UTC):%Y-%m}"
        for moment in np.quantile(times, [0.1, 0.9], method="nearest")
    )
    return first if first == last else f"{first} to {last}"

"""Signs that a model will learn something other than what its user means, such as the date."""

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
# Two periods differ if the date alone would put all but this share of (ham, spam) pairs in
# order, and their middles lie this far apart.
_MOST_OVERLAP = 0.1
_LEAST_GAP_SECONDS = 60 * DAY
_SECONDS_UNTIL_2100 = 4102444800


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

"""Measures of how well some messages were scored."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from nbspam.training.arrays import Flags, Floats

_Z_95 = 1.959963984540054  # The normal distribution's quantile for a 95% interval.


class Rate(NamedTuple):
    """`hits` out of `total`, as a share with Wilson's 95% confidence interval.

    `rate`, `low` and `high` are None if `total` is 0.
    """

    hits: int
    total: int
    rate: float | None
    low: float | None
    high: float | None


def rate(hits: int, total: int) -> Rate:
    """Return a share with its confidence interval.

    >>> round(rate(0, 100).high, 3)
    0.037
    """
    if not total:
        return Rate(0, 0, None, None, None)
    middle = hits + _Z_95**2 / 2
    spread = _Z_95 * sqrt(hits * (total - hits) / total + _Z_95**2 / 4)
    low = (middle - spread) / (total + _Z_95**2) if hits else 0.0
    high = (middle + spread) / (total + _Z_95**2) if hits < total else 1.0
    return Rate(hits, total, hits / total, low, high)


def share(flags: Flags) -> float:
    """Return the share of the flags that are true, or NaN if there are no flags."""
    return float(flags.mean()) if len(flags) else nan


def ranking_error(scores: Floats, positive: Flags) -> float:
    """Return 1 minus the area under the ROC curve, or NaN if either class is missing.

    That is how often a negative example outscores a positive one. A tie counts half.
    """
    positives, negatives = scores[positive], np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return nan
    below = np.searchsorted(negatives, positives, "left").sum()
    below_or_tied = np.searchsorted(negatives, positives, "right").sum()
    half_pairs = 2 * len(positives) * len(negatives)
    return float((half_pairs - below - below_or_tied) / half_pairs)


def mean_ranking_error(scores: Floats, truth: Flags) -> float:
    """Return the mean one-against-the-rest ranking error. Both arrays are (messages, labels)."""
    errors = [
        ranking_error(column, positive) for column, positive in zip(scores.T, truth.T, strict=True)
    ]
    defined = [error for error in errors if not np.isnan(error)]
    return float(np.mean(defined)) if defined else nan

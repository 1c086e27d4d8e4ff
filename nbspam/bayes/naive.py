"""Textbook Bernoulli naive Bayes, in log space."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import exp, fsum, inf, log, log1p, nan

from nbspam.bayes.counts import Counts, LabelCounts

DEFAULT_K = 0.1
MAX_K = 1e300


class Smoothed(dict[int, float]):
    """For one label: a token's count to log P(present) - log P(absent), worked out when met.

    With k = 0 a token may be certain. Its log P(absent) is then left out, here and in `absent`,
    and it is for the caller to rule out a message that lacks it.
    """

    def __init__(self, messages: int, k: float) -> None:
        self.messages = messages
        self.k = k

    def __missing__(self, count: int) -> float:
        self[count] = self.present(count) - self.absent(count)
        return self[count]

    def present(self, count: int) -> float:
        """log P(F = 1 | y)."""
        return log(count + self.k) - log(self.messages + 2 * self.k) if count + self.k else -inf

    def absent(self, count: int) -> float:
        """log P(F = 0 | y)."""
        if 2 * count < self.messages:  # log1p keeps the digits of the many rare tokens
            return log1p(-(count + self.k) / (self.messages + 2 * self.k))
        lacking = self.messages - count
        return self.present(lacking) if lacking + self.k else 0.0


class LabelTerms:
    """log P(y, f) is `prior`, plus `absent`, plus the `weights` of the tokens present."""

    def __init__(self, column: LabelCounts, all_messages: int, tokens: int, k: float) -> None:
        self.column = column
        self.weights = Smoothed(column.messages, k)
        self.prior = log(column.messages / all_messages) if column.messages else -inf
        histogram = column.histogram + Counter({0: tokens - column.histogram.total()})
        self.all_absent = fsum(n * self.weights.absent(count) for count, n in histogram.items())
        self.certain = 0 if k else column.histogram[column.messages]

    def held(self, rows: Iterable[int]) -> list[int]:
        """The counts in these rows."""
        return list(map(self.column.holding.__getitem__, rows))

    def absent(self, held: list[int]) -> float:
        """The constant for a message with no tokens; minus infinity if it lacks a certain one."""
        if self.certain and held.count(self.column.messages) < self.certain:
            return -inf
        return self.all_absent


def label_terms(counts: Counts, k: float) -> dict[str, LabelTerms]:
    """Smooth every label's counts."""
    total = sum(counts.messages.values())
    return {
        label: LabelTerms(column, total, len(counts.vocabulary), k)
        for label, column in counts.columns.items()
    }


def log_sum_exp(values: Sequence[float]) -> float:
    """log(sum(exp(v))) without underflow."""
    top = max(values, default=-inf)
    return top if top == -inf else top + log(fsum(exp(value - top) for value in values))


def log_posteriors(log_joints: dict[str, float]) -> dict[str, float]:
    """log P(y | f). NaN throughout if the message is impossible under every label."""
    total = log_sum_exp(list(log_joints.values()))
    return {label: joint - total if total > -inf else nan for label, joint in log_joints.items()}

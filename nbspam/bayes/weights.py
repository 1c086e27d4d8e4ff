"""The log joint as a constant plus a weight for each token present.

    log P(y, f) = log P(y) + sum over all tokens of log(1 - p) + sum over those present of logit p

With k = 0, p can be 0 or 1. A factor of 0 is then left out of the sums and counted instead, so
that they stay finite: the message is ruled out if any such factor remains.
"""

from collections import Counter
from math import fsum, log, log1p

from nbspam.bayes import naive
from nbspam.bayes.counts import Counts


class Logits(dict[int, float]):
    """A label's table from a token's count to logit p, which is filled in as it is used."""

    def __init__(self, messages: int, k: float) -> None:
        self.messages = messages
        self.k = k

    def __missing__(self, count: int) -> float:
        self[count] = self._log_present(count) - self.log_absent(count)
        return self[count]

    def _log_present(self, count: int) -> float:
        return log(count + self.k) - log(self.messages + 2 * self.k) if count + self.k else 0.0

    def log_absent(self, count: int) -> float:
        """log(1 - p)."""
        if 2 * count < self.messages:  # log1p keeps the digits of the many rare tokens
            return log1p(-naive.estimate(count, self.messages, self.k))
        return self._log_present(self.messages - count)

    def zeros(self, count: int) -> int:
        """What the token's presence adds to the number of factors that are 0."""
        return 0 if self.k else (count == 0) - (count == self.messages)


class LabelWeights:
    """All that one label adds to the log joint."""

    def __init__(self, counts: Counts, label: str, k: float) -> None:
        self.column = column = counts.columns[label]
        self.logits = Logits(column.messages, k)
        self.log_prior = naive.log_prior(counts, label)
        tokens_by_count = column.histogram + Counter(
            {0: len(counts.vocabulary) - column.histogram.total()}
        )
        # For a message with no tokens: the sum of logs, and the number of factors that are 0.
        self.all_absent = fsum(n * self.logits.log_absent(c) for c, n in tokens_by_count.items())
        self.zeros = 0 if k else tokens_by_count[column.messages]

"""The log joint, rearranged as a constant plus one weight for each token in the message.

    log P(y, f) = log P(y) + sum over all tokens of log(1 - p) + sum over those present of logit p

Here p is P(F_i = 1 | y). With k = 0 it can be 0 or 1, so that a factor of the joint is 0. Such
factors are counted instead of being added as logs, which keeps the sums finite. The joint is 0 if
that count is above 0.
"""

from collections import Counter
from math import fsum, log, log1p

from nbspam.bayes import naive
from nbspam.bayes.counts import Counts


class Logits(dict[int, float]):
    """For one label, maps a token's count to logit p. Each value is computed on first use."""

    def __init__(self, messages: int, k: float) -> None:
        self.messages = messages
        self.k = k

    def __missing__(self, count: int) -> float:
        self[count] = self._log_present(count) - self.log_absent(count)
        return self[count]

    def _log_present(self, count: int) -> float:
        return log(count + self.k) - log(self.messages + 2 * self.k) if count + self.k else 0.0

    def log_absent(self, count: int) -> float:
        """Return log(1 - p) for a token with this count, or 0 if p is 1."""
        if 2 * count < self.messages:  # log1p is more precise for rare tokens.
            return log1p(-naive.estimate(count, self.messages, self.k))
        return self._log_present(self.messages - count)

    def zeros(self, count: int) -> int:
        """Return how the presence of a token with this count changes the number of zero factors."""
        change = 0
        if self.k == 0 and count == 0:
            change += 1  # p is 0, so the token's presence is impossible.
        if self.k == 0 and count == self.messages:
            change -= 1  # p is 1, so the token's absence had been counted as impossible.
        return change


class LabelWeights:
    """The terms of one label's log joint: its prior, its constant and its tokens' weights."""

    def __init__(self, counts: Counts, label: str, k: float) -> None:
        self.column = column = counts.columns[label]
        self.logits = Logits(column.messages, k)
        self.log_prior = naive.log_prior(counts, label)
        tokens_by_count = column.histogram + Counter(
            {0: len(counts.vocabulary) - column.histogram.total()}
        )
        # For a message with no tokens: the sum of logs, and the number of factors that are 0.
        self.all_absent = fsum(
            tokens * self.logits.log_absent(count) for count, tokens in tokens_by_count.items()
        )
        self.zeros = 0 if k else tokens_by_count[column.messages]
